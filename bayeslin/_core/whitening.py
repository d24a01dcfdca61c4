"""Coordinates in which a Gaussian with precision  A'A + diag(prior)  is a standard normal."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin._core.arrays import Floats, triangular_factor

# With more columns than this, and more than there are rows, a low-rank form is cheaper than a
# square factor.
_WIDEST_SQUARE_FACTOR = 200


@dataclass(frozen=True)
class Whitening:
    """A square root W of a Gaussian's covariance, so that W z has that covariance.

    Here z is a standard normal, and  W = diag(diagonal) + left @ right.  As `of` builds it, `right`
    has orthonormal rows.
    """

    diagonal: Floats
    left: Floats
    right: Floats

    @classmethod
    def of(cls, design: Floats, prior: Floats) -> Self:
        """Return the square root of the inverse of  design' design + diag(prior).

        That is a Gaussian posterior's covariance, where `prior` has the prior precisions. Its root
        maps standard normals to the posterior, which gives optimisers and samplers well-scaled
        coordinates. Wide designs get a diagonal plus low-rank form.
        """
        rows, width = design.shape
        squares = np.einsum("ij,ij->j", design, design)
        if width > max(rows, _WIDEST_SQUARE_FACTOR) and np.sum(prior == 0) < rows:
            # For the few terms that lack a prior, a negligible one stands in.
            sd = 1 / np.sqrt(np.where(prior > 0, prior, 1e-10 * squares))
            _, singular, right = np.linalg.svd(design * sd, full_matrices=False)
            return cls(sd, sd[:, None] * right.T * (1 / np.hypot(1, singular) - 1), right)
        floor = 1e-30 * squares + 1e-300
        factor = triangular_factor([design, np.diag(np.sqrt(prior + floor))])
        identity = np.eye(width)
        return cls(np.zeros(width), solve_triangular(factor, identity), identity)

    def __call__(self, position: Any) -> Any:
        """Return W @ position, where W is the covariance's square root, over any leading axes.

        This turns standard normals into deviations that have that covariance.
        """
        if not self.diagonal.any():  # Then `right` is the identity.
            return position @ self.left.T
        return self.diagonal * position + (position @ self.right.T) @ self.left.T

    def transposed(self, gradient: Floats) -> Floats:
        """Return W' @ gradient, which is that gradient in the whitened coordinates."""
        return np.asarray(self.diagonal * gradient + (gradient @ self.left) @ self.right)

    @property
    def sd(self) -> Floats:
        """The Gaussian's marginal sds: the lengths of the rows of its covariance's root W."""
        crossed = np.einsum("ij,ji->i", self.left, self.right)
        squares = np.einsum("ij,ij->i", self.left, self.left)
        return np.sqrt(np.abs(self.diagonal**2 + 2 * self.diagonal * crossed + squares))
