"""Read, compare and diagnose an answer to LDA, in which each axis's length and sign are free."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import minimize_scalar

from bayeslin._checking import answers
from bayeslin._checking.diagnosis import (
    MAX_RESIDUAL_GAP,
    MAX_RESIDUAL_SHARE,
    Diagnosis,
    Hypothesis,
    combined_diagnosis,
    gap_to_estimate,
    plausible,
)
from bayeslin._checking.omissions import omission
from bayeslin._checking.reference import MAX_ROUNDING_SHARE
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, count, rounded
from bayeslin._core.problem import Problem
from bayeslin._lda.axes import Discriminants
from bayeslin._lda.routes import DiscriminantRoutes


@dataclass(frozen=True)
class Axes:
    """An answer's discriminant axes, and how far each entry may be off through rounding or chance.

    Both have shape (kept terms, axes).
    """

    values: Floats
    allowance: Floats


def read(given: Any, routes: DiscriminantRoutes) -> Axes:
    """Read discriminant axes from draws, a fitted classifier, a mapping, a table or an array.

    They are the answer that a user wants checked against LDA's own axes. Each value comes with an
    allowance for its rounding or sampling error.
    """
    problem, error = routes.problem, None
    layout = answers.AnswerLayout(problem.terms, False, {}, range(len(problem.terms)))
    if isinstance(given, xr.DataTree | xr.Dataset):
        if "scalings" not in (posterior := answers.draws_in(given)):
            raise BayeslinError("The draws have no 'scalings', as those of bl.sample have.")
        drawn = posterior["scalings"].to_numpy()
        values, error = drawn.mean(axis=(0, 1)), drawn.std(axis=(0, 1)) / 3
    elif hasattr(given, "get_params"):
        values = _of_estimator(given, layout)
        error = 0 * values
    elif isinstance(given, Mapping) and "scalings" in given:
        values = answers.numbers(given["scalings"])
    elif isinstance(given, pd.DataFrame) and len(given) == len(problem.terms):
        values = np.column_stack([answers.read(given[axis], layout).values for axis in given])
    elif not isinstance(given, Mapping | pd.Series) and answers.numbers(given).ndim == 2:
        values = answers.numbers(given)
        values = values if len(values) == len(problem.terms) else values.T
    else:
        values = answers.read(given, layout).values[:, None]
    values = values[:, None] if values.ndim == 1 else values
    if len(values) != len(problem.terms) or not 0 < values.shape[1] <= len(routes.layout.groups):
        raise BayeslinError(
            f"The answer has the shape {values.shape}, and the model has "
            f"{count(len(problem.terms), 'term')} on up to {len(routes.layout.groups)} axes."
        )
    error = answers.rounding(values, 4) if error is None else error
    return Axes(values[problem.kept], error[problem.kept])


def _of_estimator(fitted: Any, layout: answers.AnswerLayout) -> Floats:
    """Return a fitted classifier's axes, with shape (terms, axes), undoing any StandardScaler."""
    last, divisors, _ = answers.last_step(fitted)
    if not hasattr(last, "classes_"):
        raise BayeslinError(f"The answer, a {type(last).__name__}, is no fitted classifier.")
    if len(last.classes_) == 2 and hasattr(last, "coef_"):
        values = np.reshape(last.coef_, (-1, 1))
    elif hasattr(last, "scalings_"):
        values = last.scalings_[:, : len(last.classes_) - 1]
    else:
        raise BayeslinError("The answer has no scalings_. Fit it with solver='svd' or 'eigen'.")
    values = (values.T / divisors).T
    names = list(getattr(fitted, "feature_names_in_", ()))
    return values[[names.index(n) for n in layout.names]] if {*names} == {*layout.names} else values


def aligned(
    routes: DiscriminantRoutes, estimate: Discriminants, answer: Axes
) -> tuple[Floats, float]:
    """Return submitted LDA axes at the estimate's lengths and signs, and their gap to the estimate.

    An axis's length and sign are arbitrary, so only directions are compared. The gap is the largest
    relative difference in any scaled coefficient, beyond the answer's allowance for rounding.
    """
    spread, roots = routes.scaling.spread[:, None], np.sqrt(estimate.eigenvalues)
    ours, shown, gap = estimate.scalings * spread, np.zeros_like(answer.values), 0.0
    for axis, theirs in enumerate((answer.values * spread).T):
        if not theirs.any():
            return shown, 1.0
        # Axes with equal eigenvalues can rotate within their subspace.
        basis = ours[:, np.abs(roots - roots[axis]) <= 1e-6 * roots[0]]
        slack = answer.allowance[:, axis] * spread[:, 0]
        weights = 1 / (slack + 1e-9 * np.abs(theirs).max())
        nearest = basis @ np.linalg.lstsq(basis * weights[:, None], theirs * weights)[0]
        size = np.abs(theirs).max()
        slack = np.minimum(2 * slack, MAX_ROUNDING_SHARE * size)  # Rounding moves the length too.
        gap = max(gap, float((np.abs(theirs - nearest) - slack).max() / size))
        length = np.linalg.norm(ours[:, axis]) / np.linalg.norm(theirs)
        shown[:, axis] = theirs * np.copysign(length, theirs @ ours[:, axis]) / spread[:, 0]
    return shown, gap


def diagnose(routes: DiscriminantRoutes, answer: Axes, gap: float) -> Diagnosis:
    """Name the mistake behind submitted LDA axes that differ from Fisher's.

    `gap` is their largest relative difference from the right axes. The model is refitted with each
    known mistake, and one is named if its axes remove nearly all of that gap.
    """
    return (
        omission(routes, lambda other: aligned(routes, other, answer)[1], gap)
        or combined_diagnosis(
            plausible(_hypotheses(routes, answer), min(MAX_RESIDUAL_GAP, MAX_RESIDUAL_SHARE * gap))
        )
        or Diagnosis(
            "unknown",
            "This is not Fisher's axis at any shrinkage. Check the rows, classes and columns.",
        )
    )


def _gap_to(routes: DiscriminantRoutes, answer: Axes) -> float:
    """Fit an altered LDA, and return the submitted axes' largest relative difference from its own.

    Return 1 if that model has no estimate.
    """
    return gap_to_estimate(routes, lambda estimate: aligned(routes, estimate, answer)[1])


def _hypotheses(routes: DiscriminantRoutes, answer: Axes) -> Iterator[Hypothesis]:
    """Yield each known mistake in LDA, with the distance from the submitted axes to those it gives.

    They are a multiple (`ratio`) of the shrinkage lam, the wrong standardisation, a direction other
    than Fisher's, and last whichever lam fits best.
    """
    problem = routes.problem
    lam, rows, sd = problem.penalty.lam, problem.total_weight, routes.scaling.spread[:, None]
    to_covariance = "lam was added to the covariance, and the model adds it to the scatter"
    ratios: list[tuple[float, str, str]] = [
        (n, "factor-n", to_covariance) for n in (rows, rows - len(problem.classes), rows - 1)
    ]
    ratios += [(1 / rows, "factor-n", "lam was divided by the number of rows")]
    ratios += [(2, "factor-2", "lam was doubled"), (1 / 2, "factor-2", "lam was halved")]
    for ratio, cause, reason in ratios if lam else ():
        words = (
            f"This is the discriminant at lam = {rounded(ratio * lam)}: {reason}. Divide yours by "
            f"{rounded(ratio)}."
        )
        yield Hypothesis.of(_gap_to(routes.at(ratio * lam), answer), cause, words, ratio * lam)
    other = routes.on(replace(problem, standardize=not problem.standardize))
    kind = "raw" if problem.standardize else "standardised"
    words = f"Its shrinkage is for {kind} columns, unlike the model's. Standardise both or neither."
    yield Hypothesis.of(_gap_to(other, answer), "standardised", words)
    words = "It is for standardised columns. Divide each entry by its column's sd."
    unscaled = Axes(answer.values / sd, answer.allowance / sd)
    yield Hypothesis.of(
        _gap_to(routes if problem.standardize else other, unscaled), "standardised", words
    )
    for cost, (axis, words) in enumerate(_other_directions(problem), 1):
        stand_in = Discriminants(axis[:, None], np.ones(1), np.empty(0), np.empty(0))
        yield Hypothesis(Diagnosis("unknown", words), aligned(routes, stand_in, answer)[1], cost)
    implied = _implied_lam(routes, answer)
    words = f"This is the discriminant at lam = {rounded(implied)}. Use lam = {rounded(lam)}."
    yield Hypothesis(
        Diagnosis("other-penalty", words, implied), _gap_to(routes.at(implied), answer), 1.5
    )


def _other_directions(problem: Problem) -> Iterator[tuple[Floats, str]]:
    """Yield directions that are mistaken for Fisher's with two classes, and words for each."""
    if len(problem.classes) != 2:
        return
    difference = problem.mean((problem.X.T * ([-1, 1] / problem.counts)[problem.labels]).T)
    yield (
        difference,
        "It is the line between the class means. Fisher's direction is that times the inverse of "
        "the scatter within the classes.",
    )
    words = "It sums the classes' covariances. Sum their scatters, which weights them by size."
    for ddof in (0, 1) if problem.counts.min() > 1 and problem.weights is None else ():
        summed = sum(np.cov(problem.X[problem.labels == k].T, ddof=ddof) for k in (0, 1))
        yield np.linalg.lstsq(np.atleast_2d(summed), difference)[0], words


def _implied_lam(routes: DiscriminantRoutes, answer: Axes) -> float:
    """Return the shrinkage whose axes are nearest to the answer, or 0 if that does as well.

    The answer is a set of LDA axes that proved wrong, perhaps because it used another shrinkage.
    """
    problem, exact = routes.problem, Axes(answer.values, 0 * answer.allowance)
    sizes = problem.total_weight * (routes.scaling.spread / routes.scaling.column_scale) ** 2
    lams = np.geomspace(1e3 * sizes.max(), 1e-7 * sizes.min(), 60)
    solutions = routes.solutions(list(lams))
    best = int(np.argmin([aligned(routes, each.estimate, exact)[1] for each in solutions]))
    search = minimize_scalar(
        lambda log_lam: _gap_to(routes.at(np.exp(log_lam)), exact),
        bounds=np.log(lams[[min(best + 1, len(lams) - 1), max(best - 1, 0)]]),
        options={"xatol": 1e-9},
    )
    lam = float(np.exp(search.x))
    return min((0.0, lam), key=lambda each: max(_gap_to(routes.at(each), answer), 1e-7))
