"""Three checks against the PyMC model that the user is handed, from its own log density."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._bayes.records import Draws, Mode, Sampling
from bayeslin._core.arrays import EPS
from bayeslin._likelihoods.base import TOLERANCE, Likelihood

if TYPE_CHECKING:
    import pymc as pm

# In log density: no draw is favoured over another by more than a part in 10,000.
DENSITY_TOLERANCE = 1e-4
LEAST_POWER = 10 * TOLERANCE


@dataclass(frozen=True)
class Certificate:
    """What `Comparison.model` itself says of the estimate and the draws.

    Attributes
    ----------
    stationarity : float
        How far the model's gradient at the estimate says that its mode is, on the gap's scale.
    density : float
        The largest difference between the sampler's log density and the model's over five
        draws, apart from a constant and the change of coordinates.
    power : float or None
        The gap that doubling the penalty would open, by one Newton step; None without a penalty.
        Under 1e-5, agreement says nothing about the prior, and the comparison warns of that.
    """

    stationarity: float
    density: float
    power: float | None

    @property
    def ok(self) -> bool:
        """Whether `stationarity` is at most 1e-6 and `density` at most 1e-4."""
        return self.stationarity <= TOLERANCE and self.density <= DENSITY_TOLERANCE


def certify(
    model: "pm.Model",
    likelihood: Likelihood[Any],
    estimate: Any,
    mode: Mode[Any],
    draws: Draws[Any],
    sampling: Sampling,
) -> tuple[Certificate, float]:
    """And, if the densities differ, by how much rounding alone moves the model's."""
    from bayeslin._bayes.log_density import LogDensity  # Loads PyMC.

    density, penalised = LogDensity(model), likelihood.problem.penalty.lam > 0
    probes = [
        draws.chains.map(lambda chains, at=at: chains[at])
        for at in zip(*sampling.probes, strict=True)
    ]

    def log_densities(nudge: float) -> Any:
        points = (probe.map(lambda values: values * (1 + nudge)) for probe in probes)
        return np.array([density(likelihood.point(point)) for point in points])

    gaps, difference, rounding = [np.inf, np.inf], np.inf, 0.0
    # A matrix that rounding has made singular leaves the remaining numbers infinite.
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        exact = log_densities(0)
        difference = float(np.ptp(exact - draws.log_density))
        if not difference <= DENSITY_TOLERANCE:
            moved = np.abs(log_densities(4 * EPS) - exact)
            rounding = float(np.max(moved + EPS * np.abs(exact)))
        modes = likelihood.modes_from(density, estimate, mode, [1, 2] if penalised else [1])
        for place, implied in enumerate(modes):
            found = likelihood.agreement(estimate, implied, mode.tied)
            gaps[place] = max(found.gap, found.intercept_gap)
    return Certificate(gaps[0], difference, gaps[1] if penalised else None), rounding
