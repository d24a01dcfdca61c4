"""Point estimates against published tables."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from tests.support import reference, reference_path

pytestmark = pytest.mark.quick

# Correct digits of the worst coefficient that float64 inputs allow.
NIST = {"Filip": 7.6, "Longley": 14.6, "NoInt1": 14.7, "NoInt2": 15, "Norris": 14.1}
NIST |= {"Pontius": 13.5, "Wampler1": 15, "Wampler2": 13.2}
NIST |= dict.fromkeys(("Wampler3", "Wampler4", "Wampler5"), 15)


def nist(name):
    frame, answers = reference(f"nist/{name}")
    X = frame.drop(columns="y").to_numpy(float)
    if answers["degree"]:
        X = X ** np.arange(1, answers["degree"] + 1)
    return X, frame["y"].to_numpy(float), answers


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_digits(name):
    X, y, answers = nist(name)
    fitted = bl.OLS(fit_intercept=answers["intercept"]).fit(X, y)
    found = np.append([fitted.intercept_] * answers["intercept"], fitted.coef_)
    assert np.max(np.abs(found / answers["coef"] - 1)) <= 10 ** (1 - NIST[name])


@pytest.mark.parametrize("name", NIST)
def test_nist_map_agrees(name):
    X, y, answers = nist(name)
    sigma = None if answers["residual_sd"] else 1.0  # Two sets are perfect fits.
    estimator = bl.OLS(fit_intercept=answers["intercept"], sigma=sigma)
    result = bl.compare(estimator, X, y, sampler="direct", seed=0)
    assert result.agrees
    certified = answers["coef"][-X.shape[1] :] * X.std(axis=0)
    assert_allclose(result.map.coef * X.std(axis=0), certified, 0, 1e-6 * np.abs(certified).max())


def test_rank_does_not_depend_on_units():
    X, y, _ = nist("Filip")
    units = 2.0 ** np.arange(-50, 50, 10)
    assert_allclose(bl.OLS().fit(X * units, y).coef_ * units, bl.OLS().fit(X, y).coef_, rtol=1e-9)


def test_esl_prostate():
    frame, answers = reference("esl/prostate")
    Z, train = frame[answers["features"]], frame["train"] == 1
    Z, y = ((Z - Z.mean()) / Z.std())[train], frame["lpsa"][train]
    ols, lasso = bl.OLS().fit(Z, y), bl.Lasso(67 * 0.2091, standardize=True).fit(Z, y)
    ridge = bl.Ridge(24.1764, fit_intercept=False).fit(Z, y - y.mean())
    found = {
        "ls": [ols.intercept_, *ols.coef_],
        "ridge": [y.mean(), *ridge.coef_],
        "lasso": [lasso.intercept_, *lasso.coef_],
    }
    for name, values in found.items():
        assert_allclose(values, answers["table_3_3"][name]["coef"], atol=5.1e-4)


@pytest.mark.parametrize("table", ["table_4_2", "table_4_3"])
def test_esl_heart(table):
    frame, answers = reference("esl/saheart")
    frame["famhist"] = frame["famhist"] == "Present"
    fitted = bl.Logistic(0).fit(frame[answers[table]["features"]], frame["chd"])
    assert_allclose([fitted.intercept_, *fitted.coef_], answers[table]["coef"], atol=5.1e-4)


def test_esl_vowel():
    parts = [pd.read_csv(reference_path(f"esl/vowel_{part}.csv")) for part in ("train", "test")]
    fitted = bl.LDA().fit(parts[0].drop(columns="y"), parts[0]["y"])
    missed = [np.sum(fitted.predict(part.drop(columns="y")) != part["y"]) for part in parts]
    assert (
        missed
        == json.loads(reference_path("esl/vowel.json").read_text())["check"]["lda_misclassified"]
    )


def test_r_iris_discriminants():
    frame, answers = reference("classics/iris")
    fitted, published = (
        bl.LDA().fit(frame[answers["features"]], frame["species"]),
        answers["published"],
    )
    axes = np.array(list(published["lda_scalings"].values())).T
    assert_allclose(fitted.scalings_ * np.sign(fitted.scalings_[0]), axes, atol=1e-7)
    assert_allclose(fitted.explained_variance_ratio_, published["proportion_of_trace"], atol=5e-5)


@pytest.mark.parametrize("name", ["quickstart", "binomial", "sm_gaussian", "sm_binomial"])
def test_glmnet_fits(name):
    frame, answers = reference(f"glmnet/{name}")
    assert answers["cases"]
    for case in answers["cases"]:
        rows = frame[: case.get("n")]
        X, y = rows[answers["features"][: case.get("p")]], rows[answers["target"]]
        if name.startswith("sm_"):
            X = (X - X.mean()) / X.std()
        if name == "sm_gaussian":
            y = (y - y.mean()) / y.std()
        fitted = bl.from_glmnet(
            case["lambda"],
            X,
            y,
            alpha=case["l1_ratio"],
            family=answers["family"],
            standardize=case["standardize"],
            intercept=case["fit_intercept"],
        ).fit(X, y)
        expected = [case.get("intercept") or 0, *case["coef"]]
        tolerance = 3e-4 if name == "binomial" else 1e-4
        assert_allclose([fitted.intercept_, *fitted.coef_], expected, rtol=0, atol=tolerance)
