"""The verdict: `pm.find_MAP` lands on the estimate."""

import dataclasses

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_wine

import bayeslin as bl
from bayeslin._linear.routes import LinearRoutes
from bayeslin._sampling import nuts
from tests.support import GAP, reference, regression

VERDICT_ONLY = {"draws": 10, "chains": 1, "seed": 0}


def assert_lands(estimator, X, y):
    result = bl.compare(estimator, X, y, **VERDICT_ONLY)
    assert result.agrees
    assert result.gap < GAP
    assert result.certificate.stationarity < GAP
    assert result.map.converged
    return result


@pytest.mark.parametrize("lam", [1e-8, 442, 3e4, 1e7])
@pytest.mark.parametrize("kind", [bl.Ridge, bl.Lasso, bl.ElasticNet])
@pytest.mark.parametrize("sigma", [None, 50])
def test_regressors_on_raw_columns(diabetes, kind, lam, sigma):
    assert_lands(kind(lam, sigma=sigma), *diabetes)


@pytest.mark.parametrize("lam", [1e-4, 1, 1e6])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_logistic_on_raw_columns(lam, share):
    assert_lands(bl.Logistic(lam, share), *load_breast_cancer(return_X_y=True))


@pytest.mark.parametrize("lam", [0, 1e-6, 10, 1e9, 1e30])
def test_lda_on_raw_columns(lam):
    assert_lands(bl.LDA(lam), *load_wine(return_X_y=True))


@pytest.mark.parametrize("depth", [1, 1e-1, 1e-3, 1e-5])
def test_gasoline_spectra(depth):
    frame, _ = reference("classics/gasoline")
    X, y = frame.drop(columns="octane").to_numpy(), frame["octane"].to_numpy()
    largest = np.abs((y - y.mean()) @ (X - X.mean(axis=0))).max()
    assert_lands(bl.Ridge(depth), X, y)
    assert_lands(bl.Lasso(depth * largest), X, y)


def test_orthonormal_lasso():
    X = np.linalg.qr(np.random.default_rng(0).standard_normal((20, 3)))[0]
    result = bl.compare(bl.Lasso(1, fit_intercept=False), X[:, :2], X @ [3, 0.5, 2], seed=0)
    for column in ("estimate", "map"):
        assert result.table[column].tolist() == [pytest.approx(2), 0]
    assert result.table["mean"].iloc[1] > 0


@pytest.mark.parametrize("sigma", [2.0, None])
def test_the_prior_shows_its_scale_and_sigma(sigma):
    result = bl.compare(bl.Lasso(8, sigma=sigma), *regression(150, 2), seed=0)
    assert result.agrees
    assert result.prior.sigma == pytest.approx(sigma or 1, rel=0.15)
    assert result.prior.scale == pytest.approx(result.prior.sigma**2 / 8)
    assert f"sigma = {result.prior.sigma:.4g}" in repr(result)
    assert ("biased low" in repr(result)) == (sigma is None)


def test_no_jacobian_leaks_into_the_mode():
    found = bl.find_map(bl.OLS(), np.empty((3, 0)), [-1, 0, 1])
    assert found.sigma == pytest.approx(0.816497, abs=1e-6)
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.sigma = 1


@pytest.mark.parametrize(("estimator", "power"), [(bl.Ridge(5), 1), (bl.Lasso(5), 2)])
def test_the_joint_mode_of_sigma(estimator, power):
    X, y = regression()
    found = bl.find_map(estimator, X, y)
    penalty = 5 * (found.coef @ found.coef if power == 1 else 2 * np.abs(found.coef).sum())
    misfit = np.sum((y - found.intercept - X @ found.coef) ** 2) + penalty
    assert found.sigma**2 == pytest.approx(misfit / (80 + power * 5), rel=1e-6)


def test_the_mode_of_sigma_when_the_fit_is_all_but_perfect():
    X, y = regression(noise=1e-8)
    result = bl.compare(bl.OLS(), X, y, sampler="direct", seed=0)
    assert result.agrees
    assert result.map.sigma == pytest.approx(np.std(y - bl.OLS().fit(X, y).predict(X)), rel=1e-6)


def test_more_columns_than_rows():
    X, y = regression(30, 60)
    with pytest.warns(bl.BayeslinWarning, match="not unique"):
        bl.OLS().fit(X, y)
    for estimator in (bl.Ridge(3), bl.Lasso(3), bl.Logistic(1), bl.Logistic(1, 1)):
        assert_lands(estimator, X, y > 3 if isinstance(estimator, bl.Logistic) else y)


def test_the_intercept_is_not_shrunk():
    result = assert_lands(bl.Logistic(1e12), regression(10, 2)[0], np.arange(10) < 7)
    assert_allclose(result.table.loc["Intercept", ["estimate", "map"]], np.log(7 / 3))


def test_equal_eigenvalues_are_compared_as_a_subspace():
    cloud = np.vstack([np.eye(3), -np.eye(3)])
    corners = [[np.cos(angle), np.sin(angle), 0] for angle in np.arange(3) * 2 * np.pi / 3]
    X = np.vstack([cloud + 2 * np.array(corner) for corner in corners])
    assert "subspace" in repr(assert_lands(bl.LDA(), X, np.repeat([0, 1, 2], 6)))


def test_axes_that_are_arbitrary_are_the_maps_own():
    cloud = np.random.default_rng(0).standard_normal((8, 3))
    X = np.vstack([cloud + step * np.array([1, 2, 0]) for step in range(3)])
    result = assert_lands(bl.LDA(), X, np.repeat([0, 1, 2], 8))
    assert "arbitrary" in repr(result)
    assert result.table["map"].tolist()[3:] == pytest.approx(result.map.scalings[:, 1], rel=1e-14)


@pytest.mark.parametrize("estimator", [bl.Lasso(20), bl.Ridge(20)], ids=repr)
def test_the_map_is_find_maps_from_zero_and_needs_no_solver(monkeypatch, estimator):
    X, y = regression()
    expected, starts, ends, real = estimator.fit(X, y).coef_, [], [], pm.find_MAP

    def spy(*, model, initvals, **options):
        (coef,) = model.replace_rvs_by_values([model["coef"]])
        starts.append(coef.eval({model.value_vars[0]: initvals["position"]}, mode="FAST_COMPILE"))
        found = real(model=model, initvals=initvals, **options)
        ends.append(found.posterior["coef"].values[0, 0])
        return found

    monkeypatch.setattr(pm, "find_MAP", spy)
    monkeypatch.setattr(LinearRoutes, "solutions", None)
    found = bl.find_map(estimator, X, y)
    assert_allclose(found.coef, expected)
    assert len(starts) == found.passes
    # The model's coefficients themselves, where no centre of the coordinates can hide.
    assert starts[0].tolist() == [0] * 5
    assert_allclose(ends[-1] / X.std(axis=0), found.coef, rtol=1e-14)


def test_new_data_shapes_and_priors_compile_nothing():
    bl.compare(bl.Lasso(3), *regression(), **VERDICT_ONLY)
    before = nuts.compiled.cache_info().misses
    bl.compare(bl.ElasticNet(9, sigma=2), *regression(33, 7), **VERDICT_ONLY)
    bl.path(bl.Ridge(), *regression(20, 300), [1, 10], sampler="nuts", draws=10)
    assert nuts.compiled.cache_info().misses == before
