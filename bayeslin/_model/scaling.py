"""The columns as the Bayesian route measures them: apart from the solvers, which it is to check."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin._core.arrays import Floats, blocks
from bayeslin._core.problem import Problem


@dataclass(frozen=True)
class Scaling:
    """Searches and samplers run on (X - centre) / spread. Priors apply to coef * column_scale."""

    centre: Floats
    spread: Floats
    column_scale: Floats

    @classmethod
    def of(cls, problem: Problem) -> Self:
        X, given = problem.X, problem.frequencies
        shares = np.full(len(X), 1 / len(X)) if given is None else given / given.sum()
        mean = shares @ X
        first, second = np.zeros((2, problem.width))
        for block in blocks(*X.shape):
            deviations = X[block] - mean
            first += shares[block] @ deviations
            second += shares[block] @ deviations**2
        # The mean of many rows loses digits, which the mean of the deviations restores.
        mean, sd = mean + first, np.sqrt(np.maximum(second - first**2, 0))
        if problem.fit_intercept:
            centre, spread = mean, sd
        else:
            centre, spread = np.zeros_like(mean), np.hypot(mean, sd)
        if not problem.standardize:
            return cls(centre, spread, np.ones_like(sd))
        # Without an intercept a constant column is kept, and has no sd to divide by.
        return cls(centre, spread, np.where(sd > 1e-12 * spread, sd, 1.0))

    def uncentred(self) -> Self:
        """For an intercept with a prior of its own, which centring would mix with the rest."""
        return type(self)(0 * self.centre, np.hypot(self.centre, self.spread), self.column_scale)

    def __call__(self, X: Floats) -> Floats:
        return np.asarray((X - self.centre) / self.spread)

    @property
    def noise(self) -> Floats:
        """How much centring magnifies each column's rounding error."""
        return np.hypot(1, self.centre / self.spread)
