"""What a problem's weights mean: how often each row was seen, or only how much it matters."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, rounded
from bayeslin._core.problem import Problem
from bayeslin._model.routes import Routes

# From this median on, whole weights could as well come from a survey as count identical rows.
_SURVEY_SIZED = 10
# A column is continuous if it has more values than this, or nearly as many as there are rows.
_MOST_DISCRETE_VALUES = 100


def interpreted(routes: Routes[Any], weights_are: str | None) -> Problem:
    """Return the problem with the meaning of its weights: as stated, or inferred."""
    problem, weights = routes.problem, routes.problem.weights
    if weights is None:
        return problem
    if weights_are is None:
        if np.any(weights % 1):
            weights_are = "relative"
        elif np.median(weights) < _SURVEY_SIZED or is_frequency_table(problem):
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
    """Whether the rows are the cells of a table: discrete, and listed by response for each X."""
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
    return len(np.unique(column)) > min(max(0.75 * len(column), 5), _MOST_DISCRETE_VALUES)


def _doubt(problem: Problem) -> str:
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
    """Refuse a posterior whose width would rest on a guess."""
    if problem.weights_are == "unknown":
        raise BayeslinError(
            f"{_doubt(problem)} The intervals depend on what the weights mean. {_WAY_OUT}"
        )


def guess_notes(problem: Problem) -> list[str]:
    """Say what was assumed, for a point estimate that depends on the weights' meaning."""
    if problem.weights_are != "unknown":
        return []
    return [f"{_doubt(problem)} They are taken as relative. {_WAY_OUT}"]
