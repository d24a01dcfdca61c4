"""Least squares with its unpenalised coefficients solved for, whatever the others are."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayeslin._core.arrays import Floats, Mask, triangular_factor


@dataclass(frozen=True)
class Elimination:
    """With w the penalised coefficients, and the free ones written as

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
        """All the coefficients, over any leading axes."""
        coef = np.empty((*penalised.shape[:-1], len(self.free)))
        coef[..., ~self.free] = penalised
        remaining = self.projection - penalised @ self.coupling.T + error
        coef[..., self.free] = remaining @ self.inverse_factor.T
        return coef
