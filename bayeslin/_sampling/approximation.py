"""A Normal approximation to the coefficients' posterior, given any unknown scalars.

It gives NUTS its coordinates, and where the rows and the priors are Normal it is exact.

One scalar at most sets how strong the priors are against the rows: tau if that is learned, or else
sigma if the priors do not scale with it. The `shift` is the log of that scalar over its typical
value, and the priors' precision is then multiplied by  strength = exp(exponent * shift).  One
singular value decomposition gives the approximation at every strength.

The family's scalar is measured by `log_ratio`, the log of its ratio to its typical value.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeslin._core.arrays import Floats, Mask, blocks
from bayeslin._core.parameters import Coefficients
from bayeslin._core.spectrum import Elimination, Spectrum
from bayeslin._core.whitening import Whitening
from bayeslin._model.model import TAU, Model, scalar_in, scalar_moves_mode
from bayeslin._model.records import Draws, Sampling
from bayeslin._model.scaled import ScaledModel
from bayeslin._priors.scalars import FLAT_IN_LOG

_MOST_ROUNDS = 30
# The grid covers the shifts whose log density is within this of the greatest.
_DEPTH = 25
_GRID = 4_001


@dataclass(frozen=True, eq=False)
class Approximation:
    """For standard normals z, and the noise's sd `spread`, the entries are

    mean(shift) + spread * (null_sd * diagonal * z + left @ (weights * (right @ z)))

    where `diagonal`, `left` and `right` are the whitening's. `null_sd` is the sd in the directions
    that no row reaches, and `weights` are the sds along the spectrum's, less `is_in_null` times it.
    """

    # The model with the scalars at their typical values, and the mean there.
    scaled: ScaledModel
    centre: Floats
    whitening: Whitening
    spectrum: Spectrum
    is_in_null: Mask
    # The name of the scalar that the shift measures; empty if the strength is fixed.
    shifting: str
    exponent: float
    # The spread is proportional to the family's scalar to this power.
    spread_power: float

    @classmethod
    def of(cls, scaled: ScaledModel, estimate: Coefficients) -> Self:
        """The estimate only says where to approximate."""
        if shifting := shifting_scalar(scaled.model):
            return cls._following(scaled, shifting)
        scalar = scalar_in(scaled.model, estimate) or scaled.rows.scalar
        return cls._at_mode(scaled.at(scalar), scaled.from_user(estimate))

    @classmethod
    def _at_mode(cls, scaled: ScaledModel, mode: Floats) -> Self:
        model, size = scaled.model, scaled.size
        if model.scalar_prior and model.family.is_least_squares:
            scaled = scaled.at(np.sqrt(2 * scaled.objective(mode) / degrees_of_freedom(scaled)))
        elif model.scalar_prior:
            scaled = scaled.at(np.exp(scaled.conditional(mode).peak()))
        # A Laplace prior acts like a Normal of the same variance near 0, and fades away from it.
        l1, l2 = scaled.strengths_near(mode)
        rate = l1 / scaled.noise_sd**2
        laplace = (scaled.noise_sd * rate) ** 2 / (2 + (rate * mode) ** 2)
        whitening = Whitening.of(scaled.hessian_root(mode), l2 + laplace)
        for _ in range(2 * is_conjugate(model)):  # So that exact draws do not rest on the estimate.
            mode = mode - whitening(whitening.transposed(scaled.gradient(mode)))
        # The spread grows as the noise's sd where the rows or a Normal prior rule, and as its
        # square under a Laplace prior.
        power = 1 + np.minimum(laplace * whitening.sd**2, 1).sum() / size
        unshrunk = np.zeros(len(whitening.right), dtype=bool)
        rss = 2 * scaled.objective(mode)
        spectrum = Spectrum(1.0 + unshrunk, unshrunk, 0.0 * unshrunk, rss, whitening.left)
        power *= model.family.dispersion_power / 2
        return cls(scaled, mode, whitening, spectrum, unshrunk, "", 0.0, power)

    @classmethod
    def _following(cls, scaled: ScaledModel, shifting: str) -> Self:
        """Approximate again around each approximation's mean, until that stays where it is."""
        model, rows, coef = scaled.model, scaled.rows, scaled.origin
        if shifting == TAU:
            scaled = replace(scaled, tau=model.scalar_priors[TAU].arguments[0])
        sd = np.full(scaled.size, scaled.noise_sd / rows.information**0.5)
        for _ in range(_MOST_ROUNDS):
            found, precision = cls._around(scaled, coef, sd, shifting)
            shift = found.shift_moments[0]
            log_ratio = found.typical_log_ratio(shift)
            mean = found.entries(np.zeros(scaled.size), shift, log_ratio)
            if model.scalar_prior and not model.family.is_least_squares:
                log_ratio = scaled.conditional(mean).peak() - np.log(scaled.rows.scalar)
            tau = scaled.tau * np.exp(shift * (shifting == TAU))
            scaled = replace(scaled.at(scaled.rows.scalar * np.exp(log_ratio)), tau=tau)
            scaled.require_noise(mean, scaled.noise_sd * rows.information**0.5)
            sd = scaled.noise_sd * found.sd(shift)
            moved = np.linalg.norm(rows.shift(mean - coef)) * rows.mean_curvature**0.5
            if abs(shift) < 0.05 and abs(log_ratio) < 0.05 and moved < 0.3 * scaled.noise_sd:
                break
            coef = _damped_step(scaled, coef, mean, precision * found.strength(shift))
        return found

    @classmethod
    def _around(
        cls, scaled: ScaledModel, coef: Floats, sd: Floats, shifting: str
    ) -> tuple[Self, Floats]:
        """Return the approximation near a point, and the priors' precisions in it."""
        is_flat, rows, linear = scaled.is_flat, scaled.rows, scaled.linear_predictor(coef)
        curvatures = np.maximum(rows.curvatures(linear), 1e-6 * min(rows.mean_curvature, 1))
        design, residual = rows.stable_least_squares(rows.gradients(linear), curvatures)
        rest = Elimination.of(design, design @ coef + residual, is_flat)
        # A Laplace prior pulls as a Normal does whose precision is its rate over the distance.
        distance = np.where(is_flat, 1, np.hypot(coef, sd))
        l1, l2 = scaled.strengths_near(distance)
        precision = l2 + l1 / distance
        root = np.sqrt(np.maximum(precision[~is_flat], 1e-16 * np.sum(rest.design**2, axis=0)))
        spectrum = Spectrum.of(rest, root)
        centre, left, flats = spectrum.coef(1.0), spectrum.directions, int(is_flat.sum())
        right, diagonal = np.zeros(left.T.shape), np.zeros(scaled.size)
        right[:flats, is_flat] = np.eye(flats)
        right[flats:, ~is_flat] = left[~is_flat, flats:].T * root
        is_in_null = spectrum.is_shrunk & (is_wide := len(right) < scaled.size)
        if is_wide:
            # The flat terms make up for the others' moves in the null space too. That takes one
            # more direction for each, which the rows fix completely.
            diagonal[~is_flat], coupling = 1 / root, np.zeros((flats, scaled.size))
            coupling[:, ~is_flat] = rest.coupling / root
            left, right = np.hstack([left, left[:, :flats]]), np.vstack([right, coupling])
            is_in_null = np.pad(is_in_null, (0, flats), constant_values=True)
            spectrum = replace(
                spectrum,
                singular=np.pad(spectrum.singular, (0, flats), constant_values=1e60),
                is_shrunk=np.pad(spectrum.is_shrunk, (0, flats)),
                projection=np.pad(spectrum.projection, (0, flats)),
            )
        # The strength is the dispersion over the square of the priors' scale.
        power = scaled.model.family.dispersion_power
        powers = rows.by_entry(scaled.prior.powers_of(shifting))[~is_flat]
        exponent = power * (shifting != TAU) - 2 * powers.sum() / max(len(powers), 1)
        whitening = Whitening(diagonal, left, right)
        found = cls(scaled, centre, whitening, spectrum, is_in_null, shifting, exponent, power / 2)
        return found, precision

    def strength(self, shift: Any) -> Any:
        return np.exp(self.exponent * np.asarray(shift))

    @property
    def has_free_scalar(self) -> bool:
        """Whether the family's scalar is unknown, and varies at a given shift."""
        return bool(self.scaled.model.scalar_prior) and self.shifting in ("", TAU)

    def typical_log_ratio(self, shift: Any) -> Any:
        """Return about where the family's scalar lies at a given shift."""
        scaled = self.scaled
        if self.has_free_scalar and scaled.model.family.is_least_squares:
            variance = self.spectrum.penalised_rss(self.strength(shift)) / degrees_of_freedom(
                scaled
            )
            return np.log(variance) / 2 - np.log(scaled.rows.scalar)
        return shift * (self.shifting not in ("", TAU))

    @property
    def log_ratio_sd(self) -> float:
        """About how much the family's scalar varies at a given shift."""
        scaled = self.scaled
        if not self.has_free_scalar:
            return 0.0
        if scaled.model.family.is_least_squares:
            return float((2 * degrees_of_freedom(scaled)) ** -0.5)
        return float(scaled.conditional(self.centre).curvature(np.log(scaled.rows.scalar)) ** -0.5)

    def scalars(self, shift: Any, log_ratio: Any) -> dict[str, Any]:
        """Return the scalars' values by name."""
        scaled = self.scaled
        scalar = scaled.rows.scalar * np.exp(log_ratio)
        return {scaled.model.family.scalar: scalar, TAU: scaled.tau * np.exp(shift)}

    def log_marginal(self, shift: Floats) -> Floats:
        """Return the shift's log density, with everything else integrated out."""
        log_ratio = self.typical_log_ratio(shift)
        sigma = self.scaled.noise_sd * np.exp(self.spread_power * log_ratio)
        total = self.spectrum.log_evidence(
            self.strength(shift), degrees_of_freedom(self.scaled), sigma
        )
        if prior := self.scaled.model.scalar_priors.get(self.shifting):
            value = self.scalars(shift, log_ratio)[self.shifting]
            total += prior.log_density(value) + prior.jacobian_power * shift
        return np.asarray(total)

    @cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Evenly spaced shifts, and the posterior probability around each."""
        if not self.shifting:
            return np.zeros(1), np.ones(1)
        low, high = -45.0, 45.0
        for size in (451, 451, _GRID):
            shifts = np.linspace(low, high, size)
            parts = blocks(size, len(self.spectrum.singular))
            with np.errstate(over="ignore"):
                density = np.concatenate([self.log_marginal(shifts[part]) for part in parts])
            inside = np.flatnonzero(density >= density.max() - _DEPTH)
            low, high = shifts[max(inside[0] - 1, 0)], shifts[min(inside[-1] + 1, size - 1)]
        chances = np.exp(density - density.max())
        return shifts, chances / chances.sum()

    @property
    def shift_moments(self) -> tuple[float, float]:
        """The shift's mean and sd."""
        shifts, chances = self.grid
        mean = float(chances @ shifts)
        return mean, float(np.sqrt(chances @ (shifts - mean) ** 2))

    def sd(self, shift: float) -> Floats:
        """Return the sd of each entry that has a prior, at a spread of 1."""
        if not self.shifting:
            return self.whitening.sd
        strength, whitening = self.strength(shift), self.whitening
        weights = self.spectrum.variances(strength) - self.is_in_null / strength
        return np.sqrt(np.abs(whitening.left**2 @ weights + whitening.diagonal**2 / strength))

    def entries(self, normals: Floats, shift: Any, log_ratio: Any) -> Floats:
        """Return the entries, given a standard normal for each. Any leading axes are draws."""
        whitening, spectrum, strength = self.whitening, self.spectrum, self.strength(shift)
        variances, null_sd = spectrum.variances(strength), strength[..., None] ** -0.5
        spread = self.scaled.noise_sd * np.exp(self.spread_power * np.asarray(log_ratio))
        normals = spread[..., None] * normals
        along = (np.sqrt(variances) - self.is_in_null * null_sd) * (normals @ whitening.right.T)
        along += self.mean_moves * variances * (1 - strength[..., None])
        return np.asarray(
            self.centre + null_sd * whitening.diagonal * normals + along @ whitening.left.T
        )

    @property
    def mean_moves(self) -> Floats:
        """The mean along each direction is this times (1 - strength) * variance from the centre."""
        spectrum = self.spectrum
        return spectrum.is_shrunk * spectrum.singular * spectrum.projection * spectrum.variances(1)

    def log_jacobian(self, shift: Any, log_ratio: Any) -> Any:
        """Return the log Jacobian from the normals and the scalars' logs to the PyMC variables."""
        scaled, priors = self.scaled, self.scaled.model.scalar_priors
        total = self.spectrum.half_log_det(self.strength(shift))
        total += shift * ((TAU in priors) - self.exponent * np.sum(~scaled.is_flat) / 2)
        own = scaled.model.scalar_prior.jacobian_power if scaled.model.scalar_prior else 0
        return total + log_ratio * (scaled.size * self.spread_power + own)

    def draws(
        self, normals: Floats, shift: Floats, log_ratio: Floats, log_density: Floats, how: Sampling
    ) -> Draws[Coefficients]:
        """Overwrite the normals with draws. `log_density` is in these coordinates, at the probes."""
        for chain in range(how.chains):
            normals[chain] = self.entries(normals[chain], shift[chain], log_ratio[chain])
        jacobian = self.log_jacobian(shift[how.probes], log_ratio[how.probes])
        chains = self.scaled.to_user(normals, self.scalars(shift, log_ratio))
        return Draws(chains, log_density - jacobian)


def degrees_of_freedom(scaled: ScaledModel) -> float:
    """Return the number of rows, less one for each entry with a flat prior."""
    return float(scaled.problem.count - scaled.is_flat.sum())


def _damped_step(scaled: ScaledModel, coef: Floats, target: Floats, precision: Floats) -> Floats:
    """Return the target, or the point as far towards it as does not overshoot."""

    def objective(point: Floats) -> Any:
        return scaled.loss(point) + precision @ point**2 / 2

    with np.errstate(over="ignore", invalid="ignore"):
        points = [coef + (target - coef) / 2**halvings for halvings in range(8)]
        return next((each for each in points if objective(each) <= objective(coef)), points[-1])


def shifting_scalar(model: Model) -> str:
    """Return the name of the scalar that sets the priors' strength; empty if that is fixed."""
    if TAU in model.scalar_priors:
        return TAU
    is_free = model.scalar_prior in (None, FLAT_IN_LOG) and not scalar_moves_mode(model)
    return "" if is_free or not model.family.is_least_squares else model.family.scalar


def is_conjugate(model: Model) -> bool:
    """Say whether the rows and the priors are Normal, with one strength for all of the priors."""
    factors = model.prior.factors
    powers = {scale.powers.get(shifting_scalar(model), 0) for _, scale in factors}
    are_normal = all(prior._degree == 2 for prior, _ in factors)
    return model.family.is_least_squares and are_normal and len(powers) < 2
