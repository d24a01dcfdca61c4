"""The values of an unknown sigma near which the density under stated priors has a peak.

They only tell `pm.find_MAP` where to look. It starts from zero coefficients at each of them.
"""

import numpy as np

from bayeslin._bayes.active_set import ActiveSet
from bayeslin._bayes.linear import LinearPosterior
from bayeslin._bayes.support import steepest_ascent
from bayeslin._bayes.whitening import Whitening
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError
from bayeslin._core.peaks import DEEPEST, NO_PEAK, peaks


class _NewtonPasses(ActiveSet):
    """For Normal rows, one Newton step is a whole pass."""

    def _held_pass(self, coef: Floats, signs: Floats, sigma: float) -> Floats:
        posterior, (l1, l2), moved = self.posterior, self.posterior.strengths, coef.copy()
        if (free := np.flatnonzero((signs != 0) | (l1 == 0))).size:
            whitening = Whitening.of(posterior.hessian_root(coef, free), l2[free])
            gradient = posterior.gradient(coef) + l1 * signs
            moved[free] -= whitening(whitening.transposed(gradient[free]))
        return moved

    def _ascent(self, coef: Floats, sigma: float) -> Floats:
        l1 = self.posterior.strengths[0]
        left, right = np.where(coef > 0, -l1, l1), np.where(coef < 0, l1, -l1)
        return steepest_ascent(-self.posterior.gradient(coef), left, right)


def suggested_sigmas(posterior: LinearPosterior) -> list[float]:
    """They lie between the best sigma for least squares and that for the priors' centres."""
    rows, count, latest = posterior.rows, posterior.problem.count, np.zeros(posterior.size)
    closest = posterior.origin + np.linalg.lstsq(rows.design, rows.response)[0]
    low, high = posterior.best_log_sigma(closest, penalised=False), posterior.best_log_sigma(latest)
    missing = BayeslinError(NO_PEAK.format(rows=posterior.problem.rows))

    def update(log_sigma: float) -> float:
        nonlocal latest
        sigma = float(np.exp(log_sigma))
        latest = _NewtonPasses(posterior.at(sigma)).settle(latest, sigma)
        return posterior.best_log_sigma(latest)

    if np.exp(low) * np.sqrt(count) <= 30 * posterior.predictor_rounding(closest):
        low = high - DEEPEST
        if not posterior.prior.penalty_powers.any() or high == -np.inf or update(low) < low:
            raise missing
    if not (found := peaks(update, low, high)):
        raise missing
    return [float(np.exp(log_sigma)) for log_sigma in found]
