"""An active-set method for the mode of a density with L1 kinks at zero.

Each pass maximises over the active coefficients, with their signs and the family's scalar fixed.
Between passes, a coefficient that crossed zero leaves the active set, and one whose gradient points
away from zero enters it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bayeslin._core.arrays import Floats
from bayeslin._model.optimality import independent
from bayeslin._model.scaled import ScaledModel

_MOST_PASSES = 1_000
# The search has converged once a relative step is this small.
LAST_STEP = 1e-7


@dataclass(frozen=True)
class ActiveSet(ABC):
    """The active-set loop. A subclass supplies the inner maximisation and the gradient."""

    scaled: ScaledModel

    @abstractmethod
    def _maximise_with_signs(self, coef: Floats, signs: Floats) -> Floats:
        """Return the maximum of the density with each |w| replaced by sign * w.

        Only the entries that have a sign, or have no L1 penalty, are free to move.
        """

    @abstractmethod
    def _ascent(self, coef: Floats) -> Floats:
        """Return the direction of steepest ascent, in the units of the objective's gradient."""

    def settle(self, coef: Floats) -> Floats:
        """Return the coefficients' mode under L1 kinks, from `coef`, with any sigma held fixed.

        This is an active-set method. Each pass maximises over the non-zero coefficients with their
        signs fixed, where the density is smooth. A coefficient that would cross zero then stops
        there, and a zero one whose gradient outweighs its penalty is freed.
        """
        scaled, (l1, l2) = self.scaled, self.scaled.strengths
        signs = np.where(l1 > 0, np.sign(coef), 0)
        previous_step, stalled_passes = np.inf, 0
        for _ in range(_MOST_PASSES):
            before = scaled.objective(coef)
            if np.any((l1 > 0) & (l2 == 0)):
                coef, signs = independent(scaled, coef, signs)
            target = self._maximise_with_signs(coef, signs)
            if np.any(target * signs < 0):
                coef, signs = self._stop_at_zero(coef, target, signs)
                previous_step = np.inf
                continue
            size = max(np.abs(target - scaled.origin).max(), 1e-9 * scaled.rows.unit)
            step = np.abs(target - coef).max() / size
            coef, rounding = target, scaled.gradient_rounding(target)
            coef[(l1 > 0) & (np.abs(coef) * (scaled.rows.information + l2) <= rounding / 2)] = 0
            signs[coef == 0] = 0
            ascent = np.where((l1 > 0) & (coef == 0), self._ascent(coef), 0)
            most_entering = min(np.sum(np.abs(ascent) > rounding), 1 + np.count_nonzero(coef))
            if most_entering:
                entering = np.argsort(-np.abs(ascent))[:most_entering]
                signs[entering], previous_step = np.sign(ascent[entering]), np.inf
            elif step <= LAST_STEP or previous_step <= min(2 * step, 1e-3):
                break
            else:
                previous_step = step
            stalled_passes = stalled_passes + 1 if scaled.objective(coef) >= before else 0
            if stalled_passes == 5:
                break
        return coef

    def _stop_at_zero(self, coef: Floats, target: Floats, signs: Floats) -> tuple[Floats, Floats]:
        """Shorten a step from `coef` to `target` that would change some signs.

        The entries that reach zero stay there. Of up to eight stopping points, return the one with
        the lowest objective, and the signs that remain. The step assumed fixed signs in the L1
        penalty, so it is not valid past a zero.
        """
        crossing = target * signs < 0
        steps_to_zero = np.full(len(coef), np.inf)
        steps_to_zero[crossing] = coef[crossing] / (coef - target)[crossing]
        stops = np.unique(
            np.quantile(steps_to_zero[crossing], np.linspace(0, 1, 8), method="lower")
        )
        points = [
            np.where(steps_to_zero <= stop, 0, coef + stop * (target - coef)) for stop in stops
        ]
        with np.errstate(over="ignore"):  # A far stop can have an infinite loss.
            best = int(np.argmin([self.scaled.objective(point) for point in points]))
        return points[best], np.where(steps_to_zero > stops[best], signs, 0)
