"""Answers as other languages write them: a list of numbers, or a file with one or many."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayeslin._checking.answers import Layout, is_intercept, key, term_place
from bayeslin._core import limits
from bayeslin._core.errors import BayeslinError, listing
from bayeslin._core.progress import notice
from bayeslin._data import cells, files
from bayeslin._data.table import Table

_ESTIMATES = {"estimate", "coef", "coefficient", "coefficients", "coeff"}
_LABELS = {"id", "student", "studentid", "name", "group", "label", "row"}


@dataclass(frozen=True)
class Entry:
    label: str
    # A list of numbers, or a dict by name.
    answer: Any


def read(source: str, layout: Layout, reading: files.Reading, direction: str | None) -> list[Entry]:
    """`direction` is "rows" or "columns", or None to tell from the file."""
    if (numbers := _as_list(source)) is not None:
        return [Entry("answer", numbers)]
    try:
        table = files.read(source, reading)
        # One row is too few for the reader to tell that spaces part its columns.
        last = str(table.frame.iloc[-1, 0]).split()
        if len(table.names) == 1 < len(last) and not reading.sep and cells.is_number(last[-1]):
            table = files.read(source, replace(reading, sep="space"))
        header, text, numbers = _cells(table)
    except BayeslinError as error:
        message = re.sub("--(sep|decimal|sheet|encoding)", r"--answer-\1", str(error))
        if source != "-" and not Path(source[:250]).exists():
            message += " An answer is a file, or numbers with commas between them."
        raise BayeslinError(message) from error
    for each in dict.fromkeys(table.notices):
        notice(re.sub("--(sep|decimal|sheet|encoding)", r"--answer-\1", f"In the answers: {each}"))
    names = next((c for c in text if _names_terms(text[c].dropna(), layout)), None)
    width = len(layout.names) - layout.has_intercept
    is_vector = len(_value_columns(header, numbers)) == 1 < width <= len(numbers)
    if (direction or ("columns" if names or is_vector else "rows")) == "rows":
        entries = _by_rows(header, text, numbers, layout)
    else:
        entries = _by_columns(header, text[names] if names else None, numbers)
        if not direction:
            notice("The answers run down the columns. --answers-in rows reads them across.")
    limits.check(len(entries), limits.ANSWERS, "answers", "Split the file.")
    return entries


def _as_list(source: str) -> list[float] | None:
    """With or without the brackets of R, MATLAB or Python."""
    inside = re.sub(r"^(c|array|np\.array)?[(\[]+|[)\]]+$", "", source.strip().replace("−", "-"))
    # Beside semicolons, a comma is a decimal mark.
    parts = inside.replace(",", ".").split(";") if ";" in inside else re.split(r"[,\s]+", inside)
    try:
        return [float(part) for part in parts if part.strip()] or None
    except ValueError:
        return None


def _cells(table: Table) -> tuple[pd.Series, pd.DataFrame, pd.DataFrame]:
    """The header, which may be blank, and the rows under it as text and as numbers."""
    text = pd.DataFrame({name: table.text(name) for name in table.names})
    # glmnet prints a zero as a full stop.
    text = text.mask(text == ".", "0")
    is_number = text.map(cells.is_number, na_action="ignore").eq(True)
    if not is_number.any(axis=None):
        raise BayeslinError("The file of answers has no numbers.")
    if table.origin and table.origin.has_header:  # Its format keeps names apart from rows.
        above, start = pd.DataFrame([table.names], columns=table.names), text.index[0]
    else:
        # pandas names a Series's one column 0, beside an empty corner.
        is_corner = text.iloc[:, 0].isna() & text.iloc[:, -1].eq("0") & (text.shape[1] == 2)
        start = (is_number.any(axis=1) & ~(is_corner & (text.index == text.index[0]))).idxmax()
        above = text.loc[: start - 1]
    text, is_number = text.loc[start:], is_number.loc[start:]
    header = pd.Series("", text.columns)
    full = above[2 * above.count(axis=1) >= text.count(axis=1).max()]
    if len(full):
        header = full.iloc[-1]
        # R writes no name over its row names.
        header = (header.shift(1) if pd.isna(header.iloc[-1]) else header).fillna("")
    body = Table(text.where(is_number).astype("str"), table.origin, table.notices)
    body.settle_decimal_mark(body.names)
    return header, text, pd.DataFrame({name: body.numbers(name) for name in body.names})


def _names_terms(labels: pd.Series, layout: Layout) -> bool:
    named = [label for label in labels if not cells.is_number(label)]
    found = sum(term_place(label, layout) is not None or is_intercept(label) for label in named)
    return 2 * found > max(len(named), len(layout.names) - layout.has_intercept)


def _value_columns(header: pd.Series, numbers: pd.DataFrame) -> list[str]:
    """Those that hold numbers, but for a first one that only counts or names the rows."""
    columns = [name for name in numbers if numbers[name].notna().any()]
    first, is_first = numbers[columns[0]].to_numpy(), columns[0] == numbers.columns[0]
    counts = first[0] in (0, 1) and np.all(np.diff(first) == 1)
    is_unnamed = header.any() and not header[columns[0]]
    is_index = counts and (len(first) > 2 or is_unnamed) and is_first
    if len(columns) > 1 and (is_index or key(header[columns[0]]) in _LABELS):
        return columns[1:]
    return columns


def _by_rows(
    header: pd.Series, text: pd.DataFrame, numbers: pd.DataFrame, layout: Layout
) -> list[Entry]:
    named = [
        c for c in text if term_place(header[c], layout) is not None or is_intercept(header[c])
    ]
    by_name = any(not is_intercept(header[column]) for column in named)
    columns = named if by_name else _value_columns(header, numbers)
    others = [column for column in text if column not in columns and text[column].notna().any()]
    if header.any() and not by_name:
        notice(f"The answers' columns, {listing(header[columns])}, are matched by position.")
    if by_name and others[1:]:
        notice(f"In the answers, {listing(header[others[1:]])} name no term, and are left out.")
    entries = []
    for row, values in numbers[columns].iterrows():
        label = text.loc[row, others[0]] if others else np.nan
        filled = text.loc[row, columns].notna()
        answer: Any = values[filled[::-1].cummax()[::-1]].tolist()
        if by_name:
            answer = dict(zip(header[columns][filled], values[filled], strict=True))
        entries.append(Entry(f"row {row}" if pd.isna(label) else str(label), answer))
    return entries


def _by_columns(header: pd.Series, names: pd.Series | None, numbers: pd.DataFrame) -> list[Entry]:
    columns = _value_columns(header, numbers)
    estimates = [column for column in columns if key(header[column]) in _ESTIMATES]
    if len(estimates) == 1 < len(columns):
        notice(f"The answer is the column '{header[estimates[0]]}'.")
        columns = estimates
    entries, rows = [], numbers.notna().any(axis=1)
    for column in columns:
        values = numbers.loc[rows, column]
        answer = values.tolist() if names is None else dict(zip(names[rows], values, strict=True))
        entries.append(Entry(header[column] or f"column {column}", answer))
    return entries
