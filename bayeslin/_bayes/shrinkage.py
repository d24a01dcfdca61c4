"""A linear model's posterior where the strength of its priors is itself unknown.

That is so if tau is learned, and under stated priors if sigma is unknown. Call the log of that one
parameter, over its typical value, the shift. Given the shift, the posterior is Normal if the
priors and the rows are, and is otherwise taken to be. With the flat terms eliminated, the others
scaled to one prior precision, and d the design's singular values, it has along each direction

    mean = d * projection / (d^2 + strength),    sd = sigma / sqrt(d^2 + strength),

where strength = exp(exponent * shift). One SVD so gives the posterior at every shift.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeslin._bayes.linear import LinearPosterior
from bayeslin._bayes.records import Draws, Sampling
from bayeslin._core.arrays import Floats, blocks
from bayeslin._core.elimination import Elimination
from bayeslin._core.parameters import Coefficients

_ROUNDS = 30
# The grid covers the shifts whose log density is within this of the greatest.
_DEPTH = 25
_GRID = 4_001


@dataclass(frozen=True, eq=False)
class Shrinkage:
    posterior: LinearPosterior
    # The typical values, at a shift of 0.
    sigma: float
    tau: float
    rest: Elimination
    # Of each term with a prior, the root of that prior's precision in the objective's units.
    root: Floats
    singular: Floats
    directions: Floats
    projection: Floats
    unexplained: float

    @classmethod
    def of(cls, posterior: LinearPosterior) -> Self:
        """Approximate again around each approximation's mean, until that stays where it is."""
        hyperprior, flat = posterior.prior.hyperprior, posterior.flat
        sigma, tau = posterior.sigma or posterior.rows.unit, hyperprior.beta if hyperprior else 1.0
        rows = posterior.rows.information
        coef, sd = posterior.origin, np.full(np.sum(~flat), sigma / rows**0.5)
        for _ in range(_ROUNDS):
            found = cls._around(posterior, coef, sd, sigma, tau)
            shifts, chances = found.grid
            shift = float(chances @ shifts)
            sigma, tau = found.typical_sigma(shift), found.tau * np.exp(shift * bool(hyperprior))
            mean, sd = found.coef(np.zeros(len(coef)), shift, sigma), sigma * found.sd(shift)
            if not posterior.sigma and (
                sigma * rows**0.5 <= 30 * posterior.predictor_rounding(mean)
            ):
                raise posterior.perfect_fit(mean)
            moved = np.linalg.norm(posterior.rows.shift(mean - coef)) * posterior.rows.worth**0.5
            if abs(shift) < 0.05 and moved < 0.3 * sigma:
                break
            coef = found._towards(coef, mean, found.strength(shift))
        return found

    @classmethod
    def _around(
        cls, posterior: LinearPosterior, coef: Floats, sd: Floats, sigma: float, tau: float
    ) -> Self:
        flat, rows, linear = posterior.flat, posterior.rows, posterior.linear_predictor(coef)
        curvatures = np.maximum(rows.curvatures(linear), 1e-6 * min(rows.worth, 1))
        design, residual = rows.stable_least_squares(rows.gradients(linear), curvatures)
        rest = Elimination.of(design, design @ coef + residual, flat)
        l1, l2 = (each[~flat] for each in posterior.at(sigma).strengths)
        # A Laplace prior pulls as a Normal does whose precision is its rate over the distance.
        precision = l2 / tau**2 + l1 / (tau * np.hypot(coef[~flat], sd))
        root = np.sqrt(np.maximum(precision, 1e-16 * np.sum(rest.design**2, axis=0)))
        directions, singular, left = np.linalg.svd((rest.design / root).T, full_matrices=False)
        projection = left @ rest.response
        unexplained = float(np.sum((rest.response - projection @ left) ** 2))
        return cls(posterior, sigma, tau, rest, root, singular, directions, projection, unexplained)

    def _towards(self, coef: Floats, target: Floats, strength: float) -> Floats:
        """The whole step, or as much of it as does not overshoot."""

        def objective(point: Floats) -> Any:
            scaled = self.root * point[~self.rest.free]
            return self.posterior.loss(point) + strength * scaled @ scaled / 2

        with np.errstate(over="ignore", invalid="ignore"):
            points = [coef + (target - coef) / 2**halvings for halvings in range(8)]
            return next((each for each in points if objective(each) <= objective(coef)), points[-1])

    @property
    def learns_tau(self) -> bool:
        return self.posterior.prior.hyperprior is not None

    @property
    def exponent(self) -> float:
        if self.learns_tau:
            return -2.0
        powers = self.posterior.rows.by_entry(self.posterior.prior.sigma_powers)[~self.rest.free]
        return float(2 - 2 * powers.sum() / max(len(powers), 1))

    @property
    def freedom(self) -> float:
        """Each term with a flat prior uses up a row."""
        return self.posterior.problem.count - int(self.rest.free.sum())

    @property
    def unseen(self) -> int:
        """How many directions the rows do not reach."""
        return len(self.root) - len(self.singular)

    def strength(self, shift: Any) -> Any:
        return np.exp(self.exponent * np.asarray(shift))

    def _misfit_and_volume(self, shift: Any) -> tuple[Any, Any]:
        strength = self.strength(shift)[..., None]
        kept = strength / (self.singular**2 + strength)
        return self.unexplained + kept @ self.projection**2, np.log(kept).sum(axis=-1) / 2

    def typical_sigma(self, shift: Any) -> Any:
        if not self.learns_tau:
            return self.sigma * np.exp(shift)
        if self.posterior.sigma:
            return self.posterior.sigma + 0 * shift
        return np.sqrt(self._misfit_and_volume(shift)[0] / self.freedom)

    def log_marginal(self, shift: Floats) -> Floats:
        """The shift's log density, with everything else integrated out."""
        prior, sigma = self.posterior.prior, self.typical_sigma(shift)
        misfit, volume = self._misfit_and_volume(shift)
        evidence = volume - misfit / (2 * sigma**2) - self.freedom * np.log(sigma)
        if prior.hyperprior:
            own = shift - prior.hyperprior._penalty_at(self.tau * np.exp(shift))[0]
        else:
            own = prior.noise._power * shift - prior.noise._penalty_at(sigma)[0]
        return np.asarray(evidence + own)

    @cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Evenly spaced shifts, and the posterior probability around each."""
        low, high = -45.0, 45.0
        for size in (451, 451, _GRID):
            shifts = np.linspace(low, high, size)
            parts = blocks(size, len(self.singular))
            density = np.concatenate([self.log_marginal(shifts[part]) for part in parts])
            inside = np.flatnonzero(density >= density.max() - _DEPTH)
            low, high = shifts[max(inside[0] - 1, 0)], shifts[min(inside[-1] + 1, size - 1)]
        chances = np.exp(density - density.max())
        return shifts, chances / chances.sum()

    def _scales(self, shift: Any) -> tuple[Any, Any]:
        """The sds at sigma = 1: along the directions, and along any that the rows do not reach."""
        strength = self.strength(shift)[..., None]
        return (
            self.singular**2 + strength
        ) ** -0.5, strength**-0.5 if self.unseen else 0 * strength

    def sd(self, shift: float) -> Floats:
        """Of each term with a prior, at sigma = 1."""
        along, beyond = self._scales(shift)
        squares = self.directions**2
        variance = squares @ along**2 + np.maximum(1 - squares.sum(axis=1), 0) * beyond**2
        return np.asarray(np.sqrt(variance) / self.root)

    def coef(self, normals: Floats, shift: Any, sigma: Any) -> Floats:
        """From a standard normal for each term, the flat ones first. Over any leading axes."""
        errors, others = np.split(
            normals * np.asarray(sigma)[..., None], [self.rest.free.sum()], -1
        )
        along, beyond = self._scales(shift)
        mean = self.singular * self.projection * along**2
        turned = (along - beyond) * (others @ self.directions) + mean
        return self.rest.restored(
            (beyond * others + turned @ self.directions.T) / self.root, errors
        )

    def draws(
        self, normals: Floats, shift: Floats, sigma: Floats, log_density: Floats, how: Sampling
    ) -> Draws[Coefficients]:
        """`log_density` is that of the normals, the shift and log sigma, at the probes."""
        posterior, probes = self.posterior, how.probes
        for chain in range(how.chains):
            normals[chain] = self.coef(normals[chain], shift[chain], sigma[chain])
        in_scales = np.log(self._scales(shift[probes])[0]).sum(axis=1)
        in_scales -= self.unseen * self.exponent * shift[probes] / 2
        in_sigma = (posterior.size + posterior.prior.noise._power) * np.log(sigma[probes])
        jacobian = in_scales + in_sigma + (shift[probes] if self.learns_tau else 0)
        tau = self.tau * np.exp(shift) if self.learns_tau else None
        return Draws(posterior.to_user(normals, sigma, tau), log_density - jacobian)

    def quantiles(self, chains: Coefficients) -> Floats:
        """Of each draw's shift, which is where a sampler would miss a second peak."""
        sigma, (shifts, chances) = self.posterior.sigma or chains.sigma, self.grid
        ratio: Any = np.asarray(sigma) / self.sigma
        if self.learns_tau:
            ratio = self.posterior.prior.tau(sigma, chains.lam) / self.tau
        return np.interp(np.log(ratio), shifts, np.cumsum(chances) - chances / 2)[..., None]

    def direct(self, sampling: Sampling) -> Draws[Coefficients]:
        """Exact where the priors and the rows are Normal."""
        rng, (shifts, chances) = np.random.default_rng(sampling.seed), self.grid
        shift = np.interp(rng.random(sampling.shape), np.cumsum(chances) - chances / 2, shifts)
        sigma = np.array([self.typical_sigma(chain) for chain in shift])
        # The density of the random numbers themselves, so that what is made of them is certified.
        log_density = self.log_marginal(shift[sampling.probes])
        if self.learns_tau and not self.posterior.sigma:
            gammas = rng.gamma(self.freedom / 2, size=sampling.shape)
            sigma *= np.sqrt(self.freedom / (2 * gammas))
            log_density += (self.freedom / 2 * np.log(gammas) - gammas)[sampling.probes]
        normals = rng.standard_normal((*sampling.shape, self.posterior.size))
        log_density -= np.sum(normals[sampling.probes] ** 2, axis=1) / 2
        return self.draws(normals, shift, sigma, log_density, sampling)
