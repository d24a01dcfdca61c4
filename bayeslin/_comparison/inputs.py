"""What the public functions take, as one checked problem."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.errors import BayeslinError
from bayeslin._core.problem import Problem
from bayeslin._data import frames
from bayeslin._data.dataset import Dataset, build
from bayeslin._data.empty_cells import EmptyCells
from bayeslin._data.encoding import Encoding, Variable
from bayeslin._data.extras import Extras, Sources
from bayeslin._data.table import Table
from bayeslin._estimators.base import Estimator
from bayeslin._estimators.classifiers import NO_POSITIVE_WITH_TRIALS
from bayeslin._model.routes import Routes

STEPS_LOST = (
    "A saved result does not hold a pipeline's earlier steps, so it cannot predict. To save one "
    "that can, use a formula, or compare pipeline[-1] on the columns that those steps make."
)
# The name of a response that was a ratio to the weights, by the role that those then take.
_AS_COUNTS = {"trials": "{} x trials", "offset": "{} x exposure"}
CANNOT_LEARN = (
    "The penalty can be learned for ridge, the lasso, and logistic regression with an l1_ratio of "
    "0 or 1, if some term is penalised. Use one of those, or leave out learn_lam (--learn-lam)."
)


@dataclass(frozen=True)
class Source:
    """Where the rows came from, and how to treat new ones."""

    response: str
    rows: pd.Index
    encoding: Encoding
    dropped: int = 0
    notices: tuple[str, ...] = ()
    # Fitted pipeline steps. They are code, so they are not saved.
    steps: Any = None
    steps_lost: bool = False
    # As in `Dataset`. `request` is empty if the columns and the response were given apart.
    values: Floats | None = None
    offset_values: Floats | None = None
    response_encoding: Encoding | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)
    request: str = ""
    from_file: bool = False
    extras: Sources = field(default_factory=dict)

    @cached_property
    def empty_cells(self) -> EmptyCells:
        return EmptyCells.of(self.encoding, self.values)

    def inestimable(self, routes: Routes[Any]) -> Mask:
        """Mark the table's rows that no row has information on, for want of an empty cell."""
        unused = compress(routes.problem.terms, ~routes.problem.kept)
        terms = [term for term in unused if ":" in term and self.encoding.formula]
        if terms and self.values is not None:
            terms += self.empty_cells.confounded(self.values, terms, routes.problem)
        return np.asarray(routes.layout.labels().index.isin(terms))

    @property
    def numbering(self) -> str:
        if self.from_file:
            return "Rows are numbered as in the file, from 1, counting the header."
        if self.rows.dtype.kind in "iu" and self.rows.is_monotonic_increasing and self.rows[0] < 2:
            return f"Rows go by the data's index, which starts at {self.rows[0]}."
        return "Rows go by their labels in the data."

    def require_steps(self) -> None:
        """Steps often keep the columns' names, so raw rows would pass for transformed ones."""
        if self.steps_lost:
            raise BayeslinError(STEPS_LOST)


@dataclass(frozen=True)
class Foreign:
    name: str = ""
    coef: Floats | None = None
    intercept: Any = 0.0
    # How it tuned its penalty, if it did.
    method: str = ""


@dataclass(frozen=True)
class Inputs:
    estimator: Estimator
    problem: Problem
    source: Source
    foreign: Foreign = field(default_factory=Foreign)

    @classmethod
    def of(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        positive: Any = None,
        roles: Mapping[str, Any] | None = None,
    ) -> Self:
        """`roles` holds any sample_weight, offset, trials and groups that were given."""
        roles = roles or {}
        if is_bayesian_model(estimator, X, y):
            if roles:
                raise BayeslinError(f"A PyMC model holds its own data. Leave out {min(roles)}=.")
            if positive is not None:
                raise BayeslinError(
                    "A PyMC model says itself which class is 1. Leave out positive=."
                )
            return cls.of_model(estimator)
        X, y = frames.native(X), frames.native(y)
        if positive is not None and not is_classifier(estimator):
            raise BayeslinError("positive= is for logistic regression.")
        if isinstance(y, str):
            return cls._of_table(estimator, X, y, positive, roles)
        columns, extras = Extras.split(X, y, roles)
        found = cls._of_columns(estimator, columns, y, positive, extras)
        notes = found.estimator._input_notes(X, y, found.problem, roles)
        return replace(found, source=replace(found.source, notices=found.source.notices + notes))

    @classmethod
    def _of_table(
        cls, estimator: Any, X: Any, y: str, positive: Any, roles: Mapping[str, Any]
    ) -> Self:
        if not isinstance(X, pd.DataFrame):
            raise BayeslinError("y can be a column name or a formula only if X is a DataFrame.")
        table = Table(X)
        is_name = table.has(y) or "~" not in y
        dataset = build(
            table, target=y if is_name else None, formula=None if is_name else y, roles=roles
        )
        paired = (frames.pairing_notes(X, each, role) for role, each in roles.items())
        dataset = replace(dataset, notices=sum(paired, dataset.notices))
        if positive is not None:
            dataset = replace(dataset, positive=str(positive))
        if isinstance(estimator, Estimator):
            return cls.of_dataset(estimator, dataset)
        from bayeslin._estimators.translation import translation

        columns = pd.DataFrame(dataset.X, columns=dataset.terms)
        found = translation(estimator, columns, dataset.y, dataset.extras)
        if found.steps or found.coef is not None:
            raise BayeslinError("Give a fitted model or a pipeline its own X and y.")
        dataset = replace(dataset, notices=dataset.notices + found.notes)
        return replace(cls.of_dataset(found.estimator, dataset), foreign=Foreign(found.name))

    @classmethod
    def _of_columns(cls, estimator: Any, X: Any, y: Any, positive: Any, extras: Extras) -> Self:
        notes: tuple[str, ...] = ()
        steps, foreign, response = None, Foreign(), str(getattr(y, "name", None) or "y")
        if isinstance(estimator, Estimator):
            estimator = clone(estimator)
        else:
            from bayeslin._estimators.translation import translation

            found = translation(estimator, X, y, extras)
            estimator, X, steps, notes = found.estimator, found.X, found.steps, found.notes
            foreign = Foreign(found.name, found.coef, found.intercept, found.method)
        role = estimator._family.denominator_role
        if ratio := extras.as_counts(y, role):
            y, extras, note = ratio
            response, notes = _AS_COUNTS[role].format(response), (*notes, note)
        if positive is not None:
            if "positive" not in estimator.get_params():
                raise BayeslinError("positive= is for logistic regression.")
            estimator.set_params(positive=positive)
        problem = estimator._problem(*_arrays(X, y), extras=extras)
        if foreign.coef is not None and getattr(estimator, "_reversed", False):
            foreign = replace(foreign, coef=-foreign.coef, intercept=-foreign.intercept)
        rows = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(y))
        source = Source(
            response=response,
            rows=rows if problem.used is None else rows[problem.used],
            encoding=Encoding.of_numbers(problem.terms),
            notices=notes,
            steps=steps,
            extras=extras.sources,
        )
        return cls(estimator, problem, source, foreign)

    @classmethod
    def of_dataset(cls, estimator: Estimator, data: Dataset) -> Self:
        data = _as_counts(data, estimator._family.denominator_role)
        estimator, notices = clone(estimator), list(data.notices)
        arguments = estimator.get_params()
        if not (arguments.get("lam") or arguments.get("prior")):
            # With no prior to share an effect out, an empty reference cell costs one term.
            aliased = EmptyCells.of(data.encoding, data.values).aliased(
                data.X, data.terms, data.intercept and arguments.get("fit_intercept", True)
            )
            data = replace(data, X=data.X * ~aliased) if aliased.any() else data
        if not data.intercept and "fit_intercept" in arguments:
            estimator.set_params(fit_intercept=False)
        elif not data.intercept:
            notices.append(
                f"{type(estimator).__name__} has no intercept to remove, so '- 1' is ignored."
            )
        elif not arguments.get("fit_intercept", True) and any(
            v.levels for v in data.encoding.variables
        ):
            notices.append(
                "With fit_intercept=False, each category's first level is held at 0. To give every "
                "level a coefficient, put '- 1' in a formula instead."
            )
        if data.positive is None and arguments.get("positive") is not None:
            data = replace(data, positive=str(arguments["positive"]))
        has_trials = "trials" in data.extras.values
        if has_trials and data.positive is not None:
            raise BayeslinError(NO_POSITIVE_WITH_TRIALS)
        is_labelled = is_classifier(estimator) and not has_trials
        classes, y = data.classes() if is_labelled else ((), data.numbers())
        if len(classes) == 2 and data.positive is None:
            notices += frames.order_notes(data.original, classes[1])
        # The rows are already coded with the positive class last.
        coded = clone(estimator).set_params(positive=None) if "positive" in arguments else estimator
        problem = replace(
            coded._problem(data.X, y, data.terms, data.groups, data.extras, classes), used=data.used
        )
        if "positive" in arguments and data.positive is not None and len(classes) == 2:
            estimator.set_params(positive=classes[1])
        kept = {
            name: getattr(data, name)
            for name in (
                "values",
                "offset_values",
                "response_encoding",
                "reading",
                "request",
                "from_file",
            )
        }
        source = Source(
            data.response,
            data.rows,
            data.encoding,
            data.dropped,
            tuple(notices),
            extras=data.extras.sources,
            **kept,
        )
        return cls(estimator, problem, source)

    @classmethod
    def of_model(cls, model: Any) -> Self:
        from bayeslin._reading.equivalents import same_posterior
        from bayeslin._reading.model import ReadModel  # Loads PyMC.

        reading = ReadModel.of(model)
        estimator, problem = same_posterior(reading)
        pairs = zip(problem.terms, reading.column_shift.tolist(), strict=True)
        encoding = Encoding(tuple(Variable(term, shift=shift) for term, shift in pairs))
        notices = (*reading.notes, *reading.comparison_notes)
        source = Source(reading.observed, pd.RangeIndex(problem.rows), encoding, notices=notices)
        roles = [role for role in ("offset", "trials") if getattr(problem, role) is not None]
        return cls(estimator, problem, replace(source, extras=dict.fromkeys(roles)))

    def require_learnable(self) -> None:
        if not (self.estimator._can_learn_lam and self.problem.kept_factors.any()):
            raise BayeslinError(CANNOT_LEARN)


def _as_counts(data: Dataset, role: str) -> Dataset:
    """Return the data with a proportion or a rate turned into its count, if it is one."""
    if not (ratio := data.extras.as_counts(data.y, role)):
        return data
    y, extras, note = ratio
    response = data.response_encoding or Encoding.of_numbers([data.response])
    weights = data.extras.sources["sample_weight"]
    counts = weights and response.within("round({} * {})", weights)
    predictors = data.request.partition("~")[2].strip() or "."
    return replace(
        data,
        y=y,
        extras=extras,
        response=_AS_COUNTS[role].format(data.response),
        response_encoding=counts,
        offset_values=data.extras.values["sample_weight"][:, None]
        if role == "offset" and weights and not weights.formula
        else data.offset_values,
        request=f"{counts.request} ~ {predictors}" if counts else "",
        notices=(*data.notices, note),
    )


def is_bayesian_model(model: Any, X: Any, y: Any) -> bool:
    """Whether it is PyMC's or Bambi's. Such a model holds its data, and any other needs them."""
    libraries = [sys.modules[name] for name in ("pymc", "bambi") if name in sys.modules]
    is_theirs = any(isinstance(model, library.Model) for library in libraries)
    if is_theirs and not (X is None and y is None):
        raise BayeslinError("A PyMC or Bambi model holds its own data. Leave out X and y.")
    if not is_theirs and (X is None or y is None):
        raise BayeslinError(
            f"Give a PyMC or Bambi model, or an estimator with X and y. This is a "
            f"{type(model).__name__} without them."
        )
    return is_theirs


def _arrays(X: Any, y: Any) -> tuple[Any, Any, list[str] | None]:
    """The columns without their labels, which may be of any type, and the labels as text."""
    if not isinstance(X, pd.DataFrame):
        return X, y, [] if np.ndim(X) == 2 and not np.shape(X)[1] else None
    names = [str(name) for name in X.columns]
    if len(set(names)) < len(names):
        repeated = names[pd.Index(names).duplicated().argmax()]
        raise BayeslinError(f"Two columns are named '{repeated}'. Rename one.")
    for name, dtype in zip(names, X.dtypes, strict=True):
        if dtype.kind not in "biuf" and not Table(X).is_numeric(name):
            raise BayeslinError(
                f"The column '{name}' is not numeric. To use categories, give the whole table as "
                "X, and as y the response's name or a formula."
            )
    if not names:
        return np.empty(X.shape), y, names
    return X.set_axis(names, axis=1), y, names
