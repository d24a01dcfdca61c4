"""Turn a table and a target or formula into numbers that an estimator can take."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslin._core import limits
from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.design import Naming
from bayeslin._core.errors import BayeslinError, count, listing, suggestion
from bayeslin._data import cells, frames
from bayeslin._data.builder import Builder, width_of
from bayeslin._data.empty_cells import EmptyCells
from bayeslin._data.encoding import Encoding, Variable, not_finite
from bayeslin._data.extras import Extras, columns_of
from bayeslin._data.gaps import complete_rows
from bayeslin._data.table import Table

_LEARNING = r"\b(center|scale|standardize|poly|bs)\("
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
    # The variables that a named offset is made from, by row.
    offset_values: Floats | None = None
    # The flags with which the file was read, by name.
    reading: Mapping[str, Any] = field(default_factory=dict)
    # The formula, or else the response's name.
    request: str = ""
    from_file: bool = False
    extras: Extras = field(default_factory=Extras)
    # If some complete rows count for nothing, this marks the others.
    used: Mask | None = None

    def numbers(self) -> Floats:
        if self.levels is not None and "trials" in self.extras.values:
            raise BayeslinError(
                f"With trials, '{self.response}' must count the successes, and it holds classes. "
                "For a count of rows in each class, give it as weights instead."
            )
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
    roles: Mapping[str, Any] | None = None,
) -> Dataset:
    named = ({table.column(name).name for name in names} for names in (drop, categorical, use))
    builder, roles = Builder(table, *named), dict(roles or {})
    if formula is not None:
        from bayeslin._data.formula import without_roles  # Loads formulaic.

        formula, within = without_roles(formula)
        if twice := within.keys() & roles.keys():
            raise BayeslinError(f"The formula already gives the {min(twice)}. Give it only once.")
        roles |= within
    extras = Extras.read(table, roles, len(table.frame))
    builder.reserved, builder.roles = columns_of(extras.sources), extras.values
    if formula is None:
        response = Encoding((builder.variable(target or ""),))
        predictors = Encoding(tuple(map(builder.variable, builder.others(response))))
        intercept, width = True, sum(map(width_of, predictors.variables))
    else:
        response, predictors, intercept, width = builder.from_formula(formula)
    limits.check_shape(len(table.frame), width)
    variables = (*response.variables, *predictors.variables)
    values = Encoding(variables).read(table)
    complete, used = _usable_rows(table, variables, values, extras)
    rows = table.frame.index[complete]
    if not complete.all():
        values = values[complete]
    settled = tuple(map(builder.settled, variables, values.T))
    split = len(response.variables)
    response = replace(response, variables=settled[:split])
    predictors = replace(predictors, variables=settled[split:])
    builder.doubt(predictors, values[:, split:])
    _learn_from_copies(predictors, values[:, split:], extras[complete], width)
    _learn_from_copies(response, values[:, :split], extras[complete], width)
    X, terms, groups = predictors.expand_in_groups(values[:, split:])
    y, names = (
        response.expand(values[:, :split]) if response.formula else (values, [settled[0].column])
    )
    if len(names) != 1:
        raise BayeslinError("The left side of a formula must give one column.")
    if fault := not_finite(X, terms, rows) or not_finite(y[:, :1], names, rows):
        raise BayeslinError(fault)
    if sparse := EmptyCells.of(predictors, values[:, split:]).interactions:
        table.notices.append(
            f"Some combinations of levels in {listing(sparse)} have no rows. The model does not "
            "predict those, a term that needs one has no interval, and an effect is averaged over "
            "the rows that have none at any of its values. If a reference level is in such a "
            "combination, choose another, as in C(column, 'level')."
        )
    offset = extras.sources.get("offset")
    return Dataset(
        X=X,
        terms=tuple(terms),
        y=y[:, 0],
        levels=None if response.formula else settled[0].levels,
        response=names[0],
        rows=rows,
        encoding=predictors,
        intercept=intercept,
        dropped=len(complete) - len(used),
        used=None if used.all() else used,
        notices=tuple(dict.fromkeys(table.notices)),
        positive=positive,
        original=table.column(settled[0].column),
        groups=groups,
        values=None if predictors.is_identity else values[:, split:],
        offset_values=offset.read(table)[complete] if offset else None,
        response_encoding=response if response.formula else None,
        request=formula or names[0],
        from_file=table.origin is not None,
        extras=replace(
            extras[complete], naming=Naming({**extras.naming.columns, "y": names[0]}, rows)
        ),
    )


def _learn_from_copies(encoding: Encoding, values: Floats, extras: Extras, width: int) -> None:
    """formulaic takes no weights, so a transform that learns from the rows is shown their copies.

    If the weights are relative or too large, it sees each row in proportion.
    """
    copies = extras.frequencies(len(values))
    if np.all(copies == 1) or not re.search(_LEARNING, encoding.formula or ""):
        return
    most = max(2 * len(copies), min(1_000_000, 20_000_000 // max(width, 1)))
    if np.any(copies % 1) or copies.sum() > most or extras.weights_are == "relative":
        copies = np.maximum(np.round(copies * most / copies.sum()), 1)
    encoding.expand(np.repeat(values, copies.astype(np.intp), axis=0))


def _usable_rows(
    table: Table, variables: Sequence[Variable], values: Floats, extras: Extras
) -> tuple[Mask, Mask]:
    """Those that are complete and count for something: among all, and among the complete."""
    named = {role: each for role, each in extras.sources.items() if each}
    gaps = [np.isnan(extras.values[role])[:, None] for role in named]
    variables = [*variables, *(each.variables[0] for each in named.values())]
    with np.errstate(all="ignore"):
        response = values[:, 0] / extras.values.get("trials", 1)
    usable = complete_rows(table, variables, np.hstack([np.isnan(values), *gaps]), response)
    labelled = replace(extras, naming=replace(extras.naming, rows=table.frame.index))
    counted = labelled[usable].informative(values[usable, 0])
    if not counted.all():
        table.notices.append(
            f"Left out {count(int(np.sum(~counted)), 'row')} with no weight, trials or exposure."
        )
    usable[usable.copy()] = counted
    return usable, counted
