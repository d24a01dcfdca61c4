"""The `demo` command: every model on bundled data, and the lesson that goes through them."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from bayeslin._cli.comparing import show_ranking, shown
from bayeslin._cli.session import CHECK_FAILED
from bayeslin._comparison import summaries
from bayeslin._comparison.record import Record
from bayeslin._comparison.result import records_of
from bayeslin._comparison.routes import compare
from bayeslin._core import output
from bayeslin._core.progress import notice
from bayeslin._data.examples import example
from bayeslin._estimators.classifiers import LDA, Logistic
from bayeslin._estimators.regressors import OLS, Lasso, Ridge
from bayeslin._report import writing
from bayeslin._report.content import Content
from bayeslin._report.rendering import render

_CREDIT = (
    "All four data sets ship with scikit-learn. Diabetes: Efron, Hastie, Johnstone and Tibshirani "
    "(2004). Breast cancer: Wolberg, Street and Mangasarian (1995). Iris: Anderson (1935) and "
    "Fisher (1936). Wine: Forina and others (1991)."
)


@dataclass(frozen=True)
class Chapter:
    name: str
    title: str
    lesson: str
    content: Content
    # Which of the last model's figures the index shows.
    figure: str
    slips: tuple[str, ...] = ()

    @property
    def picture(self) -> Any:
        return self.content.sections[-1].figures[self.figure]


def run(out: Path, report: bool, as_json: bool) -> None:
    if report:
        output.make_folder(out)
        output.check_writable(out / "index.html")
    chapters = _chapters(as_json)
    if as_json:
        documents = {each.name: json.loads(each.content.as_json()) for each in chapters}
        models = [m | {"data": name} for name, each in documents.items() for m in each["models"]]
        click.echo(json.dumps({"format": 1, "models": models, "skipped": []}, indent=1))
    if report:
        for chapter in chapters:
            show_ranking(chapter.content, as_json)
            for record in chapter.content.records.values():
                if record.problem.penalty.l1:
                    summaries.default_map(record)
            for extension in ("html", "md"):
                writing.write(chapter.content, out / f"{chapter.name}.{extension}")
        for template, name in (("lesson.html", "index.html"), ("lesson.md", "README.md")):
            output.write(out / name, render(template, chapters=chapters, credit=_CREDIT))
        notice(f"Wrote the reports. Start at {out / 'index.html'}")
    if not all(chapter.content.passed for chapter in chapters):
        sys.exit(CHECK_FAILED)


def _chapters(as_json: bool) -> list[Chapter]:
    def content(title: str, frame: Any, models: dict[str, tuple[Any, str]]) -> Content:
        results = {
            label: shown(compare(estimator, frame, response, seed=1), as_json)
            for label, (estimator, response) in models.items()
        }
        return Content(records_of(results), title=title, command="bayeslin demo")

    regression = content(
        "Least squares, ridge and the lasso on the diabetes data",
        example("diabetes"),
        {
            "ols": (OLS(), "progression"),
            "ridge": (Ridge("evidence", standardize=True), "progression"),
            "lasso": (Lasso("cv-1se", standardize=True), "progression"),
        },
    )
    few = "diagnosis ~ `mean radius` + `mean texture` + `mean smoothness`"
    logistic = content(
        "Logistic regression on the breast cancer data",
        example("breast-cancer"),
        {
            "3 columns": (Logistic(0), few),
            "Normal prior": (Logistic(2, standardize=True), "diagnosis"),
            "Laplace prior": (Logistic(2, 1, standardize=True), "diagnosis"),
        },
    )
    iris = example("iris").query("species != 'setosa'")
    two = content("Fisher's discriminant for two irises", iris, {"lda": (LDA(), "species")})
    shrunk = LDA(10, standardize=True)
    three = content(
        "Fisher's discriminant for three wines",
        example("wine"),
        {"lda": (LDA(), "cultivar"), "lda with shrinkage": (shrunk, "cultivar")},
    )
    return [
        Chapter(
            "diabetes",
            "Least squares, ridge and the lasso",
            "With Normal noise, least squares is maximum likelihood: the MAP under a flat prior. "
            "A Normal prior on the coefficients adds ridge's penalty, and a Laplace prior adds the "
            "lasso's. The Laplace's contours are diamonds, and the likelihood often touches one at "
            "a corner, where a coefficient is exactly zero.",
            regression,
            "contours",
            (
                "Derivations often drop σ². A prior of precision λ gives the ridge penalty λσ², "
                "and a Laplace prior of rate λ gives the lasso penalty λσ², not λ/2. Here, "
                "reading the penalty "
                f"as the precision puts the MAP {_slip(regression.records['ridge']):.0%} "
                "away from ridge.",
                "The lasso's zeros belong to the mode alone. Posterior means are not sparse, and "
                "the intervals are statements under this prior, not confidence intervals adjusted "
                "for selection. With far more columns than rows, a penalty that predicts well as a "
                "mode can be a poor prior.",
            ),
        ),
        Chapter(
            "breast-cancer",
            "Logistic regression",
            "The likelihood changes and the priors stay. There is no closed form, so the estimate "
            "comes from Newton's method. All 30 columns separate the classes, and then no maximum "
            "likelihood estimate exists, so the unpenalised model uses three. Either prior makes "
            "the full problem well posed.",
            logistic,
            "convergence",
            (
                "Newton's step sets the derivative of the quadratic model to zero. Setting the "
                "model's increment to zero instead gives a step twice too long.",
            ),
        ),
        Chapter(
            "iris",
            "Fisher's discriminant for two classes",
            "Fisher sought the direction that best parts the class means, relative to the spread "
            "within the classes. It is also the MAP when each class is Normal with one shared "
            "precision matrix. The posterior shows how far that direction could turn.",
            two,
            "projection",
        ),
        Chapter(
            "wine",
            "Fisher's discriminant for three classes",
            "Three classes have two axes. Shrinkage adds λ to the diagonal of the within-class "
            "scatter, and that too is a prior: a Gaussian one on a square root of the precision.",
            three,
            "projection",
            (
                "Summing the classes' covariances and summing their scatters give different axes "
                "when the classes differ in size. The likelihood gives scatters, so bayeslin uses "
                "those.",
            ),
        ),
    ]


def _slip(ridge: Record) -> float:
    """How far the MAP lands from ridge if the penalty is taken for the prior's precision."""
    problem, variance = ridge.problem, float(np.median(ridge.draws.sigma)) ** 2
    mistaken = Ridge(problem.penalty.lam * variance, standardize=True).fit(problem.X, problem.y)
    return float(ridge.relative_to_estimate(np.append(0, mistaken.coef_)).max())
