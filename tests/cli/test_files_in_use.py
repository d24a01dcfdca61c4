"""No command loses a file, leaks one, or forgets how it was read."""

import io
import json
import resource
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from tests.support import SAMPLES

QUICK = ("--model", "ols", "--sampler", "direct", "--seed", 0)


@pytest.fixture
def saved(cli, tmp_path, monkeypatch):
    """Work in a folder with a table, t.csv, and the result of a comparison on it, r.nc."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLES / "response-again.csv", "t.csv")
    cli("compare", "t.csv", "--target", "pay", *QUICK, "--save", "r.nc")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "report r.nc --test t.json --out t.json",
        "report r.json --out r.json",
        "predict r.nc t.json --out t.json",
        "predict r.nc t.csv --out r.nc",
        "compare t.csv --target pay --test t.json --out link.json",
        "compare s-ridge.nc --target pay --model ols --model ridge --save s.nc",
    ],
)
def test_no_output_replaces_an_input(cli, saved, command):
    for name, original in [("t.json", "t.csv"), ("s-ridge.nc", "t.csv"), ("r.json", "r.nc")]:
        shutil.copy(original, name)
    (saved / "link.json").symlink_to("t.json")
    before = {path: path.read_bytes() for path in saved.iterdir()}
    assert "would replace a file in use" in cli(*command.split(), code=2).stderr
    assert {path: path.read_bytes() for path in saved.iterdir()} == before


@pytest.mark.parametrize(
    "command",
    ["compare t.csv --target pay --model ols --save s.nc", "report r.nc --short --out s.html"],
)
def test_a_full_disk_is_an_error_and_leaves_nothing_behind(saved, command):
    before = set(saved.iterdir())
    done = subprocess.run(
        [sys.executable, "-m", "bayeslin", *command.split()],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3072, 3072)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Cannot write" in done.stderr) == (2, True), done.stderr
    assert set(saved.iterdir()) == before


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_a_replaced_file_keeps_its_permissions(cli, saved, mode):
    outputs = [saved / name for name in ("r.nc", "r.json", "p.csv")]
    for path in outputs:
        path.write_text("old")
        path.chmod(mode)
    cli("compare", "t.csv", "--target", "pay", *QUICK, "--save", "r.nc", "--out", "r.json")
    cli("predict", "r.nc", "t.csv", "--out", "p.csv")
    assert {(path.stat().st_mode & 0o777, path.stat().st_size > 3) for path in outputs} == {
        (mode, True)
    }


@pytest.mark.parametrize(
    ("flags", "how"),
    [
        ([], {}),
        (["--names", "x,y"], {"header": False}),
        (["--decimal", ","], {"sep": ";", "decimal": ",", "float_format": "%.3f"}),
    ],
)
def test_a_saved_result_remembers_how_its_file_was_read(cli, tmp_path, monkeypatch, flags, how):
    monkeypatch.chdir(tmp_path)
    x = np.r_[0, 0, 0, np.linspace(1.111, 9, 27)]
    data = pd.DataFrame({"x": x, "y": 2 * x + np.random.default_rng(0).uniform(1, 3, 30)})
    data.to_csv("t.csv", index=False, **how)
    options = ("--target", "y", "--na", "0", *flags, "--test", "t.csv", "--save", "r.nc", "--json")
    first = cli("compare", "t.csv", *options, *QUICK).json
    cli("report", "r.nc", "--test", "t.csv", "--out", "r.json")
    again = json.loads((tmp_path / "r.json").read_text(encoding="utf-8"))
    assert again["models"][0]["test"] == first["models"][0]["test"]
    predicted = cli("predict", "r.nc", "t.csv")
    assert pd.read_csv(io.StringIO(predicted.stdout))["mean"].isna().tolist() == list(x == 0)
    assert "as the fitted file was" in predicted.stderr


@pytest.mark.parametrize("relabel", [int, lambda n: 1_000 - n, "s{}".format])
def test_the_folds_do_not_depend_on_how_the_groups_sort(cli, relabel):
    path = SAMPLES / "subject-numbers.csv"
    options = ("--target", "time", "--groups", "Subject", "--model", "ridge", "--json")
    data = pd.read_csv(path)
    fitted = bl.Ridge("cv", standardize=True).fit(
        data[["day"]], data["time"], groups=data["Subject"].map(relabel)
    )
    assert cli("fit", path, *options).json["models"][0]["lam"] == pytest.approx(fitted.lam_)


def test_a_new_files_own_header_comes_before_the_fitted_files_names(cli, saved):
    data = pd.read_csv("t.csv")[["years", "insured", "pay"]]
    data.to_csv("bare.csv", header=False, index=False)
    data.iloc[:, ::-1].to_csv("reversed.csv", index=False)
    names = ("--names", "years,insured,pay", "--target", "pay")
    cli("compare", "bare.csv", *names, *QUICK, "--save", "n.nc")
    assert (
        cli("predict", "n.nc", "reversed.csv").stdout == cli("predict", "n.nc", "bare.csv").stdout
    )
