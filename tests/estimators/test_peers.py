"""Point estimates against other libraries and the optimality conditions."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from scipy.special import softmax
from sklearn import linear_model as sk
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import bayeslin as bl
from tests.support import PEER, classification, kkt_violation, python, regression

pytestmark = pytest.mark.quick

TIGHT = {"tol": 1e-12, "max_iter": 2_000_000}


@pytest.mark.parametrize("shape", [(80, 5), (30, 60), (40, 520), (30_000, 5)])
@pytest.mark.parametrize("intercept", [True, False])
def test_regressors_match_scikit_learn(shape, intercept):
    X, y = regression(*shape)
    alpha, rows = 0.5, len(y)
    for ours, theirs in [
        (bl.Ridge(3.0), sk.Ridge(3.0, solver="svd")),
        (bl.Lasso(alpha * rows), sk.Lasso(alpha, **TIGHT)),
        (bl.ElasticNet(alpha * rows, 0.3), sk.ElasticNet(alpha, l1_ratio=0.3, **TIGHT)),
    ]:
        for each in (ours, theirs):
            each.set_params(fit_intercept=intercept).fit(X, y)
        assert ours.coef_.any()
        assert_allclose(ours.coef_, theirs.coef_, atol=PEER)
        assert_allclose(ours.intercept_, theirs.intercept_, atol=PEER)
        assert np.array_equal(ours.coef_ == 0, theirs.coef_ == 0)
        assert kkt_violation(ours, X, y) < 1e-12


def test_unpenalised_fits_match_statsmodels():
    X, y = regression()
    ols = bl.OLS().fit(X, y)
    assert_allclose([ols.intercept_, *ols.coef_], sm.OLS(y, sm.add_constant(X)).fit().params)
    X, y = classification()
    logit, theirs = bl.Logistic(0).fit(X, y), sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    assert_allclose([logit.intercept_, *logit.coef_], theirs.params)


@pytest.mark.parametrize("solver", ["newton", "gradient"])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_logistic_matches_scikit_learn(solver, share):
    X, y = classification()
    ours = bl.Logistic(6.0, share, solver).fit(X, y)
    theirs = sk.LogisticRegression(alpha=6, l1_ratio=share, solver="saga", random_state=0, **TIGHT)
    assert_allclose(ours.predict_proba(X), theirs.fit(X, y).predict_proba(X), atol=PEER)
    assert np.array_equal(ours.coef_ == 0, theirs.coef_[0] == 0)
    assert len(ours.history_["objective"]) == ours.n_iter_ + 1
    assert np.all(np.diff(ours.history_["objective"]) < 1e-12)


@pytest.mark.parametrize("shape", [(30, 100), (60_000, 3)])
def test_logistic_shortcuts_for_wide_and_tall_data_reach_the_optimum(shape):
    X, y = classification(*shape)
    assert kkt_violation(bl.Logistic(2.0).fit(X, y), X, y) < 1e-12


@pytest.mark.parametrize("lam", [0, 25.0])
def test_lda_solves_the_generalised_eigenproblem(lam):
    X, y = classification(classes=3)
    X, y = X[:100], y[:100]  # Unequal classes tell scatters from covariances.
    within = sum(np.cov(X[y == k].T, ddof=0) * np.sum(y == k) for k in range(3))
    values, vectors = eigh(np.cov(X.T, ddof=0) * 100 - within, within + lam * np.eye(4))
    fitted = bl.LDA(lam).fit(X, y)
    assert_allclose(fitted.eigenvalues_, values[:1:-1])
    assert_allclose(np.abs(fitted.scalings_), np.abs(vectors[:, :1:-1]) * np.sqrt(97))
    assert np.all(fitted.transform(X)[y == 2].mean(axis=0) > 0)


def test_lda_probabilities_match_scikit_learn():
    X, y = classification(classes=3)
    # scikit-learn divides the scatter by n, where R and bayeslin divide by n - K. The classes are
    # of one size, so that just scales the log odds.
    theirs = LinearDiscriminantAnalysis().fit(X, y).decision_function(X) * (120 - 3) / 120
    assert_allclose(bl.LDA().fit(X, y).predict_proba(X), softmax(theirs, axis=1), atol=1e-12)


@pytest.mark.parametrize("offset", [0, 2, 1e6])
def test_lda_on_many_rows_keeps_its_digits_wherever_the_columns_sit(offset):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=60_000)
    X = rng.standard_normal((len(y), 10)) + rng.normal(0, 0.2, (3, 10))[y]
    within = sum(np.cov(X[y == k].T) * (np.sum(y == k) - 1) for k in range(3))
    between = np.cov(X.T) * (len(y) - 1) - within
    expected = eigh(between, within, eigvals_only=True)[:-3:-1]
    assert_allclose(bl.LDA().fit(X + offset, y).eigenvalues_, expected, rtol=1e-7)


def test_cross_products_are_not_used_where_they_lose_digits():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40_000, 1)) + 1e-6 * rng.standard_normal((40_000, 4)) + 50
    assert_allclose(bl.OLS().fit(X, X @ [1, 2, 3, 4]).coef_, [1, 2, 3, 4], rtol=1e-8)


@pytest.mark.parametrize(
    "estimator",
    [
        *(bl.OLS(), bl.Ridge(), bl.Ridge("cv"), bl.Ridge("evidence"), bl.Lasso(), bl.ElasticNet()),
        *(bl.Logistic(), bl.Logistic(l1_ratio=1), bl.Logistic(solver="gradient"), bl.LDA(1.0)),
        bl.LDA(),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert "check_sample_weight_equivalence_on_dense_data" in [r["check_name"] for r in results]
    failed = {r["check_name"]: str(r["exception"]) for r in results if r["status"] == "failed"}
    if repr(estimator) == "LDA()":  # Four of the checks for weights have a singular scatter.
        assert [("Use shrinkage" in error, "weight" in name) for name, error in failed.items()] == [
            (True, True)
        ] * 4
    else:
        assert failed == {}


def test_pipeline_and_grid_search():
    X, y = regression()
    search = GridSearchCV(make_pipeline(StandardScaler(), bl.Lasso()), {"lasso__lam": [1, 1e4]})
    assert search.fit(X, y).best_params_ == {"lasso__lam": 1}
    assert_allclose(search.predict(X), bl.Lasso(1, standardize=True).fit(X, y).predict(X))


def test_fitting_and_direct_sampling_do_not_import_pymc():
    code = """
import sys, bayeslin as bl
from sklearn.datasets import load_iris
X, y = load_iris(return_X_y=True)
bl.Logistic().fit(X, y > 1)
for estimator in (bl.OLS(), bl.Ridge(), bl.Lasso(), bl.LDA()):
    bl.sample(estimator.fit(X, y), X, y, sampler="direct")
print({"pymc", "pytensor"} & set(sys.modules))
"""
    assert python("-c", code).strip() == "set()"
