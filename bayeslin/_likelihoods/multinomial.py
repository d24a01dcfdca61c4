"""Three or more classes, each with its own linear predictor: multinomial logistic regression.

Every class's coefficients have the penalty. Those of a term without one sum to 0, as the intercepts
do. Arrays of linear predictors have the classes last.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._bayes.class_posterior import ClassPosterior
from bayeslin._bayes.records import Mode, Point, Sampling
from bayeslin._core import limits
from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.class_rows import ClassRows
from bayeslin._core.design import Design
from bayeslin._core.errors import BayeslinError, Serious
from bayeslin._core.parameters import ClassCoefficients, Coefficients
from bayeslin._core.problem import Problem
from bayeslin._likelihoods.base import Agreement
from bayeslin._likelihoods.binomial import Binomial
from bayeslin._likelihoods.classes import LEARNED_WHEN_SEPARATED, by_class, may_be_codes
from bayeslin._likelihoods.convention import Convention
from bayeslin._likelihoods.linear import LinearLikelihood, Solutions

if TYPE_CHECKING:
    import pandas as pd


def _odds(linear_predictor: Floats) -> Floats:
    """Against each row's likeliest class."""
    return np.asarray(np.exp(linear_predictor - linear_predictor.max(axis=-1, keepdims=True)))


def _centred(values: Floats, axis: int) -> Floats:
    return np.asarray(values - values.mean(axis=axis, keepdims=True))


class Multinomial(LinearLikelihood):
    family, noun = "multinomial", "multinomial logistic regression"
    parameters, _posterior_kind = ClassCoefficients, ClassPosterior
    has_classes = True
    no_offset = "A number added to every class's linear predictor changes no probability."
    ratio_name = "odds ratio"
    figures = ("calibration", "convergence")
    script = "multinomial"
    loss_latex = r"\sum_i (\log \sum_k e^{m_{ik}} - m_{i y_i})"
    distribution_latex = r"P(y_i = k) \propto e^{m_{ik}}"
    distribution_code = 'pm.Categorical("y", logit_p=m, observed=y)'
    response_words = "each row's class, from 0"

    @staticmethod
    def loss(linear_predictor: Any, y: Any) -> Any:
        """Written in the other classes' odds, it keeps its digits where those are tiny."""
        own = (..., np.arange(len(y)), y.astype(np.intp))
        behind, others = (
            linear_predictor.max(axis=-1) - linear_predictor[own],
            _odds(linear_predictor),
        )
        others[own] = np.expm1(-behind)
        return behind + np.log1p(others.sum(axis=-1))

    @staticmethod
    def gradient(linear_predictor: Any, y: Any) -> Any:
        """p, less 1 for the row's own class."""
        own, misses = (
            (..., np.arange(len(y)), y.astype(np.intp)),
            Multinomial.inverse_link(linear_predictor),
        )
        misses[own] = 0
        misses[own] = -misses.sum(axis=-1)
        return misses

    @staticmethod
    def curvature(linear_predictor: Any, y: Any) -> Any:
        return np.maximum(Multinomial.inverse_link(linear_predictor), 1e-100)

    @staticmethod
    def distribution(name: str, linear_predictor: Any, sigma: Any, /, **options: Any) -> Any:
        import pymc as pm

        return pm.Categorical(name, logit_p=linear_predictor, **options)

    @staticmethod
    def link(mean: Any) -> Any:
        return _centred(np.log(mean), -1)

    @staticmethod
    def inverse_link(linear_predictor: Any) -> Any:
        odds = _odds(linear_predictor)
        return odds / odds.sum(axis=-1, keepdims=True)

    @staticmethod
    def simulate(mean: Floats, sigma: Any, rng: np.random.Generator) -> Floats:
        uniforms = rng.random((*mean.shape[:-1], 1))
        return np.asarray(np.sum(np.cumsum(mean[..., :-1], axis=-1) < uniforms, axis=-1))

    def row_log_likelihood(self, linear_predictor: Floats, y: Floats, sigma: Any) -> Floats:
        return np.asarray(-self.loss(np.swapaxes(linear_predictor, 0, -2), np.ravel(y)).T)

    @staticmethod
    def is_called_for(problem: Problem) -> bool:
        return len(problem.classes) > 2

    @staticmethod
    def suits(values: Floats, counts: Any, is_text: bool) -> bool:
        return len(values) > 2 and (is_text or may_be_codes(values, counts))

    def check_response(self) -> None:
        problem = self.problem
        if len(problem.classes) < 3:
            raise BayeslinError("The response has two classes. Use the family 'binomial'.")
        size, way_out = len(problem.classes) * len(problem.terms), "Use fewer of either, or LDA."
        limits.check(size, limits.TERMS, "coefficients (classes x terms)", way_out)
        if problem.stated and self.joint_prior.centres(np.ones(problem.width)).any():
            raise BayeslinError(
                "A prior is on every class's coefficient, and a centre that all of them share "
                "changes no probability. Centre each prior at 0."
            )

    def response_notes(self) -> list[str]:
        classes = self.problem.classes
        are_numbers = all(isinstance(label, int | float) for label in classes)
        if not are_numbers or np.median(self.problem.counts) >= 10 or len(classes) < 5:
            return []
        message = Serious(
            f"The response's {len(classes)} numbers are fitted as that many unordered classes. If "
            "they count successes, give the trials (--trials); if events, use Poisson regression."
        )
        return [message]

    @staticmethod
    def convention(library: str, l1_ratio: float) -> Convention:
        if library == "statsmodels":
            raise BayeslinError("statsmodels holds one class at 0, which is another penalty.")
        if library == "glmnet":
            return Convention.of_glmnet("multinomial")
        return Binomial.convention(library, l1_ratio)

    # The point estimate.

    def rows_over(self, design: Floats, level: float = 0.0) -> ClassRows:
        return replace(ClassRows.of(self, design, self.problem), classes=len(self.problem.classes))

    @cached_property
    def _link_of_mean(self) -> Floats:
        return np.asarray(self.link(self.problem.counts))

    @cached_property
    def null_predictor(self) -> Floats:
        return self._link_of_mean * self.problem.fit_intercept

    @property
    def _level(self) -> float:
        return 0.0

    def solutions(self, lams: Sequence[float], **options: Any) -> Solutions:
        found = zip(lams, super().solutions(lams, **options), strict=True)
        return (replace(each, estimate=self.at(lam).settled(each.estimate)) for lam, each in found)

    def settled(self, values: Coefficients) -> Coefficients:
        """Of the coefficients with the same probabilities and penalty, those of least length.

        With an even number of classes, an L1 penalty is the same for any zero between the middle
        two of a term's coefficients.
        """
        prior, terms = self.joint_prior, values.terms
        l1, l2 = prior.strengths(np.ones(prior.width))
        shift, half = terms.mean(axis=0), len(terms) // 2
        if len(terms) % 2 == 0:
            shift = np.where(
                l1, np.clip(shift, *np.sort(terms, axis=0)[half - 1 : half + 1]), shift
            )
        terms = terms - shift * ((l2 == 0) & ((l1 == 0) | (len(terms) % 2 == 0)))
        intercept = terms[:, 0] if prior.intercepts else None
        return ClassCoefficients(terms[:, prior.intercepts :], intercept)

    def estimate_notes(self, estimate: Coefficients) -> list[str]:
        return []

    def _escape(self, design: Floats, cost: Floats) -> tuple[Mask, Mask] | None:
        """No row's own class may lose ground to any other."""
        from scipy import sparse

        from bayeslin._solvers.separation import escape  # Loads scipy.optimize.

        size, labels = len(self.problem.classes), self.problem.labels
        rows, rivals = np.nonzero(labels[:, None] != np.arange(size))
        signs = np.eye(size)[labels[rows]] - np.eye(size)[rivals]
        against = sparse.csr_array(design)[rows]
        margins = sparse.hstack([sparse.diags_array(each) @ against for each in signs.T], "csr")
        if not (found := escape(margins, np.ones(len(rows)), np.tile(cost, size))):
            return None
        moved = np.bincount(rows, found[1], len(labels)) > 0
        return np.asarray(found[0].reshape(size, -1).any(axis=0)), moved

    def separation_words(self, columns: str, rows: Mask) -> str:
        return f"Some classes are separated from the others by {columns}"

    # The Bayesian route.

    def point(self, values: Coefficients) -> Point:
        posterior = self.posterior
        entries = posterior.split(posterior.rows.entries(values.terms))
        return {**super().point(values), **entries}

    def from_free_values(self, free: Point) -> Coefficients:
        return ClassCoefficients(**vars(super().from_free_values(free)))

    def mode(self) -> Mode[Coefficients]:
        found = super().mode()
        return replace(found, parameters=self.settled(found.parameters))

    def check_sampling(self, estimate: Coefficients, sampling: Sampling) -> None:
        sampling.check_size(estimate.terms.size)

    def log_prior(self, draws: Coefficients) -> Point:
        each = (
            ClassCoefficients(
                draws.coef[:, k],
                np.asarray(draws.level)[:, k] if self.problem.fit_intercept else None,
                None,
                draws.lam,
            )
            for k in range(len(self.problem.classes))
        )
        found = [LinearLikelihood.log_prior(self, one) for one in each]
        return {
            name: found[0][name] if name == "tau" else np.stack([f[name] for f in found], 1)
            for name in found[0]
        }

    # The comparison.

    def agreement(
        self, estimate: Coefficients, other: Coefficients, tied: Sequence[str]
    ) -> Agreement:
        return super().agreement(estimate, self.settled(other), tied)

    @staticmethod
    def _told_apart(change: Any) -> Any:
        return _centred(change, -1)

    def labels(self) -> "pd.DataFrame":
        terms, classes = self.term_labels(), self.problem.classes
        labels = terms.iloc[np.tile(np.arange(len(terms)), len(classes))]
        return labels.assign(**{"class": np.repeat(np.array(classes, dtype=object), len(terms))})

    def row_names(self) -> "pd.Index":
        import pandas as pd

        return pd.Index(
            [f"{label}: {term}" for term, label in self.labels()["class"].items()], name="term"
        )

    def column(self, values: Coefficients) -> Floats:
        by_term = super().column(values)
        return by_term.reshape(*by_term.shape[:-2], -1)

    def held(self, estimate: Coefficients) -> Mask:
        return super().held(estimate).ravel()

    def foreign_column(self, coef: Floats, intercept: Any, estimate: Coefficients) -> Floats:
        levels = np.broadcast_to(intercept, coef.shape[1]) if self.problem.fit_intercept else None
        return self.column(self.settled(ClassCoefficients(coef[self.problem.kept].T, levels)))

    def spreads(self) -> Floats:
        size = len(self.problem.classes)
        return self.column(
            ClassCoefficients(np.tile(self.scaling.spread, (size, 1)), np.zeros(size))
        )

    def identified(self, column: Floats) -> Floats:
        by_class = column.reshape(*column.shape[:-1], len(self.problem.classes), -1)
        return _centred(by_class, -2).reshape(column.shape)

    def caveats(self, estimate: Coefficients, draws: Coefficients, prob: float) -> list[str]:
        notes = super().caveats(estimate, draws, prob)
        if draws.lam is not None:
            weakest = draws.map(lambda values: values[np.argmin(np.asarray(draws.lam))])
            if np.all(weakest.linear_predictor(self.problem.X).argmax(axis=1) == self.problem.y):
                notes.append(LEARNED_WHEN_SEPARATED)
        return notes

    # Rows, seen and unseen.

    @property
    def cells_per_row(self) -> int:
        return len(self.problem.classes)

    def predict(
        self, design: Design, estimate: Coefficients, draws: Coefficients, prob: float, seed: int
    ) -> Mapping[str, Any]:
        point, drawn = self.fitted(design, estimate), self.expected(design, draws)
        return by_class(self.problem.classes, point, drawn, prob)

    # Words for a report.

    @property
    def table_remark(self) -> str:
        if not self.is_penalised:
            return "Each term's coefficients sum to 0: only differences between classes matter."
        return (
            "Only differences between classes matter, and the table's intervals include what the "
            "prior allows all of them to share. The summary of the effects leaves that out."
        )

    def formulas(self) -> tuple[str, str]:
        predictor = r"b_k + x_i \cdot w_k" if self.problem.fit_intercept else r"x_i \cdot w_k"
        penalty = self.prior_words.penalty_latex.replace(r"\sum_j", r"\sum_{k, j}").replace(
            "w_j", "w_{kj}"
        )
        return (
            self._weighted_latex + penalty,
            rf"{self.distribution_latex}, \quad m_{{ik}} = {predictor}",
        )

    def remarks(self) -> list[str]:
        own = (
            "Each class k has its own coefficients, and those of a term with a flat prior sum to 0."
        )
        return [own, *super().remarks()]
