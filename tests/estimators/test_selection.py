import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn import linear_model as sk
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


def test_a_choice_at_the_edge_of_the_grid_warns():
    X, y = regression(noise=0)
    with pytest.warns(bl.BayeslinWarning, match="edge of the grid"):
        bl.Ridge("cv").fit(X, y)
