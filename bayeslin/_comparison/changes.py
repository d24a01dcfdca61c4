"""For each column that matters, one change in it, and what that does to the linear predictor."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._comparison import summaries
from bayeslin._comparison.effects import Columns
from bayeslin._comparison.record import Record
from bayeslin._core.arrays import Floats, interval

# So many columns are looked at closely, chosen by their largest terms.
_CANDIDATES = 12
_ROWS = 500


@dataclass(frozen=True)
class Change:
    column: str
    # "step" for a straight line, whose `end` is the step; "levels"; or "curve".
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

    @property
    def is_clear(self) -> bool:
        return self.lower > 0 or self.upper < 0


def leading_changes(record: Record) -> list[Change]:
    """Those whose direction is settled come first, and then the largest."""
    columns, terms = Columns.of(record, _ROWS), len(record.problem.terms)
    first = int(record.likelihood.row_names()[:1].tolist() == [record.problem.intercept_name])
    # For a discriminant, these are the entries of its first axis.
    draws = record.likelihood.column(record.draws)[:, first : first + terms][:, record.problem.kept]
    weights = summaries.importance(record)[first : first + terms]
    table = record.table.iloc[first : first + terms]
    weights = weights + weights.max(initial=0) * (table["lower"] * table["upper"] > 0).to_numpy()
    sizes = {name: weights[places].max(initial=0) for name, places in columns.terms.items()}
    names = sorted(filter(sizes.__getitem__, sizes), key=sizes.__getitem__, reverse=True)
    shared = np.bincount(
        [place for places in columns.terms.values() for place in places], minlength=terms
    )
    changes = [
        _change(columns, name, draws, bool(shared[columns.terms[name]].max() > 1))
        for name in names[:_CANDIDATES]
    ]
    return sorted(changes, key=lambda change: (not change.is_clear, -change.size))


def _change(columns: Columns, column: str, draws: Floats, interacts: bool) -> Change:
    observed, levels = columns.observed(column), columns.levels(column)
    if columns.is_discrete(column):
        seen, counts = np.unique(observed, return_counts=True)
        if levels:
            seen = np.arange(len(levels), dtype=float)
            counts = np.bincount(observed.astype(int), minlength=len(levels))
        values: list[Any] = list(levels or seen.tolist())
    else:
        seen = np.quantile(observed, np.linspace(0.05, 0.95, 10), method="nearest")
        values, counts = seen.tolist(), np.ones(len(seen), dtype=int)
    rows = np.array([design.mean(axis=0) for design in columns.designs(column, values)])
    curve = rows @ draws.mean(axis=0)
    size = float(np.sqrt(np.cov(curve, aweights=counts, ddof=0))) if len(curve) > 1 else 0.0
    slopes = (rows[-1] - rows[0]) / (np.ptp(seen) or 1)
    is_straight = np.allclose(
        rows - rows[0], np.outer(seen - seen[0], slopes), 0, 1e-9 * np.abs(rows).max()
    )
    if levels or len(values) == 2:
        place = int(np.abs(curve - curve[0]).argmax())
        kind, start, end, difference = "levels", values[0], values[place], rows[place] - rows[0]
    elif is_straight:
        # A step of one unit, unless that is far from the column's own scale.
        sd = float(observed.std()) or 1.0
        step = 1.0 if 0.7 <= sd < 30 else float(10 ** np.floor(np.log10(sd)))
        kind, start, end, difference = "step", 0.0, step, step * slopes
    else:
        low, high = sorted([int(curve.argmin()), int(curve.argmax())])
        kind, start, end, difference = "curve", values[low], values[high], rows[high] - rows[low]
    change = draws @ difference
    lower, upper = interval(change, columns.record.prob)
    return Change(column, kind, start, end, float(np.median(change)), lower, upper, size, interacts)
