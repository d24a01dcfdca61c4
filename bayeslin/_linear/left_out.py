"""The predictive density of a row that least squares or ridge has not seen, in closed form."""

import numpy as np
from scipy import stats

from bayeslin._core.arrays import Floats
from bayeslin._model.model import Model
from bayeslin._sampling.approximation import is_conjugate

# Past this many terms, the factorisation would be slow.
_MOST_TERMS = 2_000


def left_out_exactly(model: Model) -> tuple[Floats, Floats] | None:
    """Return each row's log density and mean given the other rows, or None without a formula.

    The density is Student's t, or Normal if sigma is known. It is NaN for a row that alone
    determines a term with a flat prior. This is exact leave-one-out for least squares and ridge,
    from the residuals and leverages of one fit.
    """
    problem, first, sigma = model.problem, model.prior.intercepts, model.known_scalar
    if problem.stated or problem.learn_lam or not is_conjugate(model):
        return None
    if problem.width > _MOST_TERMS:
        return None
    weights, y = problem.weighted(np.ones(problem.rows)), problem.y_less_offset
    share = 1 if problem.left_out_weights is None else problem.left_out_weights / weights
    l2 = np.pad(problem.penalty_strengths(problem.columns.column_scale)[1], (first, 0))
    X = np.column_stack([np.ones((problem.rows, first)), problem.X - first * problem.X.mean(0)])
    basis = np.linalg.qr(np.vstack([np.sqrt(weights)[:, None] * X, np.diag(np.sqrt(l2))]))[0]
    target = np.append(np.sqrt(weights) * y, 0 * l2)
    residuals = target - basis @ (target @ basis)
    leverages, own = np.sum(basis[: problem.rows] ** 2, axis=1), residuals[: problem.rows]
    remaining = np.where(1 - share * leverages > 1e-12, 1 - share * leverages, np.nan)
    errors = own / (np.sqrt(weights) * remaining)
    widening = np.sqrt(1 + leverages / (weights * remaining))
    if sigma is not None:
        return stats.norm.logpdf(errors, scale=sigma * widening), problem.y - errors
    freedom = weights.sum() - share * weights - np.sum(l2 == 0) - (problem.sigma_power or 0)
    rss = np.maximum(residuals @ residuals - share * own**2 / remaining, 0)
    sd = np.sqrt(rss / np.maximum(freedom, 1))
    return stats.t.logpdf(errors, freedom, scale=sd * widening), problem.y - errors
