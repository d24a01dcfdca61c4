"""Decide by linear programming whether the loss falls for ever along some direction."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from bayeslin._core.arrays import Floats, Mask

_BATCH = 2_000


def escape(design: Any, signs: Floats, cost: Floats) -> tuple[Mask, Mask] | None:
    """The columns of such a direction and the rows that it moves, or None if none exists.

    A row's linear predictor may move only the way of its sign, and if that is 0, not at all. Of
    the directions whose margins average at least 1, this is the one of least `cost`-weighted L1
    length, so that few columns are named. Rows join the program only when they are violated,
    which keeps it small. `design` may be sparse.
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
