"""NUTS on a linear model, in coordinates where its posterior is nearly a standard normal."""

import numpy as np

from bayeslin._bayes import nuts
from bayeslin._bayes.linear import Linear
from bayeslin._bayes.linear_density import Coordinates
from bayeslin._bayes.records import Draws, Sampling
from bayeslin._bayes.whitening import Whitening
from bayeslin._core.arrays import Floats
from bayeslin._core.progress import notice

_SLOW_WIDTH = 500
_BLUR_VARIANCE = 0.06


def sample(target: Linear, centre: Floats, sampling: Sampling) -> Draws:
    target.check_noise(centre)
    if target.has_direct and target.problem.width > _SLOW_WIDTH:
        notice(
            f"With {target.problem.width:,} terms NUTS can take many minutes. The sampler 'direct' "
            "draws from the same posterior, usually much sooner."
        )
    coordinates = around(target, centre)
    smooth = not target.problem.penalty.l1
    positions, stats = nuts.run(coordinates.density(), coordinates.size, sampling, smooth)
    return Draws(target.to_user(*coordinates.unpack(positions)), stats)


def around(target: Linear, centre: Floats) -> Coordinates:
    l1, l2 = target.strengths
    freedom = max(target.problem.rows - np.sum(l1 + l2 == 0), 1)
    sigma = target.sigma or np.sqrt(2 * target.objective(centre) / freedom)
    # A Laplace prior acts like a Normal of the same variance near 0, and fades away from it.
    rate = l1 / sigma**2
    laplace = (sigma * rate) ** 2 / (2 + (rate * centre) ** 2)
    whitening = Whitening.of(target.curvature(centre), l2 + laplace)
    return Coordinates(
        target,
        centre,
        whitening,
        sigma,
        sigma_step=(target.sigma is None) / np.sqrt(2 * freedom),
        # Spread grows as sigma where data or a Normal prior rule, and as sigma^2 under a Laplace.
        power=1 + np.mean(np.minimum(laplace * whitening.sd**2, 1)),
        blur=_blur(rate, sigma * whitening.sd),
    )


def _blur(rate: Floats, sd: Floats) -> Floats:
    """How far to round each kink for the gradient, within a budget that the kinks share.

    Rounding within d of 0 adds variance  p(0) rate^2 d^3 / 10  to a trajectory's energy error.
    Smaller steps do not reduce it, and near a total of 0.5 the step size would tune itself to 0.
    """
    sharpness = rate * sd
    peak = sharpness / 2 + 0.4  # About the most that p(0) can be, in units of 1 / sd.
    cost = np.count_nonzero(rate) * peak * sharpness**2 / (10 * _BLUR_VARIANCE)
    return np.asarray(sd / np.maximum(np.cbrt(cost), 1.5))
