"""From options to data and estimators; and the `fit` command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import click
import numpy as np
from sklearn.base import is_classifier

from bayeslin._cli import printing
from bayeslin._comparison import wording
from bayeslin._comparison.inputs import Inputs
from bayeslin._core.errors import BayeslinError
from bayeslin._core.progress import announce, notice
from bayeslin._core.registry import MODELS, estimator_class
from bayeslin._data import files
from bayeslin._data.dataset import Dataset, build
from bayeslin._estimators.base import Estimator
from bayeslin._estimators.regressors import ElasticNet, Ridge
from bayeslin._report import document
from bayeslin._report.document import Skipped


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
    header: str | None
    names: str | None
    na: Sequence[str]
    all_rows: bool
    categorical: Sequence[str]
    use: Sequence[str]
    seed: int | None

    def dataset(self) -> Dataset:
        """Check the settings, then read the data."""
        self.estimator(Ridge._name)._check_settings()
        ElasticNet(l1_ratio=0 if self.l1_ratio is None else self.l1_ratio)._check_settings()
        if self.target and self.formula:
            raise BayeslinError("Give --target or --formula, not both.")
        if not (self.target or self.formula or self.data.startswith("example:")):
            raise BayeslinError(
                'Name the response with --target COL, or give --formula "y ~ a + b".'
            )
        announce("Reading the data")
        reading = {name: getattr(self, name) for name in files.Reading.__dataclass_fields__}
        table = files.read(self.data, files.Reading(**reading))
        dataset = build(
            table,
            target=self.target or table.names[-1],
            formula=self.formula or None,
            drop=self.drop,
            positive=self.positive,
            categorical=self.categorical,
            use=self.use,
        )
        for text in dataset.notices:
            notice(text)
        penalised = ("lam" in self.estimator(name).get_params() for name in self.models or MODELS)
        if self.standardize and any(penalised):
            notice(
                "Penalties apply to standardised columns (--no-standardize turns that off). "
                "Coefficients are in the original units."
            )
        return dataset

    def estimator(self, name: str) -> Estimator:
        kind = estimator_class(name)
        lam: Any = self.lam
        try:
            # A model that is unpenalised by default stays so.
            lam = ("cv" if kind()._settings().lam else 0.0) if lam is None else float(lam)
        except ValueError:
            lam = lam.lower()
        given = {"lam": lam, "l1_ratio": self.l1_ratio, "sigma": self.sigma}
        taken = {key: given[key] for key in kind().get_params() if given.get(key) is not None}
        return kind(**taken, standardize=self.standardize)

    def model_names(self, dataset: Dataset) -> list[str]:
        if self.models:
            return list(dict.fromkeys(self.models))
        response = (*np.unique(dataset.y, return_counts=True), bool(dataset.levels))
        names = [name for name in MODELS if estimator_class(name)._likelihood.suits(*response)]
        if len({is_classifier(self.estimator(name)) for name in names}) > 1:
            notice(
                f"'{dataset.response}' has {len(response[0])} whole values, so it is fitted both "
                "as a number and as classes. --model chooses."
            )
        return names

    def each[T](
        self, dataset: Dataset, run: Callable[[Inputs], T]
    ) -> tuple[list[T], list[Skipped]]:
        """Run every model. One that cannot run is skipped with its reason."""
        done, skipped, names = [], [], self.model_names(dataset)
        for name in names:
            announce(f"Fitting {name}")
            try:
                inputs = Inputs.of_dataset(self.estimator(name), dataset)
                printing.warnings(name, inputs.source.notices[len(dataset.notices) :])
                done.append(run(inputs))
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

    def estimate(inputs: Inputs) -> document.JSON:
        found, name = inputs.estimator._fit(inputs.problem), inputs.estimator._name
        likelihood = found.likelihood
        table = likelihood.labels().assign(estimate=likelihood.column(found.solution.estimate))
        printing.warnings(name, found.notes)
        if not as_json:
            heading = wording.heading_of(name, likelihood, dataset.response, found.choice.method)
            printing.say(heading, "bold")
            printing.terms(table)
            printing.say()
        return document.model_entry(
            name, likelihood.problem, table, [*found.notes, *inputs.source.notices]
        )

    models, skipped = request.each(dataset, estimate)
    if as_json:
        click.echo(
            document.as_json(len(dataset.y), dataset.dropped, dataset.notices, models, skipped)
        )
