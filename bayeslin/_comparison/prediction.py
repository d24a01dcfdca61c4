"""Predictions for new rows, a block at a time."""

from typing import Any

import numpy as np
import pandas as pd

from bayeslin._comparison.record import Record
from bayeslin._core.arrays import Floats, blocks
from bayeslin._core.errors import BayeslinError, listing
from bayeslin._data.table import Table
from bayeslin._estimators.base import own_errors

# Rows x draws held at once: 16 MB.
BLOCK = 1 << 21


def predict(record: Record, X: Any) -> pd.DataFrame:
    source = record.source
    source.require_steps()
    if source.steps is not None:
        from bayeslin._estimators.translation import transformed

        with own_errors():
            X = transformed(source.steps, X)
    table = _as_table(record, X)
    values = source.encoding.read(table)
    if np.isnan(values).any():
        row, place = np.argwhere(np.isnan(values))[0]
        raise BayeslinError(
            f"The column '{source.encoding.variables[place].column}' is missing (NaN) in row "
            f"{table.frame.index[row]}. Drop or fill such rows."
        )
    return for_values(record, values, table.frame.index)


def for_values(record: Record, values: Floats, rows: pd.Index) -> pd.DataFrame:
    design, terms = record.source.encoding.expand(values, rows)
    if tuple(terms) != record.problem.terms:
        raise BayeslinError(
            "The stored formula does not give the stored terms. Fit the model again."
        )
    frame = for_design(record, design[:, record.problem.kept]).set_axis(rows)
    frame.attrs["method"] = "every draw, in blocks of rows"
    return frame


def for_design(record: Record, X: Floats) -> pd.DataFrame:
    """For rows over the columns that the problem kept."""
    likelihood, sampling = record.likelihood, record.sampling
    width = sampling.chains * sampling.draws * likelihood.cells_per_row
    parts = [
        likelihood.predict(X[block], record.estimate, record.draws, record.prob, sampling.seed)
        for block in list(blocks(len(X), width, BLOCK)) or [slice(0)]
    ]
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def _as_table(record: Record, X: Any) -> Table:
    """A DataFrame is matched by name, and an array by position."""
    encoding = record.source.encoding
    names = [variable.column for variable in encoding.variables]
    unnamed = names == [f"x{place}" for place in range(len(names))]
    if isinstance(X, pd.DataFrame) and not (unnamed and not all(map(Table(X).has, names))):
        return Table(X)
    if not encoding.is_identity:
        raise BayeslinError(f"X must be a DataFrame with the columns {listing(names)}.")
    with own_errors():
        array = np.asarray(X, dtype=float)
    if array.ndim != 2 or array.shape[1] != len(names):
        raise BayeslinError(
            f"X must have a row for each prediction and {len(names)} columns, "
            f"but its shape is {array.shape}."
        )
    index = X.index if isinstance(X, pd.DataFrame) else None
    return Table(pd.DataFrame(array, index, names, copy=False))
