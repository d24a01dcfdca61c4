"""NUTS on a linear model, in coordinates where its posterior is nearly a standard normal.

A position is z and then t, which is idle if sigma is known:

    log(sigma) = log(typical_sigma) + sigma_step * t
    w = centre + typical_sigma * (sigma / typical_sigma) ** power * whitening(z)
"""

import math
from typing import Any

import numpy as np

from bayeslin._bayes import nuts
from bayeslin._bayes.linear import LinearPosterior
from bayeslin._bayes.nuts import unpack
from bayeslin._bayes.records import Draws, Sampling
from bayeslin._bayes.whitening import Whitening
from bayeslin._core.arrays import Floats
from bayeslin._core.jit import dot, inner
from bayeslin._core.parameters import Coefficients

_ROUNDING_VARIANCE = 0.06


def sample(posterior: LinearPosterior, centre: Floats, sampling: Sampling) -> Draws[Coefficients]:
    (l1, l2), problem = posterior.strengths, posterior.problem
    freedom = max(problem.count - np.sum(l1 + l2 == 0), 1)
    sigma = posterior.sigma or np.sqrt(2 * posterior.objective(centre) / freedom)
    sigma_step = 0.0 if posterior.sigma else (2 * freedom) ** -0.5
    # A Laplace prior acts like a Normal of the same variance near 0, and fades away from it.
    rate = l1 / sigma**2
    laplace = (sigma * rate) ** 2 / (2 + (rate * centre) ** 2)
    whitening = Whitening.of(posterior.hessian_root(centre), l2 + laplace)
    # Spread grows as sigma where data or a Normal prior rule, and as sigma^2 under a Laplace.
    power = 1 + np.mean(np.minimum(laplace * whitening.sd**2, 1))
    mixed = (l1 > 0) & (l2 > 0)
    # Single precision only groups the terms: those with one penalty factor have one tail.
    tails = l1[mixed] / np.sqrt(2 * l2[mixed])
    _, firsts, counts = np.unique(
        np.log(tails).astype(np.float32), return_index=True, return_counts=True
    )
    rows, functions = posterior.for_nuts(centre)
    data = nuts.pack(
        rows,
        *(centre, l1, l2, _kink_widths(rate, sigma * whitening.sd)),
        *(whitening.diagonal, whitening.left.T, whitening.right),
        [sigma, sigma_step, power, posterior.sigma_power],
        *(tails[firsts], counts),
    )
    code = nuts.compiled(_log_density, *functions)
    # Near a kink, small steps repay less.
    accept = 0.7 if l1.any() else 0.8
    positions, statistics = nuts.run(code, data, posterior.size + 1, sampling, accept)

    log_ratio = sigma_step * positions[..., -1]
    coef = whitening(positions[..., :-1])
    coef *= sigma * np.exp(power * log_ratio)[..., None]
    coef += centre
    # What the coordinates added to the density: a Jacobian, or the idle coordinate's normal.
    added = posterior.size * power * log_ratio if sigma_step else -(positions[..., -1] ** 2) / 2
    log_density = (statistics["logp"] - added)[sampling.probes]
    return Draws(posterior.to_user(coef, sigma * np.exp(log_ratio)), log_density, statistics)


def _kink_widths(rate: Floats, sd: Floats) -> Floats:
    """How far to round each kink for the gradient, within a budget that the kinks share.

    Rounding within d of 0 adds variance  p(0) rate^2 d^3 / 10  to a trajectory's energy error.
    Smaller steps do not reduce it, and near a total of 0.5 the step size would tune itself to 0.
    """
    sharpness = rate * sd
    peak = sharpness / 2 + 0.4  # About the most that p(0) can be, in units of 1 / sd.
    cost = np.count_nonzero(rate) * peak * sharpness**2 / (10 * _ROUNDING_VARIANCE)
    return np.asarray(sd / np.maximum(np.cbrt(cost), 1.5))


def _log_density(
    position: Floats, data: Floats, out: Floats, loss_at: Any, loss: Any, gradient: Any, noise: None
) -> float:
    """The coordinates, and the terms in sigma. Fills `out` with the gradient."""
    size, centre, scalars = len(position) - 1, unpack(data, 1), unpack(data, 8)
    typical_sigma, sigma_step, power = scalars[0], scalars[1], scalars[2]
    sigma_power, tails, counts = scalars[3], unpack(data, 9), unpack(data, 10)
    log_ratio = sigma_step * position[size]
    sigma, stretch = typical_sigma * math.exp(log_ratio), math.exp(power * log_ratio)
    work = np.empty(2 * size)
    step, objective_gradient = work[:size], work[size:]
    diagonal, left, right = unpack(data, 5), unpack(data, 6), unpack(data, 7)
    _multiply(diagonal, left, right, position, typical_sigma * stretch, step)
    objective = loss_at(unpack(data, 0), step, objective_gradient, loss, gradient)
    penalty, rounded_off = _penalty(data, centre, step, stretch, objective_gradient)
    objective += penalty
    _multiply(diagonal, right, left, objective_gradient, -typical_sigma * stretch / sigma**2, out)
    if not sigma_step:
        out[size] = -position[size]
        return -objective / sigma**2 - position[size] ** 2 / 2
    along = dot(objective_gradient, step, size)
    in_log_sigma = (2 * (objective + rounded_off[0]) - power * (along + rounded_off[1])) / sigma**2
    in_log_sigma += size * power - sigma_power
    normaliser = sigma_power * log_ratio
    # The elastic net's normaliser has a factor erfcx(tail / sigma) for each coefficient.
    for k in range(len(tails)):
        log_erfcx, erfcx_slope = _log_erfcx(tails[k] / sigma)
        normaliser += counts[k] * log_erfcx
        in_log_sigma += counts[k] * erfcx_slope * tails[k] / sigma
    out[size] = sigma_step * in_log_sigma
    return -objective / sigma**2 - normaliser + size * power * log_ratio


@inner
def _multiply(
    diagonal: Floats, left: Floats, right: Floats, vector: Floats, scale: float, out: Floats
) -> None:
    """out = scale * (diag(diagonal) + left' right) @ vector, for matrices stored by rows."""
    size = len(diagonal)
    for j in range(size):
        out[j] = scale * diagonal[j] * vector[j]
    for start in range(0, len(left), size):
        weight, row = scale * dot(right[start:], vector, size), left[start:]
        for j in range(size):
            out[j] += weight * row[j]


@inner
def _penalty(
    data: Floats, centre: Floats, step: Floats, stretch: float, out: Floats
) -> tuple[float, tuple[float, float]]:
    """The penalty at centre + step. Adds its gradient to `out`.

    Near 0 the gradient is that of a parabola in place of |w|. The density is untouched, so NUTS
    stays exact, but its steps no longer gain an error at each crossing. Also returns the
    parabolas' excess over |w|, and its derivative in the log of their width.
    """
    l1, l2, widths = unpack(data, 2), unpack(data, 3), unpack(data, 4)
    total, excess, excess_growth = 0.0, 0.0, 0.0
    for j in range(len(step)):
        coef, width = centre[j] + step[j], stretch * widths[j]
        total += l1[j] * abs(coef) + l2[j] * coef * coef / 2
        out[j] += l1[j] * min(max(coef / width, -1.0), 1.0) + l2[j] * coef
        inside = max(width - abs(coef), 0.0)
        excess += l1[j] * inside * inside / (2 * width)
        excess_growth += l1[j] * inside * (1 - inside / (2 * width))
    return total, (excess, excess_growth)


@inner
def _log_erfcx(x: float) -> tuple[float, float]:
    """And its derivative. For large x that cancels to noise, and the series is exact."""
    if x < 20:
        value = x * x + math.log(math.erfc(x))
        return value, 2 * x - 2 / math.sqrt(math.pi) * math.exp(-value)
    step = 0.5 / (x * x)
    shortfall = step * (1 - 3 * step * (1 - 5 * step * (1 - 7 * step)))
    value = math.log((1 - shortfall) / (x * math.sqrt(math.pi)))
    return value, -2 * x * shortfall / (1 - shortfall)
