"""Warnings that a fit, though computed correctly, may not be the one that the user wanted."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayeslin._core.errors import Serious, listing, rounded
from bayeslin._core.problem import Problem
from bayeslin._model.routes import Routes

# About this many rows are enough to screen a column, without another pass over tall data.
_SAMPLE_ROWS = 50
# Scales that differ by more than this factor draw a warning.
_MAX_SCALE_RATIO = 300
# A column that is more correlated with the response than this may be a copy of it.
_COPY_CORRELATION = 0.9999


def about_columns(routes: Routes[Any], is_tuned: bool) -> Iterator[str]:
    """Yield warnings about a column that copies the response, and about uneven scales.

    Uneven columns make the penalty fall unevenly. A response on an extreme scale makes an elastic
    net nearly ridge or nearly the lasso. `is_tuned` says that the penalty was chosen from the data.
    """
    problem = routes.problem
    if not problem.width or problem.rows < 3:
        return
    rows = slice(None, None, max(problem.rows // _SAMPLE_ROWS, 1))
    X, y = problem.X[rows] - problem.X[rows].mean(axis=0), problem.y[rows] - problem.y[rows].mean()
    norms = np.sqrt(np.einsum("ij,ij->j", X, X))
    suspects = np.flatnonzero(np.abs(y @ X) > _COPY_CORRELATION * norms * np.linalg.norm(y))
    # A sole column that fits this well may be a calibration line, so only an exact copy counts.
    threshold = _COPY_CORRELATION if problem.width > 1 else 1 - 1e-12
    copies = [j for j in suspects if abs(np.corrcoef(problem.X[:, j], problem.y)[0, 1]) > threshold]
    if copies and problem.rows >= 8:
        yield Serious(
            f"{listing(problem.named(np.array(copies)))} is the response again, or all but. If it "
            "would not be known at the time of a prediction, leave it out."
        )
    is_mixed = problem.penalty.l1 and problem.penalty.l2 and routes.family.is_least_squares
    if (
        is_mixed
        and not is_tuned
        and (sd := problem.y.std())
        and not 1 / _MAX_SCALE_RATIO < sd < _MAX_SCALE_RATIO
    ):
        yield (
            "The mix of L1 and L2 depends on the response's units. With an sd of "
            f"{rounded(sd, 2)}, this fit is all but {'ridge' if sd > 1 else 'the lasso'}. For the "
            "mix that l1_ratio suggests, divide the response by its sd, or use lam='cv'."
        )
    # Factors other than 0 and 1 may be there to even out the scales.
    varying = np.flatnonzero(norms * (problem.kept_factors == 1))
    if problem.penalty.lam and not problem.standardize and varying.size:
        ends = varying[[norms[varying].argmax(), norms[varying].argmin()]]
        if (ratio := norms[ends[0]] / norms[ends[1]]) > _MAX_SCALE_RATIO:
            wide, narrow = problem.named(ends)
            yield (
                f"The columns have very different scales: '{wide}' varies about "
                f"{rounded(ratio, 1)} times as much as '{narrow}', so the penalty falls far harder "
                f"on '{narrow}'. Unless you mean that, standardize them (standardize=True)."
            )


def about_intervals(problem: Problem) -> Iterator[str]:
    """Yield warnings where the rows are not the independent observations a posterior assumes."""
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
