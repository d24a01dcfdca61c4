"""Every peak of a profile in log sigma, given one round of alternating maximisation."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from bayeslin._core.errors import Serious, listing, rounded

_ROUNDING = 1e-9
_WIDTH = 0.02
# How far down in log sigma to look, where least squares fits exactly and so sets no bound.
DEEPEST = 14
# Logs of sigmas past the limit on magnitudes, whose squares still do not overflow.
_FARTHEST = 150.0

NO_PEAK = (
    "The joint mode is missing: the coefficients can fit these {rows:,} rows exactly, so the "
    "density grows without bound as sigma goes to 0. Give sigma a value, or use fewer terms. With "
    "a prior on sigma, such as HalfNormal, bl.sample can draw from the posterior without a mode."
)


def zero_of(falling: Callable[[float], float]) -> float:
    """Where a falling function of log sigma is 0; minus infinity if it is never above."""
    from scipy.optimize import brentq

    def tamed(log_sigma: float) -> float:
        """The values span hundreds of orders of magnitude, and can overflow."""
        with np.errstate(over="ignore"):
            return float(np.arcsinh(np.clip(falling(log_sigma), -1e300, 1e300)))

    if tamed(-_FARTHEST) <= 0:
        return -np.inf
    return float(brentq(tamed, -_FARTHEST, _FARTHEST, xtol=1e-15, maxiter=500))


def peaks(update: Callable[[float], float], low: float, high: float) -> list[float]:
    """The points between `low` and `high` that repeated updates settle on, in rising order.

    `update` fits the coefficients at one log sigma, and gives the best log sigma for that fit. It
    never falls, so a peak between two points also lies between their updates. Halving and
    narrowing so leaves intervals of at most 2% in sigma, each taken to hold at most one peak.
    """
    from scipy.optimize import brentq

    update = cache(update)

    def between(low: float, high: float) -> list[float]:
        low, high = max(low, update(low)), min(high, update(high))
        if low > high + _ROUNDING:
            return []
        if high - low > _WIDTH:
            middle = (low + high) / 2
            return between(low, middle) + between(middle, high)
        rise, fall = update(low) - low, high - update(high)
        if min(rise, fall) < -_ROUNDING:
            return []
        if min(rise, fall) <= 1e-13:
            return [low if abs(rise) < abs(fall) else high]
        return [brentq(lambda at: update(at) - at, low, high, xtol=1e-11)]

    found = between(low - 1e-3, high + 1e-3)
    return [peak for place, peak in enumerate(found) if not place or peak > found[place - 1] + 1e-6]


def several_peaks(sigmas: Sequence[float], log_densities: Sequence[float]) -> tuple[str, ...]:
    """A warning if there is more than one."""
    if len(sigmas) < 2:
        return ()
    second, best = np.argsort(log_densities)[-2:]
    kind = "double: it has two" if len(sigmas) == 2 else f"not single: it has {len(sigmas)}"
    where = listing(map(rounded, sigmas)).replace("'", "")
    message = Serious(
        f"The joint mode is {kind} peaks, at sigma = {where}, because the prior and the data "
        "conflict. At the smallest sigma the fit follows the data; at the largest it follows the "
        f"prior and takes the misfit for noise. This is the peak at {rounded(sigmas[best])}, "
        f"higher by {rounded(log_densities[best] - log_densities[second], 3)} in log density. The "
        "higher peak need not hold more of the probability. Check the prior's centres and units, "
        "or give sigma a value."
    )
    return (message,)


def draws_by_peak(sigmas: Sequence[float], draws: Any, is_exact: bool) -> tuple[str, ...]:
    """With several peaks, which of them the draws of sigma are nearest to."""
    if len(sigmas) < 2:
        return ()
    nearest = np.abs(np.log(np.ravel(draws))[:, None] - np.log(sigmas)).argmin(axis=1)
    shares = (f"{np.mean(nearest == k):.0%} at {rounded(at)}" for k, at in enumerate(sigmas))
    doubt = (
        " NUTS seldom crosses between peaks, so those shares and the intervals may be wrong. Under "
        "Normal priors the sampler 'direct' is exact; otherwise compare fits at each fixed sigma."
    )
    where = f"By their nearest peak of sigma, the draws lie {' and '.join(shares)}."
    return (where if is_exact else Serious(where + doubt),)
