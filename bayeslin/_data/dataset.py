"""Turn a table and a target or formula into numbers that an estimator can take."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslin._core import limits
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, listing, suggestion
from bayeslin._data import cells, frames
from bayeslin._data.builder import Builder, width_of
from bayeslin._data.encoding import Encoding, not_finite
from bayeslin._data.gaps import complete_rows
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
    # The response as it came, which may have an order of its own.
    original: Any = None
    # The places in `terms` that a column or a part of the formula gives, by its name.
    groups: Mapping[str, Sequence[int]] = field(default_factory=dict)
    # The predictors' variables by row, unless they are X itself; and how the response is made.
    values: Floats | None = None
    response_encoding: Encoding | None = None
    # The formula, or else the response's name.
    request: str = ""
    from_file: bool = False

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
            raise BayeslinError(frames.not_classes(f"'{self.response}'", values))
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
        # A class that is a number matches however it is written.
        given = re.sub(r"^(-?\d+)\.0*$", r"\1", cells.key(self.positive))
        given = cells.key(self.positive) if cells.key(self.positive) in keys else given
        if self.positive is not None and given not in keys:
            known = suggestion(self.positive, [str(label) for label in classes])
            raise BayeslinError(f"'{self.response}' has no class '{self.positive}'. {known}")
        wanted = _YES if self.positive is None else {given}
        order = np.argsort([key in wanted for key in keys], kind="stable")
        return tuple(classes[place] for place in order), np.argsort(order)[codes]


def build(
    table: Table,
    *,
    target: str | None = None,
    formula: str | None = None,
    drop: Sequence[str] = (),
    positive: str | None = None,
    categorical: Sequence[str] = (),
    use: Sequence[str] = (),
) -> Dataset:
    named = ({table.column(name).name for name in names} for names in (drop, categorical, use))
    builder = Builder(table, *named)
    if formula is None:
        response = Encoding((builder.variable(target or ""),))
        predictors = Encoding(tuple(map(builder.variable, builder.others(response))))
        intercept, width = True, sum(map(width_of, predictors.variables))
    else:
        response, predictors, intercept, width = builder.from_formula(formula)
    limits.check_shape(len(table.frame), width)
    variables = (*response.variables, *predictors.variables)
    values = Encoding(variables).read(table)
    complete = complete_rows(table, variables, np.isnan(values))
    rows = table.frame.index[complete]
    if not complete.all():
        values = values[complete]
    settled = tuple(map(builder.settled, variables, values.T))
    split = len(response.variables)
    response = replace(response, variables=settled[:split])
    predictors = replace(predictors, variables=settled[split:])
    builder.doubt(predictors, values[:, split:])
    X, terms, groups = predictors.expand_in_groups(values[:, split:])
    y, names = (
        response.expand(values[:, :split]) if response.formula else (values, [settled[0].column])
    )
    if len(names) != 1:
        raise BayeslinError("The left side of a formula must give one column.")
    if fault := not_finite(X, terms, rows) or not_finite(y[:, :1], names, rows):
        raise BayeslinError(fault)
    return Dataset(
        X=X,
        terms=tuple(terms),
        y=y[:, 0],
        levels=None if response.formula else settled[0].levels,
        response=names[0],
        rows=rows,
        encoding=predictors,
        intercept=intercept,
        dropped=int(np.sum(~complete)),
        notices=tuple(dict.fromkeys(table.notices)),
        positive=positive,
        original=table.column(settled[0].column),
        groups=groups,
        values=None if predictors.is_identity else values[:, split:],
        response_encoding=response if response.formula else None,
        request=formula or names[0],
        from_file=table.origin is not None,
    )
