"""Linear algebra on a mode's non-zero coefficients: optimality, ties and conditioning."""

import numpy as np

from bayeslin._core.arrays import EPS, Floats, Indices, dependent_columns, row_space
from bayeslin._model.scaled import ScaledModel


def _noise(scaled: ScaledModel) -> Floats:
    return np.append(scaled.scaling.noise, 1)[scaled.term_places]


def _basis(scaled: ScaledModel, chosen: Indices, with_idle: bool = False) -> Floats:
    part = scaled.hessian_root(scaled.origin, chosen)
    if with_idle:
        idle = scaled.rows.idle_directions(chosen)
        part = np.vstack([part, np.sqrt(scaled.rows.information) * idle])
    return row_space(part, _noise(scaled)[chosen])[2]


def steepest_ascent(likelihood_gradient: Floats, left: Floats, right: Floats) -> Floats:
    """The log density's gradient, given the prior's one-sided slopes.

    At a kink it is 0 if both slopes point back to it.
    """
    upwards = np.maximum(likelihood_gradient + right, 0)
    return np.asarray(upwards + np.minimum(likelihood_gradient + left, 0))


def independent(scaled: ScaledModel, coef: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """Shift weight among dependent columns until those in use are independent.

    No shift changes the fit or raises the L1 penalty, and whitening needs full rank. A column
    with an L2 penalty has that whatever the others are.
    """
    coef, signs, (l1, l2) = coef.copy(), signs.copy(), scaled.strengths
    batch = 2 * max(scaled.problem.rows, scaled.rows.height) + 2
    while (chosen := np.flatnonzero(((signs != 0) | (l1 == 0)) & (l2 == 0))).size:
        whole = len(chosen) <= batch
        chosen = chosen[np.argsort(np.abs(coef[chosen]) * (l1[chosen] > 0))[:batch]]
        basis = _basis(scaled, chosen)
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


def tied_columns(scaled: ScaledModel, coef: Floats) -> tuple[str, ...]:
    """The lasso's mode is unique if the columns that pull as hard as l1 are independent."""
    l1, l2 = scaled.strengths
    if not coef[(l1 > 0) & (l2 == 0)].any():
        return ()
    pulling = np.abs(scaled.gradient(coef)) >= l1 * (1 - 1e-9) - scaled.gradient_rounding(coef)
    chosen = np.flatnonzero((pulling | (coef != 0)) & (l2 == 0))
    # A convention settles any tie along an idle direction.
    tied = scaled.term_places[chosen[dependent_columns(_basis(scaled, chosen, True))]]
    return scaled.problem.named(np.unique(tied[tied >= 0]))


def attainable_error(scaled: ScaledModel, coef: Floats) -> float:
    """The first-order bound on least squares: eps (cond + cond^2 residual / fit)."""
    free = np.flatnonzero((coef != 0) | (scaled.strengths[0] == 0))
    largest = np.abs((coef - scaled.origin)[scaled.term_places >= 0]).max(initial=0)
    if largest <= 1e-9 * scaled.rows.unit or not free.size:
        return EPS
    root_rows = np.sqrt(scaled.rows.information)
    sd = scaled.whitening(coef, free).sd
    condition = root_rows * np.linalg.norm(sd)
    residual = scaled.residual_length(coef)
    looseness = condition * residual / (root_rows * largest)
    return float(EPS * _noise(scaled)[free].max() * condition * (1 + looseness))
