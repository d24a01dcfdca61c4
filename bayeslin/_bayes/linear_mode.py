"""Make `pm.find_MAP` land on the mode of a linear model, starting from zero.

Every pass maximises the PyMC model's own density, in coordinates that suit it. The first is over
everything. Under a kink it writes w = u - v with u and v bounded at 0, so that |w| is the smooth
u + v and zeros are exact. Later passes hold the signs and sigma, and run over the non-zero
coefficients in whitened coordinates. Between them, a coefficient that crossed zero is dropped,
and one that the model's gradient pulls off zero is let in.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayeslin._bayes.linear import LinearPosterior
from bayeslin._bayes.log_density import LogDensity
from bayeslin._bayes.optimiser import Optimiser
from bayeslin._bayes.records import Mode, Point
from bayeslin._bayes.support import attainable_error, independent, steepest_ascent, tied_columns
from bayeslin._bayes.whitening import Whitening
from bayeslin._core.arrays import EPS, Floats
from bayeslin._core.parameters import Coefficients
from bayeslin._core.progress import announce

_MOST_PASSES = 1_000
_LAST_STEP = 1e-7


@dataclass(frozen=True)
class Search:
    """`density` is the model over the summary's rows. `posterior` only suggests coordinates."""

    density: LogDensity
    posterior: LinearPosterior
    optimiser: Optimiser = field(default_factory=Optimiser)

    def run(self) -> Mode[Coefficients]:
        posterior = self.posterior
        coef, sigma = self._first_pass()
        coef = self._settle(coef, sigma)
        posterior.require_noise(coef)
        if posterior.sigma is None and self._sigma_gap(coef, sigma) > _LAST_STEP:
            sigma = self._sigma_pass(coef)
        natural_size = posterior.problem.rows * posterior.rows.unit
        return Mode(
            posterior.to_user(coef, sigma),
            kkt_residual=float(np.abs(self._ascent(coef, sigma)).max() / natural_size),
            passes=self.optimiser.passes,
            evaluations=self.optimiser.evaluations,
            attainable=attainable_error(posterior, coef),
            tied=tied_columns(posterior, coef),
        )

    def _point(self, coef: Any, log_sigma: Any) -> Point:
        slopes = coef[self.posterior.intercepts :]
        return {"intercept": coef[0], "coef": slopes, "log_sigma": log_sigma}

    def _vector(self, point: Point) -> Floats:
        return np.append(point.get("intercept", []), point["coef"])

    def _ascent(self, coef: Floats, sigma: float) -> Floats:
        """The model's steepest way up, in the units of the objective's gradient."""
        point = self._point(coef, np.log(sigma))
        gradient = self._vector(self.density.likelihood_gradient(point))
        return steepest_ascent(gradient, *self.density.prior_slopes(point, "coef")) * sigma**2

    def _sigma_gap(self, coef: Floats, sigma: float) -> float:
        point = self._point(coef, np.log(sigma))
        parts = (self.density.likelihood_gradient(point), self.density.prior_gradient(point))
        slope = sum(part["log_sigma"] for part in parts)
        return float(abs(slope) / (2 * self.posterior.sigma_power))

    def _first_pass(self) -> tuple[Floats, float]:
        posterior, size, rows = self.posterior, self.posterior.size, self.posterior.problem.rows
        l2, sigma = posterior.strengths[1], posterior.sigma or posterior.rows.unit
        sigma_step = (2 * (rows + size)) ** -0.5
        # Past these bounds sigma is rounding error, or overflows.
        sigma_bounds: list[Any] = [(-36 / sigma_step, 36 / sigma_step)]

        def split(position: Any) -> tuple[Point, Any]:
            # Only a scaling keeps the bounds simple.
            scale = sigma / np.sqrt(rows + l2)
            positive, negative = scale * position[:size], scale * position[size:-1]
            point = self._point(positive - negative, np.log(sigma) + sigma_step * position[-1])
            return point, (positive + negative)[posterior.intercepts :]

        def whitened(position: Any) -> tuple[Point, Any]:
            whitening = Whitening.of(posterior.hessian_root(np.zeros(size)), l2)
            coef = sigma * whitening(position[:-1])
            return self._point(coef, np.log(sigma) + sigma_step * position[-1]), None

        if posterior.prior.has_kink:
            coordinates, bounds, steps = split, [(0, None)] * 2 * size + sigma_bounds, 1_500
        else:
            coordinates, bounds, steps = whitened, [(None, None)] * size + sigma_bounds, 200
        found = self.optimiser.maximise(
            self.density,
            coordinates,
            np.zeros(len(bounds)),
            bounds=bounds,
            gtol=1e-7,
            maxiter=steps,
        )
        return self._vector(found), posterior.sigma or float(np.exp(found["log_sigma"]))

    def _sigma_pass(self, coef: Floats) -> float:
        count = self.posterior.sigma_power
        rough = np.log(2 * self.posterior.objective(coef) / count) / 2

        def coordinates(position: Any) -> tuple[Point, Any]:
            return self._point(coef, rough + position[0] / np.sqrt(2 * count)), None

        found = self.optimiser.maximise(self.density, coordinates, np.zeros(1), gtol=1e-9)
        return float(np.exp(found["log_sigma"]))

    def _settle(self, coef: Floats, sigma: float) -> Floats:
        posterior, (l1, l2) = self.posterior, self.posterior.strengths
        signs = np.where(l1 > 0, np.sign(coef), 0)
        previous, idle = np.inf, 0
        while self.optimiser.passes < _MOST_PASSES and idle < 5:
            if self.optimiser.passes % 10 == 0:
                announce(f"Running pm.find_MAP, pass {self.optimiser.passes}")
            before = posterior.objective(coef)
            if l1.any() and not l2.any():
                coef, signs = independent(posterior, coef, signs)
            moved = self._held_pass(coef, signs, sigma)
            if np.any(moved * signs < 0):
                coef, signs = self._stop_at_zero(coef, moved, signs)
                previous = np.inf
                continue
            step = np.abs(moved - coef).max() / max(np.abs(moved).max(), 1e-9 * posterior.rows.unit)
            coef, rounding = moved, posterior.gradient_rounding(moved)
            coef[(l1 > 0) & (np.abs(coef) * (posterior.problem.rows + l2) <= rounding / 2)] = 0
            signs[coef == 0] = 0
            ascent = np.where((l1 > 0) & (coef == 0), self._ascent(coef, sigma), 0)
            room = min(np.sum(np.abs(ascent) > rounding), 1 + np.count_nonzero(coef))
            if room:
                entering = np.argsort(-np.abs(ascent))[:room]
                signs[entering], previous = np.sign(ascent[entering]), np.inf
            elif step <= _LAST_STEP or previous <= min(2 * step, 1e-3):
                break
            else:
                previous = step
            idle = idle + 1 if posterior.objective(coef) >= before else 0
        return coef

    def _held_pass(self, coef: Floats, signs: Floats, sigma: float) -> Floats:
        posterior, (l1, l2) = self.posterior, self.posterior.strengths
        free = np.flatnonzero((signs != 0) | (l1 == 0))
        if not free.size:
            return coef
        whitening = Whitening.of(posterior.hessian_root(coef, free), l2[free])

        def coordinates(position: Any) -> tuple[Point, Any]:
            step = sigma * whitening(position)
            moved = coef + step if len(free) == len(coef) else pt.as_tensor(coef)[free].inc(step)
            return self._point(moved, np.log(sigma)), (signs * moved)[posterior.intercepts :]

        noise = np.linalg.norm(posterior.row_gradients(coef)) * posterior.predictor_rounding(coef)
        rounding = (EPS * abs(posterior.objective(coef)) + noise) / sigma**2
        return self._vector(self.optimiser.polish(self.density, coordinates, len(free), rounding))

    def _stop_at_zero(self, coef: Floats, moved: Floats, signs: Floats) -> tuple[Floats, Floats]:
        """Go part of the way: to the first crossing, or past several if that is better."""
        crossing = moved * signs < 0
        reach = np.full(len(coef), np.inf)
        reach[crossing] = coef[crossing] / (coef - moved)[crossing]
        stops = np.unique(np.quantile(reach[crossing], np.linspace(0, 1, 8), method="lower"))
        points = [np.where(reach <= stop, 0, coef + stop * (moved - coef)) for stop in stops]
        best = int(np.argmin([self.posterior.objective(point) for point in points]))
        return points[best], np.where(reach > stops[best], signs, 0)
