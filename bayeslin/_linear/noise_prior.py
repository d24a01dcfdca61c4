"""The prior on sigma that keeps a weak penalty from narrowing the intervals.

A prior whose scale grows with sigma counts each coefficient as one more observation of sigma. Under
a weak penalty, all of those say that sigma is small. The prior on sigma does not move the
coefficients' mode, so it can take those observations back: its log gets a density proportional to
sigma^k. As the penalty goes to 0, the posterior is then that of least squares.
"""

import numpy as np

from bayeslin._core.arrays import Floats
from bayeslin._model.scaled import ScaledModel


def residual_sd(scaled: ScaledModel, mode: Floats) -> tuple[float, Floats]:
    """Return the residual standard error, and the degrees of freedom that each coefficient uses.

    Those are 1 for a coefficient that the data alone determine, less under ridge shrinkage, and 0
    for one that an L1 penalty holds at zero. The standard error is NaN if the fit leaves under one
    degree of freedom.
    """
    (l1, l2), used = scaled.strengths, np.zeros(scaled.size)
    if (free := np.flatnonzero((mode != 0) | (l1 == 0))).size:
        used[free] = 1 - l2[free] * scaled.whitening(mode, free).sd ** 2
    remaining = scaled.problem.count - used.sum()
    return float(
        np.sqrt(2 * scaled.loss(mode) / remaining) if remaining > 1 - 1e-6 else np.nan
    ), used


def sigma_power(scaled: ScaledModel, mode: Floats) -> float:
    """Return the k for which a prior of sigma^k keeps a weak penalty from narrowing the intervals.

    A prior whose scale grows with sigma counts each coefficient as more observations of sigma, and
    under a weak penalty they all say that it is small. So k is the number of observations that the
    coefficients count as, less the number that their actual sizes account for. It is 0 where the
    penalty suits the data, or is stronger.
    """
    sd, used = residual_sd(scaled, mode)
    if not sd > 0:
        return 0.0
    at_sd = scaled.at(sd)
    penalty = at_sd.prior.penalties(mode, at_sd.scalars).sum()
    counted = float(at_sd.normaliser_slopes @ used)
    power = max(0.0, counted - 2 * float(penalty))
    if len(scaled.prior.factors) > 1 and power:
        # The elastic net's normaliser is no power of sigma, so the prior is a power of that itself.
        power *= used[~scaled.is_flat].sum() / counted
    return round(float(power), 6)
