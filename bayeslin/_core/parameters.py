"""A model's parameters, in the user's units and over the columns that the problem kept.

One record holds a single point, or draws whose leading axes come before those in `dims`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np

from bayeslin._core.arrays import Floats

DIMS = {
    "coef": ("term",),
    "scalings": ("term", "axis"),
    "eigenvalues": ("axis",),
    "class_mean": ("class", "term"),
    "precision": ("term", "term_bis"),
}
# Where some columns are constant, this marks a PyMC variable or dimension over the others.
VARYING = "varying_"


def varying(dims: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(VARYING + dim if dim.startswith("term") else dim for dim in dims)


class Parameters:
    """The arrays of one kind of model, which are the fields of a dataclass."""

    dims: ClassVar[Mapping[str, tuple[str, ...]]] = DIMS
    # Those of the model's positive scalars that are unknown, by name.
    scalars: Mapping[str, Any] = MappingProxyType({})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Build the record from what `arrays` returns."""
        return cls(**arrays)

    def arrays(self) -> dict[str, Floats]:
        """Return every parameter that has a value, by the name that PyMC's model gives it."""
        found = vars(self) | dict(self.scalars) | {"scalars": None}
        return {name: np.asarray(value) for name, value in found.items() if value is not None}

    def map(self, function: Callable[[Floats], Floats]) -> Self:
        """Apply a function to every parameter's array."""
        return self.from_arrays({name: function(value) for name, value in self.arrays().items()})

    def pooled(self, most: int | None = None) -> Self:
        """One leading axis in place of chain and draw, thinned evenly to about `most` draws."""

        def pool(chains: Floats) -> Floats:
            total = chains.shape[0] * chains.shape[1]
            return chains.reshape(total, *chains.shape[2:])[:: max(total // (most or total), 1)]

        return self.map(pool)


@dataclass(frozen=True)
class Coefficients(Parameters):
    """The parameters of a linear predictor. `intercept` is None if it is not fitted."""

    coef: Floats
    intercept: Floats | float | None = None
    scalars: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        scalars = dict(arrays)
        return cls(scalars.pop("coef"), scalars.pop("intercept", None), scalars)

    @classmethod
    def from_terms(cls, terms: Floats, has_intercept: bool) -> Self:
        """Build the record from what `terms` returns."""
        return cls(terms[..., 1:], terms[..., 0][()]) if has_intercept else cls(terms)

    @property
    def terms(self) -> Floats:
        """Any intercept, and then the coefficients."""
        if self.intercept is None:
            return self.coef
        return np.concatenate([np.asarray(self.intercept)[..., None], self.coef], axis=-1)

    @property
    def level(self) -> Any:
        """The intercept, or 0 if there is none."""
        if self.intercept is None:
            return 0.0
        return self.intercept if np.ndim(self.intercept) else float(self.intercept)

    def linear_predictor(self, X: Floats) -> Floats:
        """By row, and then by draw if there are draws."""
        return np.asarray(X @ self.coef.T + self.level)


@dataclass(frozen=True)
class ClassCoefficients(Coefficients):
    """A row of coefficients, and an intercept, for each class."""

    dims: ClassVar = {"coef": ("class", "term"), "intercept": ("class",)}

    @property
    def level(self) -> Any:
        return np.zeros(self.coef.shape[:-1]) if self.intercept is None else self.intercept

    def linear_predictor(self, X: Floats) -> Floats:
        """By row, any draw, and class."""
        return np.asarray(np.tensordot(X, self.coef, (-1, -1)) + self.level)
