"""Newton's method and gradient descent on the penalised log-loss.

The gradient is X'(p - y) + l2 w and the Hessian X' diag(p (1 - p)) X + l2.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_solve
from scipy.special import expit

from bayeslin._core.arrays import Floats, tall_blocks, triangular_factor
from bayeslin._solvers.descent import Descent, descend, kkt_residual
from bayeslin._solvers.reduction import safe_cholesky

_NEWTON_STEPS = 200
GRADIENT_STEPS = 100_000
# Newton's error after a step is about the square of the step.
_LAST_STEP = 1e-7


@dataclass(frozen=True)
class Objective:
    """Columns of unit spread; `signs` is +1 for the positive class and -1 for the other."""

    design: Floats
    signs: Floats
    l1: Floats
    l2: Floats

    def margins(self, coef: Floats) -> Floats:
        return self.signs * (self.design @ coef)

    def value(self, coef: Floats, margins: Floats) -> float:
        loss = np.log1p(np.exp(-np.abs(margins))).sum() - np.minimum(margins, 0).sum()
        return float(loss + self.l1 @ np.abs(coef) + self.l2 @ coef**2 / 2)

    def slope(self, coef: Floats, miss: Floats) -> Floats:
        """Minus the gradient; `miss` is the probability given to each row's wrong class."""
        return (self.signs * miss) @ self.design - self.l2 * coef

    def change(self, coef: Floats, miss: Floats, step: Floats, shift: Floats) -> float:
        """What a step adds to the objective, exact even when that is below its rounding."""
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            loss = np.log1p(miss * np.expm1(-shift)).sum()
        penalty = self.l1 @ (np.abs(coef + step) - np.abs(coef))
        total = float(loss + penalty + self.l2 @ (step * (coef + step / 2)))
        return total if np.isfinite(total) else np.inf

    def thinned(self, stride: int) -> "Objective":
        design = np.ascontiguousarray(self.design[::stride])
        return replace(
            self,
            design=design,
            signs=self.signs[::stride],
            l1=self.l1 / stride,
            l2=self.l2 / stride,
        )

    def curvature_factor(self, margins: Floats, ridge: Floats) -> Floats:
        """Upper triangular R with R'R = X' diag(p (1 - p)) X + ridge."""
        root = _root_weights(margins)
        slices = list(tall_blocks(*self.design.shape))
        hessian = np.diag(ridge)
        for block in slices:
            weighted = self.design[block] * root[block, None]
            hessian += weighted.T @ weighted
        factor = safe_cholesky(hessian, worst=1e10)
        if factor is not None:
            return factor
        floor = np.diag(np.sqrt(ridge + 1e-26 * np.diag(hessian) + 1e-300))
        return triangular_factor(
            [floor, triangular_factor(self.design[block] * root[block, None] for block in slices)]
        )


def _root_weights(margins: Floats) -> Floats:
    """sqrt(p (1 - p))."""
    return 0.5 / np.cosh(np.clip(margins, -200, 200) / 2)


def newton(objective: Objective, start: Floats, steps: int = _NEWTON_STEPS) -> Descent:
    """Damped Newton steps; with an L1 penalty, each solves a lasso on the quadratic model."""
    coef, history, converged = start, [], False
    margins = objective.margins(coef)
    for taken in range(steps + 1):
        miss = expit(-margins)
        slope = objective.slope(coef, miss)
        residual = kkt_residual(slope, coef, objective.l1)
        history.append((objective.value(coef, margins), residual.max(initial=0)))
        if converged or taken == steps:
            break
        if objective.l1.any():
            step = _proximal_target(objective, coef, margins, slope) - coef
        else:
            step = cho_solve((objective.curvature_factor(margins, objective.l2), False), slope)
        shift = objective.margins(step)
        converged = np.abs(shift).max() <= _LAST_STEP
        promised = objective.l1 @ (np.abs(coef + step) - np.abs(coef)) - slope @ step
        length = 1.0
        while not converged and (
            objective.change(coef, miss, length * step, length * shift) > 1e-4 * length * promised
        ):
            length /= 2
            if length * np.abs(shift).max() < 1e-12:
                # No step helps: at the optimum if rounding hides the gain, else stuck.
                return Descent(coef, np.array(history), bool(np.abs(shift).max() < 1e-4))
        coef, margins = coef + length * step, margins + length * shift
    return Descent(coef, np.array(history), bool(converged))


def _proximal_target(objective: Objective, coef: Floats, margins: Floats, slope: Floats) -> Floats:
    rows, width = objective.design.shape
    root = _root_weights(margins)
    if rows > width:
        weighted = (objective.design[b] * root[b, None] for b in tall_blocks(rows, width))
        design = safe_cholesky(np.asarray(sum(part.T @ part for part in weighted)), worst=1e10)
        if design is not None:
            working = design @ cho_solve((design, False), slope + objective.l2 * coef)
            return descend(design, design @ coef + working, objective.l1, objective.l2, coef).coef
    design = objective.design * root[:, None]
    working = objective.signs * expit(-margins) / root
    return descend(design, design @ coef + working, objective.l1, objective.l2, coef).coef


def gradient_descent(objective: Objective, start: Floats, steps: int = GRADIENT_STEPS) -> Descent:
    """Steps along the gradient, soft-thresholded for L1, each of which lowers the objective.

    The trial length comes from the last two gradients (Barzilai and Borwein).
    """
    rows = len(objective.design)
    scale = rows / 4 + objective.l2
    coef, history, length = start, [], 1.0
    margins = objective.margins(coef)
    miss = expit(-margins)
    slope = objective.slope(coef, miss)
    while True:
        residual = kkt_residual(slope, coef, objective.l1).max(initial=0)
        history.append((objective.value(coef, margins), residual))
        if residual <= 1e-13 * rows or len(history) > steps:
            break
        while length > 1e-12:
            moved = coef + length * slope / scale
            threshold = length * objective.l1 / scale
            step = moved - np.clip(moved, -threshold, threshold) - coef
            shift = objective.margins(step)
            if objective.change(coef, miss, step, shift) < -1e-4 * (scale @ step**2) / length:
                break
            length /= 2
        else:
            break
        coef, margins = coef + step, margins + shift
        miss = expit(-margins)
        slope, before = objective.slope(coef, miss), slope
        bend = before - slope
        length = float((step @ bend) / (bend @ (bend / scale))) if step @ bend > 0 else 2 * length
    return Descent(coef, np.array(history), bool(residual <= 1e-10 * rows))
