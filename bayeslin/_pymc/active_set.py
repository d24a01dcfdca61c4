"""Passes over the coefficients that are off their kinks, until those are the right ones.

Each pass holds the signs and the family's scalar. Between passes, a coefficient that crossed zero is dropped,
and one that the gradient pulls off zero is let in.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bayeslin._core.arrays import Floats
from bayeslin._model.optimality import independent
from bayeslin._model.scaled import ScaledModel

_MOST_PASSES = 1_000
LAST_STEP = 1e-7


@dataclass(frozen=True)
class ActiveSet(ABC):
    scaled: ScaledModel

    @abstractmethod
    def _held_pass(self, coef: Floats, signs: Floats) -> Floats:
        """Return the peak if each |w| were sign * w, over the terms that have a sign or no kink."""

    @abstractmethod
    def _ascent(self, coef: Floats) -> Floats:
        """Return the steepest way up, in the units of the objective's gradient."""

    def settle(self, coef: Floats) -> Floats:
        """Return the mode at the held scalar, by passes that start from `coef`."""
        scaled, (l1, l2) = self.scaled, self.scaled.strengths
        signs = np.where(l1 > 0, np.sign(coef), 0)
        previous, idle = np.inf, 0
        for _ in range(_MOST_PASSES):
            before = scaled.objective(coef)
            if np.any((l1 > 0) & (l2 == 0)):
                coef, signs = independent(scaled, coef, signs)
            moved = self._held_pass(coef, signs)
            if np.any(moved * signs < 0):
                coef, signs = self._stop_at_zero(coef, moved, signs)
                previous = np.inf
                continue
            size = max(np.abs(moved - scaled.origin).max(), 1e-9 * scaled.rows.unit)
            step = np.abs(moved - coef).max() / size
            coef, rounding = moved, scaled.gradient_rounding(moved)
            coef[(l1 > 0) & (np.abs(coef) * (scaled.rows.information + l2) <= rounding / 2)] = 0
            signs[coef == 0] = 0
            ascent = np.where((l1 > 0) & (coef == 0), self._ascent(coef), 0)
            room = min(np.sum(np.abs(ascent) > rounding), 1 + np.count_nonzero(coef))
            if room:
                entering = np.argsort(-np.abs(ascent))[:room]
                signs[entering], previous = np.sign(ascent[entering]), np.inf
            elif step <= LAST_STEP or previous <= min(2 * step, 1e-3):
                break
            else:
                previous = step
            idle = idle + 1 if scaled.objective(coef) >= before else 0
            if idle == 5:
                break
        return coef

    def _stop_at_zero(self, coef: Floats, moved: Floats, signs: Floats) -> tuple[Floats, Floats]:
        """Go part of the way: to the first crossing, or past several if that is better."""
        crossing = moved * signs < 0
        reach = np.full(len(coef), np.inf)
        reach[crossing] = coef[crossing] / (coef - moved)[crossing]
        stops = np.unique(np.quantile(reach[crossing], np.linspace(0, 1, 8), method="lower"))
        points = [np.where(reach <= stop, 0, coef + stop * (moved - coef)) for stop in stops]
        with np.errstate(over="ignore"):  # A far stop can have an infinite loss.
            best = int(np.argmin([self.scaled.objective(point) for point in points]))
        return points[best], np.where(reach > stops[best], signs, 0)
