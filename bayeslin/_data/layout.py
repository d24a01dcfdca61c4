"""Find the table in a sheet: under any title, above any total or footnote."""

import re
from collections import Counter
from dataclasses import replace
from statistics import median_high

import numpy as np
import pandas as pd

from bayeslin._core.errors import BayeslinError, listing
from bayeslin._data import cells
from bayeslin._data.table import Table

_SUMMARY = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|mean|average|avg|median|s\.?d\.?|std\.? ?(dev)?|min|max"
    r"|count|n|合计|总计|合計)\s*:?"
)
_MOST_FOOTERS = 10


def is_comment(row: list[str]) -> bool:
    return bool(row) and row[0].startswith("#") and row[0] != "#"


def header_row(rows: list[list[str]], may_hold_numbers: bool) -> int | None:
    """The first of the fullest rows above the first row of numbers; None if that is data too."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = median_high([count for count in filled if count][-10:])
    full = [place for place, count in enumerate(filled) if count >= usual]
    full = [place for place in full if not is_comment(rows[place])] or full
    data = next((place for place in full if any(map(cells.is_number, rows[place]))), None)
    above = [
        place for place in range(full[0] + 1 if data is None else data) if 2 * filled[place] > usual
    ]
    above = [place for place in above if not is_comment(rows[place])] or above[-1:]
    if above:
        fullest = max(above, key=lambda place: (min(filled[place], usual), place))
        header = next(place for place in above if filled[place] == filled[fullest])
    elif data is not None and may_hold_numbers:
        header = data  # Years or wavelengths can name columns.
    else:
        return None
    top, below = rows[header], [row for row in rows[header + 1 :] if row != rows[header]]
    named = [(place, cell) for place, cell in enumerate(top) if cell and not cells.is_number(cell)]
    is_data = all(any(row[place : place + 1] == [cell] for row in below) for place, cell in named)
    return None if is_data else header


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
        "Name every column, or give --sep or --header."
    )


def without_other_rows(table: Table) -> Table:
    """Drop repeated headers, comments, a row of units, and closing summaries and notes."""
    frame, notices = table.frame, list(table.notices)
    first, last = (frame.iloc[:, place].astype("str").str.strip() for place in (0, -1))
    headers = (first == table.names[0]) & (last == table.names[-1])
    comments = first.str.startswith("# ")
    others = {"repeats the header": frame.index[headers], "is a comment": frame.index[comments]}
    frame = frame[~(headers | comments)]
    if _holds_units(frame.head(10)):
        others["reads as units under the header"], frame = frame.index[:1], frame.iloc[1:]
    whole = table if len(frame) == len(table.frame) else Table(frame, table.origin)
    if footers := _footers(whole):
        others["reads as a total, a summary or a footnote"] = frame.index[-footers:]
        whole = Table(frame.iloc[:-footers], table.origin)
    for reason, rows in others.items():
        if len(rows):
            which = f"row {rows[0]}, which" if len(rows) == 1 else f"rows {listing(rows)}: each"
            notices.append(f"Left out {which} {reason}. --all-rows keeps every row.")
    return replace(whole, notices=notices)


def _holds_units(top: pd.DataFrame) -> bool:
    """Whether the first row has no numbers, and has words mostly over columns of numbers."""
    text = top.astype(str).fillna("").map(str.strip)
    if len(text) < 3 or any(cell[:1].isdigit() or cells.is_number(cell) for cell in text.iloc[0]):
        return False
    words = ~text.iloc[0].str.lower().isin(cells.MISSING_NUMBER)
    numeric = text.iloc[1:].map(cells.is_number).mean() > 0.5
    return bool((words & numeric).sum() > (words & ~numeric).sum())


def _footers(table: Table) -> int:
    """How many of the last rows are notes, or summaries of the rows above them all."""
    names = [name for name, times in Counter(table.names).items() if times == 1][:30]
    if not names:
        return 0
    numbers = np.column_stack([table.parsed(name).likeliest for name in names])
    text = pd.DataFrame({name: table.labels(name) for name in names})
    for size in range(min(_MOST_FOOTERS, len(text) - 2), 0, -1):
        if all(_is_footer(text, numbers, len(text) - size, row) for row in range(-size, 0)):
            return size
    return 0


def _is_footer(text: pd.DataFrame, numbers: np.ndarray, rows_above: int, row: int) -> bool:
    shown, is_number = text.iloc[row], np.isfinite(numbers[row])
    words = shown[~is_number].dropna()
    if any((text[name] == word).sum() > 1 for name, word in words.items()):
        return False  # A label that other rows share is a category's.
    if shown.count() == len(words) == 1 < len(shown) and " " in words.iloc[0]:
        return bool(pd.notna(shown.iloc[0]))
    labelled = len(words) > 0 and _SUMMARY.fullmatch(cells.key(words.iloc[0]))
    if labelled and (
        shown.count() < len(shown) or _is_no_category(text[words.index[0]][:rows_above])
    ):
        return True
    above, values = numbers[:rows_above, is_number], numbers[row, is_number]
    if (
        not (labelled or (rows_above >= 5 and len(values) >= 2))
        or np.isnan(above).all(axis=0).any()
    ):
        return False
    # Half a unit in the last digit shown, and the chance that a real row comes that near.
    decimals = shown[is_number].str.extract(r"[.,](\d*)\D*$")[0].str.len().fillna(0).to_numpy()
    slack, sd = 0.501 * 10.0**-decimals + 1e-12 * np.abs(values), np.nanstd(above, axis=0)
    counts = np.maximum(np.isfinite(above).sum(axis=0), 2)
    found = [np.nansum(above, axis=0), np.nanmean(above, axis=0), sd, sd / np.sqrt(1 - 1 / counts)]
    matches = np.abs(found - values) <= slack
    if labelled:
        return bool(matches.any(axis=0).sum() > len(values) / 2)
    is_extreme = np.abs(values) > 2 * np.nanmax(np.abs(above), axis=0)
    chance = np.prod(np.where(is_extreme, 0, slack / np.maximum(sd, slack)))
    return bool(matches.all(axis=1).any() and chance < 1e-4)


def _is_no_category(labels: pd.Series) -> bool:
    return bool(labels.is_unique or labels.head(20).dropna().map(cells.is_number).all())
