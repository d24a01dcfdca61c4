"""Summarise each important column's effect as one contrast that a report can put in a sentence.

The contrast is in the linear predictor, or with more than two classes in a class's probability.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._comparison import summaries
from bayeslin._comparison.effects import OriginalColumns, expected, summary
from bayeslin._comparison.record import Record
from bayeslin._core.arrays import Floats, Mask, interval

# At most this many columns are examined, chosen by their largest terms.
_CANDIDATES = 12


@dataclass(frozen=True)
class Change:
    """The posterior effect of moving one column from `start` to `end`, with the others fixed."""

    column: str
    # This is "step" for a linear effect, where `end` is the step; "levels" for a category or a
    # column with two values; "curve" for a nonlinear effect; or "classes" for over two classes.
    kind: str
    start: Any
    end: Any
    # The posterior median of the effect, and its interval.
    median: float
    lower: float
    upper: float
    # This ranks the columns. It is the sd of the column's part in the linear predictor, or for
    # "classes" the summed absolute change in their probabilities.
    size: float
    # Whether the effect differs between rows, so that this is an average.
    interacts: bool
    # The other levels that clearly differ from the first; and where a curve turns, if it does.
    others: tuple[Any, ...] = ()
    turn: float | None = None
    # Among many classes, the one whose probability gains most, and the one that loses most.
    classes: tuple[str, ...] = ()

    @property
    def is_clear(self) -> bool:
        """Whether the interval excludes 0."""
        return self.lower > 0 or self.upper < 0


def _term_importance(record: Record) -> tuple[Floats, Mask]:
    """Return each term's importance, and a mask of the terms whose interval excludes 0.

    With several classes or axes, a term has its largest importance, and is marked if any of its
    intervals excludes 0. Importance is the size of the coefficient times its column's spread, and
    decides what a report mentions first.
    """
    table, first = summary(record), record.layout.intercepts
    by_table_row = [summaries.importance(record), table["lower"] * table["upper"] > 0]
    largest = np.reshape(by_table_row, (2, -1, first + len(record.problem.terms))).max(axis=1)[
        :, first:
    ]
    return largest[0], largest[1] > 0


def leading_changes(record: Record) -> list[Change]:
    """Return the effects that a report puts into words: one for each of the most important columns.

    Each `Change` is the posterior effect of moving that column between two values. Those whose
    interval excludes 0 come first, and within each group the largest.
    """
    columns, terms = OriginalColumns.of(record), len(record.problem.terms)
    first = record.layout.intercepts
    draws = record.layout.column(record.draws)[:, first : first + terms][:, record.problem.kept]
    weights, excludes_zero = _term_importance(record)
    weights = weights + weights.max(initial=0) * excludes_zero
    sizes = {name: weights[places].max(initial=0) for name, places in columns.terms.items()}
    names = sorted(filter(sizes.__getitem__, sizes), key=sizes.__getitem__, reverse=True)
    columns_per_term = np.bincount(
        [place for places in columns.terms.values() for place in places], minlength=terms
    )
    changes = [
        _probability_change(OriginalColumns.of(record, 300), name)
        if len(record.problem.classes) > 2
        else _predictor_change(
            columns, name, draws, bool(columns_per_term[columns.terms[name]].max() > 1)
        )
        for name in names[:_CANDIDATES]
    ]
    return sorted(changes, key=lambda change: (not change.is_clear, -change.size))


def interactions(record: Record) -> list[tuple[str, ...]]:
    """Return the columns in each interaction term whose interval excludes 0, the largest first.

    A report uses them to say which effects depend on each other.
    """
    columns, terms = OriginalColumns.of(record, 2), len(record.problem.terms)
    columns_by_term: list[list[str]] = [[] for _ in range(terms)]
    for name, places in columns.terms.items():
        for place in places:
            columns_by_term[place].append(name)
    weights, excludes_zero = _term_importance(record)
    order = np.argsort(-weights)
    return list(
        dict.fromkeys(
            tuple(columns_by_term[k]) for k in order if excludes_zero[k] and columns_by_term[k][1:]
        )
    )


def _typical_values(observed: Floats, weights: Floats) -> Floats:
    """Return a column's distinct weighted percentiles from the 5th to the 95th, in steps of 5.

    They are rounded so that a sentence can quote them exactly.
    """
    quantiles = np.quantile(
        observed, np.linspace(0.05, 0.95, 19), method="inverted_cdf", weights=weights
    )
    if len(np.unique(quantiles)) < 3:  # Nearly all the rows have one value.
        quantiles = np.quantile(np.unique(observed), np.linspace(0, 1, 19), method="nearest")
    quantiles = quantiles.round(2 - int(np.floor(np.log10(np.ptp(quantiles)))))
    return np.unique(quantiles.clip(observed.min(), observed.max()))


def _weighted_sd(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(np.cov(values, aweights=weights, ddof=0)))


def _probability_change(columns: OriginalColumns, column: str) -> Change:
    """Return a column's effect on the class probabilities, for a model with over two classes.

    No single linear predictor describes such a model. So this finds the value that shifts the
    probabilities most from those at the column's first or low value, and summarises the class that
    gains most.
    """
    record = columns.record
    values = columns.grid(column)
    if not columns.is_discrete(column):
        values = _typical_values(columns.observed(column), record.problem.observations)[
            [0, -1]
        ].tolist()
    drawn = expected(columns, column, values, record.chains.pooled(500))[1]
    differences = drawn - drawn[0]
    means = differences.mean(axis=1)
    place = int(np.abs(means).sum(axis=1).argmax())
    gains, loses = int(means[place].argmax()), int(means[place].argmin())
    change, names = differences[place, :, gains], record.problem.classes
    lower, upper = interval(change, record.prob)
    median, size = float(np.median(change)), float(np.abs(means[place]).sum())
    result = Change(column, "classes", values[0], values[place], median, lower, upper, size, True)
    return replace(result, classes=(str(names[gains]), str(names[loses])))


def _predictor_change(
    columns: OriginalColumns, column: str, draws: Floats, interacts: bool
) -> Change:
    """Return one contrast that summarises a column's effect on the linear predictor.

    A category's first level is compared with the one that differs most from it, preferring those
    whose interval excludes 0. A linear effect is given for one round step, and a curve between its
    lowest and highest points. `draws` holds the coefficients, with shape (draws, kept terms).
    """
    observed, levels, prob = columns.observed(column), columns.levels(column), columns.record.prob
    weights = columns.record.problem.observations
    if levels:
        grid = np.arange(len(levels), dtype=float)
    else:
        grid = (
            np.unique(observed)
            if columns.is_discrete(column)
            else _typical_values(observed, weights)
        )
    values: list[Any] = list(levels or grid.tolist())
    if not interacts and columns.record.source.offset_values is None:  # Every row changes alike.
        columns = replace(
            columns, values=columns.values[:1], rows=columns.rows[:1], observations=np.ones(1)
        )
    # The offset is one more term, whose coefficient is 1.
    means = (design.averaged(shares) for design, shares in columns.designs(column, values))
    rows = np.array([np.append(mean.X, mean.offset or 0) for mean in means])
    draws = np.column_stack([draws, np.ones(len(draws))])
    rows, others, turn = rows - rows[0], [], None
    curve, slopes = rows @ draws.mean(axis=0), rows[-1] / (np.ptp(grid) or 1)
    nonlinearity = np.abs(rows - np.outer(grid - grid[0], slopes))
    if levels or len(values) == 2:
        lower, upper = interval(draws @ rows.T, prob)
        is_clear = lower * upper > 0
        place, *rest = np.lexsort((-np.abs(curve), ~is_clear))
        others = [values[k] for k in rest if is_clear[k]]
        kind, start, end, difference = "levels", values[0], values[place], rows[place]
    elif np.all(nonlinearity <= 1e-6 * np.abs(rows).max(axis=0)):
        # A step of one unit, unless that is far from the column's own scale.
        sd = _weighted_sd(observed, weights) or 1.0
        step = 1.0 if 0.7 <= sd < 30 else float(10 ** np.floor(np.log10(sd)))
        kind, start, end, difference = "step", 0.0, step, step * slopes
    else:
        low, high = sorted([int(curve.argmin()), int(curve.argmax())])
        kind, start, end, difference = "curve", values[low], values[high], rows[high] - rows[low]
        # A turn counts if the curve clearly comes back, towards the end that the change leaves out.
        for at, edge in ((low, 0), (high, -1)):
            if np.prod(interval(draws @ (rows[edge] - rows[at]), prob)) > 0:
                turn = values[at]
    change, size = draws @ difference, _weighted_sd(np.interp(observed, grid, curve), weights)
    lower, upper = interval(change, prob)
    median = float(np.median(change))
    return Change(column, kind, start, end, median, lower, upper, size, interacts, (*others,), turn)
