"""Run the sampler that was asked for, or PyMC's own if the fast one cannot run."""

from dataclasses import replace
from typing import Any

from bayeslin._bayes.records import Draws, Sampling
from bayeslin._core.errors import BayeslinError
from bayeslin._core.progress import notice
from bayeslin._likelihoods.base import Likelihood

_SLOW_WIDTH = 500
# The samplers' names for the statistics in ArviZ's schema.
_SCHEMA = {"maxdepth_reached": "reached_max_treedepth", "depth": "tree_depth"}


def check(likelihood: Likelihood[Any], estimate: Any, sampling: Sampling) -> None:
    if sampling.sampler == "direct" and not likelihood.has_direct:
        message = "This model has no direct sampler. Use NUTS (sampler 'nuts')."
        if likelihood.problem.stated and likelihood.has_sigma:
            message += " There is one for Normal priors, and for Laplace ones if sigma is given."
        raise BayeslinError(message)
    likelihood.check_sampling(estimate, sampling)


def draw(likelihood: Likelihood[Any], estimate: Any, sampling: Sampling) -> Draws[Any]:
    width = likelihood.problem.width
    if sampling.sampler != "direct" and likelihood.has_direct and width > _SLOW_WIDTH:
        notice(
            f"With {width:,} terms NUTS can take many minutes. The sampler 'direct' draws from "
            "the same posterior, usually much sooner."
        )
    samplers = {"direct": type(likelihood).direct, "nuts": _by_nuts, "pymc": _by_pymc}
    found = samplers[sampling.sampler](likelihood, estimate, sampling)
    named = {new: found.statistics[old] for old, new in _SCHEMA.items() if old in found.statistics}
    # nutpie's "logp" is over the sampler's own coordinates.
    statistics = {name: each for name, each in found.statistics.items() if name != "logp"} | named
    return replace(found, chains=likelihood.oriented(found.chains, estimate), statistics=statistics)


def _by_nuts(likelihood: Likelihood[Any], estimate: Any, sampling: Sampling) -> Draws[Any]:
    from bayeslin._bayes.nuts import NoFastPath  # Loads numba.

    try:
        return likelihood.nuts(estimate, sampling)
    except NoFastPath as error:
        fallback = (
            f"The fast sampler cannot run with the installed nutpie ({error}), so the draws come "
            "from the slower pm.sample, as with sampler='pymc'. nutpie 0.16 has the fast one."
        )
    notice(fallback)
    return replace(_by_pymc(likelihood, estimate, sampling, nuts_sampler="pymc"), fallback=fallback)


def _by_pymc(
    likelihood: Likelihood[Any], estimate: Any, sampling: Sampling, nuts_sampler: Any = None
) -> Draws[Any]:
    from bayeslin._bayes import plain  # Loads PyMC.

    start = likelihood.free_values(estimate)
    found = plain.sample(likelihood.model(), start, sampling, nuts_sampler)
    return Draws(likelihood.from_free_values(found[0]), *found[1:])
