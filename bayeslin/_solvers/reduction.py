"""Reduce least squares on n rows to an equivalent problem on at most p + 1."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from bayeslin._core.arrays import Floats, tall_blocks, triangular_factor
from bayeslin._core.problem import Columns, Problem

# Solving through X'X loses log10(condition) digits; this leaves about eleven.
_WORST_CONDITION = 1e5
# Below this many cells the stable route takes a few milliseconds, so it is always used.
_SMALL = 100_000


@dataclass(frozen=True)
class Reduced:
    """|response - design @ (coef * spread)|^2 is the residual sum of squares."""

    design: Floats
    response: Floats
    columns: Columns
    level: float
    well_conditioned: bool = False


def reduce(problem: Problem) -> Reduced:
    X = problem.X
    level = float(problem.y.mean()) if problem.fit_intercept else 0.0
    y = problem.y - level
    if problem.rows <= problem.width:
        return Reduced(problem.columns.scale(X), y, problem.columns, level)
    if X.size >= _SMALL and (quick := _through_cross_products(problem, y, level)):
        return quick
    columns = problem.columns
    factor = triangular_factor(
        np.column_stack([columns.scale(X[block]), y[block]]) for block in tall_blocks(*X.shape)
    )
    return Reduced(factor[:, :-1], factor[:, -1], columns, level)


def safe_cholesky(products: Floats, worst: float = _WORST_CONDITION) -> Floats | None:
    """The upper Cholesky factor, or None if the matrix is too ill-conditioned to trust it."""
    diagonal = np.diag(products)
    if not diagonal.size or not np.all((diagonal > 0) & np.isfinite(diagonal)):
        return None
    size = np.sqrt(diagonal)
    balanced = products / np.outer(size, size)
    factor, failed = lapack.dpotrf(balanced)
    if failed or lapack.dpocon(factor, np.abs(balanced).sum(axis=0).max())[0] * worst < 1:
        return None
    return np.asarray(factor * size)


def sampled_rows(rows: int) -> slice:
    """A few hundred evenly spaced rows: enough to judge a column's spread."""
    return slice(None, None, max(rows // 256, 1))


def can_centre_afterwards(means: Floats, sample: Floats) -> bool:
    """Taking the means out of X'X is faster, but safe only if they are small beside the spread."""
    return bool(np.all(np.abs(means) <= 3 * sample.std(axis=0)))


def centring_kept_digits(remaining: Floats, removed: Floats) -> bool:
    """Whether taking the means out of the squares cost under two digits; a sample can mislead."""
    return bool(np.all(100 * remaining > removed))


def _through_cross_products(problem: Problem, y: Floats, level: float) -> Reduced | None:
    X, rows = problem.X, problem.rows
    sample = X[sampled_rows(rows)]
    with np.errstate(over="ignore", invalid="ignore"):
        shift = sample.mean(axis=0) if problem.fit_intercept else np.zeros(problem.width)
        if can_centre_afterwards(shift, sample):
            shift = np.zeros_like(shift)
            products, (sums, with_y) = X.T @ X, np.stack([np.ones(rows), y]) @ X
        else:
            products, sums, with_y = _shifted_products(X, y, shift)
        offset = sums / rows
        variance = np.diag(products) / rows - offset**2
    if not centring_kept_digits(variance, offset**2):
        return None
    columns = Columns.from_moments(problem, shift + offset, variance)
    if problem.fit_intercept:
        products = products - rows * np.outer(offset, offset)
        with_y = with_y - offset * y.sum()
    factor = safe_cholesky(products)
    if factor is None:
        return None
    explained = solve_triangular(factor, with_y, trans="T")
    remainder = np.sqrt(max(y @ y - explained @ explained, 0))
    design = np.vstack([factor / columns.spread, np.zeros(problem.width)])
    return Reduced(design, np.append(explained, remainder), columns, level, well_conditioned=True)


def _shifted_products(X: Floats, y: Floats, shift: Floats) -> tuple[Floats, Floats, Floats]:
    width = X.shape[1]
    products, sums, with_y = np.zeros((width, width)), np.zeros(width), np.zeros(width)
    for block in tall_blocks(*X.shape):
        shifted = X[block] - shift
        products += shifted.T @ shifted
        sums += shifted.sum(axis=0)
        with_y += y[block] @ shifted
    return products, sums, with_y
