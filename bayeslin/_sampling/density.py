"""The one compiled density that NUTS runs on, for any linear model.

A position is a standard normal for each entry, as `Approximation.entries` takes them, then s and t:

    shift = mean_shift + shift_sd * s
    log_ratio = typical_log_ratio(shift) + log_ratio_sd * t

Either of those is an idle standard normal if its sd is 0. Whatever depends on one scalar alone,
such as its prior and the priors' normalisers, comes as a spline. So does any penalty that is neither
L1 nor L2. A new prior therefore compiles nothing.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._core.arrays import Floats, blocks
from bayeslin._core.jit import dot, inner
from bayeslin._core.parameters import Coefficients
from bayeslin._model.profile import scalar_terms
from bayeslin._model.records import Draws, Sampling
from bayeslin._model.scaled import ScaledModel
from bayeslin._sampling import nuts
from bayeslin._sampling.approximation import Approximation
from bayeslin._sampling.buffers import KNOTS, interpolate, pack, spline, unpack
from bayeslin._sampling.row_kernels import packed_rows

# The variance that rounding all the kinks may add to a trajectory's energy error.
_ROUNDING_VARIANCE = 0.06
# No scalar's log is this far from its typical value, and past it the terms could overflow.
_FARTHEST = 60

# The places of the arrays in the buffer. `_LEFT` and `_RIGHT` have one row for each direction.
_ROWS, _PENALTIES, _SETTINGS, _CENTRE, _DIAGONAL, _LEFT, _RIGHT = range(7)
_SQUARES, _IS_SHRUNK, _IS_IN_NULL, _MEAN_MOVES = range(7, 11)
_TYPICAL_LOG_RATIO, _SHIFT_TERMS, _SCALAR_TERMS = range(11, 14)
# The places of the numbers in `_SETTINGS`.
_MEAN_SHIFT, _SHIFT_SD, _LOG_RATIO_SD, _EXPONENT, _SPREAD, _SPREAD_POWER = range(6)
_SCALAR, _DISPERSION_POWER, _LOSS_USES_SCALAR, _PENALTY_COUNT, _TYPICAL_AT_0 = range(6, 11)
# `_PENALTIES` has a buffer for each factor of each block's prior, with these arrays.
_ENTRIES, _INVERSE_SCALES, _KINK_WIDTHS, _DEGREE_AND_POWERS, _PENALTY_SPLINE = range(5)


def sample(scaled: ScaledModel, estimate: Coefficients, sampling: Sampling) -> Draws[Coefficients]:
    normal = Approximation.of(scaled, estimate)
    scaled, whitening, spectrum = normal.scaled, normal.whitening, normal.spectrum
    family, (mean_shift, shift_sd) = scaled.model.family, normal.shift_moments
    log_ratio_sd, penalties = normal.log_ratio_sd, _penalties(normal)
    rows, functions = packed_rows(scaled.rows, scaled.linear_predictor(normal.centre))
    settings = [mean_shift, shift_sd, log_ratio_sd, normal.exponent, scaled.noise_sd]
    settings += [normal.spread_power, scaled.rows.scalar, family.dispersion_power]
    settings += [family.loss_uses_scalar, len(penalties), normal.typical_log_ratio(0.0)]
    data = pack(
        *(rows, pack(*penalties), settings),
        *(normal.centre, whitening.diagonal, whitening.left.T, whitening.right),
        *(spectrum.singular**2, spectrum.is_shrunk, normal.is_in_null, normal.mean_moves),
        *_scalar_splines(normal),
    )
    # Near a kink, small steps repay less. A strength that varies calls for them all the same.
    accept = 0.85 if normal.shifting else 0.7 if scaled.prior.is_kinked.any() else 0.8
    code = nuts.compiled(_log_density, *functions)
    positions, statistics = nuts.run(code, data, scaled.size + 2, sampling, accept)
    shift, last = mean_shift + shift_sd * positions[..., -2], positions[..., -2:]
    log_ratio = np.array([normal.typical_log_ratio(chain) for chain in shift])
    log_ratio += log_ratio_sd * last[..., 1]
    idle = last**2 @ [shift_sd == 0, log_ratio_sd == 0] / 2
    log_density = (statistics["logp"] + idle)[sampling.probes]
    found = normal.draws(positions[..., :-2], shift, log_ratio, log_density, sampling)
    return replace(found, statistics=statistics)


def _scalar_splines(normal: Approximation) -> list[Floats]:
    """Return the splines of the typical log ratio, and of the terms in the shift and in the ratio."""
    scaled = normal.scaled
    knots, places = np.unique(KNOTS.clip(-_FARTHEST, _FARTHEST), return_inverse=True)

    def terms(shift: Floats, log_ratio: Floats) -> Any:
        scalars = normal.scalars(shift[:, None], log_ratio[:, None])
        own = scalar_terms(scaled.model, scaled.prior, scalars)
        return sum(each.sum(axis=-1) for each in own) + normal.log_jacobian(shift, log_ratio)

    functions = [
        (normal.typical_log_ratio, normal.shifting),
        (lambda at: terms(at, 0 * at), normal.shifting),
        (lambda at: terms(0 * at, at), scaled.model.scalar_prior),
    ]
    splines, parts = [], list(blocks(len(knots), scaled.rows.height + scaled.size))
    for function, is_used in functions:
        with np.errstate(all="ignore"):
            values = np.concatenate([function(knots[b]) for b in parts]) if is_used else 0 * knots
        splines.append(spline(values[places]))
    return splines


def _penalties(normal: Approximation) -> list[Floats]:
    """Return one buffer for each factor of each block's prior."""
    scaled, buffers = normal.scaled, []
    rates = scaled.strengths[0] / scaled.noise_sd**2
    widths = rates * _kink_widths(rates, scaled.noise_sd * normal.sd(0.0))
    for block in scaled.prior.blocks:
        entries = scaled.rows.places_of(block)
        for prior, scale in block.factors:
            inverse = np.broadcast_to(1 / scale.at(scaled.scalars), entries.shape)
            powers = (scale.powers.get(name, 0) for name in scaled.scalars)
            table: Any = [] if prior._degree else spline(prior._penalty(KNOTS))
            buffers.append(pack(entries, inverse, widths[entries], [prior._degree, *powers], table))
    return buffers


def _kink_widths(rate: Floats, sd: Floats) -> Floats:
    """Return how far to round each kink for the gradient, within a budget that they share.

    Rounding within d of 0 adds variance  p(0) rate^2 d^3 / 10  to a trajectory's energy error.
    Smaller steps do not reduce it, and near a total of 0.5 the step size would tune itself to 0.
    """
    sharpness = rate * sd
    peak = sharpness / 2 + 0.4  # About the most that p(0) can be, in units of 1 / sd.
    cost = np.count_nonzero(rate) * peak * sharpness**2 / (10 * _ROUNDING_VARIANCE)
    return np.asarray(sd / np.maximum(np.cbrt(cost), 1.5))


def _log_density(
    position: Floats, data: Floats, out: Floats, rows_loss: Any, loss: Any, gradient: Any
) -> float:
    """Return the log density at a position, and fill `out` with its gradient."""
    settings, size = unpack(data, _SETTINGS), len(position) - 2
    shift = settings[_MEAN_SHIFT] + settings[_SHIFT_SD] * position[size]
    log_ratio, ratio_per_shift = interpolate(unpack(data, _TYPICAL_LOG_RATIO), shift)
    log_ratio += settings[_LOG_RATIO_SD] * position[size + 1] + settings[_TYPICAL_AT_0]
    shift_terms, in_shift = interpolate(unpack(data, _SHIFT_TERMS), shift)
    ratio_terms, in_log_ratio = interpolate(unpack(data, _SCALAR_TERMS), log_ratio)
    strength = math.exp(settings[_EXPONENT] * shift)
    spread = settings[_SPREAD] * math.exp(settings[_SPREAD_POWER] * log_ratio)
    scalar = settings[_SCALAR] * math.exp(log_ratio)
    dispersion = scalar ** settings[_DISPERSION_POWER]

    # `pull` becomes the gradient of minus the log density in the entries.
    work = np.empty(2 * size + len(unpack(data, _SQUARES)))
    step, pull, rotated = work[:size], work[size : 2 * size], work[2 * size :]
    _to_entries(data, position, strength, spread, step, rotated)
    misfit = rows_loss(unpack(data, _ROWS), step, scalar, pull, loss, gradient) / dispersion
    in_log_ratio += settings[_DISPERSION_POWER] * misfit
    if settings[_LOSS_USES_SCALAR]:  # NUTS is exact even if its gradient is not.
        nearby = rows_loss(unpack(data, _ROWS), step, scalar * (1 + 1e-6), out, loss, gradient)
        in_log_ratio -= (nearby / dispersion - misfit) / 1e-6
    for j in range(size):
        pull[j] /= dispersion
    total = shift_terms + ratio_terms - misfit
    for k in range(int(settings[_PENALTY_COUNT])):
        factor = unpack(unpack(data, _PENALTIES), k)
        powers = unpack(factor, _DEGREE_AND_POWERS)
        narrowing = math.exp(-powers[1] * log_ratio - powers[2] * shift)
        penalty, in_log_scale = _penalty(factor, narrowing, unpack(data, _CENTRE), step, pull)
        total -= penalty
        in_log_ratio += powers[1] * in_log_scale
        in_shift += powers[2] * in_log_scale

    in_log_strength = _to_position(data, position, strength, spread, pull, rotated, out)
    in_log_ratio += settings[_SPREAD_POWER] * dot(out, position, size)
    in_shift += settings[_EXPONENT] * in_log_strength + ratio_per_shift * in_log_ratio
    out[size], out[size + 1] = in_shift, in_log_ratio
    for j, sd in ((size, settings[_SHIFT_SD]), (size + 1, settings[_LOG_RATIO_SD])):
        out[j] = sd * out[j] if sd else -position[j]
        total -= 0.0 if sd else position[j] ** 2 / 2
    return float(total)


@inner
def _to_entries(
    data: Floats, position: Floats, strength: float, spread: float, step: Floats, rotated: Floats
) -> None:
    """Fill `step` with the entries less the centre, and `rotated` with right @ position."""
    squares, is_shrunk = unpack(data, _SQUARES), unpack(data, _IS_SHRUNK)
    is_in_null, mean_moves = unpack(data, _IS_IN_NULL), unpack(data, _MEAN_MOVES)
    diagonal, left, right = unpack(data, _DIAGONAL), unpack(data, _LEFT), unpack(data, _RIGHT)
    size, null_sd = len(step), 1 / math.sqrt(strength)
    for j in range(size):
        step[j] = spread * null_sd * diagonal[j] * position[j]
    for k in range(len(squares)):
        variance, direction = 1 / (squares[k] + strength * is_shrunk[k]), left[k * size :]
        rotated[k] = dot(right[k * size :], position, size)
        along = spread * (math.sqrt(variance) - is_in_null[k] * null_sd) * rotated[k]
        along += mean_moves[k] * variance * (1 - strength)
        for j in range(size):
            step[j] += along * direction[j]


@inner
def _to_position(
    data: Floats,
    position: Floats,
    strength: float,
    spread: float,
    pull: Floats,
    rotated: Floats,
    out: Floats,
) -> float:
    """Take the gradient -pull back through `_to_entries`, and fill `out` with the result.

    Return the derivative in the log of the strength.
    """
    squares, is_shrunk = unpack(data, _SQUARES), unpack(data, _IS_SHRUNK)
    is_in_null, mean_moves = unpack(data, _IS_IN_NULL), unpack(data, _MEAN_MOVES)
    diagonal, left, right = unpack(data, _DIAGONAL), unpack(data, _LEFT), unpack(data, _RIGHT)
    size, null_sd = len(pull), 1 / math.sqrt(strength)
    for j in range(size):
        out[j] = -spread * null_sd * diagonal[j] * pull[j]
    in_log_strength = -dot(out, position, size) / 2
    for k in range(len(squares)):
        variance, direction = 1 / (squares[k] + strength * is_shrunk[k]), right[k * size :]
        sd, in_null = math.sqrt(variance), is_in_null[k] * null_sd
        component = dot(left[k * size :], pull, size)
        prior_share = strength * is_shrunk[k] * variance
        along = spread * (sd - in_null) * component
        for j in range(size):
            out[j] -= along * direction[j]
        mean = mean_moves[k] * variance * (squares[k] + 1)
        shrinking = spread * (prior_share * sd - in_null) * rotated[k] / 2 + prior_share * mean
        in_log_strength += component * shrinking
    return in_log_strength


@inner
def _penalty(
    factor: Floats, narrowing: float, centre: Floats, step: Floats, pull: Floats
) -> tuple[float, float]:
    """Return one factor's penalty, and minus its derivative in the log of its scale.

    Its gradient in the entries is added to `pull`. `narrowing` divides its typical scale. Near a
    kink the gradient is that of a parabola. The density is untouched, so NUTS stays exact, but its
    steps no longer gain an error at each crossing.
    """
    entries, inverse_scales = unpack(factor, _ENTRIES), unpack(factor, _INVERSE_SCALES)
    widths, table = unpack(factor, _KINK_WIDTHS), unpack(factor, _PENALTY_SPLINE)
    degree, total, in_log_scale = unpack(factor, _DEGREE_AND_POWERS)[0], 0.0, 0.0
    for i in range(len(entries)):
        j, inverse_scale = int(entries[i]), inverse_scales[i] * narrowing
        z = (centre[j] + step[j]) * inverse_scale
        if degree == 2:
            value, slope = z * z / 2, z
        elif degree == 1:
            value, slope = abs(z), z / max(abs(z), widths[i])
        else:
            value, slope = interpolate(table, z)
        total += value
        in_log_scale += z * slope
        pull[j] += inverse_scale * slope
    return total, in_log_scale
