"""Priors on the noise sd, sigma, with PyMC's names and meanings."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayeslin._priors.stated import StatedPrior


class NoisePrior(StatedPrior):
    """A density in sigma, whose class has the name and the arguments of PyMC's."""

    _subject = "sigma"
    # The density is that of sigma to this power, and at 0 that of log sigma.
    _power: ClassVar[int] = 1

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        """Minus the log density, and its derivative in log sigma. NUTS compiles it with numba."""
        raise NotImplementedError

    @property
    def _own_variable(self) -> tuple["NoisePrior", float, float]:
        """The prior whose `_penalty` applies, and to what: (sigma / scale) ** exponent."""
        return self, 1.0, 1.0

    def _penalty_at(self, sigma: Any) -> tuple[Any, Any]:
        return self._penalty(sigma, list(self._arguments.values()))

    def _variable(self, name: str = "sigma") -> Any:
        """Add sigma to the PyMC model that is open."""
        import pymc as pm

        return getattr(pm, type(self).__name__)(name, **self._arguments)

    def _free_values(self, sigma: Any) -> dict[str, Any]:
        return {"sigma": sigma}

    def _sigma_in(self, free: Any) -> Any:
        return free.get("sigma")

    @property
    def _keywords(self) -> str:
        return "".join(f"{name}={value}, " for name, value in self._arguments.items())

    @property
    def _code(self) -> str:
        """As PyMC, starting at `start`."""
        return f'pm.{type(self).__name__}("sigma", {self._keywords}initval=start)'


@dataclass(frozen=True)
class FlatLog(NoisePrior):
    """What an unknown sigma has unless a prior is stated."""

    _power, _is_proper = 0, False

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        return 0 * sigma, 0 * sigma

    def _variable(self, name: str = "sigma") -> Any:
        import pymc as pm

        return pm.Deterministic(name, pm.math.exp(pm.Flat("log_sigma")))

    def _free_values(self, sigma: Any) -> dict[str, Any]:
        return {"log_sigma": np.log(sigma)}

    def _sigma_in(self, free: Any) -> Any:
        return np.exp(free["log_sigma"]) if "log_sigma" in free else None

    @property
    def _code(self) -> str:
        return 'pm.math.exp(pm.Flat("log_sigma", initval=np.log(start)))'

    def __str__(self) -> str:
        return "flat in its log"


@dataclass(frozen=True)
class HalfNormal(NoisePrior, public=True):
    """The positive half of a Normal with mean 0 and sd `sigma`.

    Examples
    --------
    >>> print(bl.priors.HalfNormal(50))
    HalfNormal(50)
    """

    sigma: float

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        square = (sigma / arguments[0]) ** 2
        return square / 2 + np.log(arguments[0] * np.sqrt(np.pi / 2)), square


@dataclass(frozen=True)
class HalfCauchy(NoisePrior, public=True):
    """The positive half of a Cauchy distribution, whose median is `beta`.

    Examples
    --------
    >>> bl.priors.HalfCauchy(2.5)
    HalfCauchy(beta=2.5)
    """

    beta: float

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        square = (sigma / arguments[0]) ** 2
        return np.log1p(square) + np.log(arguments[0] * np.pi / 2), 2 * square / (1 + square)


@dataclass(frozen=True)
class Exponential(NoisePrior, public=True):
    """With rate `lam`, and so a mean of ``1 / lam``.

    Examples
    --------
    >>> bl.priors.Exponential(0.1)
    Exponential(lam=0.1)
    """

    lam: float

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        return arguments[0] * sigma - np.log(arguments[0]), arguments[0] * sigma


@dataclass(frozen=True)
class HalfFlat(NoisePrior, public=True):
    """Flat in sigma itself, where the default is flat in its log. The mode is the same.

    Examples
    --------
    >>> bl.priors.HalfFlat()
    HalfFlat()
    """

    _is_proper = False

    @staticmethod
    def _penalty(sigma: Any, arguments: Any) -> tuple[Any, Any]:
        return 0 * sigma, 0 * sigma
