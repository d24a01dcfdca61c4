"""What the solvers share: their record of progress, and the way back to the user's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._core.arrays import Floats
from bayeslin._core.parameters import Coefficients
from bayeslin._core.problem import Columns, Problem


def unscaled(
    problem: Problem,
    columns: Columns,
    level: Any,
    scaled: Floats,
    kind: type[Coefficients] = Coefficients,
) -> Coefficients:
    """Return the coefficients in the user's units, given those of the scaled columns.

    `level` is the linear predictor where every column is at its centre.
    """
    coef = scaled / columns.spread
    return kind(coef, level - coef @ columns.centre if problem.fit_intercept else None)


@dataclass(frozen=True)
class Descent:
    """The result of an iterative solver.

    `history` has a row for each iterate: the objective, and the largest optimality residual.
    """

    coef: Floats
    history: Floats
    converged: bool


def kkt_residual(gradient: Floats, coef: Floats, l1: Floats) -> Floats:
    """Return each coefficient's violation of the optimality (KKT) conditions.

    `gradient` is that of the objective without its L1 part. All are 0 at the optimum, so solvers
    use them to decide when to stop.
    """
    at_zero = np.maximum(np.abs(gradient) - l1, 0)
    return np.where(coef == 0, at_zero, np.abs(gradient + l1 * np.sign(coef)))
