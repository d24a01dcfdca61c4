"""The prior on a linear predictor's terms, as blocks of terms that share a distribution.

Arrays have terms on their last axis: any intercept, and then the columns that the problem kept.
A mapping `scalars` gives values by name, which must broadcast against such arrays. A scalar that it
leaves out counts as 1.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeslin._core.arrays import Floats, Indices, Mask
from bayeslin._core.problem import Problem
from bayeslin._priors.coefficients import CoefficientPrior, Flat

type Scalars = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Scale:
    """A scale for each of a block's terms, and the powers of the scalars that multiply it.

    Ridge has the powers {"sigma": 1}, and the lasso {"sigma": 2}.
    """

    values: Any
    powers: Mapping[str, float]

    def at(self, scalars: Scalars) -> Any:
        used = ((scalars[name], power) for name, power in self.powers.items() if name in scalars)
        return math.prod((value**power for value, power in used if power), start=self.values)


@dataclass(frozen=True, eq=False)
class Block:
    """The terms that make one variable of the PyMC model."""

    places: Indices
    # The distribution, standardised. It takes one scale for each of its factors.
    prior: CoefficientPrior = Flat()  # noqa: RUF009
    scales: tuple[Scale, ...] = ()
    centre: Any = 0.0
    variable: str = "coef"

    @property
    def dim(self) -> str:
        """The name of the variable's dimension."""
        return self.variable.replace("coef", "term")

    @property
    def factors(self) -> list[tuple[CoefficientPrior, Scale]]:
        return list(zip(self.prior._factors, self.scales, strict=False))

    def scales_at(self, scalars: Scalars) -> list[Any]:
        return [scale.at(scalars) for _, scale in self.factors]


@dataclass(frozen=True, eq=False)
class JointPrior:
    """The blocks of the columns, and last that of any intercept."""

    intercepts: int
    width: int
    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, problem: Problem, blocks: Sequence[Block], intercept: Block | None = None) -> Self:
        """Name the blocks as PyMC variables. They come with places among the problem's columns."""
        intercepts, named = int(problem.fit_intercept), []
        blocks = [block for block in blocks if block.places.size] or blocks[:1]
        kinds = [block.prior._name.lower() for block in blocks]
        for k, block in enumerate(blocks):
            # One distribution can come with and without a scale that depends on sigma.
            name = f"{kinds[k]}{kinds[:k].count(kinds[k]) or ''}_coef" if kinds[1:] else "coef"
            named.append(replace(block, places=intercepts + block.places, variable=name))
        named += [replace(intercept or Block(np.arange(1)), variable="intercept")] * intercepts
        return cls(intercepts, problem.width, tuple(named))

    def rescaled(self, column_scale: Floats) -> Self:
        """Return the prior on w, if this one is on w * column_scale."""

        def divided(block: Block) -> Block:
            by = self.padded(column_scale)[block.places]
            scales = tuple(replace(scale, values=scale.values / by) for scale in block.scales)
            return replace(block, scales=scales, centre=block.centre / by)

        return replace(self, blocks=tuple(map(divided, self.blocks)))

    def about_zero(self) -> Self:
        """Return the prior on each term's distance from its centre."""
        return replace(self, blocks=tuple(replace(block, centre=0.0) for block in self.blocks))

    def coords(self, names: Sequence[Any]) -> dict[str, list[Any]]:
        """Return the columns' names along each block's dimension, if there are several blocks."""
        several = (block for block in self.blocks if block.variable.endswith("_coef"))
        return {b.dim: [names[place - self.intercepts] for place in b.places] for b in several}

    def padded(self, by_column: Floats) -> Floats:
        """Put a 1 for any intercept before the columns' values."""
        return np.append(np.ones(self.intercepts), by_column)

    def split(self, terms: Any) -> dict[str, Any]:
        """Return the values of each of the PyMC model's variables, over any leading axes."""
        return {
            block.variable: terms[..., 0 if block.variable == "intercept" else block.places]
            for block in self.blocks
        }

    def joined(self, variables: Mapping[str, Any]) -> Floats:
        """Return the terms, given what `split` returns."""
        by_block = {name: np.expand_dims(each, -1) for name, each in variables.items()}
        return self._by_term(
            lambda b: (by_block if b.variable == "intercept" else variables)[b.variable]
        )

    def _by_term(self, value: Callable[[Block], Any]) -> Floats:
        """Gather a value from each block, over whatever leading axes those have."""
        parts = list(map(value, self.blocks))
        leading = np.broadcast_shapes(*(np.shape(part)[:-1] for part in parts))
        gathered = np.zeros((*leading, self.intercepts + self.width))
        for block, part in zip(self.blocks, parts, strict=True):
            gathered[..., block.places] = part
        return gathered

    def _summed(self, distances: Any, scalars: Scalars, value: Callable[..., Any]) -> Floats:
        """Add up `value(prior, z, scale)` over the factors of each term's prior."""
        distances = distances + np.zeros(self.intercepts + self.width)

        def of_block(block: Block) -> Any:
            pairs = ((prior, scale.at(scalars)) for prior, scale in block.factors)
            return sum(value(p, distances[..., block.places] / scale, scale) for p, scale in pairs)

        return self._by_term(of_block)

    def penalties(self, distances: Any, scalars: Scalars) -> Floats:
        """Return how far each term's log density falls at that distance from its centre."""
        return self._summed(distances, scalars, lambda prior, z, _: prior._penalty(z))

    def strengths(self, distances: Any, scalars: Scalars) -> tuple[Floats, Floats]:
        """Return the l1 and l2 that touch each term's penalty from above at those distances."""
        return (
            self._summed(distances, scalars, lambda p, z, scale: p._strengths(z)[0] / scale),
            self._summed(distances, scalars, lambda p, z, scale: p._strengths(z)[1] / scale**2),
        )

    def log_normalisers(self, scalars: Scalars) -> Floats:
        return self._by_term(lambda block: block.prior._log_normaliser(*block.scales_at(scalars)))

    def log_density(self, terms: Floats, scalars: Scalars) -> Floats:
        """Return each term's log density, as PyMC would."""
        zero = np.zeros_like(terms)
        return zero - self.penalties(terms - self.centres, scalars) - self.log_normalisers(scalars)

    def powers_of(self, scalar: str) -> Floats:
        """Return the power of a scalar in each term's last scale."""
        return self._by_term(lambda b: b.scales[-1].powers.get(scalar, 0) if b.factors else 0)

    @cached_property
    def centres(self) -> Floats:
        return self._by_term(lambda block: block.centre)

    @cached_property
    def is_kinked(self) -> Mask:
        """Mark the terms whose penalty has a kink at its centre, where the mode can rest."""
        return self.strengths(0.0, {})[0] > 0

    @cached_property
    def is_flat(self) -> Mask:
        return self._by_term(lambda block: not block.factors).astype(bool)

    @property
    def factors(self) -> list[tuple[CoefficientPrior, Scale]]:
        """Every factor of every block that has a term."""
        return [factor for block in self.blocks if block.places.size for factor in block.factors]

    @property
    def is_l1_or_l2(self) -> bool:
        """Whether `strengths` are the penalty itself, and so the same at every distance."""
        return all(prior._degree for prior, _ in self.factors)

    @property
    def on_intercept(self) -> bool:
        """Whether there is an intercept, and its prior is not flat."""
        return bool(self.intercepts and not self.is_flat[0])
