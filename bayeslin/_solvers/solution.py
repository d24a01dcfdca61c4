"""What a solver returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayeslin._core.arrays import Floats
from bayeslin._core.parameters import Coefficients, Parameters
from bayeslin._core.problem import Columns, Problem


@dataclass(frozen=True)
class Solution[P: Parameters]:
    estimate: P
    # The objective and the largest optimality residual, at the start and after each step.
    history: Floats = field(default_factory=lambda: np.empty((0, 2)))
    # Set when many estimates fit equally well, to say why.
    ambiguity: str = ""
    notes: tuple[str, ...] = ()
    # Set when there is no mode, to say why. The estimate is then only somewhere to start.
    missing: str = ""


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
