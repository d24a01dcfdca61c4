"""Newton's method and gradient descent on a smooth loss with a penalty."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import cho_solve

from bayeslin._core.arrays import Floats, safe_cholesky, triangular_factor
from bayeslin._estimate.reduction import Products
from bayeslin._estimate.solution import Descent, kkt_residual
from bayeslin._model.rows import Rows

_NEWTON_STEPS = 200
# Newton's error after a step is about the square of the step.
_LAST_STEP = 1e-7
# On this many cells, a Hessian is kept while it is this accurate.
_LARGE, _FRESH = 500_000, 0.01


@dataclass(frozen=True)
class Objective:
    rows: Rows
    l1: Floats
    l2: Floats
    # The `coef` that adds nothing to the linear predictor, if it is measured from a prior's centre.
    origin: Any = 0.0

    def at(self, coef: Floats) -> "Iterate":
        return Iterate(self, coef, self.rows.predictor(coef - self.origin))

    def thinned(self, stride: int) -> Self:
        rows = self.rows[::stride]
        return replace(self, rows=rows, l1=self.l1 / stride, l2=self.l2 / stride)


@dataclass(frozen=True)
class Iterate:
    objective: Objective
    coef: Floats
    linear_predictor: Floats

    @cached_property
    def losses(self) -> Floats:
        return self.objective.rows.losses(self.linear_predictor)

    @cached_property
    def row_gradients(self) -> Floats:
        return self.objective.rows.gradients(self.linear_predictor)

    @cached_property
    def row_curvatures(self) -> Floats:
        return self.objective.rows.curvatures(self.linear_predictor)

    @cached_property
    def gradient(self) -> Floats:
        """Of the objective's smooth part."""
        return self.objective.rows.gradient(self.row_gradients) + self.objective.l2 * self.coef

    @property
    def progress(self) -> tuple[float, float]:
        """The objective's value, and the largest violation of the optimality conditions."""
        l1, l2, coef = self.objective.l1, self.objective.l2, self.coef
        value = self.losses.sum() + l1 @ np.abs(coef) + l2 @ coef**2 / 2
        return float(value), float(kkt_residual(self.gradient, coef, l1).max(initial=0))

    def moved(self, step: Floats, shift: Floats) -> tuple["Iterate", float]:
        """The next point, and the objective's change, exact even when below its rounding."""
        objective, coef = self.objective, self.coef
        point = Iterate(objective, coef + step, self.linear_predictor + shift)
        if np.abs(shift).max() < 1e-4:
            in_loss = objective.rows.small_change(self.row_gradients, self.row_curvatures, shift)
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                in_loss = float(np.sum(point.losses - self.losses))
        l1_part = objective.l1 @ (np.abs(point.coef) - np.abs(coef))
        change = float(in_loss + l1_part + objective.l2 @ (step * (coef + step / 2)))
        return point, change if np.isfinite(change) else np.inf


def newton(objective: Objective, start: Floats, steps: int = _NEWTON_STEPS) -> Descent:
    """Damped Newton steps; with an L1 penalty, each solves a lasso on the quadratic model."""
    point, converged = objective.at(start), False
    history = [point.progress]
    # How far the linear predictor has moved since the Hessian, which is about its relative error.
    staleness, is_large = np.inf, objective.rows.design.size >= _LARGE
    while not converged and len(history) <= steps:
        if objective.l1.any():
            step, staleness = _proximal_step(point), 0.0
        else:
            if not (is_large and staleness < _FRESH):
                factor, staleness = _hessian_factor(point), 0.0
            step = cho_solve((factor, False), -point.gradient)
        shift = objective.rows.shift(step)
        reach, length = np.abs(shift).max(), 1.0
        converged = bool(reach * (reach + staleness) <= _LAST_STEP**2 or reach < 1e-12)
        staleness += reach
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


def _hessian_factor(point: Iterate) -> Floats:
    rows, l2 = point.objective.rows, point.objective.l2
    hessian = rows.hessian(point.row_curvatures) + np.diag(l2)
    factor = safe_cholesky(hessian, worst=1e10)
    if factor is None:
        floor = np.diag(np.sqrt(l2 + 1e-26 * np.diag(hessian) + 1e-300))
        factor = triangular_factor([floor, rows.root(point.row_curvatures)])
    return factor


def _proximal_step(point: Iterate) -> Floats:
    from bayeslin._estimate.descent import descend  # Loads numba.

    objective, coef = point.objective, point.coef
    root, residual = objective.rows.least_squares(point.row_gradients, point.row_curvatures)
    return (
        descend(Products(root), root @ coef + residual, objective.l1, objective.l2, coef).coef
        - coef
    )


def gradient_descent(objective: Objective, start: Floats, steps: int) -> Descent:
    """Steps along the gradient, soft-thresholded for L1, each of which lowers the objective.

    The trial length comes from the last two gradients (Barzilai and Borwein).
    """
    rows, point, length = objective.rows.information, objective.at(start), 1.0
    curvature = rows / 4 + objective.l2  # The log-loss has at most this.
    history = [point.progress]
    while history[-1][1] > 1e-13 * rows and len(history) <= steps:
        while length > 1e-12:
            target = point.coef - length * point.gradient / curvature
            threshold = length * objective.l1 / curvature
            step = target - np.clip(target, -threshold, threshold) - point.coef
            trial, change = point.moved(step, objective.rows.shift(step))
            if change < -1e-4 * (curvature @ step**2) / length:
                break
            length /= 2
        else:
            break
        turn, point = trial.gradient - point.gradient, trial
        length = float(step @ turn / (turn @ (turn / curvature))) if step @ turn > 0 else 2 * length
        history.append(point.progress)
    return Descent(point.coef, np.array(history), history[-1][1] <= 1e-10 * rows)
