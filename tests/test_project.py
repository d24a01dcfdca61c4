"""The examples in the manual and the docstrings run, and imports run one way."""

import ast
import doctest
import graphlib
import re
import shlex

import pytest
from sklearn.datasets import load_diabetes

import bayeslin as bl
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Each layer may import only those on earlier lines.
LAYERS = [
    {"_core"},
    {"_priors"},
    {"_solvers", "_data", "_bayes"},
    {"_likelihoods"},
    {"_estimators"},
    {"_reading"},
    {"_comparison"},
    {"_checking", "plots"},
    {"_report"},
    {"_cli"},
]


def examples(page):
    blocks = re.findall(r"```(python|sh)\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
    return [
        (kind, text) for kind, text in blocks if kind == "python" or text.startswith("bayeslin")
    ]


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    names = {}
    for kind, text in examples(page):
        if kind == "python":
            exec(text, names)
        else:
            for line in text.replace("\\\n", "").splitlines():
                cli(*shlex.split(line, comments=True)[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", ["README.md", "docs/checking.md"])
def test_the_output_that_is_shown_is_real(page, capsys):
    text = (ROOT / page).read_text(encoding="utf-8")
    code, shown = re.search(r"```python\n([^`]*)```\n\n```text\n([^`]*)```", text).groups()
    exec(code, {"bl": bl, "load_diabetes": load_diabetes})
    assert capsys.readouterr().out == shown


def test_every_public_name_is_in_the_manual():
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [
        name
        for name in [*bl.__all__, *bl.plots.__all__, *bl.priors.__all__]
        if f"`{name}" not in manual
    ] == []
    assert all(getattr(bl, name).__doc__ for name in bl.__all__)


@pytest.mark.parametrize("name", sorted({*bl.__all__, *bl.priors.__all__} - {"plots", "priors"}))
def test_the_docstrings_examples_run(name, diabetes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = getattr(bl.priors if name in bl.priors.__all__ else bl, name)
    names = {"bl": bl, "X": diabetes[0], "y": diabetes[1]}
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, name, None, None)
    failed, tried = doctest.DocTestRunner().run(example)
    assert not failed
    if not isinstance(public, type):
        assert tried
        assert all(heading in public.__doc__ for heading in ("Parameters\n", "Returns\n"))


def test_no_modules_import_each_other():
    """Imports inside functions count, and so do those made only for annotations."""
    files = {
        ".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in ROOT.glob("bayeslin/*/*.py")
    }
    imports = {}
    for module, path in files.items():
        nodes = [n for n in ast.walk(ast.parse(path.read_bytes())) if isinstance(n, ast.ImportFrom)]
        named = {
            name for n in nodes for a in n.names for name in (n.module, f"{n.module}.{a.name}")
        }
        imports[module] = named & set(files)
    assert sum(map(len, imports.values())) > 200
    graphlib.TopologicalSorter(imports).prepare()


def test_imports_run_downwards():
    for level, layers in enumerate(LAYERS):
        for layer in layers:
            paths = (ROOT / "bayeslin" / layer).glob("*.py")
            nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]
            modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
            used = {module.split(".")[1] for module in modules if module.startswith("bayeslin.")}
            assert used
            assert used <= {layer}.union(*LAYERS[:level])
