"""Checks of the draws: among the chains, and against the exact posterior where there is one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from bayeslin._core.arrays import Floats, blocks
from bayeslin._core.errors import Serious, count

# The first of each pair earns a warning and the second fails the run.
R_HAT = (1.01, 1.05)
ESS = (400, 100)
# The chance that correct draws fail the check against the exact posterior.
_FALSE_ALARM = 1e-4
_BATCHES = 10


@dataclass(frozen=True)
class Diagnostics:
    """How far the draws can be trusted.

    Attributes
    ----------
    r_hat, ess
        The largest R-hat and the smallest bulk effective sample size, sigma's included.
    divergences
        How many NUTS transitions diverged.
    exact_z, exact_limit
        The draws' largest departure from the exact posterior, in Monte Carlo standard errors,
        and the most that chance allows for this many terms. None without an exact posterior.
    """

    r_hat: float
    ess: float
    divergences: int
    exact_z: float | None = None
    exact_limit: float | None = None

    @property
    def matches_exact(self) -> bool | None:
        """Whether the draws pass the check against the exact posterior, if there is one."""
        if self.exact_z is None or self.exact_limit is None:
            return None
        return self.exact_z <= self.exact_limit

    @property
    def ok(self) -> bool:
        """Whether R-hat is at most 1.05, ESS at least 100, and nothing diverged or mismatched."""
        mixed = self.r_hat <= R_HAT[1] and self.ess >= ESS[1]
        return mixed and not self.divergences and self.matches_exact is not False


def complaints(found: Diagnostics) -> list[str]:
    """Return a message for each check that is poor. They are serious if the run has failed."""
    messages = []
    if not found.r_hat <= R_HAT[0]:
        messages.append(
            f"The chains mixed poorly: R-hat reaches {found.r_hat:.3f}, above {R_HAT[0]}. "
            "Take more draws, or try another sampler."
        )
    if not found.ess >= ESS[0]:
        messages.append(
            f"The effective sample size (ESS) falls to {found.ess:.0f}, below {ESS[0]}, so the "
            "ends of the intervals are rough. Take more draws."
        )
    if found.divergences:
        messages.append(
            f"NUTS had {count(found.divergences, 'divergence')}, so it may have missed part of the "
            "posterior. Use the direct sampler if the model has one, or a larger penalty."
        )
    if found.matches_exact is False:
        messages.append(
            f"The draws miss the exact posterior by {found.exact_z:.1f} Monte Carlo standard "
            f"errors, where chance allows {found.exact_limit:.1f}. Use the direct sampler."
        )
    return messages if found.ok else [Serious(message) for message in messages]


def mixing(draws: Floats) -> tuple[Floats, Floats]:
    """ArviZ's rank R-hat and bulk ESS for each column of (chain, draw, column)."""
    from arviz_stats.base import array_stats

    chains, length, width = draws.shape
    r_hat, ess = np.ones(width), np.full(width, float(chains * length))
    varying = np.flatnonzero(np.ptp(draws, axis=(0, 1)) != 0)
    for block in blocks(len(varying), chains * length, cells=1 << 21):
        part = np.moveaxis(draws[..., varying[block]], -1, 0)
        r_hat[varying[block]] = array_stats.rhat(_two_chains(part), method="rank")
        ess[varying[block]] = array_stats.ess(part, method="bulk")
    return r_hat, ess


def of_draws(draws: Floats, statistics: Mapping[str, Any], least_ess: float) -> Diagnostics | None:
    """Return the diagnostics of draws with shape (chains, draws, columns), unless all is well.

    ArviZ's checks take longer than a direct sampler does. So this returns None, without running
    them, if nothing diverged and batch means put every column's ESS at twice `least_ess`.
    """
    (chains, length, width), size = draws.shape, draws.shape[1] // _BATCHES
    means = draws[:, : size * _BATCHES].reshape(chains * _BATCHES, size, width).mean(axis=1)
    squared_error = means.var(axis=0, ddof=1) / len(means)
    is_enough = np.all(draws.var(axis=(0, 1)) >= 2 * least_ess * squared_error)
    divergences = int(np.sum(statistics.get("diverging", 0)))
    if is_enough and chains * length >= 2 * least_ess and not divergences:
        return None
    r_hat, ess = mixing(draws)
    return Diagnostics(float(r_hat.max()), float(ess.min()), divergences)


def _two_chains(draws: Floats) -> Floats:
    """ArviZ gives no R-hat for one chain, so its halves stand in for two."""
    half = draws.shape[2] // 2
    return draws if draws.shape[1] > 1 else np.hstack([draws[..., :half], draws[..., -half:]])


def against_exact(quantiles: Floats) -> tuple[float, float]:
    """The largest z-score of any marginal's location or spread, and its limit.

    Under the exact posterior each draw's quantile is uniform, whatever the marginal's tails.
    """
    from arviz_stats.base import array_stats

    size, worst = quantiles[..., 0].size, 0.0
    for block in blocks(quantiles.shape[-1], size, cells=1 << 21):
        centred = np.moveaxis(quantiles[..., block], -1, 0) - 1 / 2
        for values, variance in ((centred, 1 / 12), (np.abs(centred) - 1 / 4, 1 / 48)):
            ess = np.fmin(array_stats.ess(values, method="mean"), size)
            worst = max(worst, np.max(np.abs(values.mean(axis=(1, 2))) * np.sqrt(ess / variance)))
    return float(worst), float(-ndtri(_FALSE_ALARM / (4 * quantiles.shape[-1])))
