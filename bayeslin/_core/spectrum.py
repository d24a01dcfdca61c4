"""Factorisations of least squares that serve at every strength of an L2 penalty."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayeslin._core.arrays import EPS, Floats, Mask, triangular_factor


@dataclass(frozen=True)
class Elimination:
    """A least-squares problem with its unpenalised coefficients, marked `free`, projected out.

    With w the penalised coefficients, and the free ones written as

        inverse_factor @ (projection - coupling @ w + error),

    the residual sum of squares is  |response - design @ w|^2 + |error|^2.
    """

    free: Mask
    design: Floats
    response: Floats
    inverse_factor: Floats
    coupling: Floats
    projection: Floats

    @classmethod
    def of(cls, design: Floats, response: Floats, free: Mask) -> Self:
        """Project the unpenalised (`free`) columns out of a least-squares problem, by QR.

        What remains involves only the penalised coefficients, so one SVD can serve every penalty.
        """
        size = int(free.sum())
        both = np.column_stack([design[:, free], design[:, ~free], response])
        if size:
            both = triangular_factor([both])
        upper, lower = both[:size], both[size:, size:]
        return cls(
            free,
            np.ascontiguousarray(lower[:, :-1]),
            lower[:, -1].copy(),
            np.linalg.inv(upper[:, :size]),
            upper[:, size:-1],
            upper[:, -1],
        )

    def restored(self, penalised: Floats, error: Any = 0.0) -> Floats:
        """Return all the coefficients given the penalised ones, over any leading axes.

        With an `error` of 0, the free coefficients take their least-squares values. The free
        coefficients are the unpenalised ones, which were projected out. Normal noise as `error`
        makes them a posterior draw.
        """
        coef = np.empty((*penalised.shape[:-1], len(self.free)))
        coef[..., ~self.free] = penalised
        remaining = self.projection - penalised @ self.coupling.T + error
        coef[..., self.free] = remaining @ self.inverse_factor.T
        return coef


@dataclass(frozen=True)
class Spectrum:
    """Ridge regression at every strength, from one singular value decomposition.

    Along direction k, the estimate is  singular * projection / (singular^2 + strength * is_shrunk).
    The directions of the unpenalised coefficients come first, with a singular value of 1.
    """

    singular: Floats
    is_shrunk: Mask
    projection: Floats
    # The residual sum of squares that no coefficients can remove.
    unexplained: float
    # The change in the coefficients for a unit step in each direction. Its shape is (terms,
    # directions).
    directions: Floats

    @classmethod
    def of(cls, rest: Elimination, root: Floats) -> Self:
        """Take the SVD that gives ridge regression's solution at every multiple of its penalty.

        `root` is the square root of each penalised coefficient's l2 at a strength of 1. `rest` is
        the least-squares problem with its unpenalised coefficients projected out.
        """
        free, size = rest.free, int(rest.free.sum())
        right, singular, left = np.linalg.svd((rest.design / root).T, full_matrices=False)
        singular[singular < EPS * singular.max(initial=0)] = 0
        projection = left @ rest.response
        remainder = rest.response - projection @ left
        directions = np.zeros((len(free), size + len(singular)))
        directions[~free, size:] = right / root[:, None]
        directions[free, :size] = rest.inverse_factor
        directions[free, size:] = -rest.inverse_factor @ rest.coupling @ directions[~free, size:]
        return cls(
            np.append(np.ones(size), singular),
            np.arange(size + len(singular)) >= size,
            np.append(rest.projection, projection),
            float(remainder @ remainder),
            directions,
        )

    def variances(self, strength: Any) -> Floats:
        """Return the variance along each direction at sigma = 1, with shape (..., directions)."""
        return np.asarray(1 / (self.singular**2 + np.multiply.outer(strength, self.is_shrunk)))

    def coef(self, strength: float) -> Floats:
        """Return the ridge estimate at one strength."""
        return self.directions @ (self.singular * self.projection * self.variances(strength))

    def penalised_rss(self, strength: Any) -> Any:
        """Return the least value of the residual sum of squares plus twice the penalty.

        `strength` multiplies the ridge penalty, and may be an array.
        """
        squares = self.is_shrunk * self.projection**2
        return self.unexplained + strength * (self.variances(strength) @ squares)

    def half_log_det(self, strength: Any) -> Any:
        """Return half the log determinant of the posterior covariance over the prior's.

        It is taken over the penalised directions, and is the Occam factor in the log evidence.
        """
        return -np.log1p(self.singular**2 / np.asarray(strength)[..., None]) @ self.is_shrunk / 2

    def log_evidence(self, strength: Any, freedom: float, sigma: Any = None) -> Any:
        """Return log p(y | strength, sigma) up to a constant, with the coefficients integrated out.

        `freedom` is the number of rows less that of the unpenalised terms. A sigma of None is
        integrated out too, under a flat prior on its log. `strength` multiplies the ridge penalty.
        """
        rss, half_log_det = self.penalised_rss(strength), self.half_log_det(strength)
        if sigma is None:
            return half_log_det - freedom / 2 * np.log(rss)
        return half_log_det - rss / (2 * sigma**2) - freedom * np.log(sigma)
