"""The columns' centres and spreads, as the Bayesian route measures them.

The solvers measure their own, so that a mistake in either shows up as a disagreement.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin._core.arrays import Floats, blocks
from bayeslin._core.problem import Problem


@dataclass(frozen=True)
class Scaling:
    """The centre, spread and prior scale of each column.

    Searches and samplers run on (X - centre) / spread. Priors apply to coef * column_scale.
    """

    centre: Floats
    spread: Floats
    column_scale: Floats

    @classmethod
    def of(cls, problem: Problem) -> Self:
        """Measure each column's mean and sd for the Bayesian model, allowing for row weights.

        Without an intercept nothing is centred, and the spread is the root mean square. The solvers
        measure their own, so that a mistake in either shows up as a disagreement.
        """
        X, frequencies = problem.X, problem.frequencies
        shares = (
            np.full(len(X), 1 / len(X)) if frequencies is None else frequencies / frequencies.sum()
        )
        mean = shares @ X
        first_moment, second_moment = np.zeros((2, problem.width))
        for block in blocks(*X.shape):
            deviations = X[block] - mean
            first_moment += shares[block] @ deviations
            second_moment += shares[block] @ deviations**2
        # The mean of many rows loses digits, which the mean of the deviations restores.
        mean, sd = mean + first_moment, np.sqrt(np.maximum(second_moment - first_moment**2, 0))
        if problem.fit_intercept:
            centre, spread = mean, sd
        else:
            centre, spread = np.zeros_like(mean), np.hypot(mean, sd)
        if not problem.standardize:
            return cls(centre, spread, np.ones_like(sd))
        # Without an intercept a constant column is kept, and has no sd to divide by.
        return cls(centre, spread, np.where(sd > 1e-12 * spread, sd, 1.0))

    def uncentred(self) -> Self:
        """Return the scaling without centring, and with the root mean square as the spread.

        An intercept with its own prior needs this, since centring would mix it with the slopes.
        """
        return type(self)(0 * self.centre, np.hypot(self.centre, self.spread), self.column_scale)

    def __call__(self, X: Floats) -> Floats:
        """Return (X - centre) / spread."""
        return np.asarray((X - self.centre) / self.spread)

    @property
    def noise(self) -> Floats:
        """The factor by which centring magnifies each column's relative rounding error."""
        return np.hypot(1, self.centre / self.spread)
