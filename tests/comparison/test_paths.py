import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model as sk

import bayeslin as bl
from tests.support import classification, reference, regression


def test_the_lasso_enters_variables_in_the_lars_order():
    frame, answers = reference("diabetes/diabetes")
    found = bl.path(bl.Lasso(standardize=True), frame[answers["features"]], frame["y"], seed=0)
    assert found.entry_order == answers["lars"]["entry_order"]
    first_seen = (found.estimate[found.entry_order] != 0).to_numpy().argmax(axis=0)
    assert np.all(np.diff(first_seen) >= 0)


def test_the_lasso_path_is_scikit_learns():
    X, y = regression()
    found = bl.path(bl.Lasso(fit_intercept=False), X, y, [1, 300, 30], seed=0)
    assert found.lams.tolist() == [300, 30, 1]
    theirs = sk.lasso_path(X, y, alphas=found.lams / 80, tol=1e-13, max_iter=10**5)[1]
    assert_allclose(found.estimate, theirs.T, atol=1e-8)


def test_the_ridge_path_holds_the_exact_posterior_and_leave_one_out():
    X, y = regression()
    found = bl.path(bl.Ridge(sigma=1), X, y, [500, 5], draws=10_000, seed=0)
    centred = X - X.mean(axis=0)
    for lam in found.lams:
        sd = np.sqrt(np.diag(np.linalg.inv(centred.T @ centred + lam * np.eye(5))))
        rows, theirs = found.table.loc[lam][1:], sk.RidgeCV([lam], store_cv_results=True).fit(X, y)
        assert_allclose((rows["upper"] - theirs.coef_) / sd, 1.96, atol=0.1)
        assert_allclose((rows["mean"] - theirs.coef_) / sd, 0, atol=0.04)
        errors = theirs.cv_results_
        assert_allclose(found.error.loc[lam][:2], [errors.mean(), errors.std(ddof=1) / 80**0.5])
    assert "edge of the grid" in found.warnings[0]


@pytest.mark.parametrize("estimator", [bl.Logistic(l1_ratio=1), bl.LDA()], ids=repr)
def test_classifiers_shrink_along_the_path(estimator):
    found = bl.path(estimator, *classification(), [0, 3, 300], seed=0)
    assert found.estimate["x0"].abs().is_monotonic_increasing
    assert found.mean["x0"].abs().is_monotonic_increasing
    assert found.one_se >= found.best


@pytest.mark.parametrize(
    ("estimator", "lams"), [(bl.OLS(), None), (bl.Ridge(), [-1]), (bl.Ridge(), [])]
)
def test_bad_paths(estimator, lams):
    with pytest.raises(bl.BayeslinError, match=r"no penalty|lams"):
        bl.path(estimator, *regression(), lams)
