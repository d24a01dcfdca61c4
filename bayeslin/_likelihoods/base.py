"""What every likelihood states. The layers above ask these, and never which likelihood it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bayeslin._bayes.records import Draws, Mode, Point, Sampling
from bayeslin._bayes.scaling import Scaling
from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.design import Design
from bayeslin._core.parameters import Parameters
from bayeslin._core.problem import Penalty, Problem
from bayeslin._priors.base import PriorFamily
from bayeslin._priors.description import Prior
from bayeslin._priors.statement import Statement
from bayeslin._solvers.solution import Solution
from bayeslin._solvers.spectrum import Spectrum

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

    from bayeslin._bayes.log_density import LogDensity

TOLERANCE = 1e-6


@dataclass(frozen=True)
class Agreement:
    """How far another answer is from the estimate."""

    gap: float
    # By row of the table: the other answer, with any free sign or rotation settled as in the
    # estimate, and its distance from the estimate in the units of the gap.
    column: Floats
    differences: Floats
    notes: tuple[str, ...] = ()
    # What the gap leaves out: the intercept's distance beyond rounding, and a lasso's zeros.
    intercept_gap: float = 0.0
    same_zeros: bool = True
    # The relative distance between the two sigmas, if the estimate has one.
    sigma_gap: float = 0.0
    all_zero: bool = False
    # Whether the two answers predict alike, as they do if only rounding parts them.
    same_fit: bool = True


class Likelihood[P: Parameters](ABC):
    """A likelihood, on one problem's rows and with the prior that matches its penalty.

    Draws have leading axes of chain and draw where they are called `chains`, and otherwise one.
    """

    # What it is called in messages, and what its estimate and draws are held in.
    noun: ClassVar[str]
    parameters: type[P]
    priors: ClassVar[Sequence[type[PriorFamily]]]
    has_sigma: ClassVar[bool] = False
    has_classes: ClassVar[bool] = False
    has_counts: ClassVar[bool] = False
    # What the weights are if the response is a ratio of a count to them: "trials" or "offset".
    denominator_role: ClassVar[str] = ""
    # Why it takes no offset, if it takes none.
    no_offset: ClassVar[str] = ""
    # Whether each step of a sampler reads every row.
    reads_every_row: ClassVar[bool] = False
    # Whether the expected response is the linear predictor itself, and if its exponential has a
    # name, such as "odds ratio", that.
    is_additive: ClassVar[bool] = False
    ratio_name: ClassVar[str] = ""
    # For reports: what is measured on held-out rows, the figures in `plots` that are particular
    # to this likelihood, and the template of its PyMC script.
    held_out_loss: ClassVar[str] = "log-loss"
    figures: ClassVar[tuple[str, ...]]
    script: ClassVar[str]

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def at(self, lam: float) -> Self:
        """At another penalty. Cached properties carry over, so none may depend on the penalty."""
        return self._with(self.problem.at(lam))

    def _with(self, problem: Problem) -> Self:
        moved = type(self)(problem)
        vars(moved).update(vars(self), problem=problem)
        return moved

    def for_sampling(self, sampling: Sampling) -> Self:
        """With a prior on the penalty too, if that is to be learned."""
        return self._with(self.problem.with_prior(learn_lam=True)) if sampling.learn_lam else self

    @staticmethod
    def can_learn_lam(l1_ratio: float) -> bool:
        return False

    @classmethod
    def prior_for(cls, penalty: Penalty) -> PriorFamily:
        return next(family(penalty) for family in cls.priors if family.matches(penalty))

    @property
    def prior(self) -> PriorFamily:
        """The one that matches the penalty."""
        problem = self.problem
        if problem.factors is None:
            return replace(self.prior_for(problem.penalty), factors=1 / problem.weight_unit)
        penalty = problem.penalty if problem.kept_factors.any() else Penalty(0.0)
        return replace(self.prior_for(penalty), factors=problem.scaled_factors)

    @property
    def prior_words(self) -> PriorFamily | Statement:
        return self.problem.stated or self.prior

    @property
    def is_penalised(self) -> bool:
        """Whether any term has a prior that is not flat."""
        return bool(self.problem.penalty.lam and self.problem.width)

    @abstractmethod
    def penalty_at(self, estimate: P) -> "pd.DataFrame":
        """By term, in the user's units: l1, l2 and centre, at the estimate's sigma."""

    def reported_penalty(self, estimate: P) -> "pd.DataFrame":
        """Return `penalty_at` for a loss that has the weights as the user gave them."""
        return self.penalty_at(estimate) * [self.problem.weight_unit, self.problem.weight_unit, 1]

    def relative_weight_unit(self, weights: Floats) -> float:
        """Return the relative weight that counts as one row.

        Unequal weights make an estimate more variable. With this unit the rows count as Kish's
        effective sample size, sum(u)^2 / sum(u^2), which widens the intervals to match.
        """
        trials = 1 if self.problem.trials is None else self.problem.trials
        return float(np.average(weights, weights=weights * trials))

    def held(self, estimate: P) -> Mask:
        """The rows of the table that a kink in their prior holds at its centre."""
        return np.zeros(len(self.labels()), dtype=bool)

    @staticmethod
    def suits(values: Floats, counts: Any, is_text: bool) -> bool:
        """Whether the command fits it unasked, given a response's distinct values."""
        return False

    @staticmethod
    def is_called_for(problem: Problem) -> bool:
        """Whether it takes over from an estimator's usual likelihood."""
        return False

    def check_response(self) -> None:
        """Refuse values that the likelihood cannot give."""
        return

    def response_notes(self) -> list[str]:
        """Signs that the response calls for another likelihood."""
        return []

    # The point estimate.

    @abstractmethod
    def solutions(self, lams: Sequence[float]) -> Iterator[Solution[P]]:
        """The estimate at each penalty, each started from the one before."""

    def solve(self) -> Solution[P]:
        return next(self.solutions([self.problem.penalty.lam]))

    def estimate_notes(self, estimate: P) -> list[str]:
        """Signs that a prior does more than was meant."""
        return []

    def require_proper(self) -> None:
        """Refuse if some terms have a prior, and the rows cannot determine the others."""
        return

    @abstractmethod
    def held_out_losses(self, estimate: P, design: Design, y: Floats) -> Floats:
        """By row, for one trial."""

    def spectrum(self) -> Spectrum | None:
        """The closed form at every penalty, if there is one."""
        return None

    def zeroing_penalty(self) -> float | None:
        """The least penalty that sets every coefficient to zero, if any does."""
        return None

    # The Bayesian route.

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.of(self.problem)

    @abstractmethod
    def model(self) -> "pm.Model":
        """The model that the user is handed, and that the verdict is about."""

    @staticmethod
    @abstractmethod
    def distribution(name: str, first: Any, second: Any, /, **options: Any) -> Any: ...

    @abstractmethod
    def free_values(self, values: P) -> Point:
        """The model's free variables, over any leading axes."""

    @abstractmethod
    def from_free_values(self, free: Point) -> P: ...

    @property
    def coords(self) -> Mapping[str, Sequence[str]]:
        """The labels of any dimensions that only its own free variables have."""
        return {}

    def point(self, values: P) -> Point:
        """The free variables as the model's `logp` takes them, transformed."""
        return self.free_values(values)

    @abstractmethod
    def mode(self) -> Mode[P]:
        """Run `pm.find_MAP`, from a start that owes nothing to the estimate."""

    @abstractmethod
    def gaps_to_mode(
        self, density: "LogDensity", estimate: P, mode: Mode[P], prior_weights: Sequence[int]
    ) -> Iterator[float]:
        """How far the model's gradient says that its mode is, with its log prior weighted."""

    @abstractmethod
    def model_rounding(self, mode: Mode[P]) -> tuple[float, float]:
        """The errors that rounding can leave in such a gap, and in the model's log density."""

    @abstractmethod
    def check_sampling(self, estimate: P, sampling: Sampling) -> None:
        """Refuse a posterior that does not exist, or is past a limit."""

    @abstractmethod
    def nuts(self, estimate: P, sampling: Sampling) -> Draws[P]: ...

    @property
    def has_direct(self) -> bool:
        return False

    def direct(self, estimate: P, sampling: Sampling) -> Draws[P]:
        raise NotImplementedError

    @property
    def slows_nuts(self) -> str:
        """Why NUTS would be far slower than the direct sampler; empty if it would not."""
        return ""

    def oriented(self, chains: P, estimate: P) -> P:
        """With any free sign settled as in the estimate."""
        return chains

    def exact_quantiles(self, chains: P) -> Floats | None:
        """Each draw's quantile under its exact marginal, if that has a closed form."""
        return None

    # The comparison.

    @abstractmethod
    def agreement(self, estimate: P, other: P, tied: Sequence[str]) -> Agreement: ...

    @abstractmethod
    def labels(self) -> "pd.DataFrame":
        """The table's index, and any column that further names its rows."""

    def row_names(self) -> "pd.Index":
        """One distinct name for each row of the table."""
        return self.labels().index

    @abstractmethod
    def column(self, values: P) -> Floats:
        """In the order of the table's rows, over any leading axes."""

    @abstractmethod
    def foreign_column(self, coef: Floats, intercept: Any, estimate: P) -> Floats | None:
        """Another library's answer, given for every term, in this one's conventions."""

    @abstractmethod
    def spreads(self) -> Floats:
        """What to multiply each row of the table by to compare them; 0 for an intercept."""

    def reference_size(self, scaled: Floats) -> float:
        """What the gap is relative to: the largest of the coefficients times their spreads."""
        return float(np.abs(scaled).max())

    def identified(self, column: Floats) -> Floats:
        """Rows of the table, less any part that no data could tell."""
        return column

    def monitored(self, chains: P) -> Floats:
        """The table's rows and then any sigma and lam, by chain and draw."""
        return self.column(chains)

    def typical_sigma(self, draws: P) -> float | None:
        return None

    def stated_prior(self, sigma: float | None) -> Prior:
        return Prior._of(self.problem, self.prior, sigma)

    def caveats(self, estimate: P, draws: P, prob: float) -> list[str]:
        return []

    # Rows, seen and unseen.

    @property
    def cells_per_row(self) -> int:
        """How many numbers one row takes in memory for each draw."""
        return 1

    @property
    def observed(self) -> tuple[str, tuple[str, ...], Floats]:
        """The model's observed variable: its name, dimensions and values."""
        return "y", ("row",), self.problem.y

    @abstractmethod
    def predict(
        self, design: Design, estimate: P, draws: P, prob: float, seed: int
    ) -> Mapping[str, Any]:
        """Columns with an entry for each row."""

    @abstractmethod
    def expected(self, design: Design, draws: P) -> Floats:
        """One trial's mean response by row and draw. Of two classes it is the last one's
        probability, and with more, each has its own along a third axis."""

    @abstractmethod
    def fitted(self, design: Design, estimate: P) -> Floats:
        """The same for the point estimate, without the axis of draws."""

    @abstractmethod
    def log_predictive(self, design: Design, y: Floats, draws: P) -> Floats:
        """log p(y | x) by row and draw."""

    @abstractmethod
    def log_likelihood(self, draws: P) -> Callable[[Any], Floats]:
        """From some of the problem's rows to the density of one copy, by row and draw."""

    def log_score(self, rows: Any, draws: P) -> Floats | None:
        """log p(y | x) by row and draw, where that is not the log-likelihood."""
        return None

    def left_out_exactly(self, row: int, estimate: P) -> tuple[float, float] | None:
        """A row's log density and mean under the other rows' posterior, if they have a formula."""
        return None

    @abstractmethod
    def log_prior(self, draws: P) -> Point:
        """Of each free variable, as `pm.compute_log_prior` gives it."""

    @abstractmethod
    def replicate(self, rows: Any, draws: P, rng: np.random.Generator) -> Floats:
        """The observed variable drawn afresh, by draw and row."""

    # Words for a report.

    @property
    def table_remark(self) -> str:
        """What a reader of the table must know."""
        return ""

    @abstractmethod
    def formulas(self) -> tuple[str, str]:
        """In LaTeX: what the estimate minimises, and the likelihood."""

    @abstractmethod
    def change_words(
        self, response: str, middle: float, lower: float, upper: float
    ) -> tuple[str, str]:
        """What a change in the linear predictor does, and its interval."""

    @abstractmethod
    def remarks(self) -> list[str]:
        """Sentences on the formulas' symbols, and on the priors that match no penalty."""
