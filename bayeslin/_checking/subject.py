"""The model that an answer is held against: its mode, its penalty, and the measure of a miss."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin._bayes.support import tied_columns
from bayeslin._bayes.whitening import Whitening
from bayeslin._checking.answers import Answer
from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.parameters import Coefficients
from bayeslin._core.rows import Rows
from bayeslin._likelihoods.linear import LinearLikelihood
from bayeslin._solvers.stated import Refit

# Rounding excuses at most this much of the largest coefficient.
MOST_ROUNDING = 0.02


@dataclass(frozen=True)
class Strengths:
    """A penalty, by term and in the user's units."""

    l1: Floats
    l2: Floats
    centres: Floats

    def times(self, ratio: float) -> "Strengths":
        return replace(self, l1=ratio * self.l1, l2=ratio * self.l2)

    @property
    def total(self) -> Floats:
        return self.l1 + self.l2

    def at(self, terms: Floats) -> float:
        distances = terms - self.centres
        return float(self.l1 @ np.abs(distances) + self.l2 @ distances**2 / 2)


@dataclass(frozen=True, eq=False)
class Subject:
    """Arrays are by term: any intercept, and then the columns that the problem kept."""

    likelihood: LinearLikelihood
    estimate: Coefficients
    # The given sigma or its joint mode; 1 if there is none.
    sigma: float
    # The one number that the penalty goes by, if there is one.
    lam: float | None
    tol: float
    # Whether many estimates fit equally well.
    is_ambiguous: bool = False
    _refits: dict[Any, Refit] = field(default_factory=dict)

    @property
    def first(self) -> int:
        """The place of the first column."""
        return int(self.likelihood.problem.fit_intercept)

    @property
    def mode(self) -> Floats:
        return self.estimate.terms

    @cached_property
    def kept(self) -> Mask:
        """By row of the table."""
        return np.append(np.ones(self.first, dtype=bool), self.likelihood.problem.kept)

    @cached_property
    def strengths(self) -> Strengths:
        return Strengths(*self.likelihood.penalty_at(self.estimate).to_numpy()[self.kept].T)

    @cached_property
    def spreads(self) -> Floats:
        """0 for an intercept."""
        return self.likelihood.spreads()[self.kept]

    @cached_property
    def means(self) -> Floats:
        return np.append(np.ones(self.first), self.likelihood.scaling.centre)

    @cached_property
    def size(self) -> float:
        return self.likelihood.reference_size(self.mode * self.spreads)

    @cached_property
    def is_unique(self) -> bool:
        if self.is_ambiguous or not self.strengths.l1.any():
            return not self.is_ambiguous
        if self.likelihood.has_sigma and not self.likelihood.problem.y.std():
            return True
        posterior = self.likelihood.posterior.at(self.sigma)
        return not tied_columns(posterior, posterior.from_user(self.estimate))

    @cached_property
    def rough_sd(self) -> Floats:
        """Of the posterior, from its curvature at the mode."""
        problem, own, scale = (
            self.likelihood.problem,
            self.strengths,
            np.where(self.spreads, self.spreads, 1),
        )
        design = np.column_stack([np.ones((problem.rows, self.first)), problem.X]) / scale
        root = np.sqrt(self.rows.curvatures(self.linear_predictor(self.mode)))
        # A Laplace prior counts as a Normal of the same variance.
        precision = (own.l2 + (own.l1 / self.sigma) ** 2 / 2) / scale**2
        return self.sigma * Whitening.of(design * root[:, None], precision).sd / scale

    @cached_property
    def rows(self) -> Rows:
        """Over the columns as they come, and so without any intercept."""
        return self.likelihood.rows_over(self.likelihood.problem.X)

    def linear_predictor(self, terms: Floats) -> Floats:
        return np.asarray(terms[: self.first].sum() + self.rows.predictor(terms[self.first :]))

    def loss(self, terms: Floats) -> float:
        with np.errstate(over="ignore"):
            by_row = self.rows.losses(self.linear_predictor(terms))
        return float(by_row.sum())

    def completed(self, values: Floats, reference: Floats) -> Floats:
        """A missing intercept is taken to predict the average row as the reference does."""
        if not np.isnan(values).any():
            return values
        return np.append(self.means @ reference - self.means[1:] @ values[1:], values[1:])

    def fit(self, strengths: Strengths) -> Floats:
        on_intercept = bool(strengths.total[: self.first].any())
        key = (strengths.centres.tobytes(), on_intercept)
        if key not in self._refits:
            self._refits[key] = self.likelihood.refit(strengths.centres, on_intercept)
        return self._refits[key](strengths.l1, strengths.l2).estimate.terms

    def gap(self, answer: Answer, reference: Floats, size: float | None = None) -> float:
        """The comparison's gap, or the intercept's if larger, beyond what the answer allows for."""
        size, first = size or self.size, self.first
        miss, spreads = (answer.values - reference)[first:], self.spreads[first:]
        allowance = answer.allowance[first:]
        if not answer.is_draws:
            allowance = np.minimum(allowance, MOST_ROUNDING * size / spreads)
        beyond = np.maximum(np.abs(miss) - allowance, 0)
        gap, shift = float((beyond * spreads).max(initial=0) / size), abs(answer.extra_intercept)
        if first and not np.isnan(answer.values[0]):
            # The prediction for the average row, over every answer that could be written so.
            limit = np.maximum(beyond, self.tol * size / spreads)
            ends = np.clip([miss - allowance, miss + allowance], -limit, limit) * self.means[1:]
            middle = answer.values[0] - reference[0] + ends.sum() / 2
            rounding = 1e-13 * np.abs(self.means) @ np.abs(reference)
            shift = abs(middle) - np.ptp(ends, axis=0).sum() / 2 - answer.allowance[0] - rounding
        return max(gap, float(shift) / max(size, self.likelihood._unit))

    def gap_to_mode(self, answer: Answer) -> float:
        """Where the mode is not unique, in the fitted values and the penalty."""
        gap = self.gap(answer, self.mode)
        if gap <= self.tol or self.is_unique:
            return gap
        terms, strengths = self.completed(answer.values, self.mode), self.strengths
        moves = self.linear_predictor(terms) - self.linear_predictor(self.mode)
        moves = np.abs(moves + answer.extra_intercept)
        slack = np.abs(self.likelihood.problem.X) @ answer.allowance[self.first :]
        slack += answer.allowance[: self.first].sum()
        in_fit = float(np.max(moves - np.minimum(slack, MOST_ROUNDING * self.size)) / self.size)
        excess = strengths.at(terms) - strengths.at(self.mode) - strengths.l1 @ answer.allowance
        return min(gap, max(in_fit, float(excess) / (strengths.at(self.mode) or 1), 0.0))
