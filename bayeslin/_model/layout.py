"""The rows of a comparison's table, and how far two answers are from each other in them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.parameters import Parameters
from bayeslin._core.problem import Problem
from bayeslin._model.scaling import Scaling

if TYPE_CHECKING:
    import pandas as pd

# The largest gap between the MAP and the estimate that counts as agreement.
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
    # The relative distance between the two answers' scalars, if the estimate has one.
    scalar_gap: float = 0.0
    all_zero: bool = False
    # Whether the two answers predict alike, as they do if only rounding parts them.
    same_fit: bool = True


@dataclass(eq=False)
class TableLayout[P: Parameters](ABC):
    """The table has a row for each term, or for each term in each class or on each axis.

    It has the constant columns too, with a coefficient of 0. A `column` is an array with a value
    for each of its rows.
    """

    problem: Problem
    scaling: Scaling
    intercepts: int
    # What the terms are repeated for, "class" or "axis", and the names of those; or neither.
    group_kind: str = ""
    groups: Sequence[Any] = ()

    @abstractmethod
    def column(self, values: P) -> Floats:
        """Return the parameters in the order of the table's rows, over any leading axes."""

    @abstractmethod
    def foreign_column(self, coef: Floats, intercept: Any, estimate: P) -> Floats | None:
        """Return another library's answer, given for every term, in this one's conventions."""

    @abstractmethod
    def agreement(self, estimate: P, other: P, tied: Sequence[str]) -> Agreement:
        """Measure the gap. `tied` names columns among which an L1 penalty can move weight."""

    def widened(self, by_term: Any) -> Floats:
        """Put zeros back for the constant columns. The terms are on the last axis."""
        intercept, coef = np.split(by_term, [self.intercepts], axis=-1)
        return np.concatenate([intercept, self.problem.widen(coef)], axis=-1)

    def flattened(self, by_term: Any) -> Floats:
        """Return a column, given an array of shape (..., terms) or (..., groups, terms)."""
        wide = self.widened(by_term)
        return wide.reshape(*wide.shape[:-2], -1) if self.groups else wide

    def term_labels(self) -> "pd.DataFrame":
        """Return an empty table with one row for each term."""
        import pandas as pd

        terms = [self.problem.intercept_name] * self.intercepts + list(self.problem.terms)
        return pd.DataFrame(index=pd.Index(terms, name="term"))

    def labels(self) -> "pd.DataFrame":
        """Return the table's index, and any column that names each row's class or axis."""
        terms = self.term_labels()
        if not self.groups:
            return terms
        groups = [group for group in self.groups for _ in terms.index]
        return terms.loc[[*terms.index] * len(self.groups)].assign(**{self.group_kind: groups})

    def row_names(self) -> "pd.Index":
        """Return one distinct name for each row of the table."""
        labels = self.labels()
        if len(self.groups) < 2:
            return labels.index
        return (labels[self.group_kind].astype(str).to_numpy() + ": " + labels.index).rename("term")

    def spreads(self) -> Floats:
        """Return what to multiply each row of the table by to compare them; 0 for an intercept."""
        by_term = self.widened(np.pad(self.scaling.spread, (self.intercepts, 0)))
        return np.tile(by_term, len(self.groups) or 1)

    def reference_size(self, scaled: Floats) -> float:
        """Return what the gap is relative to, given the coefficients times their spreads."""
        return float(np.abs(scaled).max())

    def identified(self, column: Floats) -> Floats:
        """Remove from a column, over any leading axes, the part that no data could tell."""
        return column

    def is_at_prior_centre(self, estimate: P) -> Mask:
        """Mark the rows of the table that a kink in their prior holds at its centre."""
        return np.zeros(len(self.labels()), dtype=bool)

    def monitored(self, chains: P) -> Floats:
        """Return the table's rows and then any scalars, with shape (chains, draws, parameters)."""
        column = self.column(chains)
        return np.dstack([column, *chains.scalars.values()]) if chains.scalars else column
