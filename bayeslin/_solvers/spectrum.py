"""Ridge at every penalty from one singular value decomposition."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin._core.arrays import EPS, Floats, blocks
from bayeslin._core.elimination import Elimination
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
    # 1 for each direction that the penalty shrinks, and 0 for those of the unpenalised columns.
    shrunk: Floats

    @classmethod
    def of(cls, reduced: Reduced, l2: Floats) -> Self:
        """`l2` is the penalty on the scaled columns at lam = 1."""
        free, root = l2 == 0, np.sqrt(l2[l2 > 0])
        rest, size = Elimination.of(reduced.design, reduced.response, free), int(free.sum())
        right, singular, left = np.linalg.svd((rest.design / root).T, full_matrices=False)
        singular[singular < EPS * singular.max(initial=0)] = 0
        projection = left @ rest.response
        remainder = rest.response - projection @ left
        directions = np.zeros((len(l2), size + len(singular)))
        directions[~free, size:] = right / root[:, None]
        directions[free, :size] = rest.inverse_factor
        directions[free, size:] = -rest.inverse_factor @ rest.coupling @ directions[~free, size:]
        return cls(
            reduced,
            np.append(np.ones(size), singular),
            directions / reduced.columns.spread[:, None],
            np.append(rest.projection, projection),
            float(remainder @ remainder),
            np.append(np.zeros(size), np.ones(len(singular))),
        )

    def coef(self, lam: float) -> Floats:
        weights = self.singular / (self.singular**2 + lam * self.shrunk)
        return self.directions @ (weights * self.projection)

    def leave_one_out(
        self, problem: Problem, lams: Floats, one_copy: bool
    ) -> tuple[Floats, Floats]:
        """Return the mean and standard error of the squared errors e_i / (1 - h_ii), by penalty.

        A weighted row is left out whole, or with `one_copy` only once.
        """
        inverse = 1 / (self.singular[:, None] ** 2 + self.shrunk[:, None] * lams)
        coefficients = inverse * (self.singular * self.projection)[:, None]
        rows, share = problem.count, None if one_copy else problem.row_weights
        total, squares = np.zeros(len(lams)), np.zeros(len(lams))
        for block in blocks(problem.rows, problem.width + len(lams), least=256):
            rotated = (problem.X[block] - self.reduced.columns.centre) @ self.directions
            y = problem.y_less_offset[block] - self.reduced.level
            errors = y[:, None] - rotated @ coefficients
            rotated *= rotated
            leverages = problem.fit_intercept / rows + rotated @ inverse
            errors /= 1 - (leverages if share is None else leverages * share[block, None])
            errors *= errors
            weighted = problem.weighted(errors, block)
            total += weighted.sum(axis=0)
            squares += np.einsum("ij,ij->j", weighted, errors)
        mean = total / rows
        effective_rows = rows if share is None else rows**2 / (share @ share)
        return mean, np.sqrt(np.maximum(squares / rows - mean**2, 0) / max(effective_rows - 1, 1))

    def log_evidence(self, problem: Problem, lam: float) -> float:
        """log p(y | lam) up to a constant, with every parameter integrated out."""
        shrunk = self.shrunk > 0
        shrinkage = lam / (self.singular[shrunk] ** 2 + lam)
        misfit = self.unexplained + shrinkage @ self.projection[shrunk] ** 2
        volume = np.log(shrinkage).sum() / 2
        if problem.sigma is not None:
            return float(volume - misfit / (2 * problem.sigma**2))
        freedom = problem.count - problem.fit_intercept - np.sum(~shrunk)
        return float(volume - freedom / 2 * np.log(misfit))
