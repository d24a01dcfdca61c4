"""A table's columns, found by name and read as numbers or as labels."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from bayeslin._core.errors import BayeslinError, listing, suggestion
from bayeslin._data import cells

_INDEX_NAME = re.compile(r"unnamed: \d+|index|idx|row|rownames?|obs|no\.?|nr\.?|#|编号|序号")
_ID_NAME = re.compile(r"(.*[\W_])?(id|uuid|guid)|编号")
_DATE_NAME = re.compile(r"(.*[\W_])?(date|datum|timestamp)([\W_].*)?|日期")


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    decimal: str = "."
    notices: tuple[str, ...] = ()
    _parsed: dict[str, tuple[pd.Series, pd.Series]] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        return [str(name) for name in self.frame.columns]

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(cells.key(name), []).append(place)
        return places

    def has(self, name: str) -> bool:
        return cells.key(name) in self._places

    def column(self, name: str) -> pd.Series:
        """The column of that name, or failing that the one that differs only in case."""
        alike = self._places.get(cells.key(name), [])
        found = [place for place in alike if self.names[place] == name] or alike
        if not found:
            raise BayeslinError(f"There is no column '{name}'. {suggestion(name, self.names)}")
        if len(found) > 1:
            raise BayeslinError(f"{len(found)} columns are named '{name}'. Rename all but one.")
        return self.frame.iloc[:, found[0]].rename(self.names[found[0]])

    def labels(self, name: str) -> pd.Series:
        """The column as text, with NaN where it is missing."""
        column = self.column(name)
        if column.dtype.kind == "f":
            column = column.map("{:.15g}".format, na_action="ignore")
        text = column.astype("str").str.strip()
        return text.mask(text.str.lower().isin(cells.MISSING))

    def is_numeric(self, name: str) -> bool:
        """Whether at least half of the filled cells are numbers."""
        if isinstance(self.column(name).dtype, pd.CategoricalDtype):
            return False
        numbers, others = self._parse(name)
        return bool(numbers.count() >= len(others))

    def numbers(self, name: str) -> pd.Series:
        numbers, others = self._parse(name)
        if len(others):
            raise BayeslinError(
                f"The column '{name}' holds numbers, but row {others.index[0]} reads "
                f"'{others.iloc[0]}'. Correct or empty that cell"
                + (f", and those in rows {listing(others.index[1:])}." if len(others) > 1 else ".")
            )
        if (infinite := np.isinf(numbers)).any():
            raise BayeslinError(
                f"The column '{name}' is infinite in row {infinite.idxmax()}. "
                "Correct or empty that cell."
            )
        return numbers

    def _parse(self, name: str) -> tuple[pd.Series, pd.Series]:
        """The numbers, and the filled cells that are not numbers."""
        column = self.column(name)
        if column.dtype.kind in "iuf":
            return column.astype(float), column.iloc[:0]
        if name not in self._parsed:
            text = self.labels(name)
            numbers = cells.to_numbers(text, self.decimal)
            if column.dtype == object:  # A workbook's true numbers ignore the decimal mark.
                true = column.map(type).isin([int, float]).to_numpy()
                numbers[true] = column[true].astype(float).to_numpy()
            blank = (
                text.isna() | text.str.lower().isin(cells.MISSING_NUMBER) & numbers.notna().any()
            )
            self._parsed[name] = numbers, text[numbers.isna() & ~blank]
        return self._parsed[name]

    def unfit_as_predictor(self, name: str) -> str:
        """Why a column should be left out unless it is asked for; empty if it should not."""
        column, named = self.column(name), cells.key(re.sub("(?<=[a-z])I[dD]$", " id", name))
        if column.dtype.kind in "Mm" or (_DATE_NAME.fullmatch(named) and self._is_stamp(name)):
            return "a date"
        if self.is_numeric(name):
            values = self._parse(name)[0].dropna().to_numpy()
            if not values.size:
                return "empty"
            if _ID_NAME.fullmatch(named) and np.all(values % 1 == 0) and len(set(values)) > 2:
                return "an identifier"
            counts_rows = values[0] in (0, 1) and np.all(np.diff(values) == 1)
            # A short run of 1, 2, 3 is as likely to be a real predictor.
            if counts_rows and len(values) >= 20 and len(self.names) > 2:
                return "a row number"
            if _INDEX_NAME.fullmatch(named) and np.all(values % 1 == 0):
                return "a row number" * (len(set(values)) == len(values))
            return ""
        text = self.labels(name).dropna()
        if text.head(200).map(cells.is_date).mean() > 0.8:
            return "a date"
        distinct = text.nunique()
        wordy = text.head(200).str.count(" ").mean() >= 2
        sparse = wordy and 2 * len(text) < len(column)
        if sparse or distinct > max(len(text) / 2, 5) or distinct == len(column) > 2:
            return "free text" if wordy else "an identifier"
        return ""

    def _is_stamp(self, name: str) -> bool:
        """Dates saved as numbers: spreadsheet serials, 20240131 or epoch seconds."""
        return not self.is_numeric(name) or self._parse(name)[0].min() > 10_000
