"""Decide by linear programming whether some direction separates two classes."""

import numpy as np
from scipy.optimize import linprog

from bayeslin._core.arrays import Floats, Mask

_BATCH = 2_000


def separating_columns(design: Floats, signs: Floats, cost: Floats) -> Mask | None:
    """The columns of a direction with no row on its wrong side, or None if none exists.

    Finds the direction of least `cost`-weighted L1 length, so that few columns are named,
    whose margins are all at least 0 and average at least 1. Rows join the program only
    when they are violated, which keeps it small.
    """
    average = signs @ design / len(design)
    used = np.arange(0, len(design), max(len(design) // _BATCH, 1))
    while True:
        margins = np.vstack([design[used] * signs[used, None], average])
        result = linprog(
            np.tile(cost, 2),
            A_ub=np.hstack([-margins, margins]),
            b_ub=np.append(np.zeros(len(used)), -1),
        )
        if not result.success:
            return None
        direction = np.subtract(*np.split(result.x, 2))
        margin = signs * (design @ direction)
        margin[used] = 0
        violated = np.flatnonzero(margin < -1e-7)
        if not violated.size:
            return np.asarray(np.abs(direction) > 1e-7 * np.abs(direction).max())
        used = np.append(used, violated[np.argsort(margin[violated])[:_BATCH]])
