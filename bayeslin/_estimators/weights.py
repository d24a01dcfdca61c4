"""Decide whether a problem's weights are frequencies, which count rows, or only relative."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, rounded
from bayeslin._core.problem import Problem
from bayeslin._model.routes import Routes

# From this median on, whole weights could as well come from a survey as count identical rows.
_SURVEY_MEDIAN_WEIGHT = 10
# A column is continuous if it has more values than this, or nearly as many as there are rows.
_MAX_DISCRETE_VALUES = 100


def interpreted(routes: Routes[Any], weights_are: str | None) -> Problem:
    """Return the problem with the meaning of its weights, as stated or else as inferred.

    Fractional weights are relative. Whole ones are frequencies if they are typically small or the
    rows form a frequency table, and are otherwise "unknown". A frequency of 2 is the row seen
    twice, whereas relative weights add no rows. At a given penalty the estimate is the same either
    way, but the width of the intervals is not.
    """
    problem, weights = routes.problem, routes.problem.weights
    if weights is None:
        return problem
    if weights_are is None:
        if np.any(weights % 1):
            weights_are = "relative"
        elif np.median(weights) < _SURVEY_MEDIAN_WEIGHT or is_frequency_table(problem):
            weights_are = "frequencies"
        else:
            weights_are = "unknown"
    unit = (
        1.0
        if weights_are == "frequencies"
        else routes.family.relative_weight_unit(problem, weights)
    )
    return replace(problem, weights_are=weights_are, weight_unit=unit)


def is_frequency_table(problem: Problem) -> bool:
    """Say whether the rows look like the cells of a contingency table, weighted by their counts.

    The response and every column must be discrete, each cell must be listed equally often, and
    patterns of X must recur. Such weights count observations, however large they are.
    """
    if problem.weights is None or problem.has_relative_weights or np.any(problem.weights % 1):
        return False
    if any(map(_is_continuous, (problem.y, *problem.X.T))):
        return False
    # Equal rows have equal sums, and under random multipliers other rows do not.
    patterns = np.einsum("ij,j->i", problem.X, np.random.default_rng(0).random(problem.width))
    # A table lists each cell once, or equally often if the model leaves out some of its columns.
    # In a list of respondents, some cells repeat more than others.
    repeats = np.unique(patterns + 1j * problem.y, return_counts=True)[1]
    return not np.ptp(repeats) and len(np.unique(patterns)) <= 0.8 * problem.rows


def _is_continuous(column: Floats) -> bool:
    return len(np.unique(column)) > min(max(0.75 * len(column), 5), _MAX_DISCRETE_VALUES)


def _ambiguity_note(problem: Problem) -> str:
    """Return the sentence that says why the meaning of the weights is in doubt.

    Large whole numbers could count identical rows, or be survey weights.
    """
    assert problem.weights is not None
    column = problem.naming.columns.get("sample_weight")
    return (
        f"The weights{f' in {column!r}' if column else ''} are whole numbers, typically "
        f"{rounded(np.median(problem.weights))}, but the rows do not look like a table of counts."
    )


_WAY_OUT = (
    "For survey or precision weights, give weights_are='relative' (--weights-are relative). If "
    "each row was really seen that many times, give 'frequencies'."
)


def require_meaning(problem: Problem) -> None:
    """Refuse weights of unknown meaning, since a posterior's width would rest on a guess.

    They could count identical rows, or be only relative, as survey weights are.
    """
    if problem.weights_are == "unknown":
        raise BayeslinError(
            f"{_ambiguity_note(problem)} The intervals depend on what the weights mean. {_WAY_OUT}"
        )


def guess_notes(problem: Problem) -> list[str]:
    """Return a warning that weights of unknown meaning were taken as relative, if they were.

    Relative weights, like a survey's, do not count as extra rows.
    """
    if problem.weights_are != "unknown":
        return []
    return [f"{_ambiguity_note(problem)} They are taken as relative. {_WAY_OUT}"]
