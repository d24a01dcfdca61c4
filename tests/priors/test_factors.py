"""`penalty_factor`, against scikit-learn, glmnet's objective and brute force."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Lasso

import bayeslin as bl
from tests.support import GAP, assert_same_posterior, classification, reference, regression

FACTORS = np.array([1, 0, 3, 0.2, 0])


def factors_for(terms):
    return np.append(FACTORS, np.ones(terms - 5))


def test_the_lasso_on_rescaled_columns():
    (X, y), factors = regression(), np.array([1, 0.5, 3, 0.2, 8])
    theirs = Lasso(0.2, tol=1e-14, max_iter=100_000).fit(X / factors, y).coef_ / factors
    assert_allclose(bl.Lasso(16, penalty_factor=factors).fit(X, y).coef_, theirs, atol=1e-9)


@pytest.mark.parametrize(
    ("estimator", "share", "shape"),
    [
        (bl.Ridge(30), 0, (80, 5)),
        (bl.Ridge(30), 0, (20, 520)),
        (bl.Lasso(30), 1, (30, 60)),
        (bl.ElasticNet(30), 0.5, (80, 5)),
        (bl.Logistic(3), 0, (40, 90)),
        (bl.Logistic(3, 1), 1, (80, 5)),
    ],
)
def test_optimality_and_the_verdict(estimator, share, shape):
    X, y = classification(*shape) if is_classifier(estimator) else regression(*shape)
    factors = factors_for(shape[1])
    estimator = clone(estimator).set_params(penalty_factor=factors)
    result = bl.compare(estimator, X, y, draws=10, chains=1, seed=0)
    assert result.agrees
    assert result.gap < GAP
    intercept, *coef = result.table["estimate"]
    mean = expit(intercept + X @ coef) if is_classifier(estimator) else intercept + X @ coef
    l1, l2 = estimator.lam * factors * share, estimator.lam * factors * (1 - share)
    pull = (y - mean) @ X - l2 * coef
    assert np.where(coef, np.abs(pull - l1 * np.sign(coef)), np.abs(pull) - l1).max() < 1e-8
    assert_allclose(result.penalty[["l1", "l2"]][1:].T, [l1, l2])
    assert "no penalty on 'x1' and 'x4'" in str(result.prior)


def test_leave_one_out_and_evidence_honour_the_factors():
    (X, y), factors = regression(25, 7), factors_for(7)
    curve = bl.Ridge("cv", penalty_factor=factors).fit(X, y).lam_curve_
    one, rows = bl.Ridge(curve["lam"][20], penalty_factor=factors), np.arange(25)
    errors = [y[i] - one.fit(X[rows != i], y[rows != i]).predict(X[[i]])[0] for i in rows]
    assert curve["error"][20] == pytest.approx(np.mean(np.square(errors)))

    curve = bl.Ridge("evidence", sigma=1, penalty_factor=factors).fit(X, y).lam_curve_
    exact = []
    for lam in curve["lam"][[15, 30]]:
        variances = np.where(factors, 1 / (lam * factors + (factors == 0)), 1e6)
        covariance = np.eye(25) + 1e6 + X * variances @ X.T
        exact.append(multivariate_normal(cov=covariance).logpdf(y))
    assert np.diff(curve["log_evidence"][[15, 30]]) == pytest.approx(np.diff(exact), abs=1e-3)


def test_folds_and_paths_honour_the_factors():
    (X, y), estimator = regression(), bl.Lasso(penalty_factor={"x1": 0, "x2": 5}, cv=[])
    train, test = np.arange(60), np.arange(60, 80)
    path = bl.path(estimator.set_params(cv=[(train, test)]), X, y, draws=50, seed=0)
    first, second = (path.estimate.iloc[stop, 1:].to_numpy() for stop in (0, 1))
    assert np.flatnonzero(np.abs(first) > 1e-12).tolist() == [1]
    assert np.count_nonzero(second) > 1
    assert "x1" not in path.entry_order
    fitted = estimator.set_params(lam=path.lams[9]).fit(X[train], y[train])
    held_out = np.mean((y[test] - fitted.predict(X[test])) ** 2)
    assert path.error["error"].iloc[9] == pytest.approx(held_out)


@pytest.mark.parametrize("kind", [bl.Ridge, bl.Lasso])
def test_the_samplers_agree(kind):
    estimator, data = kind(20, penalty_factor=FACTORS), regression(30)
    nuts, direct = (bl.sample(estimator, *data, sampler=s, seed=0) for s in ("nuts", "direct"))
    for name in ("coef", "intercept", "sigma"):
        assert_same_posterior(nuts.posterior[name].values, direct.posterior[name].values)


def test_a_column_names_its_levels_and_constant_columns_keep_their_place():
    X, y = regression(60, 2)
    data = pd.DataFrame({"one": 1.0, "a": X[:, 0], "site": list("pqr") * 20, "y": y})
    estimator = bl.Lasso(1e6, penalty_factor={"site": 0})
    result = bl.compare(estimator, data, "y ~ one + a + site", sampler="direct", seed=0)
    means = data.groupby("site")["y"].mean().to_numpy()
    assert result.agrees
    assert_allclose(result.table["estimate"], [means[0], 0, 0, *means[1:] - means[0]])


def test_no_penalised_term_is_least_squares():
    X, y = regression()
    result = bl.compare(bl.Lasso(9, penalty_factor=[0] * 5), X, y, sampler="direct", seed=0)
    assert (result.agrees, result.prior.family, result.certificate.power) == (True, "flat", None)
    assert_allclose(result.map.coef, bl.OLS().fit(X, y).coef_)


def test_an_unpenalised_column_that_separates_the_classes():
    X, _ = classification()
    with pytest.raises(bl.BayeslinError, match=r"no penalty or prior on 'x0'.*separated by 'x0'"):
        bl.Logistic(penalty_factor={"x0": 0}).fit(X, X[:, 0] > 1)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ([1, 1], "each of the 5 terms"),
        (0, "each of the 5 terms"),
        ([1, 1, -1, 1, 1], "'x2' is -1"),
        ({"x3": np.inf}, "leave it out"),
        ({"x11": 0}, "Did you mean 'x1'"),
    ],
)
def test_bad_factors(factors, message):
    with pytest.raises(bl.BayeslinError, match=message):
        bl.Ridge(penalty_factor=factors).fit(*regression())


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
def test_glmnets_own_fits(family):
    frame, answers = reference(f"glm/{family}")
    X, y = frame[answers["x"]], frame["y"]
    fits = [
        f for f in answers["glmnet"] if f["penalty_factor"] and not (f["weights"] or f["offset"])
    ]
    assert fits
    for fit in fits:
        settings = {"standardize": fit["standardize"], "intercept": fit["fit_intercept"]}
        settings |= {"alpha": fit["alpha"], "penalty_factor": answers["penalty_factor"]}
        ours = bl.from_glmnet(fit["lambda"], X, y, family=family, **settings).fit(X, y)
        sizes = X.std(ddof=0).to_numpy()
        assert (
            np.abs((ours.coef_ - fit["coef"]) * sizes).max()
            < 1e-6 * np.abs(ours.coef_ * sizes).max()
        )


def test_a_fold_that_cannot_fit_a_rare_treatment_is_left_out():
    X, y = classification(60)
    X[:, 0] = np.isin(np.arange(60), [*np.flatnonzero(y)[:4], np.argmin(y)])
    result = bl.compare(bl.Logistic("cv", penalty_factor={"x0": 0}), X, y, draws=10, seed=0)
    assert result.agrees
    assert "without 1 whose rows cannot fit" in repr(result)


def test_a_penalty_that_zeroes_all_but_a_free_term_is_called_strong():
    estimator = bl.Lasso(1e6, penalty_factor={"x0": 0})
    assert "so strong" in bl.compare(estimator, *regression(), sampler="direct").warnings[-1]


def test_whole_numbers_that_name_columns_are_names():
    X, y = regression(terms=2)
    estimator, frame = bl.Lasso(1e6, penalty_factor={0: 0, 1: 1}), pd.DataFrame(X, columns=[1, 0])
    assert np.flatnonzero(bl.find_map(estimator, frame, y).coef).tolist() == [1]
