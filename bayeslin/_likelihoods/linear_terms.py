"""The terms of a linear predictor, whatever the rows' distribution: priors, names and the gap."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from bayeslin._bayes.linear import at_centre
from bayeslin._bayes.records import Point
from bayeslin._core.arrays import EPS, Floats, Mask, blocks
from bayeslin._core.errors import listing
from bayeslin._core.parameters import Coefficients
from bayeslin._likelihoods.base import TOLERANCE, Agreement, Likelihood
from bayeslin._priors.coefficients import COEFFICIENT_PRIORS
from bayeslin._priors.joint import JointPrior

if TYPE_CHECKING:
    import pandas as pd


class LinearTerms(Likelihood[Coefficients]):
    parameters: type[Coefficients] = Coefficients
    priors = COEFFICIENT_PRIORS

    @property
    def sigma(self) -> float | None:
        """None if it is unknown."""
        return self.problem.sigma if self.has_sigma else 1.0

    def sigma_in(self, draws: Coefficients) -> Any:
        return self.sigma if draws.sigma is None else draws.sigma

    # The prior.

    @cached_property
    def _stated_prior(self) -> JointPrior:
        return cast(JointPrior, self.problem.stated.joint(self.problem))

    @property
    def joint_prior(self) -> JointPrior:
        if self.problem.stated:
            return self._stated_prior
        if self.problem.learn_lam:
            return JointPrior.learned(self.problem, self.scaling.spread / self.scaling.column_scale)
        return JointPrior.matching(self.problem, self.prior)

    @property
    def is_penalised(self) -> bool:
        return not self.joint_prior.flat.all()

    @staticmethod
    def can_learn_lam(l1_ratio: float) -> bool:
        return l1_ratio in (0, 1)

    def _widened(self, by_term: Any) -> Floats:
        """In the order of the table's rows."""
        intercept, coef = np.split(by_term, [int(self.problem.fit_intercept)], axis=-1)
        return np.concatenate([intercept, self.problem.widen(coef)], axis=-1)

    def penalty_at(self, estimate: Coefficients) -> "pd.DataFrame":
        prior, column_scale = self.joint_prior, self.problem.columns.column_scale
        strengths = prior.strengths(column_scale, self.sigma_in(estimate) or 1.0)
        found = np.array([*strengths, prior.centres(column_scale)])
        l1, l2, centre = self._widened(found)
        return self.term_labels().assign(l1=l1, l2=l2, centre=centre)

    def held(self, estimate: Coefficients) -> Mask:
        prior = self.joint_prior
        there = at_centre(estimate.terms, prior.centres(self.scaling.column_scale))
        return self._widened(prior.kinked & there).astype(bool)

    # The PyMC model's variables.

    @property
    def coords(self) -> Mapping[str, Sequence[str]]:
        return self.joint_prior.coords(self.problem.named())

    def free_values(self, values: Coefficients) -> Point:
        prior, sigma = self.joint_prior, self.sigma_in(values)
        free = prior.split(values.terms)
        # An estimate may have no sigma and has no tau, and needs them only as somewhere to start.
        if sigma is None:
            sigma = (self.problem.y - self.problem.design.linear_predictor(values)).std() or 1.0
        if self.sigma is None:
            free |= prior.noise._free_values(sigma)
        if prior.hyperprior:
            is_drawn = values.lam is not None
            free["tau"] = prior.tau(sigma, values.lam) if is_drawn else prior.hyperprior.beta
        return free

    def from_free_values(self, free: Point) -> Coefficients:
        prior, sigma = self.joint_prior, self.joint_prior.noise._sigma_in(free)
        lam = prior.lam(self.sigma or sigma, free["tau"]) if prior.hyperprior else None
        coef = prior.joined(free)[..., prior.intercepts :]
        return Coefficients(coef, free.get("intercept"), sigma, lam)

    def point(self, values: Coefficients) -> Point:
        point = self.joint_prior.split(values.terms)
        if self.sigma is None:
            point["log_sigma"] = np.log(self.sigma_in(values))
        if values.lam is not None:
            point["log_tau"] = np.log(self.free_values(values)["tau"])
        return point

    # The comparison.

    @property
    def _unit(self) -> float:
        """The size of a change in the linear predictor that anyone would call large."""
        return float(self.problem.sd(self.problem.y_less_offset) or 1.0) if self.has_sigma else 1.0

    def reference_size(self, scaled: Floats) -> float:
        """The response's sd stands in if all the coefficients are zero but for rounding."""
        largest = float(np.abs(scaled).max(initial=0))
        return largest if largest > 1e-9 * self._unit else self._unit

    def agreement(
        self, estimate: Coefficients, other: Coefficients, tied: Sequence[str]
    ) -> Agreement:
        problem, centre, spreads = self.problem, self.scaling.centre, self.spreads()
        size = self.reference_size(self.column(estimate) * spreads)
        differences = (self.column(other) - self.column(estimate)) * spreads / size
        change = other.coef - estimate.coef
        # The prediction for the average row, which unlike the intercept has no origin of its own.
        shift = self._told_apart(other.level - estimate.level + change @ centre)
        rounding = 100 * EPS * np.max(np.abs(other.coef) @ np.abs(centre) + np.abs(other.level))
        gap = float(np.abs(differences if problem.width else shift / size).max())
        prior = self.joint_prior
        penalised = np.abs(estimate.coef * self.scaling.spread)[
            ..., ~prior.flat[prior.intercepts :]
        ]
        sigmas = [float(each.sigma) for each in (estimate, other) if each.sigma]
        found = Agreement(
            gap,
            self.column(other),
            differences,
            intercept_gap=float(max(np.abs(shift).max() - rounding, 0) / max(size, self._unit)),
            same_zeros=np.array_equal(self.held(other), self.held(estimate)),
            sigma_gap=abs(sigmas[-1] / sigmas[0] - 1) if sigmas else 0.0,
            all_zero=bool(penalised.max(initial=0) < 1e-4 * size),
        )
        if gap <= TOLERANCE and not tied:
            return found
        parts = (problem.X[block] - centre for block in blocks(*problem.X.shape))
        moves = (self._told_apart(part @ change.T) + shift for part in parts)
        fitted_gap = float(max(np.abs(move).max() for move in moves) / size)
        if not tied:
            return replace(found, same_fit=fitted_gap <= 1e-4)
        note = (
            f"The lasso solution is not unique: it can shift weight among {listing(tied)} "
            "at no cost. The MAP and the estimate are compared on fitted values."
        )
        return Agreement(fitted_gap, found.column, differences, (note,), same_fit=False)

    @staticmethod
    def _told_apart(change: Any) -> Any:
        """The part of a change in the linear predictor that shows in the response."""
        return change

    def labels(self) -> "pd.DataFrame":
        return self.term_labels()

    def term_labels(self) -> "pd.DataFrame":
        import pandas as pd

        terms = list(self.problem.terms)
        if self.problem.fit_intercept:
            terms.insert(0, self.problem.intercept_name)
        return pd.DataFrame(index=pd.Index(terms, name="term"))

    def column(self, values: Coefficients) -> Floats:
        intercept = values.intercept if self.problem.fit_intercept else None
        return Coefficients(self.problem.widen(values.coef), intercept).terms

    def foreign_column(self, coef: Floats, intercept: float, estimate: Coefficients) -> Floats:
        return self.column(Coefficients(coef[self.problem.kept], intercept))

    def spreads(self) -> Floats:
        return self.column(Coefficients(self.scaling.spread, 0.0))

    def monitored(self, chains: Coefficients) -> Floats:
        others = [each for each in (chains.sigma, chains.lam) if each is not None]
        return np.dstack([self.column(chains), *others]) if others else self.column(chains)

    def typical_sigma(self, draws: Coefficients) -> float | None:
        return self.problem.sigma if draws.sigma is None else float(np.median(draws.sigma))
