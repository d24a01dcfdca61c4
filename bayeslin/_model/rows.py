"""A loss summed over rows, in the coefficients of scaled columns. Any intercept is the first.

With g and h each row's derivatives in its linear predictor, the gradient is X'g and the Hessian
X' diag(h) X. The solvers minimise this. The Bayesian route builds its own, for coordinates and for
samplers that are certified against PyMC.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin._core.arrays import (
    Floats,
    Indices,
    Mask,
    safe_cholesky,
    tall_blocks,
    triangular_factor,
)
from bayeslin._core.threads import on_every_core
from bayeslin._families.base import Family
from bayeslin._model.blocks import Block


@dataclass(frozen=True, eq=False)
class Rows:
    """Coefficients are a vector of entries, over any leading axes. Here each term has one."""

    family: Family
    design: Floats
    y: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    trials: Floats | None = None
    # Rotating Normal rows leaves all but a few of them zero throughout. Those are only counted.
    omitted: float = 0
    # What the intercept is measured from, and the size of the linear predictor's variation.
    level: float = 0.0
    unit: float = 1.0
    # The value at which the family's scalar is held.
    scalar: Any = 1.0

    def __getitem__(self, rows: slice) -> Self:
        by_row = {name: getattr(self, name) for name in ("y", "weights", "offset", "trials")}
        kept = {name: each[rows] for name, each in by_row.items() if each is not None}
        return replace(self, design=np.ascontiguousarray(self.design[rows]), **kept)

    @cached_property
    def response(self) -> Floats:
        """A row of trials has the loss of its share of successes, that many times."""
        return self.y if self.trials is None else self.y / self.trials

    @cached_property
    def frequencies(self) -> Floats | None:
        if self.trials is None:
            return self.weights
        return self.trials if self.weights is None else self.weights * self.trials

    def _weighted(self, by_row: Any) -> Floats:
        return np.asarray(by_row if self.frequencies is None else by_row * self.frequencies)

    @cached_property
    def mean_curvature(self) -> float:
        """How many rows of weight and curvature 1 the average row is worth, or at most is."""
        at_level = self.predictor(np.zeros(self.size))
        curvatures = self.family.curvature(at_level, self.response, self.scalar)
        return float(self._weighted(np.maximum(curvatures, 1)).mean())

    @property
    def information(self) -> float:
        """About the loss's curvature in any one entry."""
        return self.mean_curvature * (len(self.design) + self.omitted)

    # Entries and terms.

    @property
    def size(self) -> int:
        return int(self.design.shape[1])

    def centred_on(self, terms: Mask) -> Self:
        """Where each term has a coefficient for every class, those of these terms sum to 0."""
        return self

    def by_entry(self, by_term: Any) -> Any:
        """A setting that all of a term's entries share."""
        return by_term

    def entries(self, terms: Floats) -> Floats:
        return terms

    def terms(self, entries: Floats) -> Floats:
        return entries

    def places_of(self, block: Block) -> Any:
        """Return the entries that make a block's PyMC variable, in that variable's shape."""
        return block.places

    def margins(self) -> tuple[Any, Floats, Indices]:
        """Return the margins that may not fall along a direction in which the loss falls for ever.

        They are a matrix, which takes the direction with its terms last; for each of its rows, the
        sign that it may have; and the row of the data that it comes from.
        """
        return self.design, self.family.falls_towards(self.response), np.arange(len(self.y))

    def idle_directions(self, chosen: Indices) -> Floats:
        """A unit row for each change of those entries that no data could see."""
        return np.empty((0, len(chosen)))

    # The loss.

    def shift(self, step: Floats) -> Floats:
        return np.asarray(step @ self.design.T)

    def predictor(self, coef: Floats) -> Floats:
        return self.shift(coef) if self.offset is None else self.shift(coef) + self.offset

    def losses(self, linear_predictor: Floats) -> Floats:
        return self._weighted(self.family.loss(linear_predictor, self.response, self.scalar))

    def loss_by_scalar(self, linear_predictor: Floats) -> Callable[[Floats], Any]:
        """Return the summed loss as a function of the scalar, which comes with shape (values, 1)."""
        if self.family.loss_uses_scalar:
            return lambda s: replace(self, scalar=s).losses(linear_predictor).sum(-1, keepdims=True)
        total = self.losses(linear_predictor).sum()
        return lambda s: total

    def total_loss(self, coef: Floats) -> Floats:
        """For each of many sets of coefficients."""
        linear_predictors = self.shift(coef)
        if self.offset is not None:
            linear_predictors += self.offset
        return self.family.total_loss(
            linear_predictors, self.response, self.frequencies, self.scalar
        )

    def gradients(self, linear_predictor: Floats) -> Floats:
        return self._weighted(self.family.gradient(linear_predictor, self.response, self.scalar))

    def curvatures(self, linear_predictor: Floats) -> Floats:
        return self._weighted(self.family.curvature(linear_predictor, self.response, self.scalar))

    def gradient(self, gradients: Floats) -> Floats:
        return np.asarray(gradients @ self.design)

    def small_change(self, gradients: Floats, curvatures: Floats, shift: Floats) -> float:
        """In the loss, to second order."""
        return float(shift @ (gradients + curvatures * shift / 2))

    def hessian(self, curvatures: Floats) -> Floats:
        return cross_products(self.design, curvatures)

    # The loss near a point as least squares:  |residual - root @ step|^2 / 2.

    @property
    def height(self) -> int:
        return len(self.design)

    def root_blocks(self, curvatures: Floats, chosen: Any = slice(None)) -> Iterator[Floats]:
        root = np.sqrt(curvatures)[:, None]
        return (self.design[b][:, chosen] * root[b] for b in tall_blocks(*self.design.shape))

    def _residuals(self, gradients: Floats, curvatures: Floats) -> Floats:
        return -gradients / np.sqrt(curvatures)

    def root(self, curvatures: Floats, chosen: Any = slice(None)) -> Floats:
        """A matrix A such that A'A is the Hessian in the chosen entries."""
        blocks = self.root_blocks(curvatures, chosen)
        return triangular_factor(blocks) if self.height > self.size + 1 else np.vstack([*blocks])

    def stable_least_squares(self, gradients: Floats, curvatures: Floats) -> tuple[Floats, Floats]:
        """The root and the residual, whose length is kept."""
        residuals = self._residuals(gradients, curvatures)

        def pieces() -> Iterator[Floats]:
            start = 0
            for block in self.root_blocks(curvatures):
                yield np.column_stack([block, residuals[start : start + len(block)]])
                start += len(block)

        both = triangular_factor(pieces()) if self.height > self.size else np.vstack([*pieces()])
        return both[:, :-1], both[:, -1]

    def least_squares(self, gradients: Floats, curvatures: Floats) -> tuple[Floats, Floats]:
        """The same up to a constant, through the Hessian where that is safe."""
        if self.height > self.size:
            factor = safe_cholesky(self.hessian(curvatures), worst=1e10)
            if factor is not None:
                return factor, -solve_triangular(factor, self.gradient(gradients), trans="T")
        return self.stable_least_squares(gradients, curvatures)


def cross_products(design: Floats, weights: Floats) -> Floats:
    def of_block(block: slice) -> Floats:
        piece = design[block] * np.sqrt(weights[block, None])
        return np.asarray(piece.T @ piece)

    return np.asarray(sum(on_every_core(of_block, tall_blocks(*design.shape))))
