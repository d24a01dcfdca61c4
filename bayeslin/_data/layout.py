"""Find the table in a sheet: under any title, above any total or footnote."""

import re
from collections import Counter
from statistics import median_high

import pandas as pd

from bayeslin._core.errors import BayeslinError
from bayeslin._data import cells
from bayeslin._data.table import Table

_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average|合计|总计|合計)\s*:?")


def header_row(rows: list[list[str]], source: str) -> int:
    """The fullest row above the first row of numbers."""
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise BayeslinError(f"'{source}' is empty.")
    usual = median_high([count for count in filled if count][-10:])
    full = [place for place, count in enumerate(filled) if count >= usual]
    data = next((place for place in full if any(map(cells.is_number, rows[place]))), None)
    above = range(full[0] + 1 if data is None else data)
    header = max(above, key=lambda place: (min(filled[place], usual), place), default=None)
    if header is not None and 2 * filled[header] > usual:
        return next(place for place in above if filled[place] == filled[header])
    assert data is not None
    if all(cells.is_number(cell) for cell in rows[data] if cell):
        raise BayeslinError(f"'{source}' has no header. Add a first row that names the columns.")
    return data


def names_over(header: list[str], body: list[list[str]]) -> list[str]:
    """The header, padded to the usual width of the rows."""
    widths = Counter(len(row) for row in body if any(row))
    extra = max(widths, key=widths.__getitem__, default=0) - len(header)
    if extra <= 0 or not any(any(row[len(header) :]) for row in body):
        return header + [""] * extra
    labels = [row[0] for row in body if any(row)]
    if extra == 1 and len(set(labels)) == len(labels) and len(widths) == 1:
        return ["", *header]  # R writes no name over its row names.
    raise BayeslinError(
        f"The header has {len(header)} cells and the rows have {len(header) + extra}. "
        "Name every column, or give the separator with --sep."
    )


def tidy(frame: pd.DataFrame, names: list[str], decimal: str, notices: list[str]) -> Table:
    """Name the columns, and drop rows that are not data."""
    names = [name or f"Unnamed: {place}" for place, name in enumerate(names, 1)]
    frame = frame.set_axis(names, axis=1).dropna(how="all")
    unused = frame.columns.str.startswith("Unnamed: ") & frame.isna().all().to_numpy()
    frame = frame.loc[:, ~unused]
    repeated = (frame.iloc[:, -1].astype(str) == frame.columns[-1]) if frame.size else None
    if repeated is not None and repeated.any():
        frame = frame[~(repeated & (frame.iloc[:, 0].astype(str) == frame.columns[0]))]
    if _holds_units(frame.head(10)):
        notices.append(f"Left out row {frame.index[0]}, which reads as units under the header.")
        frame = frame.iloc[1:]
    while len(frame) and (label := _footer(frame.iloc[-1])):
        notices.append(f"Left out row {frame.index[-1]}, which reads as a footer: '{label[:60]}'.")
        frame = frame.iloc[:-1]
    return Table(frame, decimal, tuple(notices))


def _holds_units(top: pd.DataFrame) -> bool:
    """Whether the first row has no numbers, and has words mostly over columns of numbers."""
    text = top.astype(str).fillna("").map(str.strip)
    if len(text) < 3 or any(cell[:1].isdigit() or cells.is_number(cell) for cell in text.iloc[0]):
        return False
    words = ~text.iloc[0].str.lower().isin(cells.MISSING_NUMBER)
    numeric = text.iloc[1:].map(cells.is_number).mean() > 0.5
    return bool((words & numeric).sum() > (words & ~numeric).sum())


def _footer(row: pd.Series) -> str:
    values = row.dropna()
    label = values.iloc[0] if len(values) else None
    if not isinstance(label, str) or cells.is_number(label.strip()):
        return ""
    is_note = len(values) == 1 < len(row) and " " in label.strip() and pd.notna(row.iloc[0])
    return label if is_note or _SUMMARY.fullmatch(cells.key(label)) else ""
