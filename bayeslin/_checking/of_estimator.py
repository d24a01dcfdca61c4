"""An estimator and its data, made ready to judge answers."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize_scalar

from bayeslin._checking import axes
from bayeslin._checking.answers import Layout, Slot
from bayeslin._checking.examiner import AT_DEFAULTS, Examiner, LinearExaminer
from bayeslin._checking.result import Check
from bayeslin._checking.subject import Subject
from bayeslin._comparison import trees
from bayeslin._core.parameters import Coefficients
from bayeslin._estimators.base import Fit
from bayeslin._likelihoods.linear import LinearLikelihood
from bayeslin._reading import equivalents


class OfEstimator(LinearExaminer):
    subject_kind: ClassVar[type[Subject]] = Subject

    def __init__(self, fit: Fit, facts: dict[str, Any], tol: float) -> None:
        likelihood: Any = fit.likelihood
        problem, estimate, first = (
            likelihood.problem,
            fit.solution.estimate,
            int(likelihood.problem.fit_intercept),
        )
        sigma = likelihood.sigma_in(estimate) or _joint_sigma(likelihood, estimate)
        penalty = facts["penalty"].to_numpy()[first:][problem.kept].T
        found = equivalents.factored(*penalty)
        lam: float | None = found.penalty.lam if found and found.is_even else None
        if not problem.stated:
            factors = np.ones(len(problem.terms)) if problem.factors is None else problem.factors
            found, lam = equivalents.Factored(problem.penalty, factors), problem.penalty.lam
        elif not problem.kept.all() or likelihood.joint_prior.on_intercept:
            found = None
        standardize = problem.standardize and not problem.stated
        self.subject = self.subject_kind(
            likelihood, estimate, sigma, lam, tol, bool(fit.solution.ambiguity)
        )
        self.tol, self.mode = tol, likelihood.column(estimate)
        self.column_shift, places = (
            np.zeros(len(problem.terms)),
            list(range(first + len(problem.terms))),
        )
        slots = {"coef": Slot(places[first:], labels=problem.terms)} | (
            {"intercept": Slot([0])} if first else {}
        )
        names = list(likelihood.term_labels().index)
        self.layout = Layout(names, bool(first), slots, places, classes=problem.classes)
        self.facts = facts | {
            "map": {
                "coef": problem.widen(estimate.coef).copy(),
                "intercept": estimate.level,
                "sigma": sigma if likelihood.has_sigma else None,
            },
            "calls": equivalents.calls(likelihood, found, standardize) if found else {},
        }

    def judge_find_map(self) -> Check:
        return self._from_find_map(self.subject.likelihood.model())


def _joint_sigma(likelihood: LinearLikelihood, estimate: Coefficients) -> float:
    """The mode of an unknown sigma, under a prior that matches a penalty."""
    problem, prior = likelihood.problem, likelihood.joint_prior
    linear = problem.design.linear_predictor(estimate)
    if not (rough := float(np.sqrt(problem.mean((problem.y - linear) ** 2)))):
        return 0.0

    def loss(log_ratio: float) -> float:
        sigma, scale = rough * np.exp(log_ratio), problem.columns.column_scale
        rows = problem.weighted(likelihood.row_log_likelihood(linear, problem.y, sigma)).sum()
        return float(-rows - prior.log_density(estimate.terms[None], sigma, scale).sum())

    return float(rough * np.exp(minimize_scalar(loss, (-0.1, 0.1), tol=1e-12).x))


class OfDiscriminant(Examiner):
    def __init__(self, fit: Fit, facts: dict[str, Any], tol: float) -> None:
        self.likelihood: Any = fit.likelihood
        self.estimate, self.tol, problem = fit.solution.estimate, tol, fit.likelihood.problem
        self.layout = Layout(problem.terms, False, {}, range(len(problem.terms)))
        found = trees.with_constant_columns(problem, self.estimate)
        del found["eigenvalues"]
        self.facts = facts | {"map": found, "calls": {}}

    def judge(self, answer: Any) -> Check:
        likelihood, given, found = self.likelihood, axes.read(answer, self.likelihood), None
        shown, gap = axes.aligned(likelihood, self.estimate, given)
        if not gap <= self.tol:
            found = axes.diagnose(likelihood, given, gap)
        table = likelihood.labels().assign(mode=likelihood.column(self.estimate))
        column = likelihood.column(replace(self.estimate, scalings=shown))
        table = table[: len(column)].assign(answer=column)
        return self._check(gap, found, likelihood.problem.penalty.lam, table=table)

    def judge_find_map(self) -> Check:
        from bayeslin._bayes.optimiser import run_find_map  # Loads PyMC.

        found = run_find_map(self.likelihood.model()).posterior
        free = {name: found[name].to_numpy()[0, 0] for name in ("class_mean", "precision")}
        kept = self.likelihood.problem.kept
        free = {
            "class_mean": free["class_mean"][:, kept],
            "precision": free["precision"][kept][:, kept],
        }
        scalings = self.likelihood.from_free_values(free).scalings
        result = self.judge(self.likelihood.problem.widen(scalings, axis=0))
        if not result.agrees:
            words = "Its optimiser stopped early. The exact mode is in this result's `map`."
            result = replace(result, cause="stopped-early", explanation=words, implied_lam=None)
        return replace(result, _author=AT_DEFAULTS)
