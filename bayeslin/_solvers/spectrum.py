"""Ridge at every penalty from one singular value decomposition."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin._core.arrays import EPS, Floats, blocks
from bayeslin._core.problem import Problem
from bayeslin._solvers.reduction import Reduced


@dataclass(frozen=True)
class Spectrum:
    reduced: Reduced
    singular: Floats
    # Coefficients, in the user's units, for a unit step along each singular direction.
    directions: Floats
    projection: Floats
    unexplained: float

    @classmethod
    def of(cls, reduced: Reduced) -> Self:
        columns = reduced.columns
        design = reduced.design / columns.penalty_scale
        right, singular, left = np.linalg.svd(design.T, full_matrices=False)
        singular[singular < EPS * singular.max(initial=0)] = 0
        projection = left @ reduced.response
        remainder = reduced.response - projection @ left
        directions = right / columns.column_scale[:, None]
        return cls(reduced, singular, directions, projection, float(remainder @ remainder))

    def coef(self, lam: float) -> Floats:
        return self.directions @ (self.singular * self.projection / (self.singular**2 + lam))

    def leave_one_out(self, problem: Problem, lams: Floats) -> tuple[Floats, Floats]:
        """The mean and standard error of the squared errors e_i / (1 - h_ii)."""
        inverse = 1 / (self.singular[:, None] ** 2 + lams)
        coefficients = inverse * (self.singular * self.projection)[:, None]
        rows = problem.rows
        total, squares = np.zeros(len(lams)), np.zeros(len(lams))
        for block in blocks(rows, problem.width + len(lams), least=256):
            rotated = (problem.X[block] - self.reduced.columns.centre) @ self.directions
            errors = (problem.y[block] - self.reduced.level)[:, None] - rotated @ coefficients
            rotated *= rotated
            errors /= 1 - problem.fit_intercept / rows - rotated @ inverse
            errors *= errors
            total += errors.sum(axis=0)
            squares += np.einsum("ij,ij->j", errors, errors)
        mean = total / rows
        return mean, np.sqrt(np.maximum(squares / rows - mean**2, 0) / (rows - 1))

    def log_evidence(self, problem: Problem, lam: float) -> float:
        """log p(y | lam) up to a constant, with every parameter integrated out."""
        shrinkage = lam / (self.singular**2 + lam)
        misfit = self.unexplained + shrinkage @ self.projection**2
        volume = np.log(shrinkage).sum() / 2
        if problem.sigma is not None:
            return float(volume - misfit / (2 * problem.sigma**2))
        return float(volume - (problem.rows - problem.fit_intercept) / 2 * np.log(misfit))
