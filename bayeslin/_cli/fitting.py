"""From options to data and estimators; and the `fit` command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import click
import numpy as np

from bayeslin._cli import printing
from bayeslin._comparison import wording
from bayeslin._comparison.families import family_of
from bayeslin._comparison.inputs import Inputs
from bayeslin._core.errors import BayeslinError
from bayeslin._core.progress import announce, notice
from bayeslin._data import files
from bayeslin._data.dataset import Dataset, build
from bayeslin._estimators.base import Estimator
from bayeslin._estimators.classifiers import LDA, Logistic
from bayeslin._estimators.regressors import OLS, ElasticNet, Lasso, Ridge
from bayeslin._report import document
from bayeslin._report.document import Skipped

_REGRESSORS = {kind._name: kind for kind in (OLS, Ridge, Lasso, ElasticNet)}
_CLASSIFIERS = {kind._name: kind for kind in (Logistic, LDA)}
# Whole numbers with up to this many values may be class codes.
_MOST_CODES = 10


@dataclass(frozen=True)
class Request:
    data: str
    target: str | None
    formula: str | None
    drop: Sequence[str]
    positive: str | None
    models: Sequence[str]
    lam: str | None
    l1_ratio: float | None
    sigma: float | None
    standardize: bool
    encoding: str | None
    sep: str | None
    decimal: str | None
    sheet: str | None
    seed: int | None

    def dataset(self) -> Dataset:
        """Check the settings, then read the data."""
        self.estimator("ridge")._check_settings()
        ElasticNet(l1_ratio=0 if self.l1_ratio is None else self.l1_ratio)._check_settings()
        if self.target and self.formula:
            raise BayeslinError("Give --target or --formula, not both.")
        if not (self.target or self.formula or self.data.startswith("example:")):
            raise BayeslinError(
                'Name the response with --target COL, or give --formula "y ~ a + b".'
            )
        announce("Reading the data")
        table = files.read(
            self.data, files.Reading(self.encoding, self.sep, self.decimal, self.sheet)
        )
        dataset = build(
            table,
            target=self.target or table.names[-1],
            formula=self.formula or None,
            drop=self.drop,
            positive=self.positive,
        )
        for text in dataset.notices:
            notice(text)
        if self.standardize and set(self.models) != {"ols"}:
            notice(
                "Penalties apply to standardised columns (--no-standardize turns that off). "
                "Coefficients are in the original units."
            )
        return dataset

    def estimator(self, name: str) -> Estimator:
        kind = (_REGRESSORS | _CLASSIFIERS)[name]
        lam: Any = self.lam
        try:
            lam = (0.0 if kind is LDA else "cv") if lam is None else float(lam)
        except ValueError:
            lam = lam.lower()
        given = {"lam": lam, "l1_ratio": self.l1_ratio, "sigma": self.sigma}
        taken = {key: given[key] for key in kind().get_params() if given.get(key) is not None}
        return kind(**taken, standardize=self.standardize)

    def names(self, dataset: Dataset) -> list[str]:
        if self.models:
            return list(dict.fromkeys(self.models))
        values, counts = np.unique(dataset.y, return_counts=True)
        if len(values) == 2 or dataset.levels:
            return list(_CLASSIFIERS) if len(values) <= 2 else ["lda"]
        if 2 < len(values) <= _MOST_CODES and not np.any(values % 1) and np.median(counts) >= 5:
            notice(
                f"'{dataset.response}' has {len(values)} whole values, so it is fitted both as a "
                "number and as classes. --model chooses."
            )
            return [*_REGRESSORS, "lda"]
        return list(_REGRESSORS)

    def each[T](
        self, dataset: Dataset, run: Callable[[Inputs], T]
    ) -> tuple[list[T], list[Skipped]]:
        """Run every model. One that cannot run is skipped with its reason."""
        done, skipped, names = [], [], self.names(dataset)
        for name in names:
            announce(f"Fitting {name}")
            try:
                done.append(run(Inputs.of_dataset(self.estimator(name), dataset)))
            except BayeslinError as error:
                skipped.append(Skipped(name, str(error)))
        if not done:
            reasons = {each.reason: each.name for each in reversed(skipped)}
            lines = [f"{name}: {reason}" for reason, name in reversed(reasons.items())]
            several = "\n  ".join(["No model could run.", *lines])
            raise BayeslinError(skipped[0].reason if len(reasons) == 1 else several)
        for each in skipped:
            notice(f"Skipped {each.name}. {each.reason}")
        return done, skipped


def fit(as_json: bool, **options: Any) -> None:
    request = Request(**options)
    dataset = request.dataset()

    def estimate(inputs: Inputs) -> dict[str, Any]:
        found, name = inputs.estimator._fit(inputs.problem), inputs.estimator._name
        family = family_of(found.problem)
        table = family.labels().assign(estimate=family.flat(found.solution.values))
        printing.warnings(name, found.notes)
        if not as_json:
            heading = wording.heading_of(name, found.problem, dataset.response, found.choice.method)
            printing.say(heading, "bold")
            printing.terms(table)
            printing.say()
        return document.model_entry(name, found.problem, table, found.notes)

    models, skipped = request.each(dataset, estimate)
    if as_json:
        click.echo(document.as_json(len(dataset.y), dataset.dropped, models, skipped))
