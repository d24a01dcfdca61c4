"""For each column that matters, one change in it, and what that does to the linear predictor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._comparison import summaries
from bayeslin._comparison.effects import OriginalColumns, expected, summary
from bayeslin._comparison.record import Record
from bayeslin._core.arrays import Floats, Mask, interval

# So many columns are looked at closely, chosen by their largest terms.
_CANDIDATES = 12


@dataclass(frozen=True)
class Change:
    column: str
    # "step" for a straight line, whose `end` is the step; "levels"; "curve"; or "classes".
    kind: str
    start: Any
    end: Any
    # The median of the change, and its interval.
    middle: float
    lower: float
    upper: float
    # The sd of the column's part in the linear predictor.
    size: float
    interacts: bool
    # The other levels that clearly differ from the first; and where a curve turns, if it does.
    others: tuple[Any, ...] = ()
    turn: float | None = None
    # Among many classes, the one whose probability gains most, and the one that loses most.
    classes: tuple[str, ...] = ()

    @property
    def is_clear(self) -> bool:
        return self.lower > 0 or self.upper < 0


def _intercepts(record: Record) -> int:
    return int(record.table.index[:1].tolist() == [record.problem.intercept_name])


def _by_term(record: Record) -> tuple[Floats, Mask]:
    """Each one's size, and whether its direction is settled, on any axis or for any class."""
    table, first = summary(record), _intercepts(record)
    found = [summaries.importance(record), table["lower"] * table["upper"] > 0]
    largest = np.reshape(found, (2, -1, first + len(record.problem.terms))).max(axis=1)[:, first:]
    return largest[0], largest[1] > 0


def leading_changes(record: Record) -> list[Change]:
    """Those whose direction is settled come first, and then the largest."""
    columns, terms = OriginalColumns.of(record), len(record.problem.terms)
    first = _intercepts(record)
    draws = record.layout.column(record.draws)[:, first : first + terms][:, record.problem.kept]
    weights, is_settled = _by_term(record)
    weights = weights + weights.max(initial=0) * is_settled
    sizes = {name: weights[places].max(initial=0) for name, places in columns.terms.items()}
    names = sorted(filter(sizes.__getitem__, sizes), key=sizes.__getitem__, reverse=True)
    shared = np.bincount(
        [place for places in columns.terms.values() for place in places], minlength=terms
    )
    changes = [
        _among_classes(OriginalColumns.of(record, 300), name)
        if len(record.problem.classes) > 2
        else _change(columns, name, draws, bool(shared[columns.terms[name]].max() > 1))
        for name in names[:_CANDIDATES]
    ]
    return sorted(changes, key=lambda change: (not change.is_clear, -change.size))


def interactions(record: Record) -> list[tuple[str, ...]]:
    """The sets of columns that share a term whose direction is settled, the largest first."""
    columns, terms = OriginalColumns.of(record, 2), len(record.problem.terms)
    users: list[list[str]] = [[] for _ in range(terms)]
    for name, places in columns.terms.items():
        for place in places:
            users[place].append(name)
    weights, is_settled = _by_term(record)
    order = np.argsort(-weights)
    return list(dict.fromkeys(tuple(users[k]) for k in order if is_settled[k] and users[k][1:]))


def _typical_values(observed: Floats, weights: Floats) -> Floats:
    """From the 5th percentile to the 95th, rounded so that a sentence can quote them exactly."""
    found = np.quantile(
        observed, np.linspace(0.05, 0.95, 19), method="inverted_cdf", weights=weights
    )
    if len(np.unique(found)) < 3:  # Nearly all the rows have one value.
        found = np.quantile(np.unique(observed), np.linspace(0, 1, 19), method="nearest")
    found = found.round(2 - int(np.floor(np.log10(np.ptp(found)))))
    return np.unique(found.clip(observed.min(), observed.max()))


def _sd(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(np.cov(values, aweights=weights, ddof=0)))


def _among_classes(columns: OriginalColumns, column: str) -> Change:
    """No one linear predictor tells many classes apart, so this follows their probabilities."""
    record = columns.record
    values = columns.grid(column)
    if not columns.is_discrete(column):
        values = _typical_values(columns.observed(column), record.problem.observations)[
            [0, -1]
        ].tolist()
    drawn = expected(columns, column, values, record.chains.pooled(500))[1]
    moved = drawn - drawn[0]
    means = moved.mean(axis=1)
    place = int(np.abs(means).sum(axis=1).argmax())
    gains, loses = int(means[place].argmax()), int(means[place].argmin())
    change, names = moved[place, :, gains], record.problem.classes
    lower, upper = interval(change, record.prob)
    middle, size = float(np.median(change)), float(np.abs(means[place]).sum())
    found = Change(column, "classes", values[0], values[place], middle, lower, upper, size, True)
    return replace(found, classes=(str(names[gains]), str(names[loses])))


def _change(columns: OriginalColumns, column: str, draws: Floats, interacts: bool) -> Change:
    observed, levels, prob = columns.observed(column), columns.levels(column), columns.record.prob
    weights = columns.record.problem.observations
    if levels:
        seen = np.arange(len(levels), dtype=float)
    else:
        seen = (
            np.unique(observed)
            if columns.is_discrete(column)
            else _typical_values(observed, weights)
        )
    values: list[Any] = list(levels or seen.tolist())
    if not interacts and columns.record.source.offset_values is None:  # Every row changes alike.
        columns = replace(
            columns, values=columns.values[:1], rows=columns.rows[:1], observations=np.ones(1)
        )
    # The offset is one more term, whose coefficient is 1.
    means = (design.averaged(shares) for design, shares in columns.designs(column, values))
    rows = np.array([np.append(mean.X, mean.offset or 0) for mean in means])
    draws = np.column_stack([draws, np.ones(len(draws))])
    rows, others, turn = rows - rows[0], [], None
    curve, slopes = rows @ draws.mean(axis=0), rows[-1] / (np.ptp(seen) or 1)
    bend = np.abs(rows - np.outer(seen - seen[0], slopes))
    if levels or len(values) == 2:
        lower, upper = interval(draws @ rows.T, prob)
        is_clear = lower * upper > 0
        place, *rest = np.lexsort((-np.abs(curve), ~is_clear))
        others = [values[k] for k in rest if is_clear[k]]
        kind, start, end, difference = "levels", values[0], values[place], rows[place]
    elif np.all(bend <= 1e-6 * np.abs(rows).max(axis=0)):
        # A step of one unit, unless that is far from the column's own scale.
        sd = _sd(observed, weights) or 1.0
        step = 1.0 if 0.7 <= sd < 30 else float(10 ** np.floor(np.log10(sd)))
        kind, start, end, difference = "step", 0.0, step, step * slopes
    else:
        low, high = sorted([int(curve.argmin()), int(curve.argmax())])
        kind, start, end, difference = "curve", values[low], values[high], rows[high] - rows[low]
        # A turn counts if the curve clearly comes back, towards the end that the change leaves out.
        for at, edge in ((low, 0), (high, -1)):
            if np.prod(interval(draws @ (rows[edge] - rows[at]), prob)) > 0:
                turn = values[at]
    change, size = draws @ difference, _sd(np.interp(observed, seen, curve), weights)
    lower, upper = interval(change, prob)
    middle = float(np.median(change))
    return Change(column, kind, start, end, middle, lower, upper, size, interacts, (*others,), turn)
