"""Make `pm.find_MAP` land on the mode of a linear model, starting from zero.

The first pass is over everything. A Laplace prior is split as w = u - v, with u and v
exponential and bounded at 0, so the density is smooth and zeros are exact. Later passes
hold the signs and sigma, and run over the non-zero coefficients in whitened coordinates.
Between them, a coefficient that crossed zero is dropped and one that violates the
optimality conditions is let in.
"""

import numpy as np

from bayeslin._bayes.linear import Linear
from bayeslin._bayes.linear_density import Coordinates
from bayeslin._bayes.optimiser import Optimiser
from bayeslin._bayes.records import Mode
from bayeslin._bayes.support import attainable_error, independent, tied_columns
from bayeslin._bayes.whitening import Whitening
from bayeslin._core.arrays import EPS, Floats
from bayeslin._core.progress import announce

_MOST_PASSES = 1_000
_LAST_STEP = 1e-7


def search(target: Linear) -> Mode:
    optimiser = Optimiser()
    coef, sigma = _first_pass(target, optimiser)
    rough = target.objective(coef)
    coef = _settle(target, optimiser, coef, sigma)
    target.check_noise(coef)
    if target.sigma is None and abs(target.objective(coef) - rough) > 1e-12 * rough:
        sigma = _sigma_pass(target, optimiser, coef)
    return Mode(
        target.to_user(coef, sigma),
        kkt_residual=float(_violations(target, coef).max() / target.problem.rows),
        passes=optimiser.passes,
        evaluations=optimiser.evaluations,
        attainable=attainable_error(target, coef),
        tied=tied_columns(target, coef),
    )


def _first_pass(target: Linear, optimiser: Optimiser) -> tuple[Floats, float]:
    (l1, l2), zero, rows = target.strengths, np.zeros(target.size), target.problem.rows
    split = bool(l1.any())
    coordinates = Coordinates(
        target,
        zero,
        # Only a scaling keeps the split form's bounds simple.
        Whitening.scaling((rows + l2) ** -0.5)
        if split
        else Whitening.of(target.curvature(zero), l2),
        sigma=target.sigma or 1.0,
        sigma_step=(target.sigma is None) / np.sqrt(2 * (rows + target.size)),
        split=split,
    )
    # Past these bounds sigma is rounding error, or overflows.
    sigma_reach = 36 / (coordinates.sigma_step or 1)
    bounds = [(0 if split else None, None)] * (coordinates.size - 1) + [(-sigma_reach, sigma_reach)]
    found = optimiser.maximise(
        coordinates.density(),
        np.zeros(coordinates.size),
        bounds=bounds,
        gtol=1e-7,
        maxiter=1_500 if split else 200,
    )
    return coordinates.unpack(found)


def _sigma_pass(target: Linear, optimiser: Optimiser, coef: Floats) -> float:
    count = target.problem.rows + target.size
    rough = np.sqrt(2 * target.objective(coef) / count)
    coordinates = Coordinates(target, coef, Whitening.scaling(0 * coef), rough, (2 * count) ** -0.5)
    found = optimiser.maximise(coordinates.density(), np.zeros(coordinates.size), gtol=1e-9)
    return float(coordinates.unpack(found)[1])


def _violations(target: Linear, coef: Floats) -> Floats:
    slope, l1 = target.slope(coef), target.strengths[0]
    return np.where(coef, np.abs(slope - l1 * np.sign(coef)), np.maximum(np.abs(slope) - l1, 0))


def _settle(target: Linear, optimiser: Optimiser, coef: Floats, sigma: float) -> Floats:
    l1, l2 = target.strengths
    signs = np.sign(coef) * (l1 > 0)
    previous, idle = np.inf, 0
    while optimiser.passes < _MOST_PASSES and idle < 5:
        if optimiser.passes % 20 == 0:
            announce(f"Running pm.find_MAP, pass {optimiser.passes}")
        before = target.objective(coef)
        if l1.any() and not l2.any():
            coef, signs = independent(target, coef, signs)
        moved = _held_pass(target, optimiser, coef, signs, sigma)
        if np.any(moved * signs < 0):
            coef, signs = _stop_at_zero(target, coef, moved, signs)
            previous = np.inf
            continue
        step = np.abs(moved - coef).max() / (np.abs(moved).max() or 1)
        coef = moved
        rounding = target.slope_rounding(coef)
        coef[(l1 > 0) & (np.abs(coef) * (target.problem.rows + l2) <= rounding / 2)] = 0
        signs = signs * (coef != 0)
        excess = _violations(target, coef) * (l1 > 0) * (coef == 0)
        entering = np.argsort(-excess)[: min(np.sum(excess > rounding), 1 + np.sum(coef != 0))]
        if entering.size:
            signs[entering] = np.sign(target.slope(coef)[entering])
            previous = np.inf
        elif step <= _LAST_STEP or previous <= min(2 * step, 1e-3):
            break
        else:
            previous = step
        idle = idle + 1 if target.objective(coef) >= before else 0
    return coef


def _held_pass(
    target: Linear, optimiser: Optimiser, coef: Floats, signs: Floats, sigma: float
) -> Floats:
    l1, l2 = target.strengths
    free = np.flatnonzero((signs != 0) | (l1 == 0))
    if not free.size:
        return coef
    whitening = Whitening.of(target.curvature(coef, free), l2[free])
    coordinates = Coordinates(target, coef, whitening, sigma, free=free, signs=signs)
    rounding = EPS * target.objective(coef) / sigma**2
    return coordinates.unpack(optimiser.polish(coordinates.density(), coordinates.size, rounding))[
        0
    ]


def _stop_at_zero(
    target: Linear, coef: Floats, moved: Floats, signs: Floats
) -> tuple[Floats, Floats]:
    """Go part of the way: to the first crossing, or past several if that is better."""
    crossing = moved * signs < 0
    reach = np.full(len(coef), np.inf)
    reach[crossing] = coef[crossing] / (coef - moved)[crossing]
    stops = np.unique(np.quantile(reach[crossing], np.linspace(0, 1, 8), method="lower"))
    points = [np.where(reach <= stop, 0, coef + stop * (moved - coef)) for stop in stops]
    best = int(np.argmin([target.objective(point) for point in points]))
    return points[best], signs * (reach > stops[best])
