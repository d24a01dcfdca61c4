"""Iterative refinement of least squares, with the gradient in doubled precision.

A factorisation in float64 gives an answer that is wrong in its last log10(condition)
digits, or twice as many when the residuals are large. Each round measures what is left
without rounding it away, and removes it with the same factorisation.
"""

import numpy as np
from scipy.linalg import cho_solve

from bayeslin._core.arrays import EPS, Floats, blocks
from bayeslin._core.parameters import Coefficients
from bayeslin._core.problem import Problem

_ROUNDS = 8


def _halves(a: Floats) -> tuple[Floats, Floats]:
    """Split each number into high and low parts of 26 bits, whose products are exact (Veltkamp).

    This is the first step of multiplying in doubled precision.
    """
    big = a * (2.0**27 + 1)
    high = big - (big - a)
    return high, a - high


def _exact_product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Return a * b as it is rounded, and its rounding error (Dekker).

    The two add up to the exact product, which iterative refinement needs for its residuals.
    """
    product, (a_high, a_low), (b_high, b_low) = a * b, _halves(a), _halves(b)
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _exact_sum(terms: Floats, errors: Floats, axis: int) -> tuple[Floats, Floats]:
    """Sum terms + errors along an axis in doubled precision (Rump, Ogita and Oishi).

    Return the rounded sum and a small remainder. The method rounds the terms to the last place of a
    number that is larger than any sum, after which they add up exactly.
    """
    large = np.ldexp(2.0, np.frexp(np.abs(terms).sum(axis, keepdims=True))[1])
    leading = (terms + large) - large
    high, low = leading.sum(axis), (terms - leading + errors).sum(axis)
    total = high + low
    part = total - high
    return total, (high - (total - part)) + (low - part)


def _correlations(problem: Problem, coef: Floats, intercept: float) -> Floats:
    """Return [X 1]' diag(weights) (y - intercept - X coef), computed in doubled precision.

    This is minus the gradient of RSS / 2. Near the optimum it nearly cancels, and ordinary
    precision would leave only rounding error.
    """
    X, y, weights = problem.X, problem.y_less_offset, problem.weighted(np.ones(problem.rows))
    factors, sums = np.append(-coef, [-intercept, 1]), []
    for block in blocks(problem.rows, problem.width, cells=1 << 14):
        rows = np.column_stack([X[block], np.ones(len(y[block])), y[block]])
        residual, tail = _exact_sum(*_exact_product(rows, factors), axis=1)
        residual, error = _exact_product(weights[block], residual)
        products, errors = _exact_product(rows, residual[:, None])
        errors += rows * (weights[block] * tail + error)[:, None]
        sums.append(_exact_sum(products, errors, axis=0))
    highs, lows = np.swapaxes(sums, 0, 1)
    return _exact_sum(highs, lows, axis=0)[0][:-1]


def refine(problem: Problem, factor: Floats, l2: Floats, start: Coefficients) -> Coefficients:
    """Return a ridge or least-squares estimate, improved by iterative refinement.

    `factor` is the upper triangular root of X'X + diag(l2). It and `l2` are for the scaled columns.
    Each round computes the gradient in doubled precision and takes a Newton step, which recovers
    the digits that an ill-conditioned design loses.
    """
    columns, coef, intercept = problem.columns, start.coef, float(start.intercept or 0)
    l2 = l2 * columns.spread**2
    previous = np.inf
    for _ in range(_ROUNDS):
        correlations = _correlations(problem, coef, intercept)
        total = correlations[-1] if problem.fit_intercept else 0.0
        gradient = (correlations[:-1] - l2 * coef - columns.centre * total) / columns.spread
        scaled_step = cho_solve((factor, False), gradient)
        size = np.abs(scaled_step).max()
        if size > previous:
            break
        step = scaled_step / columns.spread
        coef = coef + step
        intercept += total / problem.count - columns.centre @ step
        if np.all(np.abs(step) <= 4 * EPS * np.abs(coef)):
            break
        previous = size
    return Coefficients(coef, float(intercept) if problem.fit_intercept else None)
