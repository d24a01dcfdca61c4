"""Each model as a person would write it in PyMC: all the rows, in the user's units."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslin._bayes.linear_density import log_erfcx
from bayeslin._bayes.optimiser import run_find_map
from bayeslin._core.arrays import Floats
from bayeslin._core.problem import Problem


def build(problem: Problem) -> pm.Model:
    with pm.Model(coords={"term": problem.named(), "row": range(problem.rows)}) as model:
        _LIKELIHOODS[problem.likelihood](problem)
    return model


def default_map(problem: Problem) -> Floats:
    """The coefficients from `pm.find_MAP` at its defaults, which stalls at a Laplace's kink."""
    return np.array(run_find_map(build(problem)).posterior["coef"][0, 0])


def _gaussian(problem: Problem) -> None:
    sigma: Any = problem.sigma
    if sigma is None:
        start = np.log(problem.y.std() or 1.0)
        sigma = pm.Deterministic("sigma", pt.exp(pm.Flat("log_sigma", initval=start)))
    mean = _predictor(problem, sigma)
    pm.Normal("y", mean, sigma, observed=problem.y, shape=mean.shape, dims="row")


def _bernoulli(problem: Problem) -> None:
    log_odds = _predictor(problem, 1.0)
    pm.Bernoulli("y", logit_p=log_odds, observed=problem.labels, shape=log_odds.shape, dims="row")


def _predictor(problem: Problem, sigma: Any) -> Any:
    X = pm.Data("X", problem.X, dims=("row", "term"))
    weight, penalty = problem.columns.weight, problem.penalty
    l1, l2 = penalty.l1 * weight, penalty.l2 * weight**2
    priors: dict[str, Callable[[], Any]] = {
        "flat": lambda: pm.Flat("coef", dims="term"),
        "normal": lambda: pm.Normal("coef", 0, sigma / np.sqrt(l2), dims="term"),
        "laplace": lambda: pm.Laplace("coef", 0, sigma**2 / l1, dims="term"),
        "mixed": lambda: pm.CustomDist(
            "coef", l1 / sigma**2, l2 / sigma**2, logp=_mixed_logp, random=_mixed_draw, dims="term"
        ),
    }
    linear = X @ priors[penalty.kind]()
    return pm.Flat("intercept") + linear if problem.fit_intercept else linear


def _mixed_logp(value: Any, rate: Any, precision: Any) -> Any:
    normaliser = pt.log(2 * np.pi / precision) / 2 + log_erfcx(rate / pt.sqrt(2 * precision))
    return -rate * abs(value) - precision * value**2 / 2 - normaliser


def _mixed_draw(rate: Floats, precision: Floats, rng: Any = None, size: Any = None) -> Floats:
    """Each half of the density is the tail of a Normal."""
    from scipy.stats import truncnorm

    sd = precision**-0.5
    tail = truncnorm.rvs(rate * sd, np.inf, size=size, random_state=rng) - rate * sd
    return np.asarray(sd * tail * rng.choice([-1, 1], size=np.shape(tail)))


def _discriminant(problem: Problem) -> None:
    width, columns, lam = problem.width, problem.columns, problem.penalty.lam
    pm.modelcontext(None).add_coords({"class": problem.classes, "term_bis": problem.named()})
    shared: dict[str, Any] = {"dims": ("term", "term_bis"), "initval": np.diag(columns.spread**-2)}
    if lam:
        scale = np.diag(1 / (lam * columns.weight**2))
        precision = pm.Wishart("precision", nu=width + 1, V=scale, **shared)
    else:
        positive_definite = pm.distributions.transforms.CholeskyCovTransform(n=width)
        precision = pm.Flat("precision", transform=positive_definite, **shared)
    start = np.tile(columns.centre, (len(problem.classes), 1))
    means = pm.Flat("class_mean", dims=("class", "term"), initval=start)
    labels = pm.Data("label", problem.labels, dims="row")
    pm.MvNormal("x", means[labels], tau=precision, observed=problem.X, dims=("row", "term"))


_LIKELIHOODS = {"gaussian": _gaussian, "bernoulli": _bernoulli, "discriminant": _discriminant}
