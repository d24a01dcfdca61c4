"""The library's densities against the plain scripts in models/, which must also run."""

import re

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import quad

import bayeslin as bl
from bayeslin._bayes import discriminant_density, linear_nuts
from bayeslin._bayes.registry import posterior_of
from models import lasso, lda, logistic, ols, ridge
from tests.support import ROOT, classification, python, regression

# Interpreted graphs suit a handful of evaluations.
MODE = "FAST_COMPILE"
LINEAR = [
    (bl.OLS(), ols, ()),
    (bl.Ridge(3.0), ridge, (3.0,)),
    (bl.Lasso(3.0), lasso, (3.0,)),
    (bl.Logistic(0), logistic, (0,)),
    (bl.Logistic(3.0), logistic, (3.0,)),
]


def log_density(model):
    return model.compile_logp(jacobian=False, mode=MODE)


@pytest.mark.parametrize("name", ["ols", "ridge", "lasso", "logistic", "lda"])
def test_the_script_runs_and_its_map_lands(name):
    script = ROOT / "models" / f"{name}.py"
    assert "bayeslin" not in script.read_text()
    printed = python(script)
    gaps = [float(gap) for gap in re.findall(r"gap: (\S+)", printed)]
    assert gaps[-1] < 1e-5
    if name == "lasso":
        assert gaps[0] > 1e-3
        assert re.search(
            r"plain find_MAP finds 0 of (\d).*split form finds \1 of \1", printed, re.S
        )


@pytest.mark.parametrize(("estimator", "script", "lam"), LINEAR)
def test_linear_densities_equal_the_scripts(estimator, script, lam):
    X, y = classification()
    fit = estimator._fit(estimator._problem(X, y))
    assert_allclose(estimator.coef_, script.estimate(X, y, *lam)[1], atol=1e-9)
    plain, public = (
        log_density(script.model(X, y, *lam)),
        log_density(bl.pymc_model(estimator, X, y)),
    )
    target = posterior_of(fit.problem)
    coordinates = linear_nuts.around(target, target.from_user(fit.solution.values))
    differences = []
    for position in np.random.default_rng(0).normal(0, 3, (6, coordinates.size)):
        point = target.to_user(*coordinates.unpack(position))
        change = -(position[-1] ** 2) / 2
        if "sigma" in point:
            point["log_sigma"] = np.log(point.pop("sigma"))
            change = coordinates.power * target.size * point["log_sigma"]
        tuned = coordinates.density()(position)[0] - change
        differences.append([tuned - plain(point), public(point) - plain(point)])
    assert np.ptp(differences, axis=0).max() < 1e-8


@pytest.mark.parametrize("lam", [0, 3.0])
def test_discriminant_densities_equal_the_script(lam):
    (X, y), estimator = classification(terms=3, classes=3), bl.LDA(lam)
    target = posterior_of(estimator._fit(estimator._problem(X, y)).problem)
    assert_allclose(estimator.scalings_, lda.estimate(X, y, lam))
    model = bl.pymc_model(estimator, X, y)
    plain, public = log_density(lda.model(X, y, lam)), log_density(model)
    coordinates = discriminant_density.Coordinates(target, target.inverse_factor, target.means)
    transform, differences = model.rvs_to_transforms[model["precision"]], []
    for position in np.random.default_rng(0).normal(0, 2, (4, coordinates.size)):
        lower, steps = coordinates.unpack(position)
        means = target.means + steps @ target.factor / np.sqrt(40 * 120)
        values = target.to_user(means, target.inverse_factor @ lower)
        root = np.linalg.cholesky(values["precision"])
        expected = plain(
            {
                "log_diagonal": np.log(np.diag(root)),
                "below": root[np.tril_indices(3, -1)],
                "means": values["class_mean"],
            }
        )
        free = transform.forward(values["precision"]).eval(mode=MODE)
        point = {
            "class_mean": values["class_mean"],
            model.rvs_to_values[model["precision"]].name: free,
        }
        differences.append(
            [coordinates.density()(position)[0] - expected, public(point) - expected]
        )
    assert np.ptp(differences, axis=0).max() < 1e-7


@pytest.mark.parametrize("sigma", [0.01, 3.0])
def test_the_elastic_net_prior_is_normalised(sigma):
    X, y = regression(terms=1)
    model = bl.pymc_model(bl.ElasticNet(4, 0.5), X, y)
    prior = model.compile_logp(vars=[model["coef"]], mode=MODE)

    def density(w):
        return np.exp(
            prior(
                {
                    "coef": np.array([w]),
                    "intercept": np.array(0.0),
                    "log_sigma": np.array(np.log(sigma)),
                }
            )
        )

    assert 2 * quad(density, 0, 20 * sigma**2)[0] == pytest.approx(1, abs=1e-6)


def test_the_elastic_net_prior_can_be_drawn():
    model = bl.pymc_model(bl.ElasticNet(2, 0.5, sigma=1), *regression(terms=1))
    draws = pm.draw(model["coef"], 2000, random_seed=0, mode=MODE).ravel()
    tail = stats.truncnorm(1, np.inf, loc=-1)
    assert stats.kstest(np.abs(draws), tail.cdf).pvalue > 0.01


def test_draws_work_with_pymcs_predictive_functions():
    X, y = regression()
    tree = bl.sample(bl.Ridge(), X, y, sampler="direct", draws=200, seed=0)
    with bl.pymc_model(bl.Ridge(), X, y):
        pm.set_data({"X": X[:3]}, coords={"row": range(3)})
        drawn = pm.sample_posterior_predictive(
            tree, predictions=True, random_seed=0, progressbar=False
        )
    mean = drawn.predictions["y"].mean(("chain", "draw"))
    assert_allclose(mean, bl.Ridge().fit(X, y).predict(X[:3]), atol=0.2)
