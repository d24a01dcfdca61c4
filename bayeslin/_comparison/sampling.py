"""Choose a sampler or run the one that was asked for, and fall back on another where it cannot."""

from dataclasses import replace
from typing import Any

from bayeslin._core.errors import BayeslinError
from bayeslin._core.progress import notice
from bayeslin._model.records import Draws, Sampling, Unsuited
from bayeslin._model.routes import Routes

_SLOW_WIDTH = 500
# The samplers' names for the statistics in ArviZ's schema.
_SCHEMA = {"maxdepth_reached": "reached_max_treedepth", "depth": "tree_depth"}


def check(routes: Routes[Any], estimate: Any, sampling: Sampling) -> None:
    if sampling.sampler == "direct" and not routes.direct:
        message = "This model has no direct sampler. Use NUTS (sampler 'nuts')."
        if routes.lam is None and routes.family.is_least_squares:
            message += " There is one for Normal priors, and for Laplace ones if sigma is given."
        raise BayeslinError(message)
    routes.check_sampling(estimate, sampling)


def draw(routes: Routes[Any], estimate: Any, sampling: Sampling) -> Draws[Any]:
    found = _SAMPLERS[sampling.sampler](routes, estimate, sampling)
    # nutpie's "logp" is over the sampler's own coordinates.
    statistics = {
        _SCHEMA.get(name, name): each for name, each in found.statistics.items() if name != "logp"
    }
    return replace(found, chains=routes.oriented(found.chains, estimate), statistics=statistics)


def _automatically(routes: Routes[Any], estimate: Any, sampling: Sampling) -> Draws[Any]:
    slow, reason = routes.slows_nuts, "NUTS suits this size."
    if not routes.direct:
        reason = "This model has no direct sampler."
    elif slow:
        try:
            found = routes.direct(estimate, sampling)
            return replace(found, sampler="direct", reason=f"NUTS would be slow, as {slow}.")
        except Unsuited as cause:
            reason = f"The direct sampler does not suit, as {cause}."
    found = _nuts(routes, estimate, sampling)
    return replace(found, reason=found.reason or reason)


def _directly(routes: Routes[Any], estimate: Any, sampling: Sampling) -> Draws[Any]:
    assert routes.direct
    try:
        return replace(routes.direct(estimate, sampling), sampler="direct")
    except Unsuited as cause:
        reason = f"The direct sampler does not suit, as {cause}, so the draws come from NUTS."
    found = _nuts(routes, estimate, sampling)
    return replace(found, reason=found.reason or reason, is_fallback=True)


def _by_nuts(routes: Routes[Any], estimate: Any, sampling: Sampling) -> Draws[Any]:
    if routes.direct and routes.slows_nuts and routes.problem.width > _SLOW_WIDTH:
        notice(
            f"With {routes.problem.width:,} terms NUTS can take many minutes. The sampler "
            "'direct' draws from the same posterior, and is much quicker where it suits."
        )
    return _nuts(routes, estimate, sampling)


def _nuts(routes: Routes[Any], estimate: Any, sampling: Sampling) -> Draws[Any]:
    from bayeslin._sampling.nuts import NoFastPath  # Loads numba.

    try:
        return replace(routes.nuts(estimate, sampling), sampler="nuts")
    except NoFastPath as error:
        reason = (
            f"The fast sampler cannot run with the installed nutpie ({error}), so the draws come "
            "from the slower pm.sample, as with sampler='pymc'. nutpie 0.16 has the fast one."
        )
    notice(reason)
    found = _by_pymc(routes, estimate, sampling, nuts_sampler="pymc")
    return replace(found, reason=reason, is_fallback=True)


def _by_pymc(
    routes: Routes[Any], estimate: Any, sampling: Sampling, nuts_sampler: Any = None
) -> Draws[Any]:
    from bayeslin._pymc import sampler  # Loads PyMC.

    start = routes.free_values(estimate)
    found = sampler.sample(routes.pymc_model(), start, sampling, nuts_sampler)
    return Draws(routes.from_free_values(found[0]), *found[1:], sampler="pymc")


_SAMPLERS: dict[str, Any] = {
    "auto": _automatically,
    "direct": _directly,
    "nuts": _by_nuts,
    "pymc": _by_pymc,
}
