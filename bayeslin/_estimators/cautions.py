"""Signs in the data that a fit, though right, is not the one that was wanted."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayeslin._core.errors import Serious, listing, rounded
from bayeslin._core.problem import Problem
from bayeslin._model.routes import Routes

# Enough rows to judge a column by, without another pass over tall data.
_SAMPLE = 50
_UNEVEN = 300


def about_columns(routes: Routes[Any]) -> Iterator[str]:
    problem = routes.problem
    if not problem.width or problem.rows < 3:
        return
    rows = slice(None, None, max(problem.rows // _SAMPLE, 1))
    X, y = problem.X[rows] - problem.X[rows].mean(axis=0), problem.y[rows] - problem.y[rows].mean()
    sizes = np.sqrt(np.einsum("ij,ij->j", X, X))
    alike = np.flatnonzero(np.abs(y @ X) > 0.9999 * sizes * np.linalg.norm(y))
    # Alone, a column that fits this well is a calibration line; a copy is a leak in any company.
    least = 0.9999 if problem.width > 1 else 1 - 1e-12
    copies = [j for j in alike if abs(np.corrcoef(problem.X[:, j], problem.y)[0, 1]) > least]
    if copies and problem.rows >= 8:
        yield Serious(
            f"{listing(problem.named(np.array(copies)))} is the response again, or all but. If it "
            "would not be known at the time of a prediction, leave it out."
        )
    is_mixed = problem.penalty.l1 and problem.penalty.l2 and routes.family.is_least_squares
    if is_mixed and (sd := problem.y.std()) and not 1 / _UNEVEN < sd < _UNEVEN:
        yield (
            "The mix of L1 and L2 depends on the response's units. With an sd of "
            f"{rounded(sd, 2)}, this fit is all but {'ridge' if sd > 1 else 'the lasso'}. For the "
            "mix that l1_ratio suggests, divide the response by its sd."
        )
    # Factors other than 0 and 1 may be there to even out the scales.
    varying = np.flatnonzero(sizes * (problem.kept_factors == 1))
    if problem.penalty.lam and not problem.standardize and varying.size:
        ends = varying[[sizes[varying].argmax(), sizes[varying].argmin()]]
        if (ratio := sizes[ends[0]] / sizes[ends[1]]) > _UNEVEN:
            wide, narrow = problem.named(ends)
            yield (
                f"The columns have very different scales: '{wide}' varies about "
                f"{rounded(ratio, 1)} times as much as '{narrow}', so the penalty falls far harder "
                f"on '{narrow}'. Unless you mean that, standardize them (standardize=True)."
            )


def about_intervals(problem: Problem) -> Iterator[str]:
    """Where the rows are not the independent observations that a posterior takes them for."""
    is_fractional = problem.weights is not None and np.any(problem.weights % 1)
    if is_fractional and not problem.has_relative_weights:
        yield Serious(
            f"The weights are taken as frequencies, so the {problem.rows:,} rows count as "
            f"{rounded(problem.observations.sum())}, but they are not whole numbers. For survey or "
            "precision weights these intervals are wrong: give weights_are='relative'."
        )
    if problem.class_weights is not None:
        yield Serious(
            "class_weight counts some classes more often than they were seen, so the probabilities "
            "and the intervals are those of such a sample, and not of these rows."
        )
    if problem.groups is not None:
        yield Serious(
            "The groups are kept together only in choosing the penalty. The intervals and the "
            "leave-one-out figures take rows to be independent, which flatters both if a group's "
            "rows are alike. Bambi fits group effects."
        )
