"""Linear algebra on a mode's non-zero coefficients: optimality, ties and conditioning."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from bayeslin._bayes.linear import LinearPosterior
from bayeslin._bayes.records import Point
from bayeslin._bayes.whitening import Whitening
from bayeslin._core.arrays import EPS, Floats, Indices, dependent_columns, row_space

if TYPE_CHECKING:
    from bayeslin._bayes.log_density import LogDensity


def _noise(posterior: LinearPosterior) -> Floats:
    return np.append(posterior.scaling.noise, 1)[posterior.term_places]


def _basis(posterior: LinearPosterior, chosen: Indices, with_idle: bool = False) -> Floats:
    part = posterior.hessian_root(posterior.origin, chosen)
    if with_idle:
        idle = posterior.rows.idle_directions(chosen)
        part = np.vstack([part, np.sqrt(posterior.rows.information) * idle])
    return row_space(part, _noise(posterior)[chosen])[2]


def steepest_ascent(likelihood_gradient: Floats, left: Floats, right: Floats) -> Floats:
    """The log density's gradient, given the prior's one-sided slopes.

    At a kink it is 0 if both slopes point back to it.
    """
    upwards = np.maximum(likelihood_gradient + right, 0)
    return np.asarray(upwards + np.minimum(likelihood_gradient + left, 0))


@dataclass(frozen=True)
class Gradients:
    """Those of the user's model, in `posterior`'s coordinates and in the objective's units."""

    posterior: LinearPosterior
    likelihood: Floats
    # The prior's, from either side.
    left: Floats
    right: Floats
    sigma_gap: float

    @classmethod
    def of(cls, density: "LogDensity", posterior: LinearPosterior, point: Point) -> Self:
        prior = posterior.prior
        variance = (posterior.sigma or posterior.held_sigma) ** 2

        def scaled(by_variable: Point) -> Floats:
            return variance * posterior.gradient_from_user(by_variable)

        found = density.likelihood_gradient(point)
        left, right = density.prior_slopes(point, [block.variable for block in prior.blocks])
        # The density's curvature in log sigma is twice the power of sigma that divides it.
        in_sigma = found.get("log_sigma", 0) + left.get("log_sigma", 0)
        sigma_gap = abs(float(in_sigma)) / (2 * posterior.sigma_power)
        return cls(posterior, scaled(found), scaled(left), scaled(right), sigma_gap)

    def newton_target(self, coef: Floats, prior_weight: float, tied: bool) -> Floats:
        ascent = steepest_ascent(
            self.likelihood, prior_weight * self.left, prior_weight * self.right
        )
        l2 = prior_weight * self.posterior.strengths[1]
        return _newton_target(self.posterior, coef, ascent, l2, tied)


def _newton_target(
    posterior: LinearPosterior, coef: Floats, ascent: Floats, l2: Floats, tied: bool
) -> Floats:
    """Where Newton's step up the `ascent` leads, if no coefficient may pass through a kink."""
    l1, root = posterior.strengths[0], posterior.hessian_root(coef)
    curvature = np.einsum("ij,ij->j", root, root) + l2
    # Among tied columns the Hessian is singular, and would blow up the gradient's rounding.
    free = (coef != 0) | (l1 == 0)
    tied = tied or bool(posterior.rows.idle_directions(np.flatnonzero(free & (l2 == 0))).size)
    damping = l2 + 1e-8 * curvature if tied else l2
    step = np.where(free, 0, ascent / curvature)
    while free.any():
        whitening = Whitening.of(root[:, free], damping[free])
        remaining = ascent - root.T @ (root @ np.where(free | (coef == 0), 0, step))
        step[free] = whitening(whitening.transposed(remaining[free]))
        crossing = (l1 > 0) & (coef * (coef + step) < 0)
        if not crossing.any():
            break
        step[crossing], free[crossing] = -coef[crossing], False
    return coef + step


def independent(posterior: LinearPosterior, coef: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """Shift weight among dependent columns until those in use are independent.

    No shift changes the fit or raises the L1 penalty, and whitening needs full rank. A column
    with an L2 penalty has that whatever the others are.
    """
    coef, signs, (l1, l2) = coef.copy(), signs.copy(), posterior.strengths
    batch = 2 * max(posterior.problem.rows, posterior.rows.height) + 2
    while (chosen := np.flatnonzero(((signs != 0) | (l1 == 0)) & (l2 == 0))).size:
        whole = len(chosen) <= batch
        chosen = chosen[np.argsort(np.abs(coef[chosen]) * (l1[chosen] > 0))[:batch]]
        basis = _basis(posterior, chosen)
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


def tied_columns(posterior: LinearPosterior, coef: Floats) -> tuple[str, ...]:
    """The lasso's mode is unique if the columns that pull as hard as l1 are independent."""
    l1, l2 = posterior.strengths
    if not coef[(l1 > 0) & (l2 == 0)].any():
        return ()
    pulling = np.abs(posterior.gradient(coef)) >= l1 * (1 - 1e-9) - posterior.gradient_rounding(
        coef
    )
    chosen = np.flatnonzero((pulling | (coef != 0)) & (l2 == 0))
    # A convention settles any tie along an idle direction.
    tied = posterior.term_places[chosen[dependent_columns(_basis(posterior, chosen, True))]]
    return posterior.problem.named(np.unique(tied[tied >= 0]))


def attainable_error(posterior: LinearPosterior, coef: Floats) -> float:
    """The first-order bound on least squares: eps (cond + cond^2 residual / fit)."""
    l1, l2 = posterior.strengths
    free = np.flatnonzero((coef != 0) | (l1 == 0))
    largest = np.abs((coef - posterior.origin)[posterior.term_places >= 0]).max(initial=0)
    if largest <= 1e-9 * posterior.rows.unit or not free.size:
        return EPS
    root_rows = np.sqrt(posterior.rows.information)
    sd = Whitening.of(posterior.hessian_root(coef, free), l2[free]).sd
    condition = root_rows * np.linalg.norm(sd)
    residual = posterior.residual_length(coef)
    looseness = condition * residual / (root_rows * largest)
    return float(EPS * _noise(posterior)[free].max() * condition * (1 + looseness))
