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
    """From the fit at the centre of the columns, and the coefficients of the scaled columns."""
    coef = scaled / columns.spread
    return kind(coef, level - coef @ columns.centre if problem.fit_intercept else None)


@dataclass(frozen=True)
class Descent:
    coef: Floats
    history: Floats
    converged: bool


def kkt_residual(gradient: Floats, coef: Floats, l1: Floats) -> Floats:
    """How far each coefficient is from optimal, given the gradient of the smooth part."""
    at_zero = np.maximum(np.abs(gradient) - l1, 0)
    return np.where(coef == 0, at_zero, np.abs(gradient + l1 * np.sign(coef)))
