"""Posteriors under stated priors and under a learned penalty."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import bayeslin as bl
from bayeslin import priors
from bayeslin._pymc.log_density import INTERPRETED
from tests.support import (
    assert_moments,
    assert_same_posterior,
    classification,
    reference,
    regression,
)

BLR = {"*": priors.Normal(0, 10), "sigma": priors.HalfNormal(10)}
PROPER = {
    "*": priors.Normal(0, 5),
    "x1": priors.Laplace(0.1, 0.01),
    "Intercept": priors.Normal(0, 5),
    "sigma": priors.Exponential(1),
}
UNCOMPILED = {"compile_kwargs": {"mode": INTERPRETED}}


@pytest.mark.parametrize("sampler", ["nuts", "direct"])
@pytest.mark.parametrize(
    ("name", "prior"),
    [
        ("sblri-blr", BLR),
        ("sblrc-blr", BLR),
        ("kidiq-kidscore_momhsiq", {"sigma": priors.HalfCauchy(2.5)}),
        ("mesquite-logmesquite", {"sigma": priors.HalfFlat()}),
    ],
)
def test_posteriordb_under_its_own_priors(name, prior, sampler):
    frame, answers = reference(f"posteriordb/{name}")
    X, estimator = (
        frame[answers["features"]],
        bl.GLM(prior=prior, fit_intercept=answers["intercept"]),
    )
    draws = bl.sample(estimator, X, frame["y"], sampler=sampler, draws=4000, seed=0).posterior
    assert "sigma" in answers["posterior"]
    for term, published in answers["posterior"].items():
        values = draws["coef"].sel(term=term) if term in X else draws[term]
        assert abs(values.mean() - published["mean"]) < 0.1 * published["sd"]
        assert abs(values.std() / published["sd"] - 1) < 0.06


@pytest.mark.parametrize("sampler", ["nuts", "direct"])
def test_park_and_casellas_interval(diabetes, sampler):
    published = reference("diabetes/diabetes")[1]["park_casella"]["hyperprior"]
    estimator, (rows, terms) = bl.Lasso(standardize=True), diabetes[0].shape
    tree = bl.sample(estimator, *diabetes, sampler=sampler, learn_lam=True, draws=10_000, seed=0)
    theirs = (tree.posterior["lam"] / (tree.posterior["sigma"] * np.sqrt(rows))).values.ravel()
    # Both hyperpriors as densities in the log of their lambda, which is 1 / (tau sqrt(n)).
    tau = 1 / (theirs * np.sqrt(rows))
    weights = (
        stats.gamma.pdf(theirs**2, published["shape"], scale=1 / published["rate"]) * theirs**2
    )
    weights /= stats.halfcauchy.pdf(tau, scale=terms**-0.5) * tau
    found = np.quantile(theirs, [0.5, 0.025, 0.975], weights=weights, method="inverted_cdf")
    assert_allclose(found, [published["lambda_median"], *published["lambda_ci95"]], rtol=0.04)


@pytest.mark.parametrize("sampler", ["nuts", "direct"])
@pytest.mark.parametrize("shape", [(25, 3), (10, 14)])
def test_learned_ridge_against_quadrature(sampler, shape):
    X, y = regression(*shape)
    Z, y = (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()
    logs, densities, means = np.linspace(-14, 14, 1500), [], []
    for tau in np.exp(logs):
        covariance = np.eye(len(y)) + tau**2 * Z @ Z.T + 1
        solved = np.linalg.solve(covariance, y)
        evidence = -np.linalg.slogdet(covariance)[1] / 2 - (len(y) - 1) / 2 * np.log(y @ solved)
        densities.append(
            evidence + stats.halfcauchy.logpdf(tau, scale=shape[1] ** -0.5) + np.log(tau)
        )
        means.append(tau**2 * Z.T @ solved)
    weights = np.exp(densities - np.max(densities))
    weights /= weights.sum()
    found = bl.sample(bl.Ridge(), Z, y, sampler=sampler, learn_lam=True, seed=0).posterior
    mean = weights @ (-2 * logs)
    assert_moments(np.log(found["lam"].values), mean, np.sqrt(weights @ (-2 * logs - mean) ** 2))
    error = 4.5 * az.mcse(found, var_names="coef")["coef"].values
    assert np.all(np.abs(found["coef"].mean(("chain", "draw")) - weights @ means) < error)


@pytest.mark.parametrize("share", [0, 1])
def test_learned_logistic_against_quadrature(share):
    X, y = classification(30, 1)
    x = X[:, 0] - X.mean()
    slopes, taus = np.linspace(-3, 9, 1201)[:, None], np.geomspace(2e-2, 1e5, 600)
    rows = stats.bernoulli.logpmf(y, expit(slopes * x)).sum(axis=1, keepdims=True)
    prior = (stats.laplace if share else stats.norm).pdf(slopes, scale=taus)
    weights = np.exp(rows) * prior * stats.expon.pdf(taus, scale=2 / x.std()) * taus
    weights /= weights.sum()
    estimator = bl.Logistic(1, share, fit_intercept=False)
    found = bl.sample(estimator, x[:, None], y, learn_lam=True, seed=0).posterior
    for name, values in (("coef", slopes), ("lam", -(2 - share) * np.log(taus))):
        mean, draws = np.sum(weights * values), found[name].values
        sd = np.sqrt(np.sum(weights * (values - mean) ** 2))
        assert_moments(np.log(draws) if name == "lam" else draws, mean, sd)


@pytest.mark.parametrize("sigma", [None, 1.5])
def test_the_learned_lassos_two_samplers_agree(sigma):
    estimator = bl.Lasso(sigma=sigma, penalty_factor={"x0": 0, "x1": 3})
    nuts, gibbs = (
        bl.compare(estimator, *regression(14, 16), sampler=s, learn_lam=True, draws=3000, seed=0)
        for s in ("nuts", "direct")
    )
    assert nuts.agrees
    assert gibbs.agrees
    first, second = nuts.posterior.posterior, gibbs.posterior.posterior
    assert_same_posterior(first["coef"].values, second["coef"].values)
    assert_same_posterior(np.log(first["lam"].values), np.log(second["lam"].values))


@pytest.mark.parametrize(
    ("estimator", "learn_lam"), [(bl.GLM(prior=PROPER), False), (bl.Lasso(5), True)], ids=repr
)
def test_against_pymcs_own_sampler_and_log_prior(estimator, learn_lam):
    ours, theirs = (
        bl.compare(estimator, *regression(30, 3), sampler=s, learn_lam=learn_lam, seed=0)
        for s in ("nuts", "pymc")
    )
    assert theirs.agrees
    for name in ("coef", "intercept", "sigma"):
        assert_same_posterior(*(each.posterior.posterior[name].values for each in (ours, theirs)))
    model = bl.pymc_model(estimator, *regression(30, 3), learn_lam=learn_lam)
    few = ours.posterior.isel(draw=slice(5))
    computed = pm.stats.compute_log_prior(
        few, model=model, extend_inferencedata=False, progressbar=False, **UNCOMPILED
    )
    for variable in model.free_RVs:
        assert_allclose(few.log_prior[variable.name], computed[variable.name], atol=1e-10)


def test_learning_leaves_the_verdict_at_the_estimators_penalty():
    fixed, learned = (
        bl.compare(bl.Ridge(500), *regression(), sampler="direct", learn_lam=each, seed=0)
        for each in (False, True)
    )
    assert (learned.agrees, learned.lam, "tau" in learned.model) == (True, 500, False)
    assert learned.table[["estimate", "map"]].equals(fixed.table[["estimate", "map"]])
    assert learned.posterior.posterior["lam"].max() < 100
    assert "allow for not knowing the penalty" in repr(learned)


@pytest.mark.parametrize("sampler", ["nuts", "direct"])
@pytest.mark.parametrize("kind", [bl.Ridge, bl.Lasso])
def test_a_wrong_hyperprior_is_caught(monkeypatch, kind, sampler):
    real = pm.HalfCauchy
    monkeypatch.setattr(pm, "HalfCauchy", lambda name, beta: real(name, beta=2 * beta))
    result = bl.compare(kind(9), *regression(), sampler=sampler, learn_lam=True, draws=10, seed=0)
    assert (result.verdict, result.gap < 1e-6) == ("disagrees", True)


@pytest.mark.parametrize("estimator", [bl.OLS(), bl.GLM()], ids=repr)
def test_models_that_cannot_learn_a_penalty(estimator):
    with pytest.raises(bl.BayeslinError, match="no penalty to learn"):
        bl.compare(estimator, *classification(), learn_lam=True)


def test_a_perfect_fit_has_no_learned_penalty():
    with pytest.raises(bl.BayeslinError, match="fit the response perfectly"):
        bl.sample(bl.Ridge(), *regression(noise=0), learn_lam=True, sampler="direct")


def test_a_proper_prior_can_be_drawn_from():
    X, y = regression(30, 3)
    result = bl.compare(bl.GLM(prior=PROPER), X, y, draws=10, seed=0)
    drawn = pm.sample_prior_predictive(2000, result.model, random_seed=0, **UNCOMPILED)
    assert_allclose(drawn.prior["coef"].std("draw")[0], [5, 0.01 * np.sqrt(2), 5], rtol=0.1)
    assert drawn.prior_predictive["y"].shape == (1, 2000, 30)
    with pytest.raises(bl.BayeslinError, match="flat for 'Intercept' and 'sigma'"):
        bl.plots.prior_predictive(bl.compare(bl.Ridge(), X, y, draws=10, sampler="direct"))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_sensitivity_is_arvizs_and_tells_a_deciding_prior_from_a_conflict():
    X = np.linalg.qr(np.random.default_rng(0).standard_normal((50, 4)))[0] * 10
    prior = {"x0": priors.Normal(0, 50), "x1": priors.Normal(1, 0.01), "x2": priors.Normal(0, 0.1)}
    estimator = bl.GLM(prior=prior, sigma=1, fit_intercept=False)
    result = bl.compare(estimator, X[:, :3], X.sum(axis=1), sampler="direct", seed=0)
    found = result.sensitivity()
    assert found["diagnosis"].tolist()[1:] == ["prior decides", "conflict"]
    assert found.loc["x0", "prior"] < found.loc["x1", "prior"]
    for group in ("prior", "likelihood"):
        theirs = az.psense(result.posterior, var_names="coef", group=group)["coef"]
        assert_allclose(found[group], theirs, rtol=1e-5)


def test_nuts_is_caught_missing_a_second_peak():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(40, 15))
    y, estimator = (
        X.sum(axis=1) * 3 + rng.normal(size=40) * 0.3,
        bl.GLM(prior=priors.Normal(0, 0.845)),
    )
    nuts, exact = (bl.compare(estimator, X, y, sampler=s, seed=1) for s in ("nuts", "direct"))
    assert 0.2 < (exact.posterior.posterior["sigma"] > 1.5).mean() < 0.35
    assert exact.diagnostics.ok
    assert not nuts.diagnostics.ok
    assert any("the draws lie 100% at" in warning for warning in nuts.warnings)


@pytest.mark.filterwarnings("ignore:The joint mode is missing")
def test_few_rows_bound_sigma_only_with_a_proper_prior():
    with pytest.raises(bl.BayeslinError, match="nothing bounds sigma"):
        bl.sample(bl.GLM(prior={"sigma": priors.HalfFlat()}), *regression(6, 4))
    estimator = bl.GLM(prior={"sigma": priors.HalfNormal(2)})
    found = bl.sample(estimator, *regression(5, 4), sampler="direct", seed=0).posterior["sigma"]
    assert_moments(found.values, *(getattr(stats.halfnorm(scale=2), f)() for f in ("mean", "std")))


def test_caveats_of_a_learned_penalty():
    X, _ = classification(30)
    result = bl.compare(bl.Logistic(1e6), X, X[:, 0] > 1, learn_lam=True, draws=500, seed=0)
    for words in ("describe different fits", "classes are separated"):
        assert any(words in warning for warning in result.warnings)
