"""Turn a table and a target or formula into numbers that an estimator can take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslin._core import limits
from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.errors import BayeslinError, count, listing, suggestion
from bayeslin._data import cells
from bayeslin._data.encoding import Encoding, Variable
from bayeslin._data.table import Table

_YES = {"yes", "y", "true", "t", "positive", "pos", "ja", "oui", "si", "sí", "是", "present"}


@dataclass(frozen=True)
class Dataset:
    X: Floats
    terms: tuple[str, ...]
    # Numbers, or positions in `levels` if the response is text.
    y: Floats
    levels: tuple[str, ...] | None
    response: str
    rows: pd.Index
    encoding: Encoding
    intercept: bool
    dropped: int
    notices: tuple[str, ...]
    positive: str | None = None

    def numbers(self) -> Floats:
        if self.levels is not None:
            raise BayeslinError(
                f"'{self.response}' holds classes ({listing(self.levels, 4)}), and this model "
                "needs numbers. Use logistic regression or LDA."
            )
        return self.y

    def classes(self) -> tuple[tuple[Any, ...], Any]:
        """The classes, the positive one last, and each row's position among them."""
        values, codes = np.unique(self.y, return_inverse=True)
        if self.levels is None and len(values) > 2 and np.any(values % 1):
            raise BayeslinError(
                f"'{self.response}' is continuous, and this model needs classes. Use a regression."
            )
        limits.check(len(values), limits.CLASSES, "classes", "Merge the rare ones.")
        classes = [
            self.levels[int(value)] if self.levels else int(value) if value % 1 == 0 else value
            for value in values.tolist()
        ]
        if len(classes) < 2:
            raise BayeslinError(
                f"'{self.response}' has only one class, {classes[0]!r}. A classifier needs two."
            )
        keys = [cells.key(label) for label in classes]
        if self.positive is not None and cells.key(self.positive) not in keys:
            known = suggestion(self.positive, [str(label) for label in classes])
            raise BayeslinError(f"'{self.response}' has no class '{self.positive}'. {known}")
        wanted = _YES if self.positive is None else {cells.key(self.positive)}
        order = np.argsort([key in wanted for key in keys], kind="stable")
        return tuple(classes[place] for place in order), np.argsort(order)[codes]


def build(
    table: Table,
    *,
    target: str | None = None,
    formula: str | None = None,
    drop: Sequence[str] = (),
    positive: str | None = None,
) -> Dataset:
    builder = _Builder(table, {table.column(name).name for name in drop})
    if formula is None:
        response = Encoding((builder.variable(target or ""),))
        predictors = Encoding(tuple(map(builder.variable, builder.others(response))))
        intercept, width = True, sum(map(_width, predictors.variables))
    else:
        response, predictors, intercept, width = builder.from_formula(formula)
    limits.check_shape(len(table.frame), width)
    complete = builder.complete_rows([*response.variables, *predictors.variables])
    if not complete.all():
        table = Table(table.frame[complete], table.decimal)
        response, predictors = (_without_unused_levels(e, table) for e in (response, predictors))
    rows = table.frame.index
    X, terms = predictors.expand(predictors.read(table), rows)
    y, names = response.read(table), [response.variables[0].column]
    if response.formula:
        y, names = response.expand(y, rows)
    if len(names) != 1:
        raise BayeslinError("The left side of a formula must give one column.")
    return Dataset(
        X=X,
        terms=tuple(terms),
        y=y[:, 0],
        levels=None if response.formula else response.variables[0].levels,
        response=names[0],
        rows=rows,
        encoding=predictors,
        intercept=intercept,
        dropped=int(np.sum(~complete)),
        notices=tuple(dict.fromkeys(builder.notices)),
        positive=positive,
    )


def _width(variable: Variable) -> int:
    return 1 if variable.levels is None else len(variable.levels) - 1


def _without_unused_levels(encoding: Encoding, table: Table) -> Encoding:
    def trimmed(variable: Variable) -> Variable:
        if variable.levels is None:
            return variable
        seen = np.unique(variable.values(table)).astype(int)
        return replace(variable, levels=tuple(variable.levels[place] for place in seen))

    return replace(encoding, variables=tuple(map(trimmed, encoding.variables)))


class _Builder:
    def __init__(self, table: Table, dropped: set[Any]) -> None:
        self.table, self.dropped, self.notices = table, dropped, list(table.notices)

    def variable(self, name: str, as_category: bool = False, base: str | None = None) -> Variable:
        column = self.table.column(name)
        name = str(column.name)
        numeric = self.table.is_numeric(name)
        if numeric and not as_category:
            return Variable(name)
        levels = self._levels(name)
        if isinstance(column.dtype, pd.CategoricalDtype):
            order = {str(level): place for place, level in enumerate(column.cat.categories)}
            levels.sort(key=lambda level: order.get(level, 0))
        elif numeric:
            sizes = cells.to_numbers(pd.Series(levels, dtype="str"), self.table.decimal)
            levels = [levels[place] for place in np.argsort(sizes.to_numpy(), kind="stable")]
        if base is not None:
            if base not in levels:
                raise BayeslinError(f"'{name}' has no level '{base}'. {suggestion(base, levels)}")
            levels.sort(key=lambda level: level != base)
        return Variable(name, tuple(levels))

    def _levels(self, name: str) -> list[str]:
        """Each label in its commonest spelling."""
        counts = self.table.labels(name).value_counts()
        limits.check(
            len(counts), limits.LEVELS, f"levels in '{name}'", "Merge them, or leave it out."
        )
        spellings: dict[str, list[str]] = {}
        for label in counts.index:
            # In two-letter codes, such as the genotypes AA and Aa, case can be the meaning.
            is_code = len(label) == 2 and cells.key(label) not in ("no", "ja", "si")
            spellings.setdefault(label if is_code else cells.key(label), []).append(label)
        for same in spellings.values():
            if len(same) > 1:
                self.notices.append(f"In '{name}', {listing(same)} are read as one level.")
        return sorted((same[0] for same in spellings.values()), key=lambda s: (cells.key(s), s))

    def others(self, response: Encoding) -> list[str]:
        taken = self.dropped | {variable.column for variable in response.variables}
        names = []
        for name in self.table.names:
            if name in taken:
                continue
            if reason := self.table.unfit_as_predictor(name):
                self.notices.append(f"Left out '{name}': it looks {_like(reason)}.")
            else:
                names.append(name)
        if not names:
            raise BayeslinError(
                " ".join([*self.notices, "No column is left to predict from."])
                + " Name the columns to use in a formula."
            )
        return names

    def from_formula(self, text: str) -> tuple[Encoding, Encoding, bool, int]:
        """The response, the predictors, whether there is an intercept, and about how many terms."""
        from bayeslin._data import formula

        left, right = formula.sides(text)
        if self.table.has(left):
            response = Encoding((self.variable(left),))
        else:
            response = self._encoding(left, Encoding(()))
            if not response.variables:
                raise BayeslinError("The left side of a formula must name a column.")
            if response.formula == "v0":
                response = Encoding(response.variables)
        predictors = self._encoding(right, response)
        parsed = formula.parse(predictors.formula or "")
        width = formula.widest(parsed, [_width(variable) for variable in predictors.variables])
        return response, predictors, formula.has_intercept(parsed), width

    def _encoding(self, side: str, response: Encoding) -> Encoding:
        from bayeslin._data import formula

        requests: list[tuple[str, bool, str | None]] = []

        def alias(name: str, as_category: bool = False, base: str | None = None) -> str:
            request = (self._column_in_formula(name), as_category, base)
            if request not in requests:
                requests.append(request)
            return f"v{requests.index(request)}"

        aliased = formula.with_aliases(
            side, alias, lambda: f"({' + '.join(map(alias, self.others(response)))})"
        )
        # A column that the formula takes away again must not cost rows, or raise errors.
        parsed = formula.parse(aliased)
        used = formula.used(parsed)
        if len(used) < len(requests):
            kept = {str(old): f"v{new}" for new, old in enumerate(used)}
            spare = iter(range(len(used), len(requests)))
            kept |= {str(old): f"v{next(spare)}" for old in range(len(requests)) if old not in used}
            aliased = formula.ALIAS.sub(lambda old: kept[old[1]], aliased)
        return Encoding(tuple(self.variable(*requests[place]) for place in used), aliased)

    def _column_in_formula(self, name: str) -> str:
        if not self.table.has(name):
            within = [full for full in self.table.names if cells.key(name) in cells.key(full)]
            if within and not within[0].isidentifier():
                raise BayeslinError(
                    f"There is no column '{name}'. Did you mean `{within[0]}`? "
                    "A name with spaces or symbols needs those backticks."
                )
        return str(self.table.column(name).name)

    def complete_rows(self, variables: list[Variable]) -> Mask:
        complete, gaps = np.ones(len(self.table.frame), dtype=bool), {}
        for variable in variables:
            present = variable.values(self.table).notna().to_numpy()
            complete &= present
            if not present.all():
                gaps[variable.column] = int(np.sum(~present))
        where = ", ".join(f"{number:,} in '{name}'" for name, number in list(gaps.items())[:8])
        if not complete.any():
            raise BayeslinError(f"No row is complete (missing: {where}). Leave those columns out.")
        if gaps:
            dropped = count(int(np.sum(~complete)), "row")
            self.notices.append(f"Dropped {dropped} with missing values ({where}).")
        return complete


def _like(reason: str) -> str:
    return reason if reason == "empty" else f"like {reason}"
