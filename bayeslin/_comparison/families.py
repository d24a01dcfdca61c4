"""How each likelihood's parameters are tabulated, judged, and used to predict.

`draws` here always has one leading axis, and covers only the columns that the problem kept.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, log_softmax, ndtri, softmax

from bayeslin._bayes import priors
from bayeslin._bayes.records import Mode
from bayeslin._comparison import verdict
from bayeslin._comparison.verdict import Verdict
from bayeslin._core.arrays import Floats, Values
from bayeslin._core.axes import axis_names, class_scores
from bayeslin._core.problem import INTERCEPT, Problem

# The dimensions of each posterior variable, after chain and draw.
DIMS = {
    "coef": ("term",),
    "scalings": ("term", "axis"),
    "eigenvalues": ("axis",),
    "class_mean": ("class", "term"),
    "precision": ("term", "term_bis"),
}


def interval(draws: Floats, prob: float, axis: int = 0) -> Floats:
    """The two ends of the equal-tailed interval."""
    return np.asarray(np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=axis))


@dataclass(frozen=True)
class Family(ABC):
    problem: Problem
    # The variable that the table lists, and what is measured on held-out rows.
    parameter: ClassVar[str]
    loss: ClassVar[str] = "log-loss"

    @abstractmethod
    def judge(self, estimate: Values, mode: Mode) -> Verdict: ...

    @abstractmethod
    def labels(self) -> pd.DataFrame:
        """The table's index, and any column that further names its rows."""

    @abstractmethod
    def flat(self, values: Values) -> Floats:
        """Values in the order of the table's rows, over any leading axes."""

    @abstractmethod
    def prior(self, draws: Values) -> priors.Prior: ...

    @abstractmethod
    def predict(
        self, X: Floats, estimate: Values, draws: Values, prob: float, seed: int
    ) -> pd.DataFrame: ...

    @abstractmethod
    def log_likelihood(self, X: Floats, y: Floats, draws: Values) -> tuple[Floats, Floats]:
        """By row and draw: log p(y | x), and the log density that the posterior multiplies."""

    @abstractmethod
    def align(self, foreign: Values, estimate: Values) -> Values:
        """Another library's answer in this one's conventions, over the kept columns."""

    def caveats(self, estimate: Values, draws: Values) -> list[str]:
        return []

    def row_names(self) -> pd.Index:
        """One distinct name for each row of the table."""
        labels = self.labels()
        if self.axes == 1:
            return labels.index
        return pd.Index(labels["axis"].to_numpy() + ": " + labels.index, name="term")

    def monitored(self, chains: Values) -> Floats:
        """The table's rows and then any sigma, by chain and draw."""
        flat = self.flat(chains)
        return np.dstack([flat, chains["sigma"]]) if "sigma" in chains else flat

    def prepared(self, draws: Values) -> Values:
        """The draws, with whatever `log_likelihood` would otherwise compute for every block."""
        return draws

    @property
    def cells_per_row(self) -> int:
        """How many numbers one row takes in memory for each draw."""
        return 1

    def spreads(self) -> Floats:
        """What to multiply each row of the table by to compare them; 0 for an intercept."""
        ones = np.ones((self.problem.width, self.axes))
        scaled = (ones * self.problem.columns.spread[:, None]).reshape(self.shape)
        return self.flat({self.parameter: scaled, "intercept": 0.0})

    @property
    def axes(self) -> int:
        return 1

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.problem.width,)


class _Linear(Family):
    parameter = "coef"

    def judge(self, estimate: Values, mode: Mode) -> Verdict:
        return verdict.judge_linear(self.problem, estimate, mode)

    def labels(self) -> pd.DataFrame:
        terms = self.problem.terms
        first = [f"({INTERCEPT})" if INTERCEPT in terms else INTERCEPT] * self.problem.fit_intercept
        return pd.DataFrame(index=pd.Index([*first, *terms], name="term"))

    def flat(self, values: Values) -> Floats:
        coef = self.problem.widen(values["coef"])
        if not self.problem.fit_intercept:
            return coef
        return np.concatenate([np.asarray(values["intercept"])[..., None], coef], axis=-1)

    def prior(self, draws: Values) -> priors.Prior:
        problem = self.problem
        return priors.matching(
            problem.penalty,
            float(np.median(draws["sigma"])) if "sigma" in draws else problem.sigma,
            sigma_known=problem.sigma is not None,
            standardized=problem.standardize,
        )

    def align(self, foreign: Values, estimate: Values) -> Values:
        return {**foreign, "coef": foreign["coef"][self.problem.kept]}

    def predictor(self, X: Floats, values: Values) -> Floats:
        """By row, and by draw if `values` has draws."""
        return np.asarray(X @ values["coef"].T + values.get("intercept", 0.0))

    def _summary(self, estimate: Floats, expected: Floats, prob: float) -> pd.DataFrame:
        lower, upper = interval(expected, prob, axis=1)
        mean = expected.mean(axis=1)
        return pd.DataFrame({"estimate": estimate, "mean": mean, "lower": lower, "upper": upper})


class Regression(_Linear):
    loss = "mean squared error"

    def sigma(self, draws: Values) -> Any:
        return draws.get("sigma", self.problem.sigma)

    def predict(
        self, X: Floats, estimate: Values, draws: Values, prob: float, seed: int
    ) -> pd.DataFrame:
        expected = self.predictor(X, draws)
        frame = self._summary(self.predictor(X, estimate), expected, prob)
        # Evenly spaced quantiles add no error of their own, and give equal rows equal answers.
        size = expected.shape[1]
        noise = ndtri((np.random.default_rng(seed).permutation(size) + 0.5) / size)
        expected += noise * self.sigma(draws)
        frame["pred_lower"], frame["pred_upper"] = interval(expected, prob, axis=1)
        return frame

    def log_likelihood(self, X: Floats, y: Floats, draws: Values) -> tuple[Floats, Floats]:
        sigma = self.sigma(draws)
        scores = (y[:, None] - self.predictor(X, draws)) / sigma
        density = -(scores**2) / 2 - np.log(sigma * np.sqrt(2 * np.pi))
        return density, density


class Classification(_Linear):
    def predict(
        self, X: Floats, estimate: Values, draws: Values, prob: float, seed: int
    ) -> pd.DataFrame:
        return self._summary(
            expit(self.predictor(X, estimate)), expit(self.predictor(X, draws)), prob
        )

    def log_likelihood(self, X: Floats, y: Floats, draws: Values) -> tuple[Floats, Floats]:
        density = -np.logaddexp(0, (1 - 2 * y[:, None]) * self.predictor(X, draws))
        return density, density


class Discrimination(Family):
    parameter = "scalings"

    def judge(self, estimate: Values, mode: Mode) -> Verdict:
        return verdict.judge_axes(self.problem, estimate, mode)

    @property
    def axes(self) -> int:
        return min(len(self.problem.classes) - 1, self.problem.width)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.problem.width, self.axes

    @property
    def cells_per_row(self) -> int:
        return max(self.problem.width, len(self.problem.classes))

    @property
    def shares(self) -> Floats:
        return self.problem.counts / self.problem.rows

    def labels(self) -> pd.DataFrame:
        terms = self.problem.terms
        index = pd.Index(terms * self.axes, name="term")
        return pd.DataFrame({"axis": np.repeat(axis_names(self.axes), len(terms))}, index=index)

    def flat(self, values: Values) -> Floats:
        by_axis = self.problem.widen(values["scalings"].mT)
        return by_axis.reshape(*by_axis.shape[:-2], -1)

    def prior(self, draws: Values) -> priors.Prior:
        problem = self.problem
        return priors.matching(problem.penalty, standardized=problem.standardize, on_precision=True)

    def align(self, foreign: Values, estimate: Values) -> Values:
        """Libraries differ in the length and sign of an axis."""
        spread, ours = self.problem.columns.spread[:, None], estimate["scalings"]
        theirs = foreign["scalings"][self.problem.kept, : self.axes]
        if theirs.shape != ours.shape:
            return {}
        overlap = np.sum(ours * theirs * spread**2, axis=0)
        return {"scalings": theirs * overlap / np.sum((theirs * spread) ** 2, axis=0)}

    def caveats(self, estimate: Values, draws: Values) -> list[str]:
        problem, notes = self.problem, []
        if 5 * problem.width > problem.rows - len(problem.classes):
            notes.append(
                f"With {problem.width} columns and only {problem.rows} rows, this posterior is "
                "somewhat too narrow. Read the intervals as a lower bound on the uncertainty."
            )
        gaps = -np.diff(draws["eigenvalues"], axis=1)
        if (close := np.flatnonzero(-np.diff(estimate["eigenvalues"]) < 2 * gaps.std(axis=0))).size:
            notes.append(
                f"Axes {close[0] + 1} and {close[0] + 2} are about equally strong and mix from "
                "draw to draw. Read the plane that they span, not each axis alone."
            )
        return notes

    def scores(self, X: Floats, draws: Values) -> Floats:
        """By draw, row and class."""
        means = draws["class_mean"]
        weights = (means - (self.shares @ means)[:, None]) @ draws["precision"]
        return class_scores(X, means, weights, self.shares)

    def predict(
        self, X: Floats, estimate: Values, draws: Values, prob: float, seed: int
    ) -> pd.DataFrame:
        classes, chances = self.problem.classes, softmax(self.scores(X, draws), axis=-1)
        point = class_scores(X, estimate["class_mean"], estimate["class_weights"], self.shares)
        summaries = (softmax(point, axis=1), chances.mean(axis=0), *interval(chances, prob))
        columns = {"class": np.array(classes)[point.argmax(axis=1)]}
        for place, label in enumerate(classes):
            for name, values in zip(("estimate", "mean", "lower", "upper"), summaries, strict=True):
                columns[f"{name}[{label}]"] = values[:, place]
        return pd.DataFrame(columns)

    def log_likelihood(self, X: Floats, y: Floats, draws: Values) -> tuple[Floats, Floats]:
        labels, precision = y.astype(int), draws["precision"]
        chances = log_softmax(self.scores(X, draws), axis=-1)[:, np.arange(len(y)), labels]
        misses = X - draws["class_mean"][:, labels]
        distances = np.einsum("sij,sij->si", misses @ precision, misses)
        return chances.T, (draws["log_det"][:, None] - distances).T / 2

    def prepared(self, draws: Values) -> Values:
        return {**draws, "log_det": np.linalg.slogdet(draws["precision"])[1]}


_FAMILIES: dict[str, Callable[[Problem], Family]] = {
    "gaussian": Regression,
    "bernoulli": Classification,
    "discriminant": Discrimination,
}


def family_of(problem: Problem) -> Family:
    return _FAMILIES[problem.likelihood](problem)
