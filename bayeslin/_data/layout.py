"""Find the table in a sheet: under any title, above any total or footnote."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median_high

import pandas as pd

from bayeslin._core.errors import BayeslinError, listing
from bayeslin._data import cells
from bayeslin._data.summary_rows import Summaries
from bayeslin._data.table import Table


def without_comments(rows: list[list[str]]) -> list[list[str]]:
    """Return the rows, with those that start with # emptied.

    They are kept if many of the last rows start so, as colours or ranks might.
    """
    marked = [bool(row) and row[0].startswith("#") for row in rows]
    last = [flag for flag, row in zip(marked, rows, strict=True) if any(row)][-20:]
    if 3 * sum(last) > len(last) and any(last[-3:]):
        return rows
    return [[] if flag else row for flag, row in zip(marked, rows, strict=True)]


def header_row(
    rows: list[list[str]], expected: Sequence[str], may_hold_numbers: bool
) -> int | None:
    """Return the place of the header among the top rows, or None if there is none.

    It is the last row of words that has the most `expected` names. If no row has one, it is the
    first of the fullest rows above the first row of numbers.
    """
    plain = without_comments(rows)
    plain = plain if any(map(any, plain)) else rows
    filled = [sum(map(bool, row)) for row in rows]
    usual = median_high([filled[place] for place, row in enumerate(plain) if any(row)][-10:])
    full = [place for place, row in enumerate(plain) if row and filled[place] >= usual]
    data = next((place for place in full if any(map(cells.is_number, rows[place]))), None)
    end = full[0] + 1 if data is None else data
    keys = set(map(cells.key, expected))
    worded = [k for k in [*range(end), *full[:5]] if not any(map(cells.is_number, rows[k]))]
    hits = {k: len(keys & set(map(cells.key, rows[k]))) for k in worded if 2 * filled[k] > usual}
    # A header can start with # too, but gives way to a row as full that does not.
    above = [place for place in range(end) if 2 * filled[place] > usual]
    if any(hits.values()) and may_hold_numbers:
        # Below a row of numbers, a header may only be repeated.
        header = max(hits, key=lambda k: (hits[k], k if k < end else -k))
    elif above:
        fullest = max(
            above, key=lambda place: (min(filled[place], usual), bool(plain[place]), place)
        )
        alike = [place for place in above if plain[place] and filled[place] == filled[fullest]]
        header = [*alike, fullest][0]
    elif data is not None and may_hold_numbers:
        header = data  # Years or wavelengths can name columns.
    else:
        return None
    top, below = rows[header], [row for row in rows[header + 1 :] if row != rows[header]]
    named = [(place, cell) for place, cell in enumerate(top) if cell and not cells.is_number(cell)]
    is_data = all(any(row[place : place + 1] == [cell] for row in below) for place, cell in named)
    return None if is_data else header


def names_over(header: list[str], body: list[list[str]]) -> list[str]:
    """Return the header's names, padded with empty ones to the usual width of the rows.

    Raise an error if that leaves data without a name, unless they are R's row names.
    """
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
    comments = first.str.startswith("#") & ~first.str.lower().isin(cells.MISSING)
    comments &= 3 * comments.sum() <= len(comments)
    others = {"repeats the header": frame.index[headers], "is a comment": frame.index[comments]}
    frame = frame[~(headers | comments)]
    if _holds_units(frame.head(10)):
        others["reads as units under the header"], frame = frame.index[:1], frame.iloc[1:]
    whole = table if len(frame) == len(table.frame) else Table(frame, table.origin)
    if (summaries := Summaries(whole).rows()).any():
        others["reads as a total, a summary or a footnote"] = frame.index[summaries]
        whole = Table(frame[~summaries], table.origin)
    for reason, rows in others.items():
        if len(rows):
            which = f"row {rows[0]}, which" if len(rows) == 1 else f"rows {listing(rows)}: each"
            notices.append(f"Left out {which} {reason}. --all-rows keeps every row.")
    return replace(whole, notices=notices)


def _holds_units(top: pd.DataFrame) -> bool:
    """Say whether the first row looks like units: no numbers, and words over numeric columns."""
    text = top.iloc[:, :100].astype(str).fillna("").map(str.strip)
    if len(text) < 3 or any(cell[:1].isdigit() or cells.is_number(cell) for cell in text.iloc[0]):
        return False
    words = ~text.iloc[0].str.lower().isin(cells.MISSING_NUMBER)
    numeric = text.iloc[1:].map(cells.is_number).mean() > 0.5
    return bool((words & numeric).sum() > (words & ~numeric).sum())
