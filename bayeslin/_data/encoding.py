"""How a table's columns become terms. It is saved with a result and replayed on new rows."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, listing
from bayeslin._data import cells
from bayeslin._data.table import Table


@dataclass(frozen=True)
class Variable:
    column: str
    # A category's labels, the reference first; None for numbers.
    levels: tuple[str, ...] | None = None

    def values(self, table: Table) -> pd.Series:
        """Numbers, or positions in `levels`; NaN where missing."""
        if self.levels is None:
            return table.numbers(self.column)
        labels = table.labels(self.column)
        exact = {level: place for place, level in enumerate(self.levels)}
        loose = {cells.key(level): place for level, place in exact.items()}
        places = {
            label: exact.get(label, loose.get(cells.key(label), np.nan))
            for label in labels.dropna().unique()
        }
        return labels.map(places).astype(float)

    def check_levels(self, table: Table, values: pd.Series) -> None:
        if self.levels is None:
            return
        labels = table.labels(self.column)
        unseen = labels[values.isna()].dropna()
        if len(unseen):
            raise BayeslinError(
                f"The column '{self.column}' has {listing(unseen.unique())} (first in row "
                f"{unseen.index[0]}), which the model never saw. It knows {listing(self.levels)}."
            )


@dataclass(frozen=True)
class Encoding:
    """Without a formula, each number is a term, and so is each level but the reference."""

    variables: tuple[Variable, ...]
    # In formulaic's language, with the variables called v0, v1 and so on.
    formula: str | None = None
    # What transforms such as poly() learnt from the training rows.
    state: dict[str, object] = field(default_factory=dict)

    @classmethod
    def of_numbers(cls, names: Sequence[str]) -> Self:
        return cls(tuple(Variable(name) for name in names))

    @property
    def is_identity(self) -> bool:
        return self.formula is None and all(v.levels is None for v in self.variables)

    def to_json(self) -> Any:
        return json.loads(json.dumps(asdict(self), default=lambda array: array.tolist()))

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        def restore_keys(pairs: dict[str, object]) -> dict[int | str, object]:
            return {int(key) if key.isdigit() else key: value for key, value in pairs.items()}

        variables = tuple(
            Variable(v["column"], v["levels"] and tuple(v["levels"])) for v in saved["variables"]
        )
        state = json.loads(json.dumps(saved["state"]), object_hook=restore_keys)
        return cls(variables, saved["formula"], state)

    def read(self, table: Table) -> Floats:
        """A column for each variable, with NaN where a cell is missing."""
        values = np.empty((len(table.frame), len(self.variables)), order="F")
        for place, variable in enumerate(self.variables):
            values[:, place] = column = variable.values(table)
            variable.check_levels(table, column)
        return values

    def expand(self, values: Floats, rows: pd.Index) -> tuple[Floats, list[str]]:
        """The design matrix for complete rows, and the names of its terms."""
        if self.is_identity:
            return values, [variable.column for variable in self.variables]
        X, aliases = self._dummies(values) if self.formula is None else self._evaluated(values)
        terms = [re.sub(r"\bv(\d+)\b(?:\[(T\.)?(\d+)\])?", self._name, alias) for alias in aliases]
        if not np.isfinite(X).all():
            row, term = np.argwhere(~np.isfinite(X))[0]
            raise BayeslinError(
                f"'{terms[term]}' has no finite value in row {rows[row]}. "
                "Correct that row, or use another transform."
            )
        return X, terms

    def _dummies(self, values: Floats) -> tuple[Floats, list[str]]:
        parts, aliases = [], []
        for place, variable in enumerate(self.variables):
            others = range(1, len(variable.levels or ()))
            column = values[:, [place]]
            parts.append(column if variable.levels is None else column == np.array(others))
            aliases += [f"v{place}[T.{k}]" for k in others] if variable.levels else [f"v{place}"]
        return np.hstack(parts, dtype=float), aliases

    def _evaluated(self, values: Floats) -> tuple[Floats, list[str]]:
        from bayeslin._data import formula

        columns = {
            f"v{place}": column
            if variable.levels is None
            else pd.Categorical(column.astype(int), range(len(variable.levels)))
            for place, (variable, column) in enumerate(zip(self.variables, values.T, strict=True))
        }
        frame = pd.DataFrame(columns, index=range(len(values)))
        matrix = formula.evaluate(formula.parse(self.formula or ""), frame, self.state)
        return matrix.to_numpy().reshape(len(values), matrix.shape[1]), list(matrix.columns)

    def _name(self, alias: re.Match[str]) -> str:
        variable = self.variables[int(alias[1])]
        if alias[3] is None or variable.levels is None:
            return variable.column
        return f"{variable.column}[{alias[2] or ''}{variable.levels[int(alias[3])]}]"
