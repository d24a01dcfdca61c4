"""Iterative refinement of least squares, with the gradient in doubled precision.

A factorisation in float64 gives an answer that is wrong in its last log10(condition)
digits, or twice as many when the residuals are large. Each round measures what is left
without rounding it away, and removes it with the same factorisation.
"""

import numpy as np
from scipy.linalg import cho_solve

from bayeslin._core.arrays import EPS, Floats
from bayeslin._core.jit import jit
from bayeslin._core.parameters import Coefficients
from bayeslin._core.problem import Problem

_ROUNDS = 8


@jit
def _exact_sum(a: float, b: float) -> tuple[float, float]:
    """a + b and its rounding error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@jit
def _halves(a: float) -> tuple[float, float]:
    big = a * (2.0**27 + 1)
    high = big - (big - a)
    return high, a - high


@jit
def _exact_product(a: float, b: float) -> tuple[float, float]:
    """a * b and its rounding error (Dekker)."""
    product = a * b
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


@jit
def _correlations(X: Floats, y: Floats, weights: Floats, coef: Floats, intercept: float) -> Floats:
    """[X 1]' diag(weights) (y - intercept - X coef), as if computed with twice the digits."""
    rows, width = X.shape
    high, low = np.zeros(width + 1), np.zeros(width + 1)
    for i in range(rows):
        residual, tail = _exact_sum(y[i], -intercept)
        for j in range(width):
            product, product_error = _exact_product(X[i, j], -coef[j])
            residual, sum_error = _exact_sum(residual, product)
            tail += product_error + sum_error
        residual, tail = _exact_sum(residual, tail)
        residual, product_error = _exact_product(weights[i], residual)
        tail = weights[i] * tail + product_error
        for j in range(width + 1):
            x = X[i, j] if j < width else 1.0
            product, product_error = _exact_product(x, residual)
            high[j], sum_error = _exact_sum(high[j], product)
            low[j] += product_error + sum_error + x * tail
    return high + low


def refine(problem: Problem, factor: Floats, l2: Floats, start: Coefficients) -> Coefficients:
    """Improve a ridge or OLS solution. `factor` and `l2` are for the scaled columns."""
    columns, coef, intercept = problem.columns, start.coef, float(start.intercept or 0)
    l2 = l2 * columns.spread**2
    X, y = _read_only(problem.X), _read_only(problem.y_less_offset)
    weights = _read_only(problem.weighted(np.ones(problem.rows)))
    previous = np.inf
    for _ in range(_ROUNDS):
        correlations = _correlations(X, y, weights, coef, intercept)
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


def _read_only(values: Floats) -> Floats:
    """One layout and one flag for all input, since numba compiles afresh for each."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view
