"""Ridge at every penalty from one singular value decomposition."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayeslin._core.arrays import Floats, blocks
from bayeslin._core.parameters import Coefficients
from bayeslin._core.problem import Problem
from bayeslin._core.spectrum import Elimination, Spectrum
from bayeslin._estimate.reduction import Reduced
from bayeslin._estimate.solution import unscaled
from bayeslin._model.records import Solution


@dataclass(frozen=True)
class RidgePath:
    """The estimate, evidence and leave-one-out error of ridge regression at any penalty."""

    problem: Problem
    reduced: Reduced
    spectrum: Spectrum

    @classmethod
    def of(cls, problem: Problem, reduced: Reduced, l2: Floats) -> Self:
        """Take the SVD from which ridge regression follows at every penalty.

        `reduced` is the scaled data, compressed to a few rows with the same residual sum of
        squares. `l2` is the penalty on its columns at lam = 1.
        """
        rest = Elimination.of(reduced.design, reduced.response, l2 == 0)
        return cls(problem, reduced, Spectrum.of(rest, np.sqrt(l2[l2 > 0])))

    def solution(self, lam: float) -> Solution[Coefficients]:
        """Return the ridge estimate at one penalty, in the user's units."""
        columns, level = self.reduced.columns, self.reduced.level
        return Solution(unscaled(self.problem, columns, level, self.spectrum.coef(lam)))

    def log_evidence(self, lams: Any) -> Any:
        """Return log p(y | lam) up to a constant, with every parameter integrated out."""
        problem = self.problem
        freedom = problem.count - problem.fit_intercept - np.sum(~self.spectrum.is_shrunk)
        return self.spectrum.log_evidence(lams, freedom, problem.known_scalars.get("sigma"))

    def leave_one_out(self, lams: Floats, one_copy: bool) -> tuple[Floats, Floats]:
        """Return the leave-one-out mean squared error at each penalty, and its standard error.

        A row's left-out error is e_i / (1 - h_ii). A weighted row is left out whole, or with
        `one_copy` only one copy of it is.
        """
        problem, spectrum = self.problem, self.spectrum
        inverse = spectrum.variances(lams).T
        coefficients = inverse * (spectrum.singular * spectrum.projection)[:, None]
        directions = spectrum.directions / self.reduced.columns.spread[:, None]
        rows, share = problem.count, None if one_copy else problem.row_weights
        total, squares = np.zeros(len(lams)), np.zeros(len(lams))
        for block in blocks(problem.rows, problem.width + len(lams), least=256):
            rotated = (problem.X[block] - self.reduced.columns.centre) @ directions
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
