"""The mode of a model's prior and likelihood, found as the penalised fit that they amount to.

The inner loop reweights any prior that is neither L1 nor L2. The outer loop is over the family's
scalar, if that is unknown: it sets the penalty, and the fit in turn sets it.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._core.arrays import EPS
from bayeslin._core.errors import Serious
from bayeslin._core.parameters import Coefficients
from bayeslin._estimate.refits import LeastSquaresRefit, refit_for
from bayeslin._model.model import Model, penalty_strengths, scalar_moves_mode
from bayeslin._model.profile import ScalarConditional, no_peak, several_peaks, sigma_peaks
from bayeslin._model.records import Solution
from bayeslin._model.summary import rows_over

_MOST_ROUNDS = 1_000
_STALLED = Serious("Reweighting stopped short of the optimum. Use a prior with lighter tails.")


def scalar_conditional(model: Model, estimate: Coefficients) -> ScalarConditional:
    """Return the joint density along the family's scalar, with the coefficients at an estimate."""
    problem, prior = model.problem, model.prior.rescaled(model.problem.columns.column_scale)
    rows = rows_over(problem, model.family, problem.X)
    loss = rows.loss_by_scalar(problem.design.linear_predictor(estimate))
    return ScalarConditional(model, loss, prior, estimate.terms - prior.centres)


def joint_mode(model: Model, **options: Any) -> Solution[Coefficients]:
    """Return the highest peak, with a warning if there are others."""
    profile, problem = _Profile(model, **options), model.problem
    if model.known_scalar:
        return profile.fit(model.known_scalar)
    if not (peaks := profile.peaks()):
        start, missing = profile.fit(problem.y_less_offset.std() or 1.0), no_peak(model)
        if scalar_moves_mode(model):
            return replace(start, missing=missing)
        # The coefficients are the same at every value of the scalar, so they stand without its mode.
        return replace(start, notes=(*start.notes, missing))
    scalars = np.exp(peaks).tolist()
    fits = [profile.fit(scalar) for scalar in scalars]
    heights = [
        scalar_conditional(model, fit.estimate).log_density(peak)
        for fit, peak in zip(fits, peaks, strict=True)
    ]
    best, scalar = fits[int(np.argmax(heights))], scalars[int(np.argmax(heights))]
    estimate = replace(best.estimate, scalars={model.family.scalar: scalar})
    return replace(best, estimate=estimate, notes=(*best.notes, *several_peaks(scalars, heights)))


class _Profile:
    """The joint density along the family's scalar, with the best coefficients for each value."""

    def __init__(self, model: Model, **options: Any) -> None:
        columns = model.problem.columns
        self.model, self.prior = model, model.prior.rescaled(columns.column_scale)
        self.refit = refit_for(model, self.prior.centres, self.prior.on_intercept, **options)
        # About how much each term moves the linear predictor for a unit change.
        self.sizes = self.prior.padded(np.abs(columns.centre) + columns.spread)

    def fit(self, scalar: float) -> Solution[Coefficients]:
        """Return the mode of the coefficients. Each round's penalty touches the prior's from above."""
        model, prior, distances = self.model, self.prior, 0 * self.prior.centres
        for _ in range(_MOST_ROUNDS):
            strengths = penalty_strengths(model, prior, {model.family.scalar: scalar}, distances)
            found = self.refit(*strengths, scalar)
            previous, distances = distances, found.estimate.terms - prior.centres
            move, size = (
                np.abs(each * self.sizes).max() for each in (distances - previous, distances)
            )
            if prior.is_l1_or_l2 or move <= 1e-12 * size:
                return found
        return replace(found, notes=(*found.notes, _STALLED))

    def _update(self, log_scalar: float) -> float:
        estimate = self.fit(np.exp(log_scalar)).estimate
        return scalar_conditional(self.model, estimate).peak(log_scalar)

    def peaks(self) -> list[float]:
        """Return the scalar's log at every peak for least squares, and at one for other families."""
        model, problem, centres = self.model, self.model.problem, self.prior.centres
        if not isinstance(self.refit, LeastSquaresRefit):
            return self._nearest_peak()
        closest = self.refit(0 * centres, 0 * centres).estimate
        self.refit.start[:] = 0
        at_centres = closest.from_terms(centres, problem.fit_intercept)
        if self.refit.intercepts:
            at_centres = replace(at_centres, intercept=self.refit.reduced.level)
        size = np.abs(problem.y).max() + self.sizes @ np.abs([closest.terms, centres]).sum(axis=0)
        low, high = (scalar_conditional(model, each) for each in (closest, at_centres))
        return sigma_peaks(self._update, low, high, least_sigma=30 * EPS * size)

    def _nearest_peak(self) -> list[float]:
        log_scalar = 0.0
        for _ in range(_MOST_ROUNDS):
            previous, log_scalar = log_scalar, self._update(log_scalar)
            if not np.isfinite(log_scalar) or abs(log_scalar - previous) < 1e-10:
                break
        return [log_scalar] if np.isfinite(log_scalar) else []
