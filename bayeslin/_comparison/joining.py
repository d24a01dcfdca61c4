"""Run both routes on one problem."""

import platform
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from bayeslin import __version__
from bayeslin._bayes.records import Sampling
from bayeslin._bayes.registry import posterior_of
from bayeslin._comparison import diagnostics, trees
from bayeslin._comparison.families import family_of
from bayeslin._comparison.inputs import Inputs
from bayeslin._comparison.record import Record
from bayeslin._comparison.result import Comparison
from bayeslin._comparison.routes import proper_fit
from bayeslin._core import limits
from bayeslin._core.progress import announce

_LIBRARIES = ("pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy", "scikit-learn", "formulaic")


def compare(
    est: Any,
    X: Any,
    y: Any,
    *,
    prob: float = 0.95,
    sampler: str = "nuts",
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
) -> Comparison:
    """Compute the point estimate, the MAP and the posterior, and hold them against each other.

    Parameters
    ----------
    est
        A bayeslin estimator, or a scikit-learn model or pipeline that `translate` takes.
        It is not changed.
    X, y
        The columns and the response. If `X` is a DataFrame, `y` may be the name of one of its
        columns or a formula such as ``"y ~ a + log(b)"``.
    prob
        The probability inside each equal-tailed interval.
    sampler, draws, chains, seed
        As for `sample`.
    """
    sampling = Sampling.checked(sampler, draws, chains, seed)
    limits.check_probability(prob)
    return join(Inputs.of(est, X, y), sampling, prob)


def join(inputs: Inputs, sampling: Sampling, prob: float) -> Comparison:
    sampling.check_size(inputs.problem.width + 1)
    announce("Computing the point estimate")
    fit = proper_fit(inputs)
    problem, estimate = fit.problem, fit.solution.values
    posterior = posterior_of(problem)
    trees.require_sampler(posterior, sampling)
    announce("Running pm.find_MAP")
    mode = posterior.mode()
    draws = trees.draw(posterior, estimate, sampling)
    announce("Checking the draws")
    quantiles = posterior.exact_quantiles(draws.values) if sampling.sampler == "nuts" else None
    foreign = inputs.foreign
    if foreign.values:
        foreign = replace(foreign, values=family_of(problem).align(foreign.values, estimate))
    settings = inputs.estimator.get_params()
    record = Record(
        name=inputs.estimator._name,
        settings={key: _plain(value) for key, value in settings.items()},
        problem=problem.detached(),
        source=inputs.source,
        choice=replace(fit.choice, method=fit.choice.method or foreign.method),
        estimate=estimate,
        mode=mode,
        tree=trees.to_tree(problem, draws, sampling),
        sampling=sampling,
        prob=float(prob),
        exact=() if quantiles is None else diagnostics.against_exact(quantiles),
        foreign=foreign,
        notes=fit.notes,
        versions=_versions(),
    )
    return Comparison(record)


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float | None) else type(value).__name__


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"bayeslin": __version__, "python": platform.python_version(), **libraries}
