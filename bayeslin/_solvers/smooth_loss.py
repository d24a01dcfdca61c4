"""Any smooth loss with any penalty:  minimise sum(loss) + l1 |w|_1 + (l2 / 2) |w|_2^2."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from bayeslin._core.arrays import (
    Floats,
    blocks,
    row_space,
    safe_cholesky,
    tall_blocks,
    triangular_factor,
)
from bayeslin._core.errors import BayeslinError, Serious
from bayeslin._core.parameters import Coefficients
from bayeslin._core.problem import Problem
from bayeslin._core.rows import RowLoss, Rows
from bayeslin._core.threads import on_every_core
from bayeslin._priors.base import PriorFamily
from bayeslin._solvers.least_squares import describe_dependence
from bayeslin._solvers.newton import Objective, gradient_descent, newton
from bayeslin._solvers.solution import Descent, Solution, unscaled

# A maximum likelihood fit that needs more Newton steps than this may be running away.
_UNPENALISED_STEPS = 30
_THINNING = 16


class SmoothLoss(RowLoss, Protocol):
    @property
    def parameters(self) -> type[Coefficients]: ...

    @property
    def problem(self) -> Problem: ...

    @property
    def null_predictor(self) -> Any: ...

    def rows_over(self, design: Floats) -> Rows: ...

    def require_maximum(self, design: Floats) -> None: ...


def solutions(
    loss: SmoothLoss, priors: Sequence[PriorFamily], **options: Any
) -> Iterator[Solution[Coefficients]]:
    problem = loss.problem
    strengths = [prior.strengths(problem.columns.penalty_scale) for prior in priors]
    return at_strengths(loss, problem, strengths, np.zeros(problem.width), **options)


def at_strengths(
    loss: SmoothLoss,
    problem: Problem,
    strengths: Sequence[tuple[Floats, Floats]],
    centres: Floats,
    method: str = "newton",
    steps: int = 100_000,
) -> Iterator[Solution[Coefficients]]:
    """The distances from `centres`, by Newton's method or by up to `steps` of gradient descent.

    Each pair of strengths is l1 and l2 for the scaled columns.
    """
    columns, intercepts = problem.columns, int(problem.fit_intercept)
    design = np.ones((problem.rows, intercepts + problem.width))
    if not design.size:
        raise BayeslinError("There is nothing to fit: no intercept and no column that varies.")

    def fill(block: slice) -> None:
        design[block, intercepts:] = columns.scale(problem.X[block])

    on_every_core(fill, blocks(*design.shape))
    rows, level = loss.rows_over(design), np.asarray(loss.null_predictor)
    # By term, after any axis of classes.
    origin = np.pad(-centres * columns.spread, (intercepts, 0)) + 0 * level[..., None]
    terms = origin.copy()
    terms[..., :intercepts] = level[..., None]
    for index, pair in enumerate(strengths):
        l1, l2 = (np.pad(each, (intercepts, 0)) for each in pair)
        objective = _objective(rows, l1, l2, origin)
        start = objective.rows.entries(terms)
        opening = _head_start(objective, start) if index == 0 else start
        found = None if (l1 + l2).any() else _maximum_likelihood(loss, problem, objective, opening)
        if method == "gradient":
            found = gradient_descent(objective, start, steps)
        elif found is None and (l1.any() or len(l2) <= 2 * problem.rows or origin.any()):
            found = newton(objective, opening)
        elif found is None:
            found = _in_the_space_of_the_rows(objective.rows, l2, terms)
        terms = objective.rows.terms(found.coef)
        way_out = "Use solver='newton'." if method == "gradient" else "Use a larger penalty."
        stalled = Serious(f"The {method} solver stopped short of the optimum. {way_out}")
        level = terms[..., :intercepts].sum(axis=-1) - columns.centre @ centres
        estimate = unscaled(problem, columns, level, terms[..., intercepts:], loss.parameters)
        yield Solution(estimate, found.history, notes=() if found.converged else (stalled,))


def _objective(rows: Rows, l1: Floats, l2: Floats, origin: Floats) -> Objective:
    rows = rows.centred_on(l1 == 0)  # An L2 penalty would centre them anyway.
    return Objective(rows, rows.by_entry(l1), rows.by_entry(l2), rows.entries(origin))


def _head_start(objective: Objective, start: Floats) -> Floats:
    """On very tall data, take the early steps on a sixteenth of the rows."""
    rows, width = objective.rows.design.shape
    if rows < max(50_000, 50 * _THINNING * width):
        return start
    rough = newton(objective.thinned(_THINNING), start, steps=15)
    step = rough.coef - start
    _, change = objective.at(start).moved(step, objective.rows.shift(step))
    return rough.coef if rough.converged and change < 0 else start


def _in_the_space_of_the_rows(rows: Rows, l2: Floats, start: Floats) -> Descent:
    """A ridge solution lies there. `l2` and `start` are by term."""
    free, height = l2 == 0, len(rows.design)
    size, root = int(free.sum()), np.sqrt(l2[~free])
    basis, triangle = np.linalg.qr((rows.design[:, ~free] / root).T)
    design = np.column_stack([rows.design[:, free], triangle.T])
    start = np.append(start[..., free], (start[..., ~free] * root) @ basis, axis=-1)
    strength = np.pad(np.ones(min(height, len(root))), (size, 0))
    small = _objective(replace(rows, design=design), 0 * strength, strength, 0 * start)
    found = newton(small, small.rows.entries(start))
    turned, terms = small.rows.terms(found.coef), np.empty((*start.shape[:-1], len(l2)))
    terms[..., free], terms[..., ~free] = turned[..., :size], turned[..., size:] @ basis.T / root
    return replace(found, coef=rows.entries(terms))


def _maximum_likelihood(
    loss: SmoothLoss, problem: Problem, objective: Objective, start: Floats
) -> Descent:
    """Newton's answer, or an error that says why no answer exists."""
    design = objective.rows.design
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
