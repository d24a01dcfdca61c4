"""Any smooth loss with any penalty:  minimise sum(loss) + l1 |w|_1 + (l2 / 2) |w|_2^2."""

from dataclasses import replace

import numpy as np

from bayeslin._core.arrays import (
    Floats,
    row_space,
    safe_cholesky,
    tall_blocks,
    triangular_factor,
)
from bayeslin._core.errors import BayeslinError
from bayeslin._core.problem import Problem
from bayeslin._estimate.least_squares import describe_dependence
from bayeslin._estimate.newton import Objective, gradient_descent, newton
from bayeslin._estimate.separation import require_maximum
from bayeslin._estimate.solution import Descent
from bayeslin._model.rows import Rows

# A maximum likelihood fit that needs more Newton steps than this may be diverging.
_UNPENALISED_STEPS = 30
# On very tall data, the first steps use one row in this many.
_THINNING = 16


def minimise(
    problem: Problem,
    rows: Rows,
    strengths: tuple[Floats, Floats],
    origin: Floats,
    start: Floats,
    is_warm: bool,
    method: str = "newton",
    steps: int = 100_000,
) -> tuple[Floats, Descent]:
    """Minimise a smooth loss plus a penalty, and return the coefficients and the solver's history.

    `method` is "newton", or "gradient" for up to `steps` steps of gradient descent. `strengths` is
    l1 and l2.

    The terms are those of scaled columns, measured from the priors' centres. At `origin` they add
    nothing to the linear predictor. `is_warm` says that `start` is a nearby problem's optimum.
    """
    l1, l2 = strengths
    objective = _objective(rows, l1, l2, origin)
    given_start = objective.rows.entries(start)
    newton_start = given_start if is_warm else _head_start(objective, given_start)
    descent = None if (l1 + l2).any() else _maximum_likelihood(problem, objective, newton_start)
    is_wide_ridge = l2.ndim == 1 and len(l2) > 2 * problem.rows and not (l1.any() or origin.any())
    if method == "gradient":
        descent = gradient_descent(objective, given_start, steps)
    elif descent is None and is_wide_ridge:
        descent = _in_the_space_of_the_rows(objective.rows, l2, start)
    elif descent is None:
        descent = newton(objective, newton_start)
    return objective.rows.terms(descent.coef), descent


def _objective(rows: Rows, l1: Floats, l2: Floats, origin: Floats) -> Objective:
    """Return the penalised loss as a function of one flat vector of free coefficients.

    `l1`, `l2` and `origin` come by term. `origin` is where the coefficients add nothing to the
    linear predictor.
    """
    # An L2 penalty that all the classes share would make a term's coefficients sum to 0 anyway.
    is_shared = ~np.ptp(np.atleast_2d(l2), axis=0).astype(bool)
    rows = rows.centred_on(is_shared & ~np.atleast_2d(l1).any(axis=0))
    return Objective(rows, rows.by_entry(l1), rows.by_entry(l2), rows.entries(origin))


def _head_start(objective: Objective, start: Floats) -> Floats:
    """Return a better start for very tall data, from a fit to a sixteenth of the rows."""
    rows, width = objective.rows.design.shape
    if rows < max(50_000, 50 * _THINNING * width):
        return start
    rough = newton(objective.thinned(_THINNING), start, steps=15)
    step = rough.coef - start
    _, change = objective.at(start).after_step(step, objective.rows.shift(step))
    return rough.coef if rough.converged and change < 0 else start


def _in_the_space_of_the_rows(rows: Rows, l2: Floats, start: Floats) -> Descent:
    """Solve a wide ridge problem in the span of its rows. `l2` and `start` are by term.

    With more columns than rows the optimum lies in that span, so Newton's method can run on about n
    coefficients in place of p.
    """
    free, height = l2 == 0, len(rows.design)
    size, root = int(free.sum()), np.sqrt(l2[~free])
    basis, triangle = np.linalg.qr((rows.design[:, ~free] / root).T)
    design = np.column_stack([rows.design[:, free], triangle.T])
    start = np.append(start[..., free], (start[..., ~free] * root) @ basis, axis=-1)
    strength = np.pad(np.ones(min(height, len(root))), (size, 0))
    small = _objective(replace(rows, design=design), 0 * strength, strength, 0 * start)
    descent = newton(small, small.rows.entries(start))
    rotated, terms = small.rows.terms(descent.coef), np.empty((*start.shape[:-1], len(l2)))
    terms[..., free], terms[..., ~free] = rotated[..., :size], rotated[..., size:] @ basis.T / root
    return replace(descent, coef=rows.entries(terms))


def _maximum_likelihood(problem: Problem, objective: Objective, start: Floats) -> Descent:
    """Return the unpenalised fit, or raise an error for dependent columns or separation."""
    design = objective.rows.design
    if len(design) <= design.shape[1] or safe_cholesky(design.T @ design, worst=1e10) is None:
        scaled = design[:, int(problem.fit_intercept) :]
        factor = triangular_factor(scaled[block] for block in tall_blocks(*design.shape))
        basis = row_space(factor, problem.columns.noise)[2]
        if len(basis) < problem.width:
            raise BayeslinError(
                f"{describe_dependence(problem, basis)} Drop a column, or use a penalty (lam > 0)."
            )
    descent = newton(objective, start, _UNPENALISED_STEPS)
    # Where there is no maximum, every Newton step moves some row's linear predictor by about 1.
    # So a step that shrinks to nothing this early proves that there is one.
    if descent.converged:
        return descent
    require_maximum(problem, objective.rows)
    return newton(objective, start)
