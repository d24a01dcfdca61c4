import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn import linear_model as sk
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayeslin as bl
from tests.support import classification, regression

FOLDS = KFold(4, shuffle=True, random_state=1)


@pytest.mark.parametrize("shape", [(60, 5), (20, 40)])
def test_ridge_leave_one_out_is_scikit_learns(shape):
    X, y = regression(*shape)
    fitted = bl.Ridge("cv").fit(X, y)
    theirs = sk.RidgeCV(fitted.lam_curve_["lam"], store_cv_results=True).fit(X, y)
    assert_allclose(fitted.lam_curve_["error"], theirs.cv_results_.mean(axis=0), rtol=1e-6)
    assert fitted.lam_ == pytest.approx(theirs.alpha_)


def test_standardising_happens_inside_each_fold():
    X, y = regression()
    X[0, 0] = 60  # An outlier, so that the folds' scales differ.
    curve = bl.Lasso("cv", standardize=True, cv=FOLDS).fit(X, y).lam_curve_
    theirs = make_pipeline(StandardScaler(), sk.Lasso(curve["lam"][12] / 60, tol=1e-12))
    errors = cross_val_score(
        theirs, X, y, cv=FOLDS, scoring=lambda fit, X, y: mean_squared_error(y, fit.predict(X))
    )
    assert curve["error"][12] == pytest.approx(errors.mean())
    assert curve["se"][12] == pytest.approx(errors.std(ddof=1) / 2)


@pytest.mark.parametrize("kind", [bl.Logistic, bl.LDA])
def test_classifiers_are_scored_by_log_loss(kind):
    X, y = classification()
    curve = kind("cv", cv=FOLDS).fit(X, y).lam_curve_
    losses = cross_val_score(
        kind(curve["lam"][20]),
        X,
        y,
        cv=FOLDS,
        scoring=lambda f, X, y: log_loss(y, f.predict_proba(X)),
    )
    assert curve["error"][20] == pytest.approx(losses.mean())


def test_one_standard_error_rule():
    X, y = regression()
    fitted = bl.Lasso("cv-1se").fit(X, y)
    lams, error, se = fitted.lam_curve_.values()
    assert fitted.lam_ == lams[error <= error.min() + se[error.argmin()]].max()
    assert fitted.lam_ > bl.Lasso("cv").fit(X, y).lam_


def test_evidence_is_the_marginal_density():
    X, y = regression(30)
    curve = bl.Ridge("evidence", fit_intercept=False, sigma=2.0).fit(X, y).lam_curve_
    exact = [
        multivariate_normal(cov=4 * (np.eye(30) + X @ X.T / lam)).logpdf(y) for lam in curve["lam"]
    ]
    assert np.ptp(curve["log_evidence"] - exact) < 1e-7


def test_evidence_peaks_where_bayesian_ridge_does():
    X, y = regression()
    flat = dict.fromkeys(("alpha_1", "alpha_2", "lambda_1", "lambda_2"), 0)
    theirs = sk.BayesianRidge(fit_intercept=False, tol=1e-12, **flat).fit(X, y)
    ours = bl.Ridge("evidence", fit_intercept=False).fit(X, y)
    assert ours.lam_ == pytest.approx(theirs.lambda_ / theirs.alpha_, rel=1e-5)


def said(estimator, X, y):
    with warnings.catch_warnings(record=True, action="always") as caught:
        estimator.fit(X, y)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e3, 1e4, 1e12])
def test_the_elastic_net_predicts_as_well_in_any_units(diabetes, unit):
    X, y = diabetes[0], diabetes[1] * unit
    estimator = bl.ElasticNet("cv", standardize=True)
    assert "depends on the response's units" not in said(estimator, X, y)
    plain = bl.ElasticNet("cv", standardize=True).fit(*diabetes)
    np.testing.assert_allclose(
        estimator.coef_ / unit, plain.coef_, rtol=1e-2 if unit > 1e9 else 1e-6
    )
    stated = bl.ElasticNet(estimator.lam_, estimator.l1_ratio_, standardize=True)
    assert ("depends on the response's units" in said(stated, X, y)) == (unit != 1)
    np.testing.assert_allclose(stated.coef_, estimator.coef_)
    assert estimator.score(X, y) > 0.505


@pytest.mark.parametrize(
    "estimator", [bl.Lasso("cv"), bl.ElasticNet("cv"), bl.Ridge("cv")], ids=repr
)
def test_a_column_in_small_units_is_reached_and_the_scales_are_named(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.normal(5e4, 2e4, 200), "flag": rng.integers(2, size=200)})
    y = X @ [1e-4, 3] + rng.standard_normal(200)
    assert "different scales: 'income'" in said(estimator, X, y)
    assert estimator.coef_[1] == pytest.approx(3, abs=0.3)
    assert "different scales" not in said(clone(estimator).set_params(standardize=True), X, y)


def test_the_search_passes_a_plateau_between_nearly_equal_columns():
    rng = np.random.default_rng(0)
    common, apart, noise = rng.standard_normal((3, 200))
    X, y = np.column_stack([common, common + 1e-6 * apart]), common + apart + 0.1 * noise
    for estimator in (bl.Ridge("cv"), bl.Lasso("cv"), bl.ElasticNet("cv", standardize=True)):
        assert estimator.fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("noise", [0, 1e-4])
@pytest.mark.parametrize("estimator", [bl.Ridge("cv"), bl.Lasso("cv")], ids=repr)
def test_where_no_penalty_helps_that_is_said_plainly(estimator, noise):
    X, _ = regression(300, 3)
    y = X @ [1, 2, 3] + noise * np.random.default_rng(0).standard_normal(300)
    message = said(estimator, X, y)
    assert "edge" not in message
    assert ("No penalty was needed" in message) == (
        estimator.lam_ == estimator.lam_curve_["lam"][-1]
    )
    assert_allclose(estimator.coef_, bl.OLS().fit(X, y).coef_, atol=1e-5)
    assert noise or "No penalty was needed" in message


def test_the_search_ends_where_there_is_no_unpenalised_fit():
    X = np.linspace(-1, 1, 40)[:, None] + np.repeat([-1, 1], 20)[:, None]
    assert "all but perfectly" in said(bl.Logistic("cv"), X, X[:, 0] > 0)
    X, y = regression(20, 60, noise=0)
    assert len(bl.Lasso("cv").fit(X, y).lam_curve_["lam"]) < 200


def test_a_choice_of_the_largest_penalty_warns():
    X, _ = regression()
    assert "predict nothing" in said(bl.Lasso("cv-1se"), X, np.random.default_rng(1).random(80) - 2)
