"""Further priors on sigma, as they are found in other people's PyMC models."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._core.errors import rounded
from bayeslin._priors.noise import FlatLog, NoisePrior


@dataclass(frozen=True)
class HalfStudentT(NoisePrior):
    nu: float
    sigma: float

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        nu, square = arguments[0], (sigma / arguments[1]) ** 2 / arguments[0]
        constant = math.lgamma(nu / 2) - math.lgamma((nu + 1) / 2)
        constant += np.log(arguments[1] * np.sqrt(nu * np.pi) / 2)
        return (nu + 1) / 2 * np.log1p(square) + constant, (nu + 1) / (1 + 1 / square)


@dataclass(frozen=True)
class Gamma(NoisePrior):
    alpha: float
    beta: float

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        shape, scaled = arguments[0], arguments[1] * sigma
        constant = math.lgamma(shape) - np.log(arguments[1])
        return scaled - (shape - 1) * np.log(scaled) + constant, scaled - (shape - 1)


@dataclass(frozen=True)
class InverseGamma(NoisePrior):
    alpha: float
    beta: float

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        shape, scaled = arguments[0], arguments[1] / sigma
        constant = math.lgamma(shape) + np.log(arguments[1])
        return scaled - (shape + 1) * np.log(scaled) + constant, shape + 1 - scaled


@dataclass(frozen=True)
class Weibull(NoisePrior):
    alpha: float
    beta: float

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        shape, ratio = arguments[0], sigma / arguments[1]
        value = ratio**shape - (shape - 1) * np.log(ratio) - np.log(shape / arguments[1])
        return value, shape * ratio**shape - (shape - 1)


@dataclass(frozen=True)
class LogNormal(NoisePrior):
    mu: float
    sigma: float

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        score = (np.log(sigma) - arguments[0]) / arguments[1]
        value = score**2 / 2 + np.log(sigma * arguments[1] * np.sqrt(2 * np.pi))
        return value, score / arguments[1] + 1


# The next three leave their bounds out of the penalty. A mode near one is dealt with on reading.


@dataclass(frozen=True)
class Uniform(NoisePrior):
    lower: float
    upper: float

    _locations = ("lower",)

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        return 0 * sigma + np.log(arguments[1] - arguments[0]), 0 * sigma


@dataclass(frozen=True)
class TruncatedNormal(NoisePrior):
    mu: float
    sigma: float
    lower: float
    upper: float

    _locations = ("mu", "lower")

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        mu, sd = arguments[0], arguments[1]
        mass = math.erfc((arguments[2] - mu) / sd / 2**0.5)
        mass -= math.erfc((arguments[3] - mu) / sd / 2**0.5)
        score = (sigma - mu) / sd
        return score**2 / 2 + np.log(sd * mass * np.sqrt(np.pi / 2)), score * sigma / sd


class OnLog(FlatLog):
    """The distribution named after "Log" is that of log sigma."""

    _is_proper = True

    def _variable(self, name: str = "sigma") -> Any:
        import pymc as pm

        kind = getattr(pm, type(self).__name__.removeprefix("OnLog"))
        log_sigma = kind("log_sigma", **self._arguments, default_transform=None)
        return pm.Deterministic(name, pm.math.exp(log_sigma))

    @property
    def _code(self) -> str:
        kind = type(self).__name__.removeprefix("OnLog")
        return f'pm.math.exp(pm.{kind}("log_sigma", {self._keywords}initval=np.log(start)))'

    def __str__(self) -> str:
        return f"{NoisePrior.__str__(self).removeprefix('OnLog')} on its log"


@dataclass(frozen=True)
class OnLogUniform(OnLog):
    lower: float
    upper: float

    _locations = ("lower", "upper")
    _penalty = staticmethod(Uniform._penalty)


@dataclass(frozen=True)
class OnLogNormal(OnLog):
    mu: float
    sigma: float

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        score = (np.log(sigma) - arguments[0]) / arguments[1]
        return score**2 / 2 + np.log(arguments[1] * np.sqrt(2 * np.pi)), score / arguments[1]


@dataclass(frozen=True)
class OnPower(NoisePrior):
    """`base` is the prior of (sigma / scale) ** exponent, such as a variance or a precision."""

    base: NoisePrior
    scale: float = 1.0
    exponent: float = 1.0
    # A power of sigma that multiplies the density, as where coefficients are not centred.
    tilt: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "_power", self.base._power * self.exponent)
        object.__setattr__(self, "_is_proper", self.base._is_proper)

    @property
    def _own_variable(self) -> tuple[NoisePrior, float, float]:
        return self.base, self.scale, self.exponent

    def _penalty_at(self, sigma: Any) -> tuple[Any, Any]:
        value, slope = self.base._penalty_at((sigma / self.scale) ** self.exponent)
        return value - self.tilt * np.log(sigma), slope * self.exponent - self.tilt

    def _variable(self, name: str = "sigma") -> Any:
        import pymc as pm

        scale, exponent = self.scale, self.exponent

        class ToLogSigma(pm.distributions.transforms.Transform):
            name = "log"

            def forward(self, value: Any, *_: Any) -> Any:
                return np.log(scale) + pm.math.log(value) / exponent

            def backward(self, value: Any, *_: Any) -> Any:
                return pm.math.exp(exponent * (value - np.log(scale)))

            def log_jac_det(self, value: Any, *_: Any) -> Any:
                return exponent * (value - np.log(scale)) + np.log(abs(exponent))

        kind = getattr(pm, type(self.base).__name__)
        own = kind("noise", **self.base._arguments, default_transform=ToLogSigma())
        return pm.Deterministic(name, scale * own ** (1 / exponent))

    def _free_values(self, sigma: Any) -> dict[str, Any]:
        return {"noise": (sigma / self.scale) ** self.exponent}

    def _sigma_in(self, free: Any) -> Any:
        return self.scale * free["noise"] ** (1 / self.exponent)

    @property
    def _code(self) -> str:
        start = f"(start / {self.scale}) ** {self.exponent}"
        own = f'pm.{type(self.base).__name__}("noise", {self.base._keywords}initval={start})'
        return f"{self.scale} * {own} ** (1 / {self.exponent})"

    def __str__(self) -> str:
        own = "sigma" if self.scale == 1 else f"(sigma / {rounded(self.scale)})"
        if self.exponent != 1:
            own += f"^{self.exponent:g}"
        return str(self.base) + ("" if own == "sigma" else f" on {own}")
