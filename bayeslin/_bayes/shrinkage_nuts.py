"""NUTS where the strength of the priors is unknown, in coordinates that follow that strength.

A position is a standard normal for each term, as `Shrinkage.coef` takes them, and then s and t:

    shift = middle + shift_step * s
    log(sigma) = log(typical_sigma(shift)) + sigma_step * t

t is idle unless both tau and sigma are unknown.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._bayes import nuts
from bayeslin._bayes.nuts import unpack
from bayeslin._bayes.records import Draws, Sampling
from bayeslin._bayes.shrinkage import Shrinkage
from bayeslin._core.arrays import Floats
from bayeslin._core.jit import dot, inner
from bayeslin._core.parameters import Coefficients


def sample(shrinkage: Shrinkage, sampling: Sampling) -> Draws[Coefficients]:
    posterior, rest, root = shrinkage.posterior, shrinkage.rest, shrinkage.root
    prior, by_entry, flat = posterior.prior, posterior.rows.by_entry, rest.free
    shifts, chances = shrinkage.grid
    middle = chances @ shifts
    shift_step = np.sqrt(chances @ (shifts - middle) ** 2)
    both_unknown = shrinkage.learns_tau and not posterior.sigma
    sigma_step = (2 * shrinkage.freedom) ** -0.5 if both_unknown else 0.0
    rows, functions = posterior.for_nuts(rest.restored(0 * root), _steps(shrinkage))
    l1, l2 = (by_entry(each)[~flat] for each in prior.strengths(posterior.prior_scale))
    tau, tau_median = shrinkage.tau, prior.hyperprior.beta if prior.hyperprior else 0.0
    noise, noise_scale, noise_exponent = prior.noise._own_variable
    data = nuts.pack(
        rows,
        *(l1 / (root * tau), l2 / (root * tau) ** 2, by_entry(prior.penalty_powers)[~flat]),
        *(shrinkage.directions.T, shrinkage.singular, shrinkage.projection),
        [middle, shift_step, sigma_step, shrinkage.exponent, tau_median / tau],
        [shrinkage.sigma, shrinkage.unexplained, shrinkage.freedom],
        [posterior.size + prior.noise._power - posterior.sigma_power],
        *(list(noise._arguments.values()), [noise_scale, noise_exponent]),
    )
    code = nuts.compiled(_log_density, *functions, noise._penalty)
    positions, statistics = nuts.run(code, data, posterior.size + 2, sampling, 0.85)

    shift, last = middle + shift_step * positions[..., -2], positions[..., -1]
    sigma = np.array([shrinkage.typical_sigma(chain) for chain in shift]) * np.exp(
        sigma_step * last
    )
    log_density = (statistics["logp"] + (0 if sigma_step else last**2 / 2))[sampling.probes]
    found = shrinkage.draws(positions[..., :-2], shift, sigma, log_density, sampling)
    return replace(found, statistics=statistics)


def _steps(shrinkage: Shrinkage) -> Any:
    """From the flat terms' errors and the scaled other terms, to the change in the entries."""
    rest, root = shrinkage.rest, shrinkage.root
    of_flat = rest.inverse_factor @ np.hstack([np.eye(rest.free.sum()), -rest.coupling / root])
    others = sparse.diags_array(1 / root, offsets=len(of_flat), shape=(len(root), len(rest.free)))
    order = np.argsort(np.argsort(~rest.free, kind="stable"))
    return sparse.vstack([sparse.csr_array(of_flat), others], format="csr")[order]


def _log_density(
    position: Floats, data: Floats, out: Floats, loss_at: Any, loss: Any, gradient: Any, noise: Any
) -> float:
    """The coordinates, and the terms in sigma and tau. Fills `out` with the gradient."""
    size, scalars = len(position) - 2, unpack(data, 7)
    middle, shift_step, sigma_step = scalars[0], scalars[1], scalars[2]
    exponent, tau_median, net_sigma_power = scalars[3], scalars[4], unpack(data, 9)[0]
    shift = middle + shift_step * position[size]
    strength, tau = math.exp(exponent * shift), math.exp(shift) if tau_median else 1.0
    sigma, sigma_growth = _typical_sigma(data, shift, strength, tau_median > 0, sigma_step > 0)
    sigma *= math.exp(sigma_step * position[size + 1])

    step, pull = np.empty(size), np.empty(size)
    turned = _coefficients(data, position, strength, sigma, step)
    misfit = loss_at(unpack(data, 0), step, pull, loss, gradient) / sigma**2
    for j in range(size):
        pull[j] /= sigma**2
    penalty, in_log_sigma, in_log_tau = _penalty(data, step, sigma, tau, pull)
    volume, in_log_strength, stretched = _back(data, position, turned, strength, sigma, pull, out)
    noise_scale, noise_exponent = unpack(data, 11)
    of_sigma, of_sigma_slope = noise((sigma / noise_scale) ** noise_exponent, unpack(data, 10))

    total = volume - misfit - penalty - of_sigma + net_sigma_power * math.log(sigma)
    in_log_sigma += 2 * misfit + stretched - noise_exponent * of_sigma_slope + net_sigma_power
    in_shift = exponent * in_log_strength + sigma_growth * in_log_sigma
    if tau_median:
        # Its half-Cauchy prior, its Jacobian, and each term's normaliser.
        square, power = (tau / tau_median) ** 2, 1 - len(unpack(data, 1))
        total += power * shift - math.log1p(square)
        in_shift += in_log_tau + power - 2 * square / (1 + square)
    out[size], out[size + 1] = shift_step * in_shift, sigma_step * in_log_sigma
    if not sigma_step:
        out[size + 1] = -position[size + 1]
        total -= position[size + 1] ** 2 / 2
    return float(total)


@inner
def _typical_sigma(
    data: Floats, shift: float, strength: float, learns_tau: bool, is_unknown: bool
) -> tuple[float, float]:
    """And the derivative of its log in the shift."""
    singular, projection, scalars = unpack(data, 5), unpack(data, 6), unpack(data, 8)
    sigma, misfit, freedom, growth = scalars[0], scalars[1], scalars[2], 0.0
    if not learns_tau:
        return sigma * math.exp(shift), 1.0
    if not is_unknown:
        return sigma, 0.0
    for k in range(len(singular)):
        kept = strength / (singular[k] ** 2 + strength)
        misfit += kept * projection[k] ** 2
        growth -= kept * (1 - kept) * projection[k] ** 2
    return math.sqrt(misfit / freedom), growth / misfit


@inner
def _coefficients(
    data: Floats, position: Floats, strength: float, sigma: float, step: Floats
) -> Floats:
    """Fills `step`, and returns the normals' component along each direction."""
    directions, singular, projection = unpack(data, 4), unpack(data, 5), unpack(data, 6)
    width, turned = len(unpack(data, 1)), np.empty(len(singular))
    flat, beyond = len(step) - width, strength**-0.5 if width > len(singular) else 0.0
    for j in range(len(step)):
        step[j] = sigma * position[j] * (1.0 if j < flat else beyond)
    for k in range(len(singular)):
        direction, along = directions[k * width :], (singular[k] ** 2 + strength) ** -0.5
        turned[k] = dot(direction, position[flat:], width)
        weight = sigma * (along - beyond) * turned[k] + singular[k] * projection[k] * along**2
        for j in range(width):
            step[flat + j] += weight * direction[j]
    return turned


@inner
def _penalty(
    data: Floats, step: Floats, sigma: float, tau: float, pull: Floats
) -> tuple[float, float, float]:
    """And minus its derivatives in log sigma and log tau. Adds its gradient to `pull`."""
    l1, l2, powers = unpack(data, 1), unpack(data, 2), unpack(data, 3)
    flat, total, in_log_sigma, in_log_tau = len(step) - len(l1), 0.0, 0.0, 0.0
    power, weight = 0.0, 1.0
    for j in range(len(l1)):
        if powers[j] != power:
            power, weight = powers[j], sigma ** -powers[j]
        coef, rate, precision = step[flat + j], weight * l1[j] / tau, weight * l2[j] / tau**2
        linear, square = rate * abs(coef), precision * coef * coef / 2
        pull[flat + j] += math.copysign(rate, coef) + precision * coef
        total += linear + square
        in_log_sigma += power * (linear + square)
        in_log_tau += linear + 2 * square
    return total, in_log_sigma, in_log_tau


@inner
def _back(
    data: Floats,
    position: Floats,
    turned: Floats,
    strength: float,
    sigma: float,
    pull: Floats,
    out: Floats,
) -> tuple[float, float, float]:
    """The chain rule through `_coefficients`, whose gradient is minus `pull`. Fills `out`.

    Returns the log Jacobian in the strength, and the derivatives in log strength and log sigma.
    """
    directions, singular, projection = unpack(data, 4), unpack(data, 5), unpack(data, 6)
    size, width = len(pull), len(unpack(data, 1))
    flat, unseen = size - width, width - len(singular)
    beyond = strength**-0.5 if unseen else 0.0
    for j in range(size):
        out[j] = -sigma * pull[j] * (1.0 if j < flat else beyond)
    volume = -unseen * math.log(strength) / 2
    in_log_strength = -(unseen + dot(out[flat:], position[flat:], width)) / 2
    for k in range(len(singular)):
        direction, variance = directions[k * width :], 1 / (singular[k] ** 2 + strength)
        along, component = math.sqrt(variance), dot(direction, pull[flat:], width)
        weight, share = sigma * (along - beyond) * component, strength * variance
        for j in range(width):
            out[flat + j] -= weight * direction[j]
        mean = singular[k] * projection[k] * variance
        shrinking = sigma * (share * along - beyond) * turned[k] / 2 + share * mean
        volume += math.log(along)
        in_log_strength += component * shrinking - share / 2
    return volume, in_log_strength, dot(out, position, size)
