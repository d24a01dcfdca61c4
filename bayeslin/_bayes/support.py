"""Linear algebra on a mode's non-zero coefficients: dependence, ties and conditioning."""

import numpy as np

from bayeslin._bayes.linear import Linear
from bayeslin._bayes.whitening import Whitening
from bayeslin._core.arrays import EPS, Floats, Indices, dependent_columns, row_space


def _noise(target: Linear) -> Floats:
    return np.append(np.ones(target.first), target.problem.columns.noise)


def _basis(target: Linear, chosen: Indices) -> Floats:
    part = target.curvature(np.zeros(target.size), chosen)
    return row_space(part, _noise(target)[chosen])[2]


def independent(target: Linear, coef: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """Shift weight among dependent columns until those in use are independent.

    No shift changes the fit or raises the L1 penalty, and whitening needs full rank.
    """
    coef, signs, l1 = coef.copy(), signs.copy(), target.strengths[0]
    batch = 2 * target.problem.rows + 2
    while (chosen := np.flatnonzero((signs != 0) | (l1 == 0))).size:
        whole = len(chosen) <= batch
        chosen = chosen[np.argsort(np.abs(coef[chosen]) * (l1[chosen] > 0))[:batch]]
        basis = _basis(target, chosen)
        null = np.linalg.qr(basis.T, mode="complete")[0][:, len(basis) :]
        while null.size:
            pull = -(l1 * signs)[chosen] @ null
            if np.linalg.norm(pull) <= 1e-12 * np.linalg.norm(l1[chosen]):
                pull = null[np.argmax(np.sum(null**2, axis=1) * (signs[chosen] != 0))]
            direction = null @ pull
            if np.all(direction * signs[chosen] > -1e-10 * np.abs(direction).max()):
                direction = -direction
            closing = np.flatnonzero(direction * signs[chosen] < -1e-10 * np.abs(direction).max())
            reach = np.abs(coef[chosen[closing]] / direction[closing])
            leaving = closing[reach.argmin()]
            coef[chosen] += reach.min() * direction
            coef[chosen[leaving]] = signs[chosen[leaving]] = 0
            coef[coef * signs < 0] = 0
            null, chosen = _without(null, leaving), np.delete(chosen, leaving)
        if whole:
            break
    return coef, signs


def _without(null: Floats, row: int) -> Floats:
    """An orthonormal basis of the null vectors that are 0 in one row, less that row."""
    mirror = null[row].copy()
    mirror[0] += np.copysign(np.linalg.norm(mirror), mirror[0])
    reflected = null - np.outer(null @ mirror, 2 * mirror / (mirror @ mirror))
    return np.delete(reflected[:, 1:], row, axis=0)


def tied_columns(target: Linear, coef: Floats) -> tuple[str, ...]:
    """The lasso's mode is unique if the columns that pull as hard as l1 are independent."""
    l1, l2 = target.strengths
    if l2.any() or not coef[l1 > 0].any():
        return ()
    pulling = np.abs(target.slope(coef)) >= l1 * (1 - 1e-9) - target.slope_rounding(coef)
    chosen = np.flatnonzero(pulling | (coef != 0))
    tied = np.zeros(target.size, dtype=bool)
    tied[chosen] = dependent_columns(_basis(target, chosen))
    return target.problem.named(tied[target.first :])


def attainable_error(target: Linear, coef: Floats) -> float:
    """The first-order bound on least squares: eps (cond + cond^2 residual / fit)."""
    l1, l2 = target.strengths
    free = np.flatnonzero((coef != 0) | (l1 == 0))
    if not coef.any():
        return EPS
    root_rows = np.sqrt(target.problem.rows)
    sd = Whitening.of(target.curvature(coef, free), l2[free]).sd
    condition = root_rows * np.linalg.norm(sd)
    residual = np.linalg.norm(target.loss_slope(target.fit(coef)))
    looseness = condition * residual / (root_rows * np.abs(coef).max())
    return float(EPS * _noise(target)[free].max() * condition * (1 + looseness))
