"""The prior on all of a linear model's parameters, whether it matches a penalty or is stated.

Arrays here are by term: any intercept, and then the columns that the problem kept.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.problem import Problem
from bayeslin._priors.base import PriorFamily
from bayeslin._priors.noise import FlatLog, HalfCauchy, NoisePrior
from bayeslin._priors.stated import CoefficientPrior, Flat, Laplace, Normal


@dataclass(frozen=True, eq=False)
class Located:
    """One stated family on several terms, in the shape of a `PriorFamily`.

    Its scale is multiplied by sigma to `sigma_power`.
    """

    kind: type[CoefficientPrior] = Flat
    centre: Any = 0.0
    scale: Any = 1.0
    sigma_power: float = 0

    @property
    def name(self) -> str:
        return self.kind.__name__.lower()

    @property
    def penalty_power(self) -> float:
        return self.sigma_power * self.kind._degree

    def strengths(self, column_scale: Any) -> tuple[Any, Any]:
        return self.kind._strengths(self.scale / column_scale)

    def _scale(self, sigma: Any, column_scale: Any) -> Any:
        scale = self.scale / column_scale
        return scale * sigma**self.sigma_power if self.sigma_power else scale

    def distribution(self, name: str, sigma: Any, column_scale: Any, dims: Any) -> Any:
        centre = self.centre / column_scale if np.any(self.centre) else 0.0
        return self.kind._distribution(name, centre, self._scale(sigma, column_scale), dims)

    def log_density(self, values: Floats, sigma: Any, column_scale: Any) -> Any:
        distance = values - self.centre / column_scale
        return self.kind._log_density(distance, self._scale(sigma, column_scale))


@dataclass(frozen=True, eq=False)
class Block:
    """The terms that make one variable of the PyMC model."""

    variable: str
    places: Any
    prior: PriorFamily | Located

    @property
    def dim(self) -> str:
        return self.variable.replace("coef", "term")


@dataclass(frozen=True, eq=False)
class JointPrior:
    intercepts: int
    width: int
    blocks: tuple[Block, ...]
    noise: NoisePrior = field(default_factory=FlatLog)
    # If the penalty is learned, the prior on tau, which multiplies every block's scale.
    hyperprior: HalfCauchy | None = None

    @classmethod
    def of(
        cls,
        problem: Problem,
        parts: list[tuple[Mask, PriorFamily | Located]],
        intercept: Located | None = None,
        **others: Any,
    ) -> Self:
        """Each part is a prior and the columns that it is on."""
        intercepts = int(problem.fit_intercept)
        parts = [part for part in parts if part[0].any()] or parts[:1]
        if len(parts) == 1:
            blocks = [Block("coef", slice(intercepts, None), parts[0][1])]
        else:
            blocks, names = [], [prior.name.replace("-", "_") for _, prior in parts]
            for place, (on, prior) in enumerate(parts):
                # One family can come with and without a scale that depends on sigma.
                name = names[place] + str(names[:place].count(names[place]) or "")
                blocks.append(Block(f"{name}_coef", intercepts + np.flatnonzero(on), prior))
        blocks += [Block("intercept", 0, intercept or Located())] * intercepts
        return cls(intercepts, problem.width, tuple(blocks), **others)

    @classmethod
    def matching(cls, problem: Problem, family: PriorFamily) -> Self:
        """The prior that a penalty amounts to. Terms with a factor of 0 are flat."""
        if not family.penalty.lam:
            return cls.of(problem, [(np.ones(problem.width, dtype=bool), family)])
        penalised = problem.kept_factors > 0
        family = replace(family, factors=problem.scaled_factors[penalised])
        return cls.of(problem, [(penalised, family), (~penalised, Located())])

    @classmethod
    def learned(cls, problem: Problem, sizes: Floats) -> Self:
        """Normal or Laplace with scale sigma * tau. `sizes` are the sds of the penalised units.

        At tau's median, the coefficients add about as much variance as the noise does. On p
        standardised columns that median is 1 / sqrt(p).
        """
        kind, penalised = Laplace if problem.penalty.l1_ratio else Normal, problem.kept_factors > 0
        scale = problem.scaled_factors[penalised] ** (-1 / kind._degree)
        hyperprior = HalfCauchy(float(1 / np.linalg.norm(scale * sizes[penalised])))
        parts: Any = [(penalised, Located(kind, 0.0, scale, 1)), (~penalised, Located())]
        return cls.of(problem, parts, hyperprior=hyperprior)

    def about_zero(self) -> Self:
        """The prior on each term's distance from its centre."""
        blocks = (
            replace(block, prior=replace(block.prior, centre=0.0))
            if isinstance(block.prior, Located)
            else block
            for block in self.blocks
        )
        return replace(self, blocks=tuple(blocks))

    def coords(self, names: Sequence[Any]) -> dict[str, list[Any]]:
        """Where the columns have several families, the names along each one's dimension."""
        several = (block for block in self.blocks if block.variable.endswith("_coef"))
        return {b.dim: [names[place - self.intercepts] for place in b.places] for b in several}

    def padded(self, column_scale: Floats) -> Floats:
        return np.append(np.ones(self.intercepts), column_scale)

    def _by_term(self, value: Callable[[Block], Any], leading: tuple[int, ...] = ()) -> Floats:
        values = np.zeros((*leading, self.intercepts + self.width))
        for block in self.blocks:
            values[..., block.places] = value(block)
        return values

    def split(self, terms: Any) -> dict[str, Any]:
        """By variable of the PyMC model, over any leading axes."""
        return {block.variable: terms[..., block.places] for block in self.blocks}

    def joined(self, variables: Mapping[str, Any]) -> Floats:
        leading = np.shape(variables[self.blocks[0].variable])[:-1]
        return self._by_term(lambda block: variables[block.variable], leading)

    def centres(self, column_scale: Floats) -> Floats:
        return self._by_term(lambda block: block.prior.centre) / self.padded(column_scale)

    def strengths(self, column_scale: Floats, sigma: float = 1.0) -> tuple[Floats, Floats]:
        """l1 and l2 in  loss + l1 |w - centre| + l2 (w - centre)^2 / 2,  at that sigma."""
        scale, growth = self.padded(column_scale), sigma ** (2 - self.penalty_powers)
        l1 = self._by_term(lambda block: block.prior.strengths(scale[block.places])[0])
        l2 = self._by_term(lambda block: block.prior.strengths(scale[block.places])[1])
        return l1 * growth, l2 * growth

    @cached_property
    def penalty_powers(self) -> Floats:
        """The power of sigma that divides each term's part of the log density."""
        return self._by_term(lambda block: block.prior.penalty_power)

    @cached_property
    def sigma_powers(self) -> Floats:
        """The power of sigma in each term's normaliser."""
        return self._by_term(lambda block: block.prior.sigma_power)

    @cached_property
    def kinked(self) -> Mask:
        return self.strengths(np.ones(self.width))[0] > 0

    @cached_property
    def flat(self) -> Mask:
        return ~self.kinked & (self.strengths(np.ones(self.width))[1] == 0)

    @property
    def on_intercept(self) -> bool:
        return bool(self.intercepts and not self.flat[0])

    @property
    def sigma_moves_mode(self) -> bool:
        """Priors that match a penalty scale with sigma so that it does not."""
        return bool(np.any(self.penalty_powers[~self.flat] != 2))

    def log_density(self, terms: Floats, sigma: Any, column_scale: Floats, tau: Any = 1) -> Floats:
        """By draw and term. `sigma` and `tau` are numbers, or have one value for each draw."""
        scale, sigma = self.padded(column_scale) / np.reshape(tau, (-1, 1)), np.ravel(sigma)

        def of_block(block: Block) -> Any:
            by_draw = sigma if block.variable == "intercept" else sigma[:, None]
            return block.prior.log_density(terms[:, block.places], by_draw, scale[:, block.places])

        return self._by_term(of_block, terms.shape[:1])

    def lam(self, sigma: Any, tau: Any) -> Any:
        """The penalty that a learned tau amounts to: sigma / tau, or 1 / tau^2."""
        return sigma / tau if self.kinked.any() else 1 / tau**2

    def tau(self, sigma: Any, lam: Any) -> Any:
        return sigma / lam if self.kinked.any() else lam**-0.5
