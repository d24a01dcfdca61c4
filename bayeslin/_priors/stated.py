"""Priors that a user states for a coefficient, with PyMC's names and meanings."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from bayeslin._core import limits
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, rounded

# Every class that a user can name, by that name.
KINDS: dict[str, type["StatedPrior"]] = {}
# And with them, those that only a model that is read can have.
EVERY_KIND: dict[str, type["StatedPrior"]] = {}


@dataclass(frozen=True)
class StatedPrior:
    # What it can be put on, and which arguments need not be positive.
    _subject: ClassVar[str]
    _locations: ClassVar[tuple[str, ...]] = ("mu",)
    _is_proper: ClassVar[bool] = True
    _takes_arrays: ClassVar[bool] = False

    def __init_subclass__(cls, public: bool = False) -> None:
        EVERY_KIND[cls.__name__] = cls
        if public:
            KINDS[cls.__name__] = cls

    def __post_init__(self) -> None:
        for name, given in self._arguments.items():
            is_array = self._takes_arrays and np.ndim(given) == 1
            if is_array and hasattr(given, "iloc"):
                raise BayeslinError(
                    f"{type(self).__name__}'s {name} is a Series, whose labels would be ignored. "
                    "Give a dict with a prior for each name, or its values in the terms' order."
                )
            values = np.asarray(given).tolist() if is_array else [given]
            low, wanted = 1 / limits.MAGNITUDE, "a positive number"
            if name in self._locations:
                low, wanted = -limits.MAGNITUDE, "a finite number"
            if not all(limits.is_number(value, low, limits.MAGNITUDE) for value in values):
                raise BayeslinError(
                    f"{type(self).__name__}'s {name} must be {wanted}, not {given!r}. {supported()}"
                )
            object.__setattr__(self, name, tuple(map(float, values)) if is_array else float(given))

    @property
    def _arguments(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __str__(self) -> str:
        shown = (rounded(v, 6) if np.ndim(v) == 0 else str(v) for v in self._arguments.values())
        return f"{type(self).__name__}({', '.join(shown)})"


def supported() -> str:
    by_subject: dict[str, list[str]] = {}
    for name, kind in KINDS.items():
        arguments = ", ".join(field.name for field in fields(kind))
        by_subject.setdefault(kind._subject, []).append(f"{name}({arguments})")
    parts = (f"for {subject}, {', '.join(names)}" for subject, names in by_subject.items())
    return f"The supported priors are: {'; '.join(parts)}."


class CoefficientPrior(StatedPrior):
    """A centre and a scale, in that order. The penalty and the distribution stand side by side."""

    _subject = "a coefficient or the intercept"
    _takes_arrays = True
    # The power of the distance from the centre in the penalty: 1 puts a kink there.
    _degree: ClassVar[int]

    @property
    def _centre_and_scale(self) -> tuple[float, ...]:
        return tuple(self._arguments.values()) or (0.0, 1.0)

    def _for_each(self, size: int) -> list[Self]:
        """One prior for each of that many terms. Raises ValueError if an array is another size."""
        arguments = [np.broadcast_to(value, size).tolist() for value in self._arguments.values()]
        if not any(map(np.ndim, self._arguments.values())):
            return [self] * size
        return [type(self)(*each) for each in zip(*arguments, strict=True)]

    @staticmethod
    def _strengths(scale: Any) -> tuple[Any, Any]:
        """l1 and l2 at sigma = 1."""
        raise NotImplementedError

    @staticmethod
    def _distribution(name: str, centre: Any, scale: Any, dims: Any) -> Any:
        raise NotImplementedError

    @staticmethod
    def _log_density(distance: Floats, scale: Any) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Flat(CoefficientPrior, public=True):
    """No preference among values, and so no penalty.

    Examples
    --------
    >>> print(bl.priors.Flat())
    Flat()
    """

    _degree, _is_proper = 0, False

    @staticmethod
    def _strengths(scale: Any) -> tuple[Any, Any]:
        return 0.0, 0.0

    @staticmethod
    def _distribution(name: str, centre: Any, scale: Any, dims: Any) -> Any:
        import pymc as pm

        return pm.Flat(name, dims=dims)

    @staticmethod
    def _log_density(distance: Floats, scale: Any) -> Any:
        return np.zeros_like(distance)


@dataclass(frozen=True)
class Normal(CoefficientPrior, public=True):
    """Mean `mu` and sd `sigma`. Its penalty is ``l2 = (noise sd / sigma)^2``, around `mu`.

    Either may be an array with a value for each term that the prior is put on.

    Examples
    --------
    >>> bl.GLM(prior=bl.priors.Normal(0, 2), sigma=4).fit([[0], [1], [2]], [1, 4, 7]).coef_
    array([1.])
    """

    mu: Any = 0.0
    sigma: Any = 1.0

    _degree = 2

    @staticmethod
    def _strengths(scale: Any) -> tuple[Any, Any]:
        return 0.0, 1 / scale**2

    @staticmethod
    def _distribution(name: str, centre: Any, scale: Any, dims: Any) -> Any:
        import pymc as pm

        return pm.Normal(name, centre, scale, dims=dims)

    @staticmethod
    def _log_density(distance: Floats, scale: Any) -> Any:
        return -((distance / scale) ** 2) / 2 - np.log(scale * np.sqrt(2 * np.pi))


@dataclass(frozen=True)
class Laplace(CoefficientPrior, public=True):
    """Centre `mu` and scale `b`. Its penalty is ``l1 = (noise sd)^2 / b``, around `mu`.

    Unless the data pull harder than that, the mode is exactly `mu`. Either may be an array with a
    value for each term that the prior is put on.

    Examples
    --------
    >>> bl.GLM(prior=bl.priors.Laplace(2.5, 1), sigma=4).fit([[0], [1], [2]], [1, 4, 7]).coef_
    array([2.5])
    """

    mu: Any
    b: Any

    _degree = 1

    @staticmethod
    def _strengths(scale: Any) -> tuple[Any, Any]:
        return 1 / scale, 0.0

    @staticmethod
    def _distribution(name: str, centre: Any, scale: Any, dims: Any) -> Any:
        import pymc as pm

        return pm.Laplace(name, centre, scale, dims=dims)

    @staticmethod
    def _log_density(distance: Floats, scale: Any) -> Any:
        return -np.abs(distance) / scale - np.log(2 * scale)
