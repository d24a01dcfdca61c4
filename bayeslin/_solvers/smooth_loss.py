"""Any smooth loss with any penalty:  minimise sum(loss) + l1 |w|_1 + (l2 / 2) |w|_2^2."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from bayeslin._core.arrays import Floats, blocks, row_space, tall_blocks, triangular_factor
from bayeslin._core.errors import BayeslinError
from bayeslin._core.parameters import Coefficients
from bayeslin._core.problem import Problem, RowLoss
from bayeslin._priors.base import PriorFamily
from bayeslin._solvers.descent import Descent
from bayeslin._solvers.least_squares import describe_dependence
from bayeslin._solvers.newton import Objective, gradient_descent, newton
from bayeslin._solvers.reduction import safe_cholesky
from bayeslin._solvers.solution import Solution, unscaled

# A maximum likelihood fit that needs more Newton steps than this may be running away.
_UNPENALISED_STEPS = 30
_THINNING = 16


class SmoothLoss(RowLoss, Protocol):
    @property
    def problem(self) -> Problem: ...

    @property
    def null_predictor(self) -> float: ...

    def require_maximum(self, design: Floats) -> None: ...


def solutions(
    loss: SmoothLoss, priors: Sequence[PriorFamily], method: str = "newton", steps: int = 100_000
) -> Iterator[Solution[Coefficients]]:
    """By Newton's method, or by up to `steps` of gradient descent."""
    problem = loss.problem
    columns, intercepts = problem.columns, int(problem.fit_intercept)
    design = np.ones((problem.rows, intercepts + problem.width))
    if not design.size:
        raise BayeslinError("There is nothing to fit: no intercept and no column that varies.")
    for block in blocks(*design.shape):
        design[block, intercepts:] = columns.scale(problem.X[block])
    start = np.zeros(design.shape[1])
    start[:intercepts] = loss.null_predictor
    for index, prior in enumerate(priors):
        l1, l2 = prior.strengths(np.pad(columns.penalty_scale, (intercepts, 0)))
        objective = Objective(loss, design, problem.y, l1, l2)
        opening = _head_start(objective, start) if index == 0 else start
        found = None if prior.penalty.lam else _maximum_likelihood(loss, objective, opening)
        if method == "gradient":
            found = gradient_descent(objective, start, steps)
        elif found is None:
            found = _penalised(objective, opening, intercepts)
        start = found.coef
        way_out = "Use solver='newton'." if method == "gradient" else "Use a larger penalty."
        stalled = f"The {method} solver stopped short of the optimum. {way_out}"
        estimate = unscaled(problem, columns, start[:intercepts].sum(), start[intercepts:])
        yield Solution(estimate, found.history, notes=() if found.converged else (stalled,))


def _head_start(objective: Objective, start: Floats) -> Floats:
    """On very tall data, take the early steps on a sixteenth of the rows."""
    rows, width = objective.design.shape
    if rows < max(50_000, 50 * _THINNING * width):
        return start
    rough = newton(objective.thinned(_THINNING), start, steps=15)
    step = rough.coef - start
    _, change = objective.at(start).moved(step, objective.design @ step)
    return rough.coef if rough.converged and change < 0 else start


def _penalised(objective: Objective, start: Floats, intercepts: int) -> Descent:
    rows, width = objective.design.shape
    if objective.l1.any() or width <= 2 * rows:
        return newton(objective, start)
    # A ridge solution lies in the space of the rows, so solve there.
    root = np.sqrt(objective.l2[intercepts:])
    basis, triangle = np.linalg.qr((objective.design[:, intercepts:] / root).T)
    small = replace(
        objective,
        design=np.column_stack([objective.design[:, :intercepts], triangle.T]),
        l1=np.zeros(intercepts + rows),
        l2=np.pad(np.ones(rows), (intercepts, 0)),
    )
    found = newton(small, np.append(start[:intercepts], (start[intercepts:] * root) @ basis))
    intercept, rotated = np.split(found.coef, [intercepts])
    return replace(found, coef=np.append(intercept, basis @ rotated / root))


def _maximum_likelihood(loss: SmoothLoss, objective: Objective, start: Floats) -> Descent:
    """Newton's answer, or an error that says why no answer exists."""
    problem, design = loss.problem, objective.design
    if len(design) <= design.shape[1] or safe_cholesky(design.T @ design, worst=1e10) is None:
        scaled = design[:, int(problem.fit_intercept) :]
        factor = triangular_factor(scaled[block] for block in tall_blocks(*design.shape))
        basis = row_space(factor, problem.columns.noise)[2]
        if len(basis) < problem.width:
            raise BayeslinError(
                f"{describe_dependence(problem, basis)} Drop a column, or use a penalty (lam > 0)."
            )
    found = newton(objective, start, _UNPENALISED_STEPS)
    # Where there is no maximum, every Newton step moves some row's linear predictor by about 1.
    # So a step that shrinks to nothing this early proves that there is one.
    if found.converged:
        return found
    loss.require_maximum(design)
    return newton(objective, start)
