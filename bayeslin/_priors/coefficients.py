"""Priors on the coefficients of a linear predictor.

Each scales with sigma so that the mode of the coefficients is the same whatever sigma is.
"""

from typing import Any

import numpy as np
from scipy.special import erfcx

from bayeslin._core.arrays import Floats
from bayeslin._core.problem import Penalty
from bayeslin._priors.base import PriorFamily


class Flat(PriorFamily):
    name = "flat"
    phrase = "a flat prior, which favours no value over another"
    latex = r"p(w) \propto 1"

    def distribution(self, name: str, sigma: Any, column_scale: Floats, dims: Any) -> Any:
        import pymc as pm

        return pm.Flat(name, dims=dims)

    def log_density(self, values: Floats, sigma: Any, column_scale: Any) -> Floats:
        return np.zeros_like(values)

    def in_pymc(self, sigma: float | None) -> tuple[str, str]:
        return "is free, under a flat prior", 'pm.Flat("w", shape=p)'


class Normal(PriorFamily):
    name, label = "normal", "L2"
    has_square, sigma_power = True, 1
    phrase = "Normal(0, sd = {sigma} / sqrt({l2}) = {scale}) on {each}"
    reading = "It expects small coefficients and shrinks all of them."
    latex = r"w_j \sim \mathrm{{Normal}}(0, {sigma} / \sqrt{{\lambda}})"
    penalty_latex = r" + \frac{\lambda}{2} \sum_j w_j^2"

    def scale(self, sigma: Any) -> Any:
        return sigma / (self.penalty.lam * self.factors) ** 0.5

    @staticmethod
    def penalty_at(scale: float, sigma: float) -> Penalty:
        return Penalty((sigma / scale) ** 2)

    def distribution(self, name: str, sigma: Any, column_scale: Floats, dims: Any) -> Any:
        import pymc as pm

        return pm.Normal(name, 0, self.scale(sigma) / column_scale, dims=dims)

    def log_density(self, values: Floats, sigma: Any, column_scale: Any) -> Floats:
        sd = self.scale(sigma) / column_scale
        return np.asarray(-((values / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi)))

    def in_pymc(self, sigma: float | None) -> tuple[str, str]:
        sd = f"{self.scale(sigma):.6g}" if sigma else f"sigma / {self.penalty.l2**0.5:.6g}"
        return f"is Normal with mean 0 and sd {sd}", f'pm.Normal("w", 0, {sd}, shape=p)'


class Laplace(PriorFamily):
    name, label = "laplace", "L1"
    has_kink, sigma_power = True, 2
    phrase = "Laplace(0, scale = {variance} / {l1} = {scale}) on {each}"
    reading = "Its sharp peak at zero is what lets the mode be exactly zero."
    latex = r"w_j \sim \mathrm{{Laplace}}(0, {variance} / \lambda)"
    penalty_latex = r" + \lambda \sum_j |w_j|"

    def scale(self, sigma: Any) -> Any:
        return sigma**2 / (self.penalty.lam * self.factors)

    @staticmethod
    def penalty_at(scale: float, sigma: float) -> Penalty:
        return Penalty(sigma**2 / scale, l1_ratio=1.0)

    def distribution(self, name: str, sigma: Any, column_scale: Floats, dims: Any) -> Any:
        import pymc as pm

        return pm.Laplace(name, 0, self.scale(sigma) / column_scale, dims=dims)

    def log_density(self, values: Floats, sigma: Any, column_scale: Any) -> Floats:
        scale = self.scale(sigma) / column_scale
        return np.asarray(-np.abs(values) / scale - np.log(2 * scale))

    def in_pymc(self, sigma: float | None) -> tuple[str, str]:
        scale = f"{self.scale(sigma):.6g}" if sigma else f"sigma**2 / {self.penalty.l1:.6g}"
        return f"is Laplace with mean 0 and scale {scale}", f'pm.Laplace("w", 0, {scale}, shape=p)'


class LaplaceTimesNormal(PriorFamily):
    """The elastic net's prior, proportional to  exp(-rate |w| - precision w^2 / 2)."""

    name, label = "elastic-net", "L1 and L2"
    has_kink, has_square, sigma_power = True, True, 1
    phrase = "a density proportional to exp(-({l1} |w| + {l2} w^2 / 2){over_variance}) on {each}"
    reading = "It has the Laplace's peak at zero and the Normal's thin tails."
    latex = r"p(w_j) \propto \exp(-(\lambda_1 |w_j| + \lambda_2 w_j^2 / 2){over_variance})"
    penalty_latex = r" + \lambda_1 \sum_j |w_j| + \frac{\lambda_2}{2} \sum_j w_j^2"

    def _rate_and_precision(self, sigma: Any, column_scale: Any) -> tuple[Any, Any]:
        strength, share = self.penalty.lam * self.factors / sigma**2, self.penalty.l1_ratio
        return strength * share * column_scale, strength * (1 - share) * column_scale**2

    def distribution(self, name: str, sigma: Any, column_scale: Floats, dims: Any) -> Any:
        import pymc as pm

        parameters = self._rate_and_precision(sigma, column_scale)
        return pm.CustomDist(name, *parameters, logp=_logp, random=_random, dims=dims)

    def log_density(self, values: Floats, sigma: Any, column_scale: Any) -> Floats:
        rate, precision = self._rate_and_precision(sigma, column_scale)
        normaliser = np.sqrt(2 * np.pi / precision) * erfcx(rate / np.sqrt(2 * precision))
        return np.asarray(-rate * np.abs(values) - precision * values**2 / 2 - np.log(normaliser))

    def in_pymc(self, sigma: float | None) -> tuple[str, str]:
        exponent = f"-({self.penalty.l1:.6g} * abs(w) + {self.penalty.l2 / 2:.6g} * w**2)"
        if sigma != 1:
            exponent += f" / {sigma**2:.6g}" if sigma else " / sigma**2"
        code = f'pm.Flat("w", shape=p); pm.Potential("prior", {exponent})'
        words = f"has a density proportional to exp({exponent})"
        return words, code if sigma else f"{code}  # for a fixed sigma"


def _logp(value: Any, rate: Any, precision: Any) -> Any:
    import pytensor.tensor as pt

    # The gradient of erfcx itself cancels to noise for large x, where its series is exact.
    x = rate / pt.sqrt(2 * precision)
    near, far = pt.switch(x < 20, x, 20.0), pt.switch(x < 20, 20.0, x)
    step = 0.5 / far**2
    series = 1 - step * (1 - 3 * step * (1 - 5 * step * (1 - 7 * step)))
    log_erfcx = pt.log(pt.switch(x < 20, pt.erfcx(near), series / (far * np.sqrt(np.pi))))
    log_normaliser = pt.log(2 * np.pi / precision) / 2 + log_erfcx
    return -rate * abs(value) - precision * value**2 / 2 - log_normaliser


def _random(rate: Floats, precision: Floats, rng: Any = None, size: Any = None) -> Floats:
    """Each half of the density is the tail of a Normal."""
    from scipy.stats import truncnorm

    sd = precision**-0.5
    tail = truncnorm.rvs(rate * sd, np.inf, size=size, random_state=rng) - rate * sd
    return np.asarray(sd * tail * rng.choice([-1, 1], size=np.shape(tail)))


COEFFICIENT_PRIORS = (Flat, Normal, Laplace, LaplaceTimesNormal)
