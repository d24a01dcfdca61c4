"""Make `pm.find_MAP` land on the mode of a linear model, starting from zero.

Every pass maximises the PyMC model's own density, in coordinates that suit it. The first is over
everything. Under a kink it writes w = u - v with u and v bounded at 0, so that |w| is the smooth
u + v and zeros are exact. Later passes hold the signs and sigma, and run over the non-zero
coefficients in whitened coordinates, until the model's gradient says that they are the right ones.

Coefficients are measured from their priors' centres, so a kink is always at zero. Under stated
priors an unknown sigma moves the mode, and those passes alternate with passes over sigma.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayeslin._bayes.active_set import LAST_STEP, ActiveSet
from bayeslin._bayes.log_density import LogDensity
from bayeslin._bayes.optimiser import Optimiser
from bayeslin._bayes.records import Mode, Point
from bayeslin._bayes.sigma_peaks import suggested_sigmas
from bayeslin._bayes.support import attainable_error, steepest_ascent, tied_columns
from bayeslin._bayes.whitening import Whitening
from bayeslin._core.arrays import Floats
from bayeslin._core.parameters import Coefficients
from bayeslin._core.peaks import several_peaks
from bayeslin._core.progress import announce

_MOST_ALTERNATIONS = 20


@dataclass(frozen=True)
class Search(ActiveSet):
    """`density` is the model over the summary's rows. `posterior` only suggests coordinates."""

    density: LogDensity
    optimiser: Optimiser = field(default_factory=Optimiser)

    def run(self) -> Mode[Coefficients]:
        if self.posterior.sigma_moves_mode:
            return self._highest_peak()
        coef, sigma = self._first_pass()
        coef = self.settle(coef, sigma)
        self.posterior.require_noise(coef)
        if self.posterior.sigma is None and self._sigma_gap(coef, sigma) > LAST_STEP:
            sigma = self._sigma_pass(coef)
        return self._mode(coef, sigma)

    def _mode(self, coef: Floats, sigma: float) -> Mode[Coefficients]:
        posterior = self.posterior.at(sigma)
        natural_size = posterior.rows.information * posterior.rows.unit
        return Mode(
            posterior.to_user(coef, sigma),
            kkt_residual=float(np.abs(self._ascent(coef, sigma)).max() / natural_size),
            passes=self.optimiser.passes,
            evaluations=self.optimiser.evaluations,
            attainable=attainable_error(posterior, coef),
            tied=tied_columns(posterior, coef),
        )

    def _at(self, sigma: float) -> "Search":
        return replace(self, posterior=self.posterior.at(sigma))

    def _peak_near(self, sigma: float) -> tuple[Floats, float]:
        """Passes over the coefficients and over sigma in turn, until both are at rest."""
        here = self._at(sigma)
        coef = here.settle(here._first_pass(held_sigma=sigma)[0], sigma)
        for _ in range(_MOST_ALTERNATIONS):
            if self._sigma_gap(coef, sigma) <= 1e-10:
                break
            previous, sigma = sigma, self._sigma_pass(coef)
            coef = self._at(sigma).settle(coef, sigma)
            if abs(sigma / previous - 1) <= 1e-9:
                break
        return coef, sigma

    def _highest_peak(self) -> Mode[Coefficients]:
        found = [self._peak_near(sigma) for sigma in suggested_sigmas(self.posterior)]
        heights = [self.density(self._point(coef, np.log(sigma))) for coef, sigma in found]
        sigmas, highest = tuple(sigma for _, sigma in found), found[int(np.argmax(heights))]
        return replace(self._mode(*highest), peaks=sigmas, notes=several_peaks(sigmas, heights))

    def _point(self, coef: Any, log_sigma: Any) -> Point:
        return {**self.posterior.split(coef), "log_sigma": log_sigma}

    def _vector(self, point: Point) -> Floats:
        return self.posterior.joined(point)

    def _ascent(self, coef: Floats, sigma: float) -> Floats:
        point = self._point(coef, np.log(sigma))
        gradient = self._vector(self.density.likelihood_gradient(point))
        slopes = self.density.prior_slopes(point, self.posterior.split(coef))
        return steepest_ascent(gradient, *map(self._vector, slopes)) * sigma**2

    def _sigma_gap(self, coef: Floats, sigma: float) -> float:
        point = self._point(coef, np.log(sigma))
        parts = (self.density.likelihood_gradient(point), self.density.prior_gradient(point))
        slope = sum(part["log_sigma"] for part in parts)
        return float(abs(slope) / (2 * self.posterior.sigma_power))

    def _first_pass(self, held_sigma: float | None = None) -> tuple[Floats, float]:
        posterior, size, rows = self.posterior, self.posterior.size, self.posterior.rows.information
        l2, sigma = posterior.strengths[1], posterior.sigma or held_sigma or posterior.rows.unit
        sigma_step, origin = (2 * (rows + size)) ** -0.5, posterior.origin
        # Past these bounds sigma is rounding error, or overflows.
        sigma_bounds: list[Any] = [(0, 0) if held_sigma else (-36 / sigma_step, 36 / sigma_step)]
        # Only a scaling keeps the split's bounds simple.
        scale = sigma / np.sqrt(rows + l2)

        def split(position: Any) -> tuple[Point, Any]:
            positive, negative = scale * position[:size], scale * position[size:-1]
            point = self._point(positive - negative, np.log(sigma) + sigma_step * position[-1])
            return point, posterior.split(positive + negative)

        def whitened(position: Any) -> tuple[Point, Any]:
            whitening = Whitening.of(posterior.hessian_root(origin), l2)
            coef = origin + sigma * whitening(position[:-1])
            return self._point(coef, np.log(sigma) + sigma_step * position[-1]), None

        if posterior.prior.kinked.any():
            coordinates, bounds, steps = split, [(0, None)] * 2 * size + sigma_bounds, 1_500
            start = np.append(np.maximum([origin, -origin], 0) / scale, 0)
        else:
            coordinates, bounds, steps = whitened, [(None, None)] * size + sigma_bounds, 200
            start = np.zeros(len(bounds))
        found = self.optimiser.maximise(
            self.density, coordinates, start, bounds=bounds, gtol=1e-7, maxiter=steps
        )
        return self._vector(found), posterior.sigma or float(np.exp(found["log_sigma"]))

    def _sigma_pass(self, coef: Floats) -> float:
        count, rough = self.posterior.sigma_power, self.posterior.best_log_sigma(coef)

        def coordinates(position: Any) -> tuple[Point, Any]:
            return self._point(coef, rough + position[0] / np.sqrt(2 * count)), None

        found = self.optimiser.maximise(self.density, coordinates, np.zeros(1), gtol=1e-9)
        return float(np.exp(found["log_sigma"]))

    def _held_pass(self, coef: Floats, signs: Floats, sigma: float) -> Floats:
        posterior, (l1, l2) = self.posterior, self.posterior.strengths
        free = np.flatnonzero((signs != 0) | (l1 == 0))
        if not free.size:
            return coef
        if self.optimiser.passes % 10 == 0:
            announce(f"Running pm.find_MAP, pass {self.optimiser.passes}")
        whitening = Whitening.of(posterior.hessian_root(coef, free), l2[free])

        def coordinates(position: Any) -> tuple[Point, Any]:
            step = sigma * whitening(position)
            moved = coef + step if len(free) == len(coef) else pt.as_tensor(coef)[free].inc(step)
            return self._point(moved, np.log(sigma)), posterior.split(signs * moved)

        noise = posterior.residual_length(coef) * posterior.predictor_rounding(coef)
        rounding = (posterior.loss_rounding(coef) + noise) / sigma**2
        return self._vector(self.optimiser.polish(self.density, coordinates, len(free), rounding))
