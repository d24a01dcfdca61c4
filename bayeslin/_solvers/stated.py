"""The mode under stated priors:  minimise  loss + l1 |w - centre| + (l2 / 2) (w - centre)^2.

The other solvers do that for the distances from the centres. An unknown sigma sets l1 and l2, and
the fit in turn sets sigma, so the two alternate.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayeslin._core.arrays import EPS, Floats
from bayeslin._core.parameters import Coefficients
from bayeslin._core.peaks import DEEPEST, NO_PEAK, peaks, several_peaks, zero_of
from bayeslin._core.problem import Problem
from bayeslin._priors.joint import JointPrior
from bayeslin._solvers import least_squares
from bayeslin._solvers.reduction import reduce
from bayeslin._solvers.solution import Solution


@dataclass(frozen=True)
class _Shifted:
    """`inner` is the problem in those distances. An intercept with a prior is a column of it."""

    problem: Problem
    prior: JointPrior
    inner: Problem
    centres: Floats
    offset: Floats

    @classmethod
    def of(cls, problem: Problem, prior: JointPrior) -> Self:
        inner = replace(problem, standardize=False, stated=None)
        if prior.on_intercept:
            inner = replace(
                inner,
                X=np.column_stack([np.ones(problem.rows), problem.X]),
                terms=(problem.intercept_name, *problem.terms),
                kept=np.append(True, problem.kept),
                fit_intercept=False,
            )
        centres = prior.centres(problem.columns.column_scale)[int(inner.fit_intercept) :]
        return cls(problem, prior, inner, centres, inner.X @ centres)

    def over_columns(self, by_term: Floats) -> Floats:
        return by_term[int(self.inner.fit_intercept) :]

    def strengths(self, sigma: float, spread: Any = 1.0) -> tuple[Floats, Floats]:
        l1, l2 = self.prior.strengths(self.problem.columns.column_scale, sigma)
        return self.over_columns(l1) / spread, self.over_columns(l2) / spread**2

    def restored(self, found: Solution[Coefficients], sigma: Any = None) -> Solution[Coefficients]:
        coef, intercept = self.centres + found.estimate.coef, found.estimate.intercept
        if self.prior.on_intercept:
            coef, intercept = coef[1:], float(coef[0])
        return replace(found, estimate=Coefficients(coef, intercept, sigma))


def by_newton(loss: Any, prior: JointPrior, **options: Any) -> Solution[Coefficients]:
    """For a smooth loss without a sigma."""
    from bayeslin._solvers import smooth_loss  # Loads numba.

    shifted = _Shifted.of(loss.problem, prior)
    strengths = shifted.strengths(1.0, shifted.inner.columns.spread)
    found = smooth_loss.at_strengths(loss, shifted.inner, [strengths], shifted.centres, **options)
    return shifted.restored(next(found))


def by_least_squares(problem: Problem, prior: JointPrior) -> Solution[Coefficients]:
    profile = _Profile(_Shifted.of(problem, prior))
    if problem.sigma is not None:
        return profile.shifted.restored(profile.fit(problem.sigma))
    found = profile.peaks()
    if not found:
        start = profile.shifted.restored(profile.fit(float(problem.y.std() or 1.0)))
        missing = NO_PEAK.format(rows=problem.rows)
        if prior.sigma_moves_mode:
            return replace(start, missing=missing)
        # The coefficients are the same at every sigma, so they stand without its mode.
        return replace(start, notes=(*start.notes, missing))
    sigmas = np.exp(found).tolist()
    fits = [profile.fit(sigma) for sigma in sigmas]
    heights = [profile.log_density(*pair) for pair in zip(fits, sigmas, strict=True)]
    best = int(np.argmax(heights))
    solution = profile.shifted.restored(fits[best], sigmas[best])
    return replace(solution, notes=(*solution.notes, *several_peaks(sigmas, heights)))


class _Profile:
    """The joint density along sigma, with the best coefficients for each value of it."""

    def __init__(self, shifted: _Shifted) -> None:
        self.shifted, self.prior = shifted, shifted.prior
        self.problem = replace(shifted.inner, y=shifted.inner.y - shifted.offset)
        self.reduced = reduce(self.problem)
        self.powers = shifted.over_columns(self.prior.penalty_powers)
        self.sigma_power = self.problem.rows + self.prior.sigma_powers.sum()
        self.start = np.zeros(self.problem.width)

    def fit(self, sigma: float) -> Solution[Coefficients]:
        spread = self.reduced.columns.spread
        l1, l2 = self.shifted.strengths(sigma, spread)
        found = least_squares.at_strengths(self.problem, self.reduced, l1, l2, self.start)
        self.start = found.estimate.coef * spread
        return found

    def _parts(self, distances: Coefficients) -> tuple[float, Floats]:
        """The loss, and each column's penalty at sigma = 1."""
        residuals = self.problem.y - distances.linear_predictor(self.problem.X)
        l1, l2 = self.shifted.strengths(1.0)
        penalties = l1 * np.abs(distances.coef) + l2 * distances.coef**2 / 2
        return float(residuals @ residuals / 2), penalties

    def log_density(self, found: Solution[Coefficients], sigma: float) -> float:
        loss, penalties = self._parts(found.estimate)
        in_sigma = self.sigma_power * np.log(sigma) + self.prior.noise._penalty_at(sigma)[0]
        return float(-loss / sigma**2 - penalties @ sigma**-self.powers - in_sigma)

    def _best_log_sigma(self, loss: float, penalties: Any = 0.0) -> float:
        def derivative(log_sigma: float) -> float:
            sigma = np.exp(log_sigma)
            pull = 2 * loss / sigma**2 + np.sum(self.powers * penalties / sigma**self.powers)
            return float(pull - self.sigma_power - self.prior.noise._penalty_at(sigma)[1])

        return zero_of(derivative)

    def _update(self, log_sigma: float) -> float:
        return self._best_log_sigma(*self._parts(self.fit(np.exp(log_sigma)).estimate))

    def peaks(self) -> list[float]:
        """They lie between the best sigma for least squares and that for the priors' centres."""
        problem, none = self.problem, np.zeros(self.problem.width)
        closest = least_squares.at_strengths(problem, self.reduced, none, none, none).estimate
        low = self._best_log_sigma(self._parts(closest)[0])
        high = self._best_log_sigma(np.sum((problem.y - self.reduced.level) ** 2) / 2)
        columns = self.reduced.columns
        largest = np.abs(columns.centre) + columns.spread
        size = np.abs(self.shifted.problem.y).max()
        size += largest @ (np.abs(closest.coef) + np.abs(self.shifted.centres))
        if np.exp(low) <= 30 * EPS * size:
            # Only a prior whose scale shrinks with sigma can keep sigma from 0.
            if not self.powers.any() or np.exp(high) <= 30 * EPS * size:
                return []
            if self._update(low := high - DEEPEST) < low:
                return []
        return peaks(self._update, low, high)
