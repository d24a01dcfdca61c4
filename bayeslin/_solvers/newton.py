"""Newton's method and gradient descent on a smooth loss with a penalty.

With g and h each row's derivatives in its linear predictor, the gradient is X'g + l2 w and the
Hessian is X' diag(h) X + l2.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import cho_solve

from bayeslin._core.arrays import Floats, tall_blocks, triangular_factor
from bayeslin._core.problem import RowLoss
from bayeslin._solvers.descent import Descent, descend, kkt_residual
from bayeslin._solvers.reduction import safe_cholesky

_NEWTON_STEPS = 200
# Newton's error after a step is about the square of the step.
_LAST_STEP = 1e-7


@dataclass(frozen=True)
class Objective:
    """Over columns of unit spread, the first of which is any intercept."""

    rows: RowLoss
    design: Floats
    y: Floats
    l1: Floats
    l2: Floats
    # The `coef` at which every linear predictor is 0, if it is measured from a prior's centre.
    origin: Any = 0.0

    def at(self, coef: Floats) -> "Point":
        return Point(self, coef, self.design @ (coef - self.origin))

    def thinned(self, stride: int) -> Self:
        design, y = np.ascontiguousarray(self.design[::stride]), self.y[::stride]
        return replace(self, design=design, y=y, l1=self.l1 / stride, l2=self.l2 / stride)


@dataclass(frozen=True)
class Point:
    objective: Objective
    coef: Floats
    linear_predictor: Floats

    @cached_property
    def losses(self) -> Floats:
        return self.objective.rows.loss(self.linear_predictor, self.objective.y)

    @cached_property
    def row_gradients(self) -> Floats:
        return self.objective.rows.gradient(self.linear_predictor, self.objective.y)

    @cached_property
    def row_curvatures(self) -> Floats:
        return self.objective.rows.curvature(self.linear_predictor, self.objective.y)

    @cached_property
    def gradient(self) -> Floats:
        """Of the objective's smooth part."""
        return self.row_gradients @ self.objective.design + self.objective.l2 * self.coef

    @property
    def progress(self) -> tuple[float, float]:
        """The objective's value, and the largest violation of the optimality conditions."""
        l1, l2, coef = self.objective.l1, self.objective.l2, self.coef
        value = self.losses.sum() + l1 @ np.abs(coef) + l2 @ coef**2 / 2
        return float(value), float(kkt_residual(self.gradient, coef, l1).max(initial=0))

    def moved(self, step: Floats, shift: Floats) -> tuple["Point", float]:
        """The next point, and the objective's change, exact even when below its rounding."""
        objective, coef = self.objective, self.coef
        point = Point(objective, coef + step, self.linear_predictor + shift)
        if np.abs(shift).max() < 1e-4:
            by_row = shift * (self.row_gradients + self.row_curvatures * shift / 2)
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                by_row = point.losses - self.losses
        l1_part = objective.l1 @ (np.abs(point.coef) - np.abs(coef))
        change = float(by_row.sum() + l1_part + objective.l2 @ (step * (coef + step / 2)))
        return point, change if np.isfinite(change) else np.inf


def newton(objective: Objective, start: Floats, steps: int = _NEWTON_STEPS) -> Descent:
    """Damped Newton steps; with an L1 penalty, each solves a lasso on the quadratic model."""
    point, converged = objective.at(start), False
    history = [point.progress]
    while not converged and len(history) <= steps:
        step = _proximal_step(point) if objective.l1.any() else _newton_step(point)
        shift = objective.design @ step
        reach, length = np.abs(shift).max(), 1.0
        converged = bool(reach <= _LAST_STEP)
        l1_change = objective.l1 @ (np.abs(point.coef + step) - np.abs(point.coef))
        promised = l1_change + point.gradient @ step
        while True:
            trial, change = point.moved(length * step, length * shift)
            if converged or change <= 1e-4 * length * promised:
                break
            length /= 2
            if length * reach < 1e-12:
                # No step helps: at the optimum if rounding hides the gain, else stuck.
                return Descent(point.coef, np.array(history), bool(reach < 1e-4))
        point = trial
        history.append(point.progress)
    return Descent(point.coef, np.array(history), converged)


def _loss_hessian(design: Floats, root_curvatures: Floats) -> Floats:
    pieces = (design[block] * root_curvatures[block, None] for block in tall_blocks(*design.shape))
    return np.asarray(sum(piece.T @ piece for piece in pieces))


def _newton_step(point: Point) -> Floats:
    design, l2, root = point.objective.design, point.objective.l2, np.sqrt(point.row_curvatures)
    hessian = _loss_hessian(design, root) + np.diag(l2)
    factor = safe_cholesky(hessian, worst=1e10)
    if factor is None:
        floor = np.diag(np.sqrt(l2 + 1e-26 * np.diag(hessian) + 1e-300))
        pieces = (design[block] * root[block, None] for block in tall_blocks(*design.shape))
        factor = triangular_factor([floor, triangular_factor(pieces)])
    return np.asarray(cho_solve((factor, False), -point.gradient))


def _proximal_step(point: Point) -> Floats:
    objective, coef, root = point.objective, point.coef, np.sqrt(point.row_curvatures)
    rows, width = objective.design.shape
    design = safe_cholesky(_loss_hessian(objective.design, root), 1e10) if rows > width else None
    if design is None:
        design, residual = objective.design * root[:, None], -point.row_gradients / root
    else:
        residual = design @ cho_solve((design, False), objective.l2 * coef - point.gradient)
    return descend(design, design @ coef + residual, objective.l1, objective.l2, coef).coef - coef


def gradient_descent(objective: Objective, start: Floats, steps: int) -> Descent:
    """Steps along the gradient, soft-thresholded for L1, each of which lowers the objective.

    The trial length comes from the last two gradients (Barzilai and Borwein).
    """
    rows, point, length = len(objective.design), objective.at(start), 1.0
    curvature = objective.rows.curvature(np.zeros(rows), objective.y).sum() + objective.l2
    history = [point.progress]
    while history[-1][1] > 1e-13 * rows and len(history) <= steps:
        while length > 1e-12:
            target = point.coef - length * point.gradient / curvature
            threshold = length * objective.l1 / curvature
            step = target - np.clip(target, -threshold, threshold) - point.coef
            trial, change = point.moved(step, objective.design @ step)
            if change < -1e-4 * (curvature @ step**2) / length:
                break
            length /= 2
        else:
            break
        turn, point = trial.gradient - point.gradient, trial
        length = step @ turn / (turn @ (turn / curvature)) if step @ turn > 0 else 2 * length
        history.append(point.progress)
    return Descent(point.coef, np.array(history), history[-1][1] <= 1e-10 * rows)
