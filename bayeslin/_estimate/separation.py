"""Detect separation, where the likelihood has no maximum, by linear programming."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.errors import BayeslinError, listing
from bayeslin._core.problem import Problem
from bayeslin._model.rows import Rows

# Rows join the linear program about this many at a time.
_BATCH = 2_000


def require_maximum(problem: Problem, rows: Rows) -> None:
    """Raise an error that names the columns and rows responsible, if the data are separated.

    Separated data, such as classes that some columns predict perfectly, send the maximum likelihood
    estimate to infinity.
    """
    matrix, signs, origins = rows.margins()
    intercepts, width = int(problem.fit_intercept), rows.design.shape[1]
    cost = np.pad(np.ones(problem.width), (intercepts, 0), constant_values=1e-6)
    if separation := _separating_direction(matrix, signs, np.resize(cost, matrix.shape[1])):
        columns = problem.named(separation[0].reshape(-1, width).any(axis=0)[intercepts:])
        where = problem.naming.where(np.bincount(origins, separation[1]) > 0)
        cause = rows.family.separation_words.format(columns=listing(columns), where=where)
        raise BayeslinError(
            f"{cause}, so the likelihood has no maximum and a flat prior gives no posterior. "
            "Use a penalty (lam > 0)."
        )


def _separating_direction(design: Any, signs: Floats, cost: Floats) -> tuple[Mask, Mask] | None:
    """Find a direction along which the loss has no minimum, or return None if there is none.

    Return a mask of the columns that it uses, and a mask of the rows whose margins it changes.

    A row's linear predictor may move only the way of its sign, and if that is 0, not at all. Of
    the directions whose margins average at least 1, this is the one of least `cost`-weighted L1
    length, so that few columns are named. Rows join the program only when they are violated,
    which keeps it small. `design` may be sparse.

    A margin is a row's linear predictor, signed so that a larger one fits better. Such a direction
    means that the data are separated.
    """
    rows = len(signs)
    average, used = signs @ design / rows, np.arange(0, rows, max(rows // _BATCH, 1))
    while True:
        part = sparse.csr_array(design[used])
        margins = sparse.vstack([part[signs[used] >= 0], -part[signs[used] <= 0], average[None]])
        result = linprog(
            np.tile(cost, 2),
            A_ub=sparse.hstack([-margins, margins]),
            b_ub=np.append(np.zeros(margins.shape[0] - 1), -1),
        )
        if not result.success:
            return None
        direction = np.subtract(*np.split(result.x, 2))
        moves = design @ direction
        margin = np.where(signs, signs * moves, -np.abs(moves))
        margin[used] = 0
        violated = np.flatnonzero(margin < -1e-7)
        if not violated.size:
            return np.abs(direction) > 1e-7 * np.abs(direction).max(), np.abs(moves) > 1e-6
        used = np.append(used, violated[np.argsort(margin[violated])[:_BATCH]])
