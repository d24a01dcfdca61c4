"""Somebody else's discriminant, which is right up to each axis's length and sign."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import minimize_scalar

from bayeslin._checking import answers
from bayeslin._checking.diagnosis import Diagnosis
from bayeslin._checking.omissions import omission
from bayeslin._checking.subject import MOST_ROUNDING
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, count, rounded
from bayeslin._core.parameters import Discriminants
from bayeslin._likelihoods.discriminant import Discriminant


@dataclass(frozen=True)
class Axes:
    """Terms by axes, over the columns that the problem kept."""

    values: Floats
    allowance: Floats


def read(given: Any, likelihood: Discriminant) -> Axes:
    problem, error = likelihood.problem, None
    layout = answers.Layout(problem.terms, False, {}, range(len(problem.terms)))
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
    if len(values) != len(problem.terms) or not 0 < values.shape[1] <= likelihood.axes:
        raise BayeslinError(
            f"The answer has the shape {values.shape}, and the model has "
            f"{count(len(problem.terms), 'term')} on up to {likelihood.axes} axes."
        )
    error = answers.rounding(values, 4) if error is None else error
    return Axes(values[problem.kept], error[problem.kept])


def _of_estimator(fitted: Any, layout: answers.Layout) -> Floats:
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
    likelihood: Discriminant, estimate: Discriminants, answer: Axes
) -> tuple[Floats, float]:
    """The answer at the estimate's lengths and signs, and its gap."""
    spread, roots = likelihood.scaling.spread[:, None], np.sqrt(estimate.eigenvalues)
    ours, shown, gap = estimate.scalings * spread, np.zeros_like(answer.values), 0.0
    for axis, theirs in enumerate((answer.values * spread).T):
        if not theirs.any():
            return shown, 1.0
        # Axes with equal eigenvalues can turn within their subspace.
        basis = ours[:, np.abs(roots - roots[axis]) <= 1e-6 * roots[0]]
        slack = answer.allowance[:, axis] * spread[:, 0]
        weights = 1 / (slack + 1e-9 * np.abs(theirs).max())
        nearest = basis @ np.linalg.lstsq(basis * weights[:, None], theirs * weights)[0]
        size = np.abs(theirs).max()
        slack = np.minimum(2 * slack, MOST_ROUNDING * size)  # Rounding moves the length too.
        gap = max(gap, float((np.abs(theirs - nearest) - slack).max() / size))
        length = np.linalg.norm(ours[:, axis]) / np.linalg.norm(theirs)
        shown[:, axis] = theirs * np.copysign(length, theirs @ ours[:, axis]) / spread[:, 0]
    return shown, gap


def diagnose(likelihood: Discriminant, answer: Axes, gap: float) -> Diagnosis:
    limit = min(2e-3, 0.05 * gap)

    def left(variant: Discriminant, given: Axes = answer) -> float:
        with suppress(BayeslinError, np.linalg.LinAlgError):
            return aligned(variant, variant.solve().estimate, given)[1]
        return 1.0

    if words := omission(likelihood, lambda other: aligned(likelihood, other, answer)[1] <= limit):
        return Diagnosis("unknown", words)
    lam, least = _implied_lam(likelihood, answer)
    named = [(left(variant, given), found) for variant, given, found in _slips(likelihood, answer)]
    least = min(least, *(each for each, _ in named))
    if fits := [found for each, found in named if each <= min(limit, 3 * least + 1e-6)]:
        others = {each.cause: each.explanation for each in fits if each.cause != fits[0].cause}
        also = "".join(f" It fits '{cause}' as well: {words}" for cause, words in others.items())
        return replace(fits[0], explanation=fits[0].explanation + also)
    own = rounded(likelihood.problem.penalty.lam)
    if _ignores_scatter(likelihood, answer) <= min(limit, 3 * least + 1e-6):
        words = (
            "It is the line between the class means. Fisher's direction is that times the inverse "
            "of the scatter within the classes."
        )
        return Diagnosis("unknown", words)
    if least <= limit:
        words = f"This is the discriminant at lam = {rounded(lam)}. Use lam = {own}."
        return Diagnosis("other-penalty", words, lam)
    if _sums_covariances(likelihood, answer) <= limit:
        words = "It sums the classes' covariances. Sum their scatters, which weights them by size."
        return Diagnosis("unknown", words)
    words = "It is the axis at no shrinkage that was tried. Check the rows, classes and columns."
    return Diagnosis("unknown", words)


def _slips(
    likelihood: Discriminant, answer: Axes
) -> Iterator[tuple[Discriminant, Axes, Diagnosis]]:
    problem = likelihood.problem
    lam, rows, sd = problem.penalty.lam, problem.total_weight, likelihood.scaling.spread[:, None]
    to_covariance = "lam was added to the covariance, and the model adds it to the scatter"
    ratios: list[tuple[float, str, str]] = [
        (n, "factor-n", to_covariance) for n in (rows, rows - len(problem.classes), rows - 1)
    ]
    ratios += [(1 / rows, "factor-n", "lam was divided by the number of rows")]
    ratios += [(2, "factor-2", "lam was doubled"), (1 / 2, "factor-2", "lam was halved")]
    for ratio, cause, reason in ratios if lam else ():
        words = f"This is the discriminant at lam = {rounded(ratio * lam)}: {reason}."
        correction = f"Divide yours by {rounded(ratio)}."
        yield (
            likelihood.at(ratio * lam),
            answer,
            Diagnosis(cause, f"{words} {correction}", ratio * lam),
        )
    other = Discriminant(replace(problem, standardize=not problem.standardize))
    kind = "raw" if problem.standardize else "standardised"
    words = f"Its shrinkage is for {kind} columns, unlike the model's. Standardise both or neither."
    yield other, answer, Diagnosis("standardised", words)
    words = "It is for standardised columns. Divide each entry by its column's sd."
    unscaled = Axes(answer.values / sd, answer.allowance / sd)
    yield likelihood if problem.standardize else other, unscaled, Diagnosis("standardised", words)


def _implied_lam(likelihood: Discriminant, answer: Axes) -> tuple[float, float]:
    """And the gap that it leaves."""
    problem, exact = likelihood.problem, Axes(answer.values, 0 * answer.allowance)
    sizes = (
        problem.total_weight * (likelihood.scaling.spread / likelihood.scaling.column_scale) ** 2
    )
    lams = np.geomspace(1e3 * sizes.max(), 1e-7 * sizes.min(), 60)

    def left(lam: float, given: Axes = exact) -> float:
        with suppress(BayeslinError, np.linalg.LinAlgError):
            return aligned(likelihood, likelihood.at(lam).solve().estimate, given)[1]
        return 1.0

    solutions = likelihood.solutions(list(lams))
    best = int(np.argmin([aligned(likelihood, each.estimate, exact)[1] for each in solutions]))
    bounds = np.log(lams[[min(best + 1, len(lams) - 1), max(best - 1, 0)]])
    found = minimize_scalar(lambda at: left(np.exp(at)), bounds=bounds, options={"xatol": 1e-9})
    lam = min((0.0, float(np.exp(found.x))), key=lambda lam: max(left(lam, answer), 1e-7))
    return lam, left(lam, answer)


def _ignores_scatter(likelihood: Discriminant, answer: Axes) -> float:
    """The gap to the difference of two classes' means."""
    problem = likelihood.problem
    if len(problem.classes) != 2:
        return 1.0
    first, second = likelihood.solve().estimate.class_mean
    stand_in = Discriminants((second - first)[:, None], np.ones(1), np.empty(0), np.empty(0))
    return aligned(likelihood, stand_in, answer)[1]


def _sums_covariances(likelihood: Discriminant, answer: Axes) -> float:
    """The gap to the two-class direction that gives each class the same weight."""
    problem = likelihood.problem
    if len(problem.classes) != 2 or problem.counts.min() < 2 or problem.weights is not None:
        return 1.0
    first, second = (problem.X[problem.labels == label] for label in (0, 1))
    gaps = []
    for ddof in (0, 1):
        summed = np.atleast_2d(np.cov(first.T, ddof=ddof) + np.cov(second.T, ddof=ddof))
        axis = np.linalg.lstsq(summed, second.mean(axis=0) - first.mean(axis=0))[0]
        stand_in = Discriminants(axis[:, None], np.ones(1), np.empty(0), np.empty(0))
        gaps.append(aligned(likelihood, stand_in, answer)[1])
    return min(gaps)
