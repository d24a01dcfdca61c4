"""What the public functions take, as one checked problem."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError
from bayeslin._core.problem import Problem
from bayeslin._data.dataset import Dataset, build
from bayeslin._data.encoding import Encoding
from bayeslin._data.table import Table
from bayeslin._estimators.base import Estimator

STEPS_LOST = (
    "A saved result does not hold a pipeline's earlier steps, so it cannot predict. To save one "
    "that can, use a formula, or compare pipeline[-1] on the columns that those steps make."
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

    def require_steps(self) -> None:
        """Steps often keep the columns' names, so raw rows would pass for transformed ones."""
        if self.steps_lost:
            raise BayeslinError(STEPS_LOST)


@dataclass(frozen=True)
class Foreign:
    name: str = ""
    coef: Floats | None = None
    intercept: float = 0.0
    # How it tuned its penalty, if it did.
    method: str = ""


@dataclass(frozen=True)
class Inputs:
    estimator: Estimator
    problem: Problem
    source: Source
    foreign: Foreign = field(default_factory=Foreign)

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any) -> Self:
        if isinstance(y, str):
            if not isinstance(X, pd.DataFrame):
                raise BayeslinError("y can be a column name or a formula only if X is a DataFrame.")
            table = Table(X)
            dataset = (
                build(table, target=y) if table.has(y) or "~" not in y else build(table, formula=y)
            )
            if isinstance(estimator, Estimator):
                return cls.of_dataset(estimator, dataset)
            plain = cls.of(estimator, pd.DataFrame(dataset.X, columns=dataset.terms), dataset.y)
            if plain.source.steps or plain.foreign.coef is not None:
                raise BayeslinError("Give a fitted model or a pipeline its own X and y.")
            return replace(cls.of_dataset(plain.estimator, dataset), foreign=plain.foreign)
        notes: tuple[str, ...] = ()
        steps, foreign = None, Foreign()
        if isinstance(estimator, Estimator):
            estimator = clone(estimator)
        else:
            from bayeslin._estimators.translation import translation

            found = translation(estimator, X, y)
            estimator, X, steps, notes = found.estimator, found.X, found.steps, found.notes
            foreign = Foreign(found.name, found.coef, found.intercept, found.method)
        problem = estimator._problem(*_arrays(X, y))
        source = Source(
            response=str(getattr(y, "name", None) or "y"),
            rows=X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(problem.rows),
            encoding=Encoding.of_numbers(problem.terms),
            notices=notes,
            steps=steps,
        )
        return cls(estimator, problem, source, foreign)

    @classmethod
    def of_dataset(cls, estimator: Estimator, data: Dataset) -> Self:
        estimator = clone(estimator)
        if not data.intercept and "fit_intercept" in estimator.get_params():
            estimator.set_params(fit_intercept=False)
        classes, y = data.classes() if is_classifier(estimator) else ((), data.numbers())
        problem = replace(estimator._problem(data.X, y, data.terms), classes=classes)
        source = Source(data.response, data.rows, data.encoding, data.dropped, data.notices)
        return cls(estimator, problem, source)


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
    return X.set_axis(range(len(names)), axis=1), y, names
