"""The public face of a comparison."""

from typing import Any

import pandas as pd
import xarray as xr

from bayeslin._bayes.priors import Prior
from bayeslin._comparison import prediction, storage, wording
from bayeslin._comparison.diagnostics import Diagnostics
from bayeslin._comparison.record import Record
from bayeslin._comparison.routes import MAP, published
from bayeslin._core.errors import BayeslinError
from bayeslin._core.output import PathLike


class Comparison:
    """A point estimate beside its MAP and its posterior. Made by `compare` and `load`."""

    __module__ = "bayeslin"

    def __init__(self, record: Record) -> None:
        self._record = record

    @property
    def name(self) -> str:
        """One of "ols", "ridge", "lasso", "elastic-net", "logistic" and "lda"."""
        return self._record.name

    @property
    def lam(self) -> float:
        """The penalty, as given or as chosen."""
        return self._record.problem.penalty.lam

    @property
    def gap(self) -> float:
        """The largest difference between MAP and estimate over the largest coefficient.

        Each coefficient is first multiplied by its column's sd.
        """
        return self._record.verdict.gap

    @property
    def agrees(self) -> bool:
        """Whether the gap is at most 1e-6 and the zeros coincide."""
        return self.verdict == "agrees"

    @property
    def verdict(self) -> str:
        """One of "agrees", "disagrees" and "ill-conditioned" (rounding explains the gap)."""
        return self._record.verdict.word

    @property
    def table(self) -> pd.DataFrame:
        """By term: estimate, map, mean, sd, lower, upper, r_hat and ess.

        LDA adds ``axis``, and a fitted scikit-learn model adds its coefficients as ``foreign``.
        """
        return self._record.table.copy()

    @property
    def posterior(self) -> xr.DataTree:
        """The draws, as `sample` returns them."""
        return self._record.tree

    @property
    def prior(self) -> Prior:
        """The prior under which the estimate is the MAP. It prints as a phrase."""
        return self._record.family.prior(self._record.draws)

    @property
    def map(self) -> MAP:
        """The record that `find_map` returns."""
        return published(self._record.problem, self._record.mode)

    @property
    def diagnostics(self) -> Diagnostics:
        """R-hat, ESS, divergences, and the check against the exact posterior."""
        return self._record.diagnostics

    @property
    def warnings(self) -> list[str]:
        """Every caveat, as a sentence that says what to do."""
        return [*self._record.warnings, *self._record.source.notices]

    @property
    def classes(self) -> tuple[Any, ...]:
        """A classifier's classes. Logistic regression models the probability of the last."""
        return self._record.problem.classes

    @property
    def foreign_gap(self) -> float | None:
        """How far a fitted scikit-learn model stopped from the optimum, measured as `gap` is."""
        return self._record.foreign_gap

    @property
    def seed(self) -> int:
        """The seed that repeats these draws."""
        return self._record.sampling.seed

    def predict(self, X: Any) -> pd.DataFrame:
        """A row for each row of X.

        ``estimate``, ``mean``, ``lower`` and ``upper`` describe the expected response, or the
        probability of the positive class. Regression adds ``pred_lower`` and ``pred_upper`` for
        a new observation. LDA gives ``class``, and those four for each class, as ``mean[setosa]``.
        """
        return prediction.predict(self._record, X)

    def save(self, path: PathLike) -> None:
        """Write one netCDF file, which includes the data, for `load` or ArviZ to open."""
        storage.save(self._record, path)

    def __repr__(self) -> str:
        return wording.as_text(self._record, self.warnings)

    def _repr_html_(self) -> str:
        return wording.as_html(self._record, self.warnings)


def load(path: PathLike) -> Comparison:
    """Open a file written by `Comparison.save`. Nothing in it is run as code."""
    return Comparison(storage.load(path))


def records_of(comparisons: Any) -> dict[str, Record]:
    """By label, from one comparison, a list of them, or a dict from label to comparison."""
    if isinstance(comparisons, dict):
        labels, items = [str(label) for label in comparisons], list(comparisons.values())
    else:
        many = hasattr(comparisons, "__iter__") and not isinstance(comparisons, str)
        labels, items = [], list(comparisons) if many else [comparisons]
    if not items or not all(isinstance(item, Comparison) for item in items):
        raise BayeslinError("Give the results of bl.compare: one, a list, or a dict by label.")
    records = [item._record for item in items]
    return dict(zip(labels or wording.distinct_labels(records), records, strict=True))
