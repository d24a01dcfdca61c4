"""What the Bayesian route is asked for, and what it returns."""

from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np

from bayeslin._core import limits
from bayeslin._core.arrays import Floats, Values
from bayeslin._core.errors import BayeslinError

SAMPLERS = ("nuts", "direct")


@dataclass(frozen=True)
class Sampling:
    sampler: str
    draws: int
    chains: int
    seed: int

    @classmethod
    def checked(cls, sampler: str, draws: int, chains: int, seed: Any) -> Self:
        """Without a seed, one is drawn here so that the run can be repeated."""
        if sampler not in SAMPLERS:
            raise BayeslinError(f"sampler must be 'nuts' or 'direct', not {sampler!r}.")
        limits.check_whole(draws, "draws", 10, limits.DRAWS)
        limits.check_whole(chains, "chains", 1, limits.CHAINS)
        if seed is None or isinstance(seed, np.random.Generator):
            seed = np.random.default_rng(seed).integers(2**31)
        limits.check_whole(seed, "seed", 0, 2**63)
        return cls(sampler, int(draws), int(chains), int(seed))

    @property
    def shape(self) -> tuple[int, int]:
        return self.chains, self.draws

    def check_size(self, values_per_draw: int) -> None:
        limits.check(
            self.chains * self.draws * values_per_draw,
            limits.POSTERIOR_VALUES,
            "posterior values (chains x draws x parameters)",
            "Ask for fewer draws or chains.",
        )


@dataclass(frozen=True)
class Draws:
    """Arrays that start with (chain, draw), in the user's units, over the kept columns."""

    values: Values
    stats: Values = field(default_factory=dict)


@dataclass(frozen=True)
class Mode:
    """What `pm.find_MAP` reached, in the user's units, over the kept columns."""

    values: Values
    # The largest violation of the optimality conditions, over the gradient's natural size.
    kkt_residual: float
    passes: int
    evaluations: int
    # The relative error in the coefficients that rounding alone can cause.
    attainable: float
    # Columns among which an L1 penalty can move weight at no cost.
    tied: tuple[str, ...] = ()


class Posterior(Protocol):
    """One class for each likelihood has these."""

    @property
    def has_direct(self) -> bool:
        """Whether `direct` can run."""

    def at(self, lam: float) -> Self:
        """The posterior at another penalty, without another pass over the data."""

    def mode(self) -> Mode:
        """Run `pm.find_MAP`."""

    def nuts(self, estimate: Values, sampling: Sampling) -> Draws:
        """Run NUTS in coordinates centred on the estimate."""

    def direct(self, estimate: Values, sampling: Sampling) -> Draws:
        """Draw exactly, or by Gibbs sampling from the estimate."""

    def exact_quantiles(self, values: Values) -> Floats | None:
        """Each draw's quantile under its exact marginal, or None if there is no closed form."""
