"""Draws against exact posteriors, quadrature, published runs, and each other."""

import arviz as az
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import erfcx

import bayeslin as bl
from bayeslin._comparison import diagnostics
from bayeslin._sampling import nuts
from benchmarks import calibration
from tests.support import (
    assert_moments,
    assert_same_posterior,
    classification,
    reference,
    regression,
)

samplers = pytest.mark.parametrize("sampler", ["nuts", "direct"])


def moments_on_a_grid(log_density, *axes):
    grids = np.meshgrid(*axes, indexing="ij")
    log_weights = log_density(*grids)
    weights = np.exp(log_weights - log_weights.max())
    means = [np.average(grid, weights=weights) for grid in grids]
    return means, [
        np.sqrt(np.average((g - m) ** 2, weights=weights))
        for g, m in zip(grids, means, strict=True)
    ]


@samplers
def test_flat_priors_give_the_classical_t_intervals(sampler):
    X, y = regression(14, 3)
    classical = sm.OLS(y, sm.add_constant(X)).fit()
    table = bl.compare(bl.OLS(), X, y, sampler=sampler, draws=20_000, seed=0).table
    misses = (table[["lower", "upper"]].to_numpy() - classical.conf_int()) / classical.bse[:, None]
    assert np.abs(misses).max() < 0.07  # Normal intervals would miss by 0.27.


@samplers
@pytest.mark.parametrize("shape", [(25, 4), (12, 220)])
def test_ridge_is_student_t(sampler, shape):
    X, y = regression(*shape)
    centred, rows = X - X.mean(axis=0), len(y)
    inverse = np.linalg.inv(centred.T @ centred + 3 * np.eye(shape[1]))
    mean = inverse @ centred.T @ y
    misfit = (y - y.mean()) @ (y - centred @ mean)
    draws = bl.sample(bl.Ridge(3), X, y, sampler=sampler, seed=0).posterior
    sd = np.sqrt(np.diag(inverse) * misfit / (rows - 3))
    assert_moments(draws["coef"][..., :4], mean[:4], sd[:4])
    noise = stats.invgamma((rows - 1) / 2, scale=misfit / 2)
    assert_moments(
        draws["sigma"] ** -2,
        (rows - 1) / misfit,
        noise.expect(lambda v: v**-2.0 - ((rows - 1) / misfit) ** 2) ** 0.5,
    )


@samplers
def test_lda_is_wishart(sampler):
    X, y = classification(24, 3, classes=3)
    scatter = sum(np.cov(X[y == k].T) * 7 for k in range(3))
    exact = stats.wishart(24 - 3 + 3 + 1, np.linalg.inv(scatter + 2 * np.eye(3)))
    draws = bl.sample(bl.LDA(2), X, y, sampler=sampler, learn_lam=False, seed=0).posterior
    assert_moments(draws["precision"], exact.mean(), np.sqrt(exact.var()))
    sd = np.sqrt((np.diag(scatter) + 2) / (25 - 3 - 1) / 8)
    assert_moments(draws["class_mean"][:, :, 0], X[y == 0].mean(axis=0), sd)


@pytest.mark.parametrize(("share", "sampler"), [(1, "nuts"), (1, "direct"), (0.4, "nuts")])
def test_lasso_and_elastic_net_by_quadrature(share, sampler):
    X, y = regression(15, 2)
    l1, l2, centred = (
        6 * share,
        6 * (1 - share),
        np.column_stack([X - X.mean(axis=0), y - y.mean()]),
    )

    def log_density(a, b, log_sigma):
        w, sigma = np.stack([a, b, -np.ones_like(a)], axis=-1), np.exp(log_sigma)
        loss = np.sum(w @ (centred.T @ centred) * w, axis=-1) / 2
        penalty = l1 * (abs(a) + abs(b)) + l2 * (a**2 + b**2) / 2
        volume = sigma * erfcx(l1 / (sigma * np.sqrt(2 * l2))) if l2 else sigma**2
        return -(loss + penalty) / sigma**2 - 14 * log_sigma - 2 * np.log(volume)

    axis = np.linspace(-3, 4, 211)
    mean, sd = moments_on_a_grid(log_density, axis, axis, np.linspace(-1, 2, 50))
    draws = bl.sample(bl.ElasticNet(6, share), X, y, sampler=sampler, draws=4000, seed=0).posterior
    assert_moments(np.dstack([draws["coef"], draws["log_sigma"]]), mean, sd)


@pytest.mark.parametrize(("lam", "share"), [(0, 0), (2, 0), (2, 1), (2, 0.5)])
def test_logistic_by_quadrature(lam, share):
    X, y = classification(30, 1)

    def log_density(b, w):
        loss = np.logaddexp(0, (1 - 2 * y) * (b[..., None] + w[..., None] * X[:, 0])).sum(axis=-1)
        return -loss - lam * (share * abs(w) + (1 - share) * w**2 / 2)

    mean, sd = moments_on_a_grid(log_density, np.linspace(-9, 5, 281), np.linspace(-3, 8, 441))
    draws = bl.sample(bl.Logistic(lam, share), X, y, draws=3000, seed=0).posterior
    assert_moments(np.dstack([draws["intercept"], draws["coef"]]), mean, sd)


@pytest.mark.parametrize("shape", [(60, 6), (10, 16)], ids=["tall", "wide"])
@pytest.mark.parametrize("settings", [{}, {"sigma": 1.5, "fit_intercept": False}])
def test_gibbs_matches_nuts(shape, settings):
    X, y = regression(*shape)
    first, second = (
        bl.sample(bl.Lasso(4, **settings), X, y, sampler=sampler, draws=2500, seed=0).posterior
        for sampler in ("nuts", "direct")
    )
    assert dict(first.sizes) == dict(second.sizes)
    assert set(first.data_vars) == set(second.data_vars)
    for name in first.data_vars:
        assert_same_posterior(first[name], second[name])


@samplers
@pytest.mark.parametrize(
    "name",
    [
        "diamonds-diamonds",
        "kidiq-kidscore_momhsiq",
        "mesquite-logmesquite",
        "sblrc-blr",
        "sblri-blr",
    ],
)
def test_posteriordb(name, sampler):
    frame, answers = reference(f"posteriordb/{name}")
    estimator = bl.Ridge(0.015) if name.startswith("diamonds") else bl.OLS()
    estimator.set_params(fit_intercept=answers["intercept"])
    X = frame[answers["features"]]
    draws = bl.sample(estimator, X, frame["y"], sampler=sampler, draws=25_000, seed=0).posterior
    # The published priors matter to sigma alone: they are all but flat on sigma, not on its log,
    # and diamonds' Normal(0, 1) on the coefficients does not scale with it.
    sigma, coef = draws["sigma"], draws["coef"]
    to_published = np.log(sigma)
    if isinstance(estimator, bl.Ridge):
        precision = estimator.lam / sigma**2
        to_published += (((precision - 1) * coef**2 - np.log(precision)) / 2).sum("term")
    reweighted = sigma.weighted(np.exp(to_published - to_published.max()))
    for term, published in answers["posterior"].items():
        values = coef.sel(term=term) if term in X else {**draws, "sigma": reweighted}[term]
        assert abs(values.mean() - published["mean"]) < 0.1 * published["sd"]
        assert abs(values.std() / published["sd"] - 1) < 0.06
    if name.startswith(("diamonds", "mesquite")):
        published = answers["posterior"]["sigma"]
        assert abs(sigma.mean() - published["mean"]) > 0.1 * published["sd"]


@pytest.mark.parametrize("estimator", [bl.OLS(), bl.Ridge(9, sigma=2), bl.LDA(1)], ids=repr)
@pytest.mark.parametrize(("stretch", "shift"), [(1, 0), (1.15, 0), (1, 0.15)])
def test_compare_catches_a_wrong_posterior(monkeypatch, estimator, stretch, shift):
    run = nuts.run

    def distorted(*arguments):
        positions, statistics = run(*arguments)
        return positions * stretch + shift, statistics

    monkeypatch.setattr(nuts, "run", distorted)
    result, right = bl.compare(estimator, *classification(), seed=0), (stretch, shift) == (1, 0)
    assert result.diagnostics.matches_exact is right
    assert result.diagnostics.ok is right
    assert any("exact posterior" in warning for warning in result.warnings) is not right


@pytest.mark.parametrize("fault", ["R-hat", "ESS", "divergence"])
def test_each_diagnostic_can_fire(monkeypatch, fault):
    run = nuts.run

    def broken(*arguments):
        positions, statistics = run(*arguments)
        positions[0] += 2 * (fault == "R-hat")
        statistics["diverging"][0, 0] = fault == "divergence"
        return np.repeat(
            positions[:, :10], 100, axis=1
        ) if fault == "ESS" else positions, statistics

    monkeypatch.setattr(nuts, "run", broken)
    result = bl.compare(bl.Lasso(), *regression(), seed=0)
    assert not result.diagnostics.ok
    assert any(fault in warning for warning in result.warnings)
    with pytest.warns(bl.BayeslinWarning) as caught:
        bl.sample(bl.Lasso(), *regression(), seed=0)
    assert any(fault in str(warning.message) for warning in caught)


def test_the_table_is_arvizs_summary():
    result = bl.compare(bl.Lasso(9), *regression(), prob=0.8, seed=0)
    summary = az.summary(result.posterior, ["intercept", "coef"], ci_prob=0.8, round_to="none")
    theirs = summary[["mean", "sd", "eti80_lb", "eti80_ub", "r_hat", "ess_bulk"]]
    assert_allclose(result.table.iloc[:, 2:], theirs, rtol=1e-3)


def calibration_case(name, sampler):
    is_slow = name.startswith(("stated", "learned", "multinomial"))
    return pytest.param(name, sampler, marks=[pytest.mark.slow] * is_slow)


@pytest.mark.parametrize(("name", "sampler"), [calibration_case(*c) for c in calibration.CASES])
def test_calibration_holds_and_catches_a_doubled_penalty(name, sampler, monkeypatch):
    # R-hat and ESS take a third of the time, and only feed warnings that the simulation ignores.
    monkeypatch.setattr(diagnostics, "mixing", lambda draws: np.ones((2, 1)))
    assert calibration.p_value(name, sampler, 200) > 0.01
    assert calibration.p_value(name, sampler, 50, error=2) < 1e-4


def test_rounding_the_kinks_shortens_trajectories_on_wide_data():
    """With the true gradient they take over 100 steps; rounded too far, they hit the cap."""
    tree = bl.sample(bl.Lasso(5), *regression(40, 400), sampler="nuts", draws=200, chains=2, seed=0)
    assert tree.sample_stats["n_steps"].mean() < 70


def test_separated_classes_under_a_tiny_penalty_fail_the_checks_without_a_crash():
    X = np.linspace(-1, 1, 10)[:, None]
    for seed in range(8):  # The gradient underflows during tuning for only some seeds.
        result = bl.compare(bl.Logistic(1e-6, 1), X, X[:, 0] > 0, draws=200, seed=seed)
        assert result.agrees
        assert not result.diagnostics.ok
