"""A problem is data, a penalty and settings. Both routes start here and nowhere else."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeslin._core import limits
from bayeslin._core.arrays import Floats, Indices, Mask, blocks
from bayeslin._core.design import Design, Naming
from bayeslin._core.errors import BayeslinError, listing

INTERCEPT = "Intercept"
# The fields of a problem that may have a value for each row, beside X and y.
BY_ROW = ("weights", "offset", "trials", "groups")


@dataclass(frozen=True)
class Penalty:
    """l1 * |w|_1 + (l2 / 2) * |w|_2^2."""

    lam: float
    l1_ratio: float = 0.0

    @property
    def l1(self) -> float:
        return self.lam * self.l1_ratio

    @property
    def l2(self) -> float:
        return self.lam * (1 - self.l1_ratio)


@dataclass(frozen=True)
class Columns:
    """Where the columns sit and how much they vary.

    The solvers run on (X - centre) / spread, whatever the penalty, so that units never decide a
    rank or a stopping rule. The penalty applies to coef * column_scale. The Bayesian route
    measures the columns for itself, so that a mistake here cannot pass its check.
    """

    centre: Floats
    spread: Floats
    column_scale: Floats

    @classmethod
    def from_moments(cls, problem: "Problem", mean: Floats, variance: Floats) -> Self:
        sd = np.sqrt(variance)
        spread = sd if problem.fit_intercept else np.hypot(sd, mean)
        extreme = ~((spread < limits.MAGNITUDE) & (spread > 1 / limits.MAGNITUDE))
        if extreme.any():
            raise BayeslinError(
                f"The values in {listing(problem.named(extreme))} are too large or too small to "
                f"square. Change their units to bring them within {limits.MAGNITUDE:.0e} of 1."
            )
        centre = mean if problem.fit_intercept else np.zeros_like(mean)
        standardized = problem.standardize & (sd > 1e-12 * spread)
        return cls(centre, spread, np.where(standardized, sd, 1.0))

    @property
    def noise(self) -> Floats:
        """How much centring magnifies each column's rounding error."""
        return np.hypot(1, self.centre / self.spread)

    def scale(self, X: Floats) -> Floats:
        scaled = X - self.centre
        scaled /= self.spread
        return scaled

    @property
    def penalty_scale(self) -> Floats:
        """`column_scale` for the coefficients of the scaled columns."""
        return self.column_scale / self.spread


@dataclass(frozen=True, eq=False)
class Problem:
    """`X` holds only the columns that vary; `kept` marks them among `terms`.

    For a classifier `y` holds positions in `classes`.
    """

    X: Floats
    y: Floats
    terms: tuple[str, ...]
    kept: Mask
    classes: tuple[Any, ...]
    penalty: Penalty
    fit_intercept: bool
    standardize: bool
    # The value of the family's scalar, such as sigma, by its name; empty if that is unknown.
    known_scalars: Mapping[str, float]
    # Whether a constant column is set aside even without an intercept.
    ignore_constant: bool = False
    # What multiplies `lam` for each of `terms`, if not 1.
    factors: Floats | None = None
    # The `Statement` of the priors, if the user gave them in place of a penalty.
    stated: Any = None
    # Whether the posterior averages over the penalty.
    learn_lam: bool = False
    # The value in each column that was set aside. It is not saved.
    constants: Floats | None = None
    # Each row's weight as given, which is above 0; what is added to its linear predictor; of
    # how many trials its y is the successes; and a code for the rows that are held out with it.
    weights: Floats | None = None
    offset: Floats | None = None
    trials: Floats | None = None
    groups: Indices | None = None
    # "frequencies" or "relative"; or "unknown", which a point estimate treats as relative.
    weights_are: str = "frequencies"
    # The weight that counts as one row. It divides the weights and the penalty alike, so it leaves
    # the estimate where it is. It is 1 for frequencies.
    weight_unit: float = 1.0
    # By class, what multiplies a row's log-likelihood without making more rows of it.
    class_weights: Floats | None = None
    # If rows that count for nothing were dropped, this marks the others. These two are not saved.
    used: Mask | None = None
    naming: Naming = field(default_factory=Naming)

    @classmethod
    def of(cls, X: Floats, *, fit_intercept: bool, **fields: Any) -> Self:
        """Set aside the columns that carry no information."""
        level = X[0] if fit_intercept or fields.get("ignore_constant") else np.zeros(X.shape[1])
        # A few rows clear most columns, which saves a pass over the data.
        kept = _differs(X[:: max(len(X) // 16, 1)], level)
        for column in np.flatnonzero(~kept):
            kept[column] = _differs(X[:, column], level[column])
        varying = X if kept.all() else X[:, kept]
        return cls(
            X=varying, kept=kept, fit_intercept=fit_intercept, constants=X[0, ~kept], **fields
        )

    @property
    def rows(self) -> int:
        return len(self.X)

    @property
    def has_relative_weights(self) -> bool:
        return self.weights_are != "frequencies"

    @cached_property
    def scaled_weights(self) -> Floats | None:
        """How many rows each row counts as; None if there are no weights."""
        return None if self.weights is None else self.weights / self.weight_unit

    @cached_property
    def row_weights(self) -> Floats | None:
        """What multiplies each row's log-likelihood."""
        by_class = None if self.class_weights is None else self.class_weights[self.labels]
        return _product(self.scaled_weights, by_class)

    @cached_property
    def frequencies(self) -> Floats | None:
        """How many single observations each row stands for; None if each stands for one."""
        return _product(self.row_weights, self.trials)

    @cached_property
    def observations(self) -> Floats:
        """How many single observations each row stands for, leaving out any weights by class."""
        found = _product(self.scaled_weights, self.trials)
        return np.ones(self.rows) if found is None else found

    def copies(self, most: int) -> Indices:
        """Return rows in proportion to their weights: as many as they count for, up to `most`."""
        weights = np.ones(self.rows) if self.scaled_weights is None else self.scaled_weights
        total = weights.sum()
        size = min(max(round(total), self.rows), most)
        return np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) * total / size)

    @cached_property
    def count(self) -> float:
        """The n of every formula."""
        return self.rows if self.frequencies is None else float(self.frequencies.sum())

    @property
    def total_weight(self) -> float:
        """The n by which other libraries scale a penalty: the sum of the weights as given."""
        return self.count * self.weight_unit

    @cached_property
    def left_out_weights(self) -> Floats | None:
        """The part of `row_weights` that leave-one-out removes.

        That is one copy of a row with a frequency, and the whole of a row with a relative weight.
        """
        if self.weights is None or self.row_weights is None or self.has_relative_weights:
            return self.row_weights
        return self.row_weights / np.maximum(self.weights, 1)

    def weighted(self, values: Floats, rows: Any = slice(None), power: float = 1) -> Floats:
        """Those rows' values times their frequencies, or a power of them."""
        if self.frequencies is None:
            return values
        return np.asarray((values.T * self.frequencies[rows] ** power).T)

    def mean(self, values: Floats) -> Any:
        if self.frequencies is None:
            return values.mean(axis=0)
        return self.frequencies @ values / self.count

    def sd(self, values: Floats) -> Any:
        return np.sqrt(self.mean((values - self.mean(values)) ** 2))

    @cached_property
    def response(self) -> Floats:
        """y for each trial."""
        return self.y if self.trials is None else self.y / self.trials

    @cached_property
    def y_less_offset(self) -> Floats:
        return self.y if self.offset is None else self.y - self.offset

    @property
    def design(self) -> Design:
        return Design(self.X, self.offset, self.trials)

    @property
    def width(self) -> int:
        return int(self.X.shape[1])

    @property
    def kept_factors(self) -> Floats:
        """The user's penalty factor for each of X's columns."""
        return np.ones(self.width) if self.factors is None else self.factors[self.kept]

    @property
    def scaled_factors(self) -> Floats:
        """What multiplies `lam` for each of X's columns, beside a loss that has `row_weights`."""
        return self.kept_factors / self.weight_unit

    def penalty_strengths(self, column_scale: Floats) -> tuple[Floats, Floats]:
        """Return each column's l1 and l2, in the penalty  l1 |w| + l2 w^2 / 2."""
        l1, l2 = self.penalty.l1 * self.scaled_factors, self.penalty.l2 * self.scaled_factors
        return l1 * column_scale, l2 * column_scale**2

    @property
    def intercept_name(self) -> str:
        return f"({INTERCEPT})" if INTERCEPT in self.terms else INTERCEPT

    @cached_property
    def labels(self) -> Indices:
        return self.y.astype(np.intp)

    @cached_property
    def counts(self) -> Any:
        return np.bincount(self.labels, self.frequencies, minlength=len(self.classes))

    @cached_property
    def columns(self) -> Columns:
        total, squares = np.zeros(self.width), np.zeros(self.width)
        with np.errstate(over="ignore", invalid="ignore"):
            rough = self.mean(self.X)
            for block in blocks(*self.X.shape):
                centred = self.X[block] - rough
                weighted = self.weighted(centred, block)
                total += weighted.sum(axis=0)
                squares += np.einsum("ij,ij->j", weighted, centred)
            shift = total / self.count
            variance = np.maximum(squares / self.count - shift**2, 0)
            return Columns.from_moments(self, rough + shift, variance)

    def at(self, lam: float) -> Self:
        """The same problem at another penalty, keeping what is known of the data."""
        return self.with_prior(penalty=Penalty(float(lam), self.penalty.l1_ratio))

    def with_prior(self, **changes: Any) -> Self:
        moved = replace(self, **changes)
        vars(moved).update({**vars(self), **vars(moved)})
        return moved

    def detached(self) -> Self:
        """With its own copy of the data, which later edits to the user's arrays cannot reach."""
        return self.on_rows(np.arange(self.rows), used=self.used, naming=self.naming)

    def _by_row(self, rows: Any) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in ("y", *BY_ROW)}
        return {name: values[rows] for name, values in given.items() if values is not None}

    def on_rows(self, rows: Any, **changes: Any) -> Self:
        """With every column, even one that no longer varies."""
        fields = {"X": self.X[rows], "used": None, "naming": Naming(), **self._by_row(rows)}
        return replace(self, **(fields | changes))

    def subset(self, rows: Indices, weights: Floats | None = None) -> "Problem":
        """The problem on some of the rows, over the columns that this one kept."""
        settings = (
            "classes",
            "penalty",
            "fit_intercept",
            "standardize",
            "known_scalars",
            "ignore_constant",
            "class_weights",
            "weights_are",
            "weight_unit",
        )
        by_row = self._by_row(rows)
        if weights is not None:
            by_row["weights"] = weights
        return self.of(
            self.X[rows],
            **by_row,
            terms=self.named(),
            factors=None if self.factors is None else self.kept_factors,
            **{name: getattr(self, name) for name in settings},
        )

    def by_outcome(self) -> Self:
        """With trials as weights: a row for each one's successes, and one for its failures."""
        assert self.trials is not None
        copies = np.append(self.y, self.trials - self.y)
        if self.weights is not None:
            copies = copies * np.tile(self.weights, 2)
        places = np.flatnonzero(copies)
        y, weights = 1.0 * (places < self.rows), copies[places]
        return self.on_rows(places % self.rows, y=y, trials=np.ones(len(y)), weights=weights)

    def unpenalised(self, columns: Mask, fit_intercept: bool) -> Self:
        """The problem on some of X's columns, with no penalty or prior."""
        return replace(
            self,
            X=self.X[:, columns],
            terms=self.named(columns),
            kept=self.kept[self.kept][columns],
            fit_intercept=fit_intercept,
            penalty=Penalty(0.0),
            factors=None,
            stated=None,
            learn_lam=False,
        )

    def named(self, chosen: Mask | Indices | slice = slice(None)) -> tuple[str, ...]:
        """The names of some of X's columns."""
        return tuple(self.terms[index] for index in np.flatnonzero(self.kept)[chosen])

    def widen(self, values: Floats, axis: int = -1) -> Floats:
        """Put zeros back for the columns that were set aside."""
        if self.kept.all():
            return values
        moved = np.moveaxis(values, axis, -1)
        full = np.zeros((*moved.shape[:-1], len(self.kept)))
        full[..., self.kept] = moved
        return np.moveaxis(full, -1, axis)

    @property
    def notes(self) -> tuple[str, ...]:
        constant = [term for term, kept in zip(self.terms, self.kept, strict=True) if not kept]
        if not constant:
            return ()
        note = f"Ignored because constant, with a coefficient of 0: {listing(constant)}."
        return (f"{note} Any prior stated there is dropped too." if self.stated else note,)


def _product(first: Floats | None, second: Floats | None) -> Floats | None:
    if first is None or second is None:
        return second if first is None else first
    return first * second


def _differs(values: Floats, level: Floats) -> Any:
    """Whether a column departs from a level by more than the rounding of its last bits."""
    return np.any(np.abs(values - level) > 4 * np.spacing(np.abs(level)), axis=0)
