"""The records that solvers, mode searches and samplers take and return."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bayeslin._core import limits
from bayeslin._core.arrays import Floats, Indices
from bayeslin._core.errors import BayeslinError, listing
from bayeslin._core.parameters import Parameters

SAMPLERS = ("auto", "nuts", "direct", "pymc")
_PROBES = 5

# PyMC's own kind of point: a value for each of a model's free variables.
type Point = Mapping[str, Any]


@dataclass(frozen=True)
class Sampling:
    """The settings of one run of a sampler."""

    sampler: str
    draws: int
    chains: int
    seed: int
    # Whether the posterior averages over the penalty. None leaves that to `Inputs.with_defaults`.
    learn_lam: bool | None = False
    # Why this sampler ran, if it was not the one asked for by name.
    reason: str = ""
    # For LDA, whether the posterior averages over how far apart the class means are.
    learn_separation: bool = False

    @classmethod
    def checked(
        cls, sampler: str, draws: int, chains: int, seed: Any, learn_lam: bool | None = False
    ) -> Self:
        """Validate the user's settings for a sampler, and return them as a `Sampling`.

        Without a seed, one is drawn here so that the run can be repeated.
        """
        if sampler not in SAMPLERS:
            raise BayeslinError(f"sampler must be one of {listing(SAMPLERS)}, not {sampler!r}.")
        limits.check_whole(draws, "draws", 10, limits.DRAWS)
        limits.check_whole(chains, "chains", 1, limits.CHAINS)
        if seed is None or isinstance(seed, np.random.Generator):
            seed = np.random.default_rng(seed).integers(2**31)
        limits.check_whole(seed, "seed", 0, 2**63)
        if not isinstance(learn_lam, bool | np.bool_ | None):
            raise BayeslinError(f"learn_lam must be True, False or None, not {learn_lam!r}.")
        return cls(
            sampler,
            int(draws),
            int(chains),
            int(seed),
            None if learn_lam is None else bool(learn_lam),
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.chains, self.draws

    @property
    def probes(self) -> tuple[Indices, ...]:
        """The chain indices and the draw indices of a few evenly spaced draws.

        At those draws the sampler's log density is checked against the PyMC model's.
        """
        places = np.linspace(0, self.chains * self.draws - 1, _PROBES, dtype=int)
        return np.unravel_index(places, self.shape)

    def check_size(self, values_per_draw: int) -> None:
        """Raise an error if the draws would hold more numbers than the limit allows."""
        limits.check(
            self.chains * self.draws * values_per_draw,
            limits.POSTERIOR_VALUES,
            "posterior values (chains x draws x parameters)",
            "Ask for fewer draws or chains.",
        )


@dataclass(frozen=True)
class Draws[P: Parameters]:
    """What a sampler returns. The parameters in `chains` have leading axes (chain, draw)."""

    chains: P
    # The log density that the sampler targets, up to a constant and with no Jacobian, at the draws
    # that `Sampling.probes` picks.
    log_density: Floats
    # The sampler's statistics, each with shape (chains, draws), under ArviZ's names.
    statistics: Mapping[str, Any] = field(default_factory=dict)
    # The sampler that ran, the reason for it, and whether it replaced one that was asked for by
    # name.
    sampler: str = ""
    reason: str = ""
    is_fallback: bool = False

    def as_run(self, sampling: Sampling) -> Sampling:
        """Return the settings, updated with the sampler that really ran and the reason for it."""
        return replace(sampling, sampler=self.sampler, reason=self.reason)

    @property
    def notes(self) -> list[str]:
        """The reason that another sampler replaced the one asked for, if one did."""
        return [self.reason] if self.is_fallback else []


class Unsuited(Exception):
    """The direct sampler found that it does not suit this posterior. The message says why."""


@dataclass(frozen=True)
class Mode[P: Parameters]:
    """The posterior mode that `pm.find_MAP` reached, with diagnostics of the search."""

    parameters: P
    # The largest violation of the optimality conditions, over the gradient's natural size.
    kkt_residual: float
    # How often `pm.find_MAP` ran, and how often it evaluated the density.
    passes: int
    evaluations: int
    # The relative error in the coefficients that rounding alone can cause.
    attainable: float
    # Columns among which an L1 penalty can move weight at no cost.
    tied: tuple[str, ...] = ()
    # If the density has several peaks, the sigma at each, and a warning.
    peaks: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Solution[P: Parameters]:
    """A solver's point estimate, with its history and any caveats."""

    estimate: P
    # The objective and the largest optimality residual, at the start and after each step.
    history: Floats = field(default_factory=lambda: np.empty((0, 2)))
    # The reason that many estimates fit equally well; empty if the estimate is unique.
    ambiguity: str = ""
    notes: tuple[str, ...] = ()
    # The reason that there is no mode, or empty. Without one, the estimate is only somewhere to
    # start.
    missing: str = ""
