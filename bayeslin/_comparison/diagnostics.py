"""Convergence diagnostics, and a test of the draws against the exact posterior if it is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from bayeslin._core.arrays import Floats, blocks
from bayeslin._core.errors import Serious, count

# In each pair, passing the first threshold gives a warning and passing the second fails the run.
R_HAT = (1.01, 1.05)
ESS = (400, 100)
# The chance that correct draws fail the check against the exact posterior.
_FALSE_ALARM = 1e-4
# Each chain is cut into this many batches for the quick batch-means estimate of the ESS.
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
        """Whether the draws pass the check against the exact posterior, if there is one.

        They pass if their largest z-score against it is within what Monte Carlo error allows.
        """
        if self.exact_z is None or self.exact_limit is None:
            return None
        return self.exact_z <= self.exact_limit

    @property
    def ok(self) -> bool:
        """Whether R-hat is at most 1.05, ESS at least 100, and nothing diverged or mismatched."""
        mixed = self.r_hat <= R_HAT[1] and self.ess >= ESS[1]
        return mixed and not self.divergences and self.matches_exact is not False


def complaints(diagnostics: Diagnostics) -> list[str]:
    """Return a warning for each poor sampler diagnostic. They are serious if the run has failed."""
    messages = []
    if not diagnostics.r_hat <= R_HAT[0]:
        messages.append(
            f"The chains mixed poorly: R-hat reaches {diagnostics.r_hat:.3f}, above {R_HAT[0]}. "
            "Take more draws, or try another sampler."
        )
    if not diagnostics.ess >= ESS[0]:
        messages.append(
            f"The effective sample size (ESS) falls to {diagnostics.ess:.0f}, below {ESS[0]}, so "
            "the ends of the intervals are rough. Take more draws."
        )
    if diagnostics.divergences:
        messages.append(
            f"NUTS had {count(diagnostics.divergences, 'divergence')}, so it may have missed part "
            "of the posterior. Use the direct sampler if the model has one, or a larger penalty."
        )
    if diagnostics.matches_exact is False:
        messages.append(
            f"The draws miss the exact posterior by {diagnostics.exact_z:.1f} Monte Carlo standard "
            f"errors, where chance allows {diagnostics.exact_limit:.1f}. Use the direct sampler."
        )
    return messages if diagnostics.ok else [Serious(message) for message in messages]


def mixing(draws: Floats) -> tuple[Floats, Floats]:
    """Return ArviZ's rank R-hat and bulk ESS for each column of the draws.

    `draws` has shape (chains, draws, columns). A constant column gets an R-hat of 1 and the total
    number of draws as its ESS.
    """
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
    """Split a single chain into halves, because ArviZ's R-hat needs at least two chains.

    `draws` has shape (columns, chains, draws), and is returned as it is if it has several chains.
    """
    half = draws.shape[2] // 2
    return draws if draws.shape[1] > 1 else np.hstack([draws[..., :half], draws[..., -half:]])


def against_exact(quantiles: Floats) -> tuple[float, float]:
    """Test the draws against the exact posterior, and return the largest z-score and its limit.

    `quantiles` has shape (chains, draws, parameters), and holds the exact distribution function at
    each draw. If the draws are right, each such u is uniform, whatever the marginal's tails. The
    mean of u tests the location, and the mean of |u - 1/2| the spread. The limit is Bonferroni's,
    for two two-sided tests on each parameter.
    """
    from arviz_stats.base import array_stats

    size, largest_z = quantiles[..., 0].size, 0.0
    for block in blocks(quantiles.shape[-1], size, cells=1 << 21):
        centred = np.moveaxis(quantiles[..., block], -1, 0) - 1 / 2
        for values, variance in ((centred, 1 / 12), (np.abs(centred) - 1 / 4, 1 / 48)):
            ess = np.fmin(array_stats.ess(values, method="mean"), size)
            largest_z = max(
                largest_z, np.max(np.abs(values.mean(axis=(1, 2))) * np.sqrt(ess / variance))
            )
    return float(largest_z), float(-ndtri(_FALSE_ALARM / (4 * quantiles.shape[-1])))
