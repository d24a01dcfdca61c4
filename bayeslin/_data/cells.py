"""What the text in a cell means: a number, a missing value, a date or a label."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayeslin._core.errors import BayeslinError

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "<na>", "missing", "?", ".", "-", "--", "–", "—"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#null!", "#num!", "#ref!", "\\n"}
)
# These can be real categories, so they count as missing only among numbers.
MISSING_NUMBER = MISSING | {"none", "nil", "unknown", "nd", "n.d."}

_SPACES = " \u00a0\u202f'’"
_UNITS = "%$€£¥"
_FULL_WIDTH = {0xFEE0 + code: code for code in range(0x21, 0x7F)}
_DEBIT = re.compile(r"^\((.+)\)$|^(.+)-$")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = re.compile(
    r"(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{4}[-/]\d\d$|\d{4}年\d|\d{1,2}:\d\d"
    rf"|(\w+,? )?(\d{{1,2}}\w{{0,2}}\.?[- ])?({_MONTHS})[a-z]*\.?,?[- ]\d)",
    re.IGNORECASE,
)


def _pattern(decimal: str) -> str:
    group = f"[{'.' if decimal == ',' else ','}{_SPACES}]"
    whole = rf"([1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]+)"
    digits = rf"({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?"
    unit = f"([{_UNITS}][{_SPACES}]?)?"
    return rf"{unit}[-+−]?{unit}({digits}|(?i:inf|infinity))([{_SPACES}]?[{_UNITS}])?"


_NUMBER = {decimal: re.compile(_pattern(decimal)) for decimal in ".,"}


def key(text: object) -> str:
    """A name or label without its case, padding or Unicode spelling."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).split()).casefold()


def _respelled(cell: str) -> str:
    """Full-width digits as plain ones, and an account's (12) or 12- as -12."""
    return _DEBIT.sub(r"-\1\2", cell.translate(_FULL_WIDTH))


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_respelled(cell)) for pattern in _NUMBER.values())


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell))


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """Decide between 1.5 and 1,5 from the cells that can be read only one way."""
    votes, doubtful = {".": 0, ",": 0}, {}
    for cell in map(_respelled, cells):
        fits = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
        if len(fits) == 1:
            votes[fits[0]] += 1
        elif fits:
            doubtful.update({mark: cell for mark in ".," if mark in cell})
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    unclear = doubtful.get(",") or (separator == ";" and doubtful.get("."))
    if unclear and separator != ",":
        raise BayeslinError(
            f"'{unclear}' could hold a decimal mark or a thousands separator, and no other number "
            "shows which. Give the decimal mark: --decimal , or --decimal ."
        )
    return "."


def to_numbers(text: pd.Series, decimal: str) -> pd.Series:
    """NaN wherever the text is not a number."""
    pattern = _NUMBER[decimal].pattern
    unusual = text.str.contains("[-)]$|[０-９]").to_numpy()
    text = text.copy()
    text[unusual] = [_respelled(cell) for cell in text[unusual]]
    numbers = text.where(text.str.fullmatch(pattern))
    ornaments = f"[{'.' if decimal == ',' else ','}{_SPACES}{_UNITS}]"
    plain = numbers.str.replace(ornaments, "", regex=True).str.replace(",", ".")
    return plain.str.replace("−", "-").astype(np.float64)
