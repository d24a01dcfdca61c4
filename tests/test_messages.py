"""A fit that is right but unwise says so, and an error names its cause and the next step."""

import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin.plots import _style
from tests.support import classification, regression

QUICK = {"sampler": "direct", "draws": 50, "seed": 0}


def said(*arguments):
    return " ".join(bl.compare(*arguments, **QUICK).warnings)


def test_only_a_posterior_that_is_held_from_learning_is_called_too_narrow():
    for estimator, data in (
        (bl.LDA(), classification(40, 20)),
        (bl.Ridge("cv"), regression(20, 40)),
    ):
        assert "too narrow" not in said(estimator, *data)
        assert "too narrow" in repr(bl.compare(estimator, *data, sampler="direct", learn_lam=False))


def test_a_column_that_is_the_response_again():
    X, y = regression()
    leaky = pd.DataFrame(X).assign(fahrenheit=1.8 * y + 32)
    assert "'fahrenheit' is the response again" in said(bl.Ridge(), leaky, y)
    with pytest.raises(bl.BayeslinError, match="'fahrenheit', which is the response again"):
        said(bl.OLS(), leaky, y)
    assert "response again" not in said(bl.Ridge(), X, y)


@pytest.mark.parametrize(
    ("change", "better"),
    [
        (lambda y: np.random.default_rng(0).poisson(np.exp(y / 4)), "Poisson"),
        (lambda y: 1 / (1 + np.exp(3 - y)), "proportions"),
        (lambda y: y > 3, "Logistic"),
        (lambda y: np.round(y + 50), ""),
    ],
)
def test_a_response_that_calls_for_another_model(change, better):
    X, y = regression()
    message = said(bl.OLS(), X, change(y))
    assert better in message
    assert ("Normal noise" in message) == bool(better)


def test_errors_name_the_cause_and_the_next_step():
    X, y = classification()
    frame = pd.DataFrame({"x": np.arange(10.0), "y": np.sin(np.arange(10))})
    for call, message in [
        (
            lambda: bl.rank([bl.compare(kind(), X, y, **QUICK) for kind in (bl.OLS, bl.LDA)]),
            "'lda' gives probabilities of classes and 'ols' a density.*separately",
        ),
        (lambda: bl.Logistic().fit(X, y / 3), "proportions.*successes with trials"),
        (lambda: bl.compare(bl.Logistic(), frame.abs(), "y ~ x"), "proportions"),
        (lambda: bl.OLS().fit(frame, "y ~ x"), "not a name or a formula.*bl.compare"),
        (
            lambda: bl.compare(bl.OLS(), frame, "y ~ poly(x, 9)"),
            "10 coefficients can pass through any 10 rows.*lower degree.*ridge",
        ),
    ]:
        with pytest.raises(bl.BayeslinError, match=message):
            call()


def test_a_console_that_cannot_show_a_name(tmp_path):
    X, y = regression(terms=2)
    pd.DataFrame(X, columns=["λ", "面积"]).assign(y=y).to_csv(tmp_path / "λ.csv", index=False)
    commands = [
        [
            "compare",
            "λ.csv",
            "--target",
            "y",
            "--model",
            "ols",
            "--sampler",
            "direct",
            "--save",
            "λ.nc",
        ],
        ["predict", "λ.nc", "λ.csv", "--keep", "λ"],
    ]
    for command in commands:
        done = subprocess.run(
            [sys.executable, "-m", "bayeslin", *command],
            cwd=tmp_path,
            env=os.environ | {"PYTHONIOENCODING": "cp1252"},
            capture_output=True,
            check=True,
        )
    assert done.stdout.decode().startswith("λ,estimate")


def test_outputs_that_differ_only_in_case_are_refused(cli, tmp_path):
    files = ("--out", tmp_path / "R.json", "--save", tmp_path / "r.JSON")
    assert "would replace" in cli("compare", "example:iris", *files, code=2).stderr


def test_reports_from_two_threads(tmp_path):
    results = [bl.compare(bl.Ridge(lam), *regression(terms=2), **QUICK) for lam in (1, 9)]
    with ThreadPoolExecutor(2) as pool:
        pages = pool.map(bl.report, results, [tmp_path / "a.html", tmp_path / "b.html"])
    assert [page.read_text(encoding="utf-8").count("<figure>") for page in pages] == [10, 10]


def test_a_missing_font_is_one_warning(tmp_path, monkeypatch, awkward):
    monkeypatch.setattr(_style, "_fonts", lambda: ["DejaVu Sans"])
    figure = bl.plots.forest(awkward[0])
    for draw in (
        lambda: figure.savefig(tmp_path / "a.png"),
        lambda: bl.report(awkward[0], tmp_path / "a.md"),
    ):
        with warnings.catch_warnings(record=True, action="always") as caught:
            draw()
        assert [str(each.message) for each in caught] == [_style.NO_FONT]
