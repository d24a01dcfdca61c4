"""Every call that `bayeslin translate` prints is run, and must reach the same optimum."""

import shutil
import subprocess

import numpy as np
import pymc as pm
import pytest
import statsmodels.api as sm
from sklearn import linear_model

import bayeslin as bl
from tests.support import classification, regression, unavailable

MODELS = [("ridge", 0), ("lasso", 1), ("elastic-net", 0.3), *(("logistic", r) for r in (0, 0.3, 1))]


@pytest.fixture(params=MODELS, ids=str)
def case(request, cli):
    model, share = request.param
    X, y = classification() if model == "logistic" else regression()
    X = X * np.resize([1, 5, 0.5], X.shape[1])
    strength = {"ridge": 7, "logistic": 7}.get(model, 0.1)
    options = ("--model", model, "--l1-ratio", share, "--strength", strength, "--rows", len(y))
    sigma = () if model == "logistic" else ("--sigma", 2)
    printed = cli("translate", "sklearn", *options, *sigma, "--y-sd", y.std(), "--json").json
    ours = eval(printed["bayeslin"]).fit(X, y)
    assert isinstance(ours, bl.Logistic) == (model == "logistic")
    return printed, X, y, np.append(ours.intercept_, ours.coef_)


def assert_reaches(found, expected, tolerance):
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())


def test_scikit_learn(case):
    printed, X, y, expected = case
    entry = printed["libraries"]["sklearn"]
    theirs = eval(entry["call"], vars(linear_model).copy())
    if "add tol=1e-12, max_iter=1_000_000" in entry["caveat"]:
        assert_reaches(theirs.fit(X, y).coef_, expected[1:], 1e-3)
        theirs.set_params(tol=1e-12, max_iter=1_000_000)
    assert_reaches(np.append(theirs.fit(X, y).intercept_, theirs.coef_), expected, 1e-6)


def test_statsmodels(case):
    printed, X, y, expected = case
    names = {**vars(sm), "Binomial": sm.families.Binomial, "X": sm.add_constant(X), "y": y}
    assert_reaches(eval(printed["libraries"]["statsmodels"]["call"], names).params, expected, 1e-4)


def run_glmnet(call, X, y, folder):
    if not shutil.which("Rscript"):
        unavailable("needs R with glmnet")
    np.savetxt(folder / "data.txt", np.column_stack([y, X]))
    read = "d <- as.matrix(read.table('data.txt')); x <- d[, -1]; y <- d[, 1]"
    script = f"library(glmnet); {read}; cat(format(as.numeric(coef({call})), digits = 15))"
    done = subprocess.run(["Rscript", "-e", script], cwd=folder, capture_output=True, check=True)
    return np.array(done.stdout.split(), dtype=float)


def test_glmnet(case, tmp_path):
    printed, X, y, expected = case
    assert_reaches(
        run_glmnet(printed["libraries"]["glmnet"]["call"], X, y, tmp_path), expected, 1e-6
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_glmnet_ignores_a_column_of_ones(tmp_path, intercept):
    X, y = regression()
    X = np.insert(X, 0, 1, axis=1)
    call = f"glmnet(x, y, lambda = 0.2, alpha = 0.5, thresh = 1e-20, intercept = {intercept:d})"
    ours = bl.from_glmnet(0.2, X, y, alpha=0.5, intercept=intercept).fit(X, y)
    assert_reaches(np.append(ours.intercept_, ours.coef_), run_glmnet(call, X, y, tmp_path), 1e-6)


def test_pymc(case):
    printed = case[0]
    variance = 1 if "Logistic" in printed["bayeslin"] else 2**2
    with pm.Model() as model:
        exec(printed["pymc"], {"pm": pm, "p": 3})
    logp, w = model.compile_logp(mode="FAST_COMPILE"), np.array([0.5, -2, 1])
    penalty = printed["l1"] * np.abs(w).sum() + printed["l2"] * w @ w / 2
    assert logp({"w": 0 * w}) - logp({"w": w}) == pytest.approx(penalty / variance, rel=1e-5)
