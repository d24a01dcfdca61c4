"""Rows with missing cells, and the notice that says what dropping them costs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayeslin._core.arrays import Mask
from bayeslin._core.errors import BayeslinError, count, listing
from bayeslin._data.encoding import Variable
from bayeslin._data.table import Table


def complete_rows(table: Table, variables: Sequence[Variable], missing: Mask) -> Mask:
    complete = ~missing.any(axis=1)
    if complete.all():
        return np.asarray(complete)
    gaps = pd.DataFrame({v.column: gap for v, gap in zip(variables, missing.T, strict=True)})
    counts = gaps.sum().sort_values(ascending=False, kind="stable").loc[lambda each: each > 0]
    where = ", ".join(f"{number:,} in '{name}'" for name, number in counts.head(8).items())
    where += f", and some in {len(counts) - 8} more" if len(counts) > 8 else ""
    sentences = [f"Dropped {count(int(np.sum(~complete)), 'row')} with missing values ({where})."]
    shown = (table.text(name)[gaps[name].to_numpy()].dropna().unique() for name in counts.index)
    if marks := list(dict.fromkeys(mark for each in shown for mark in each)):
        way_out = table.way_out(
            "give the marks with --na, or --na '' for none", "make its column categorical"
        )
        sentences.append(
            f"Text taken as missing: {listing(marks)}. If that is a real value, {way_out}."
        )
    if 2 * complete.sum() < len(complete):
        sentences.append(
            f"That is over half of the rows: only {complete.sum():,} of {len(complete):,} are "
            "left, and they may not be typical."
        )
    worst = [name for name in counts.index if name != variables[0].column]
    if worst and 10 * complete.sum() < 9 * len(complete):
        for number in range(1, min(len(worst), 8) + 1):
            kept = int((~gaps.drop(columns=worst[:number]).any(axis=1)).sum())
            if 2 * kept >= len(complete) + complete.sum():
                break
        action = table.way_out("--drop on", "Leaving out")
        sentences.append(f"{action} {listing(worst[:number])} would keep {count(kept, 'row')}.")
    if not complete.any():
        raise BayeslinError(" ".join(["No row is complete.", *sentences]))
    table.notices.append(" ".join(sentences))
    return np.asarray(complete)
