"""What `compare` needs of a model. There are two implementations: linear models, and LDA."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np

from bayeslin._core.arrays import Floats
from bayeslin._core.design import Design
from bayeslin._core.parameters import Parameters
from bayeslin._core.problem import Problem
from bayeslin._model.description import Prior, PriorWords, describe_prior
from bayeslin._model.layout import TableLayout
from bayeslin._model.records import Draws, Mode, Point, Sampling, Solution
from bayeslin._model.scaling import Scaling

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

type Sampler[P: Parameters] = Callable[[P, Sampling], Draws[P]]


class Routes[P: Parameters](ABC):
    """The two routes from one problem: to its point estimate, and to its mode and posterior.

    Parameters called `chains` have leading axes of chain and draw, and `draws` have one.
    """

    # The template of the PyMC script that a report shows.
    script: ClassVar[str]
    # The cached properties that summarise the rows, and so hold at any penalty.
    _summaries: ClassVar[tuple[str, ...]]

    def __init__(self, problem: Problem, family: Any) -> None:
        self.problem, self.family = problem, family

    def on(self, problem: Problem) -> Self:
        """Return the routes of the same family for another problem."""
        return type(self)(problem, self.family)

    def at(self, lam: float) -> Self:
        """Return the routes at another penalty."""
        return self._on_same_rows(self.problem.at(lam))

    def for_sampling(self, sampling: Sampling) -> Self:
        """Return the routes with a prior on the penalty too, if that is to be learned."""
        if not sampling.learn_lam:
            return self
        return self._on_same_rows(self.problem.with_prior(learn_lam=True))

    @staticmethod
    def can_learn_lam(l1_ratio: float) -> bool:
        """Say whether the posterior can average over a penalty that has this L1 share."""
        return False

    def _on_same_rows(self, problem: Problem) -> Self:
        routes = self.on(problem)
        vars(routes).update({k: each for k, each in vars(self).items() if k in self._summaries})
        return routes

    @property
    def lam(self) -> float | None:
        """The one number that the penalty goes by; None if each term has a prior of its own."""
        return None if self.problem.stated else self.problem.penalty.lam

    @property
    def prior_code(self) -> str | None:
        """`GLM`'s argument for the stated priors: empty if there are none, None if it has no way."""
        stated = self.problem.stated
        return cast(str | None, stated.code(self.problem, self.family.scalar)) if stated else ""

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.of(self.problem)

    @property
    @abstractmethod
    def layout(self) -> TableLayout[P]: ...

    # The prior, and the penalty that it is.

    @property
    @abstractmethod
    def prior_words(self) -> PriorWords: ...

    @property
    @abstractmethod
    def is_penalised(self) -> bool:
        """Whether any term has a prior that is not flat."""

    @abstractmethod
    def penalty_by_term(self, estimate: P) -> Floats:
        """Return l1, l2 and the centre in the user's units, with shape (3, kept terms)."""

    def penalty_table(self, estimate: P) -> "pd.DataFrame":
        """Return the penalty on every term, for a loss with the weights as the user gave them."""
        l1, l2, centre = self.layout.widened(self.penalty_by_term(estimate))
        unit = self.problem.weight_unit
        return self.layout.term_labels().assign(l1=l1 * unit, l2=l2 * unit, centre=centre)

    def typical_scalar(self, draws: P) -> float | None:
        """Return the family's scalar as given, or else its median; None if there is none."""
        found = {**draws.scalars, **self.problem.known_scalars}.get(self.family.scalar)
        return None if found is None else float(np.median(found))

    def describe_prior(self, scalar: float | None) -> Prior:
        return describe_prior(self.problem, self.family, self.prior_words, scalar)

    # The point estimate.

    @abstractmethod
    def solutions(self, lams: Sequence[float], **options: Any) -> Iterator[Solution[P]]:
        """Yield the estimate at each penalty, each started from the one before."""

    def solve(self, **options: Any) -> Solution[P]:
        return next(self.solutions([self.problem.penalty.lam], **options))

    def estimate_notes(self, estimate: P) -> list[str]:
        """Return any signs that the model or a prior does not do what was meant."""
        return []

    def require_proper(self) -> None:
        """Refuse if some terms have a prior, and the rows cannot determine the others."""
        return

    @abstractmethod
    def held_out_losses(self, estimate: P, design: Design, y: Floats) -> Floats:
        """Return the loss by which cross-validation judges each row, for one trial."""

    def ridge_path(self) -> Any:
        """Return the closed form at every penalty, or None if there is none."""
        return None

    def zeroing_penalty(self) -> float | None:
        """Return the least penalty that sets every coefficient to zero, or None if none does."""
        return None

    # The PyMC model and its mode.

    @abstractmethod
    def pymc_model(self, with_mean: bool = False) -> "pm.Model":
        """Return the model that the user is handed, and that the verdict is about."""

    @abstractmethod
    def free_values(self, values: P) -> Point:
        """Return the PyMC model's free variables, over any leading axes."""

    @abstractmethod
    def from_free_values(self, free: Point) -> P:
        """Return the parameters, given what `free_values` returns."""

    @abstractmethod
    def point(self, values: P) -> Point:
        """Return the free variables transformed, as the PyMC model's `logp` takes them."""

    @property
    def coords(self) -> Mapping[str, Sequence[str]]:
        """The labels of any dimensions that only this model's free variables have."""
        return {}

    @abstractmethod
    def mode(self) -> Mode[P]:
        """Run `pm.find_MAP`, from a start that owes nothing to the estimate."""

    @abstractmethod
    def gaps_to_mode(
        self, density: Any, estimate: P, mode: Mode[P], prior_weights: Sequence[int]
    ) -> Iterator[float]:
        """Yield how far the gradient of a `LogDensity` at the estimate says that its mode is.

        There is one gap for each of the weights, by which the log prior is multiplied.
        """

    @abstractmethod
    def rounding_errors(self, mode: Mode[P]) -> tuple[float, float]:
        """Return the errors that rounding can leave in such a gap, and in the log density."""

    # The posterior.

    @property
    def needs_mode(self) -> bool:
        """Whether the posterior exists only if the joint mode does."""
        return True

    @abstractmethod
    def check_sampling(self, estimate: P, sampling: Sampling) -> None:
        """Refuse a posterior that does not exist, or is past a limit."""

    @abstractmethod
    def nuts(self, estimate: P, sampling: Sampling) -> Draws[P]:
        """Run NUTS on a tuned density. The estimate only says where to start."""

    @property
    @abstractmethod
    def direct(self) -> Sampler[P] | None:
        """A sampler that takes the same arguments and needs no gradients, if there is one."""

    @property
    @abstractmethod
    def slows_nuts(self) -> str:
        """Why NUTS would be far slower than the direct sampler; empty if it would not."""

    def oriented(self, chains: P, estimate: P) -> P:
        """Return the draws with any free sign settled as in the estimate."""
        return chains

    @abstractmethod
    def exact_quantiles(self, chains: P, estimate: P) -> Floats | None:
        """Return each draw's quantiles under the exact posterior, or None if that has no formula."""

    @abstractmethod
    def caveats(self, estimate: P, draws: P, prob: float) -> list[str]:
        """Return any warnings about the posterior's intervals."""

    # Rows, seen and unseen.

    @property
    def cells_per_row(self) -> int:
        """How many numbers one row takes in memory for each draw."""
        return len(self.layout.groups) or 1

    @property
    def observed(self) -> tuple[str, tuple[str, ...], Floats]:
        """The PyMC model's observed variable: its name, dimensions and values."""
        return "y", ("row",), self.problem.y

    @abstractmethod
    def expected(self, design: Design, draws: P) -> Floats:
        """Return one trial's mean response, with shape (rows, draws).

        Of two classes, that is the last one's probability. With more, the classes are a third axis.
        """

    def fitted(self, design: Design, estimate: P) -> Floats:
        """Return the same for the point estimate, without the axis of draws."""
        return self.expected(design, estimate)

    def by_class(self, expected: Floats) -> Floats:
        """Return what `expected` or `fitted` gave, with a last axis for each class that is shown."""
        return expected

    def predictive_interval(
        self, design: Design, expected: Floats, draws: P, prob: float, seed: int
    ) -> Floats | None:
        """Return the ends of each row's interval for a new response, or None for classes."""
        return None

    @abstractmethod
    def log_predictive(self, design: Design, y: Floats, draws: P) -> Floats:
        """Return log p(y | x), with shape (rows, draws)."""

    def log_joint(self, draws: P) -> Callable[[Any], Floats] | None:
        """Return a function from some rows to log p(x | y), or None if the model is for y alone."""
        return None

    def log_likelihood(self, draws: P) -> Callable[[Any], Floats]:
        """Return a function from some rows to the log-likelihood of one copy of each, by draw."""
        design, y = self.problem.design, self.problem.y
        return self.log_joint(draws) or (lambda at: self.log_predictive(design[at], y[at], draws))

    def left_out_exactly(self, row: int, estimate: P) -> tuple[float, float] | None:
        """Return a row's log density and mean given the other rows, or None without a formula."""
        return None

    @abstractmethod
    def log_prior(self, draws: P) -> Point:
        """Return each free variable's log prior, as `pm.compute_log_prior` gives it."""

    @abstractmethod
    def replicate(self, rows: Any, draws: P, rng: np.random.Generator) -> Floats:
        """Draw the observed variable afresh for some rows, with shape (draws, rows)."""

    # Words for a report.

    @property
    def table_remark(self) -> str:
        """What a reader of the table must know, if anything."""
        return ""

    @abstractmethod
    def formulas(self) -> tuple[str, str]:
        """Return what the estimate minimises, and the likelihood, in LaTeX."""

    @abstractmethod
    def remarks(self) -> list[str]:
        """Return sentences on the formulas' symbols, and on the priors that match no penalty."""
