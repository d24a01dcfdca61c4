"""The predictive density of a row that least squares or ridge has not seen, in closed form."""

import numpy as np
from scipy import stats

from bayeslin._model.model import Model
from bayeslin._sampling.approximation import is_conjugate

# Past this many terms, a factorisation for each row would be slow.
_MOST_TERMS = 500


def left_out_exactly(model: Model, row: int) -> tuple[float, float] | None:
    """Return a row's leave-one-out log density and mean, or None if the model has no formula.

    The density is Student's t, or Normal if sigma is known.
    """
    problem, first, sigma = model.problem, model.prior.intercepts, model.known_scalar
    if problem.stated or not is_conjugate(model) or problem.width > _MOST_TERMS:
        return None
    weights = problem.weighted(np.ones(problem.rows))
    weights[row] -= 1 if problem.left_out_weights is None else problem.left_out_weights[row]
    root, y = np.sqrt(weights), problem.y_less_offset
    l2 = np.pad(problem.penalty_strengths(problem.columns.column_scale)[1], (first, 0))
    X = np.column_stack([np.ones((problem.rows, first)), problem.X - first * problem.X.mean(0)])
    stacked = np.vstack([root[:, None] * X, np.diag(np.sqrt(l2))])
    target = np.append(root * y, 0 * l2)
    orthogonal, factor = np.linalg.qr(stacked)
    along, projected = np.linalg.solve(factor.T, X[row]), orthogonal.T @ target
    mean, sd_inflation = float(along @ projected), np.sqrt(1 + along @ along)
    mean += 0 if problem.offset is None else problem.offset[row]
    if sigma is not None:
        return float(stats.norm.logpdf(problem.y[row], mean, sigma * sd_inflation)), mean
    freedom = weights.sum() - np.sum(l2 == 0)
    sd = np.linalg.norm(target - orthogonal @ projected) / np.sqrt(max(freedom, 1))
    density = float(stats.t.logpdf(problem.y[row], freedom, mean, sd * sd_inflation))
    return (density, mean) if np.isfinite(density) else None
