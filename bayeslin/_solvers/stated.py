"""The mode under stated priors:  minimise  loss + l1 |w - centre| + (l2 / 2) (w - centre)^2.

The other solvers do that for the distances from the centres. An unknown sigma sets l1 and l2, and
the fit in turn sets sigma, so the two alternate.
"""

from collections.abc import Callable, Mapping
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

# From l1 and l2, by term and in the user's units, to the fit.
type Refit = Callable[[Floats, Floats], Solution[Coefficients]]


@dataclass(frozen=True)
class Shifted:
    """`inner` is the problem in those distances. An intercept with a prior is a column of it."""

    inner: Problem
    centres: Floats
    on_intercept: bool

    @classmethod
    def of(cls, problem: Problem, centres: Floats, on_intercept: bool) -> Self:
        inner = replace(problem, standardize=False, stated=None)
        if on_intercept:
            inner = replace(
                inner,
                X=np.column_stack([np.ones(problem.rows), problem.X]),
                terms=(problem.intercept_name, *problem.terms),
                kept=np.append(True, problem.kept),
                fit_intercept=False,
            )
        return cls(inner, centres[int(inner.fit_intercept) :], on_intercept)

    def scaled(self, l1: Floats, l2: Floats, spread: Floats) -> tuple[Floats, Floats]:
        first = int(self.inner.fit_intercept)
        return l1[first:] / spread, l2[first:] / spread**2

    def restored(self, found: Solution[Coefficients]) -> Solution[Coefficients]:
        coef, intercept = self.centres + found.estimate.coef, found.estimate.intercept
        if self.on_intercept:
            coef, intercept = coef[..., 1:], coef.T[0]
        return replace(found, estimate=replace(found.estimate, coef=coef, intercept=intercept))


@dataclass(frozen=True)
class ByNewton:
    shifted: Shifted
    loss: Any
    options: Mapping[str, Any]

    def __call__(self, l1: Floats, l2: Floats) -> Solution[Coefficients]:
        from bayeslin._solvers.smooth_loss import at_strengths

        shifted, inner = self.shifted, self.shifted.inner
        strengths = [shifted.scaled(l1, l2, inner.columns.spread)]
        found = at_strengths(self.loss, inner, strengths, shifted.centres, **self.options)
        return shifted.restored(next(found))


class ByLeastSquares:
    """It reads the rows once, and starts each fit from the one before."""

    def __init__(self, shifted: Shifted) -> None:
        self.shifted, inner = shifted, shifted.inner
        self.problem = replace(inner, y=inner.y - inner.X @ shifted.centres)
        self.reduced, self.start = reduce(self.problem), np.zeros(inner.width)

    def __call__(self, l1: Floats, l2: Floats) -> Solution[Coefficients]:
        spread = self.reduced.columns.spread
        strengths = self.shifted.scaled(l1, l2, spread)
        found = least_squares.at_strengths(self.problem, self.reduced, *strengths, self.start)
        self.start = found.estimate.coef * spread
        return self.shifted.restored(found)


def joint_mode(problem: Problem, prior: JointPrior) -> Solution[Coefficients]:
    """For Normal rows."""
    profile = _Profile(problem, prior)
    if problem.sigma is not None:
        return profile.fit(problem.sigma)
    if not (found := profile.peaks()):
        start, missing = (
            profile.fit(problem.y_less_offset.std() or 1.0),
            NO_PEAK.format(rows=problem.rows),
        )
        if prior.sigma_moves_mode:
            return replace(start, missing=missing)
        # The coefficients are the same at every sigma, so they stand without its mode.
        return replace(start, notes=(*start.notes, missing))
    sigmas = np.exp(found).tolist()
    fits = [profile.fit(sigma) for sigma in sigmas]
    heights = [profile.log_density(*pair) for pair in zip(fits, sigmas, strict=True)]
    best, sigma = fits[int(np.argmax(heights))], sigmas[int(np.argmax(heights))]
    notes = (*best.notes, *several_peaks(sigmas, heights))
    return replace(best, estimate=replace(best.estimate, sigma=sigma), notes=notes)


class _Profile:
    """The joint density along sigma, with the best coefficients for each value of it."""

    def __init__(self, problem: Problem, prior: JointPrior) -> None:
        self.problem, self.prior, self.column_scale = problem, prior, problem.columns.column_scale
        self.centres, self.powers = prior.centres(self.column_scale), prior.penalty_powers
        self.refit = ByLeastSquares(Shifted.of(problem, self.centres, prior.on_intercept))
        self.sigma_power = problem.count + prior.sigma_powers.sum()

    def fit(self, sigma: float) -> Solution[Coefficients]:
        return self.refit(*self.prior.strengths(self.column_scale, sigma))

    def _parts(self, estimate: Coefficients) -> tuple[float, Floats]:
        """The loss, and each term's penalty at sigma = 1."""
        residuals = self.problem.y_less_offset - estimate.linear_predictor(self.problem.X)
        (l1, l2), distances = self.prior.strengths(self.column_scale), estimate.terms - self.centres
        loss = float(self.problem.weighted(residuals) @ residuals / 2)
        return loss, l1 * np.abs(distances) + l2 * distances**2 / 2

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
        closest = self.refit(0 * self.centres, 0 * self.centres).estimate
        self.refit.start[:] = 0
        at_centres = self.refit.problem.y_less_offset - self.refit.reduced.level
        low = self._best_log_sigma(self._parts(closest)[0])
        high = self._best_log_sigma(float(self.problem.weighted(at_centres) @ at_centres / 2))
        columns = self.problem.columns
        largest = self.prior.padded(np.abs(columns.centre) + columns.spread)
        size = np.abs(self.problem.y).max() + largest @ np.abs([closest.terms, self.centres]).sum(0)
        if np.exp(low) <= 30 * EPS * size:
            # Only a prior whose scale shrinks with sigma can keep sigma from 0.
            if not self.powers.any() or np.exp(high) <= 30 * EPS * size:
                return []
            if self._update(low := high - DEEPEST) < low:
                return []
        return peaks(self._update, low, high)
