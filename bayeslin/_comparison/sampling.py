"""Choose a sampler or run the one that was asked for, and fall back on another where it cannot."""

from dataclasses import replace
from typing import Any

from bayeslin._bayes.records import Draws, Sampling, Unsuited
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
    found = _SAMPLERS[sampling.sampler](likelihood, estimate, sampling)
    # nutpie's "logp" is over the sampler's own coordinates.
    statistics = {
        _SCHEMA.get(name, name): each for name, each in found.statistics.items() if name != "logp"
    }
    return replace(found, chains=likelihood.oriented(found.chains, estimate), statistics=statistics)


def _automatically(likelihood: Likelihood[Any], estimate: Any, sampling: Sampling) -> Draws[Any]:
    slow, reason = likelihood.slows_nuts, "NUTS suits this size."
    if not likelihood.has_direct:
        reason = "This model has no direct sampler."
    elif slow:
        try:
            found = likelihood.direct(estimate, sampling)
            return replace(found, sampler="direct", reason=f"NUTS would be slow, as {slow}.")
        except Unsuited as cause:
            reason = f"The direct sampler does not suit, as {cause}."
    found = _nuts(likelihood, estimate, sampling)
    return replace(found, reason=found.reason or reason)


def _directly(likelihood: Likelihood[Any], estimate: Any, sampling: Sampling) -> Draws[Any]:
    try:
        return replace(likelihood.direct(estimate, sampling), sampler="direct")
    except Unsuited as cause:
        reason = f"The direct sampler does not suit, as {cause}, so the draws come from NUTS."
    found = _nuts(likelihood, estimate, sampling)
    return replace(found, reason=found.reason or reason, is_fallback=True)


def _by_nuts(likelihood: Likelihood[Any], estimate: Any, sampling: Sampling) -> Draws[Any]:
    if likelihood.has_direct and likelihood.slows_nuts and likelihood.problem.width > _SLOW_WIDTH:
        notice(
            f"With {likelihood.problem.width:,} terms NUTS can take many minutes. The sampler "
            "'direct' draws from the same posterior, and is much quicker where it suits."
        )
    return _nuts(likelihood, estimate, sampling)


def _nuts(likelihood: Likelihood[Any], estimate: Any, sampling: Sampling) -> Draws[Any]:
    from bayeslin._bayes.nuts import NoFastPath  # Loads numba.

    try:
        return replace(likelihood.nuts(estimate, sampling), sampler="nuts")
    except NoFastPath as error:
        reason = (
            f"The fast sampler cannot run with the installed nutpie ({error}), so the draws come "
            "from the slower pm.sample, as with sampler='pymc'. nutpie 0.16 has the fast one."
        )
    notice(reason)
    found = _by_pymc(likelihood, estimate, sampling, nuts_sampler="pymc")
    return replace(found, reason=reason, is_fallback=True)


def _by_pymc(
    likelihood: Likelihood[Any], estimate: Any, sampling: Sampling, nuts_sampler: Any = None
) -> Draws[Any]:
    from bayeslin._bayes import plain  # Loads PyMC.

    start = likelihood.free_values(estimate)
    found = plain.sample(likelihood.model(), start, sampling, nuts_sampler)
    return Draws(likelihood.from_free_values(found[0]), *found[1:], sampler="pymc")


_SAMPLERS: dict[str, Any] = {
    "auto": _automatically,
    "direct": _directly,
    "nuts": _by_nuts,
    "pymc": _by_pymc,
}
