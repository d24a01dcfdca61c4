"""Linear algebra on a mode's non-zero coefficients: optimality, ties and conditioning."""

import numpy as np

from bayeslin._core.arrays import EPS, Floats, Indices, dependent_columns, row_space
from bayeslin._model.scaled import ScaledModel


def _rounding_magnification(scaled: ScaledModel) -> Floats:
    """Return the factor by which centring magnifies the rounding error of each column.

    There is one for each free coefficient, and it is 1 for an intercept.
    """
    return np.append(scaled.scaling.noise, 1)[scaled.term_places]


def _row_basis(scaled: ScaledModel, chosen: Indices, with_idle: bool = False) -> Floats:
    """Return an orthonormal basis of the design's row space, over the `chosen` coefficients.

    `with_idle` adds the directions that no data could identify, so that they are not taken for
    linear dependence. Its size is their columns' rank.
    """
    part = scaled.hessian_root(scaled.origin, chosen)
    if with_idle:
        idle = scaled.rows.idle_directions(chosen)
        part = np.vstack([part, np.sqrt(scaled.rows.information) * idle])
    return row_space(part, _rounding_magnification(scaled)[chosen])[2]


def steepest_ascent(likelihood_gradient: Floats, left: Floats, right: Floats) -> Floats:
    """Return the direction of steepest ascent of a log posterior that may have kinks.

    `left` and `right` are the log prior's one-sided derivatives. Away from a kink the result is the
    gradient. At a kink it is 0 if the density falls on both sides.
    """
    upwards = np.maximum(likelihood_gradient + right, 0)
    return np.asarray(upwards + np.minimum(likelihood_gradient + left, 0))


def independent(scaled: ScaledModel, coef: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """Move weight among linearly dependent columns until the active ones are independent.

    Return the new coefficients and their signs. No move changes the fit or raises the L1 penalty.
    Whitening needs the full rank that results, which a column with an L2 penalty has anyway. The
    active columns are those with a non-zero or an unpenalised coefficient.
    """
    coef, signs, (l1, l2) = coef.copy(), signs.copy(), scaled.strengths
    batch = 2 * max(scaled.problem.rows, scaled.rows.height) + 2
    while (chosen := np.flatnonzero(((signs != 0) | (l1 == 0)) & (l2 == 0))).size:
        is_last_batch = len(chosen) <= batch
        chosen = chosen[np.argsort(np.abs(coef[chosen]) * (l1[chosen] > 0))[:batch]]
        basis = _row_basis(scaled, chosen)
        null = np.linalg.qr(basis.T, mode="complete")[0][:, len(basis) :]
        while null.size:
            descent = -(l1 * signs)[chosen] @ null
            if np.linalg.norm(descent) <= 1e-12 * np.linalg.norm(l1[chosen]):
                descent = null[np.argmax(np.sum(null**2, axis=1) * (signs[chosen] != 0))]
            direction = null @ descent
            if np.all(direction * signs[chosen] > -1e-10 * np.abs(direction).max()):
                direction = -direction
            shrinking = np.flatnonzero(direction * signs[chosen] < -1e-10 * np.abs(direction).max())
            steps_to_zero = np.abs(coef[chosen[shrinking]] / direction[shrinking])
            leaving = shrinking[steps_to_zero.argmin()]
            coef[chosen] += steps_to_zero.min() * direction
            coef[chosen[leaving]] = signs[chosen[leaving]] = 0
            coef[coef * signs < 0] = 0
            null, chosen = _null_space_without(null, leaving), np.delete(chosen, leaving)
        if is_last_batch:
            break
    return coef, signs


def _null_space_without(null: Floats, row: int) -> Floats:
    """Return an orthonormal basis of the null vectors that are 0 in one row, without that row.

    `null` has a basis vector in each column. One Householder reflection does the work. This updates
    the null space cheaply when one coefficient leaves the lasso's active set.
    """
    householder = null[row].copy()
    householder[0] += np.copysign(np.linalg.norm(householder), householder[0])
    reflected = null - np.outer(null @ householder, 2 * householder / (householder @ householder))
    return np.delete(reflected[:, 1:], row, axis=0)


def tied_columns(scaled: ScaledModel, coef: Floats) -> tuple[str, ...]:
    """Return the names of the columns among which the lasso's solution is not unique.

    It is unique if the equicorrelation set is linearly independent. That set is the columns whose
    gradient is as large as their l1.
    """
    l1, l2 = scaled.strengths
    if not coef[(l1 > 0) & (l2 == 0)].any():
        return ()
    is_equicorrelated = np.abs(scaled.gradient(coef)) >= l1 * (1 - 1e-9) - scaled.gradient_rounding(
        coef
    )
    chosen = np.flatnonzero((is_equicorrelated | (coef != 0)) & (l2 == 0))
    # A tie along a direction that no data could identify is settled by convention, so is left out.
    tied = scaled.term_places[chosen[dependent_columns(_row_basis(scaled, chosen, True))]]
    return scaled.problem.named(np.unique(tied[tied >= 0]))


def attainable_error(scaled: ScaledModel, coef: Floats) -> float:
    """Return the relative error in the coefficients that rounding alone can cause.

    This is the first-order bound for least squares:  eps (cond + cond^2 residual / fit). A
    comparison uses it to tell an ill-conditioned problem from a real disagreement.
    """
    free = np.flatnonzero((coef != 0) | (scaled.strengths[0] == 0))
    largest = np.abs((coef - scaled.origin)[scaled.term_places >= 0]).max(initial=0)
    if largest <= 1e-9 * scaled.rows.unit or not free.size:
        return EPS
    root_rows = np.sqrt(scaled.rows.information)
    sd = scaled.whitening(coef, free).sd
    condition = root_rows * np.linalg.norm(sd)
    residual = scaled.residual_length(coef)
    residual_term = condition * residual / (root_rows * largest)
    return float(
        EPS * _rounding_magnification(scaled)[free].max() * condition * (1 + residual_term)
    )
