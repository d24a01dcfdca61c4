"""The posterior of a linear predictor for each class. Terms with a flat prior are centred."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin._bayes.linear import LinearPosterior
from bayeslin._bayes.records import Point
from bayeslin._core.arrays import Floats, Indices
from bayeslin._core.class_rows import ClassRows
from bayeslin._core.parameters import ClassCoefficients


@dataclass(frozen=True, eq=False)
class ClassPosterior(LinearPosterior):
    rows: ClassRows

    @cached_property
    def _places(self) -> dict[str, Indices]:
        """By variable and in its shape, the places of its entries."""
        present = self.rows.present
        places = (np.cumsum(present) - 1).reshape(present.shape).T
        found = {}
        for block in self.prior.blocks:
            is_centred = block.prior.name == "flat"
            found[block.variable] = places[: len(places) - is_centred, block.places]
        return found

    def split(self, coef: Any) -> Point:
        return {name: coef[places] for name, places in self._places.items()}

    def joined(self, variables: Point) -> Floats:
        coef = np.zeros(self.size)
        for name, places in self._places.items():
            coef[places] = variables[name]
        return coef

    def to_user(self, coef: Floats, sigma: Any = None, tau: Any = None) -> ClassCoefficients:
        found = super().to_user(coef, sigma, tau)
        intercept: Any = found.intercept
        if self.intercepts and not self.prior.on_intercept:
            intercept = intercept - intercept.mean(axis=-1, keepdims=True)
        return ClassCoefficients(found.coef, intercept, None, found.lam)

    def for_nuts(self, centre: Floats, steps: Any = None) -> tuple[Floats, tuple[Any, ...]]:
        from bayeslin._bayes.class_nuts import packed_rows  # Loads numba.

        return packed_rows(self.rows, self.linear_predictor(centre), steps)
