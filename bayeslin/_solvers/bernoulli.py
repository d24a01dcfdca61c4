"""Logistic regression:  minimise summed log-loss + l1 |w|_1 + (l2 / 2) |w|_2^2."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from bayeslin._core.arrays import Floats, Values, blocks, row_space, tall_blocks, triangular_factor
from bayeslin._core.errors import BayeslinError, listing
from bayeslin._core.problem import Problem
from bayeslin._solvers.descent import Descent
from bayeslin._solvers.gaussian import describe_dependence
from bayeslin._solvers.logit import GRADIENT_STEPS, Objective, gradient_descent, newton
from bayeslin._solvers.reduction import safe_cholesky
from bayeslin._solvers.solution import Solution

# A maximum likelihood fit that needs more Newton steps than this is running away.
_UNPENALISED_STEPS = 30
_THINNING = 16


def solutions(
    problem: Problem, lams: Sequence[float], method: str = "newton", steps: int = GRADIENT_STEPS
) -> Iterator[Solution]:
    columns, first = problem.columns, int(problem.fit_intercept)
    design = np.empty((problem.rows, first + problem.width))
    design[:, :first] = 1
    for block in blocks(*design.shape):
        design[block, first:] = columns.scale(problem.X[block])
    start = np.zeros(design.shape[1])
    start[:first] = logit(problem.y.mean())
    for index, lam in enumerate(lams):
        l1, l2 = (np.pad(part, (first, 0)) for part in columns.strengths(problem.at(lam).penalty))
        objective = Objective(design, 2 * problem.y - 1, l1, l2)
        if not design.size:
            raise BayeslinError("There is nothing to fit: no intercept and no column that varies.")
        opening = _head_start(objective, start) if index == 0 else start
        found = _maximum_likelihood(problem, objective, opening) if lam == 0 else None
        if method == "gradient":
            found = gradient_descent(objective, start, steps)
        elif found is None:
            found = _penalised(objective, opening, first)
        start = found.coef
        coef = found.coef[first:] / columns.spread
        stalled = f"The {method} solver stopped short of the optimum. " + (
            "Use solver='newton'." if method == "gradient" else "Use a larger penalty."
        )
        yield Solution(
            {"intercept": float(found.coef[:first].sum() - columns.centre @ coef), "coef": coef},
            iterations=max(len(found.history) - 1, 1),
            history=found.history,
            notes=() if found.converged else (stalled,),
        )


def losses(problem: Problem, values: Values, X: Floats, y: Floats) -> Floats:
    return np.asarray(np.logaddexp(0, (1 - 2 * y) * (values["intercept"] + X @ values["coef"])))


def _head_start(objective: Objective, start: Floats) -> Floats:
    """On very tall data, take the early steps on a sixteenth of the rows."""
    rows, width = objective.design.shape
    if rows < max(50_000, 50 * _THINNING * width):
        return start
    rough = newton(objective.thinned(_THINNING), start, steps=15)
    values = [objective.value(coef, objective.margins(coef)) for coef in (rough.coef, start)]
    return rough.coef if rough.converged and values[0] < values[1] else start


def _penalised(objective: Objective, start: Floats, first: int) -> Descent:
    rows, width = objective.design.shape
    if objective.l1.any() or width <= 2 * rows:
        return newton(objective, start)
    # A ridge solution lies in the space of the rows, so solve there.
    root = np.sqrt(objective.l2[first:])
    basis, triangle = np.linalg.qr((objective.design[:, first:] / root).T)
    small = Objective(
        np.column_stack([objective.design[:, :first], triangle.T]),
        objective.signs,
        np.zeros(first + rows),
        np.pad(np.ones(rows), (first, 0)),
    )
    found = newton(small, np.append(start[:first], (start[first:] * root) @ basis))
    return replace(found, coef=np.append(found.coef[:first], basis @ found.coef[first:] / root))


def _maximum_likelihood(problem: Problem, objective: Objective, start: Floats) -> Descent:
    """Newton's answer, or an error that says why no answer exists."""
    first, design = int(problem.fit_intercept), objective.design
    if len(design) <= design.shape[1] or safe_cholesky(design.T @ design, worst=1e10) is None:
        factor = triangular_factor(design[block, first:] for block in tall_blocks(*design.shape))
        basis = row_space(factor, problem.columns.noise)[2]
        if len(basis) < problem.width:
            raise BayeslinError(
                f"{describe_dependence(problem, basis)} Drop a column, or use a penalty (lam > 0)."
            )
    found = newton(objective, start, _UNPENALISED_STEPS)
    # Under separation every Newton step moves some margin by about 1, so a step that
    # shrinks to nothing this early proves that the maximum exists.
    if found.converged:
        return found
    from bayeslin._solvers.separation import separating_columns  # Loads scipy.optimize.

    cost = np.pad(np.ones(problem.width), (first, 0), constant_values=1e-6)
    separating = separating_columns(design, objective.signs, cost)
    if separating is None:
        return newton(objective, start)
    raise BayeslinError(
        f"The classes are separated by {listing(problem.named(separating[first:]))}, so the "
        "likelihood has no maximum and a flat prior gives no posterior. Use a penalty (lam > 0)."
    )
