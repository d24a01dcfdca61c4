"""Reduce least squares on n rows to an equivalent problem on at most p + 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin._core.arrays import Floats, Indices, safe_cholesky, tall_blocks, triangular_factor
from bayeslin._core.problem import Columns, Problem
from bayeslin._core.threads import on_every_core

# Below this many cells a QR factorisation takes a few milliseconds, so it is always used.
_LEAST_CELLS_FOR_CHOLESKY = 100_000


@dataclass(frozen=True, eq=False)
class Products:
    """A design with its cached column lengths and Gram matrix, for reuse along a path."""

    design: Floats

    @cached_property
    def lengths(self) -> Floats:
        """The Euclidean length of each column."""
        return np.asarray(np.sqrt(np.einsum("ij,ij->j", self.design, self.design)))

    @cached_property
    def _gram(self) -> Floats:
        return self.design.T @ self.design

    def covering(self, chosen: Indices) -> tuple[Indices, Floats]:
        """Return the indices of columns that include the chosen ones, and their Gram matrix.

        They are the chosen columns, or all the columns if picking those out would cost more.
        Coordinate descent needs these cross-products for the coefficients that it is updating.
        """
        height, width = self.design.shape
        if height < width or len(chosen) < max(200, width / 5):
            part = self.design[:, chosen]
            return chosen, part.T @ part
        if len(chosen) < width / 2:
            return chosen, self._gram.take(chosen, 0).take(chosen, 1)
        return np.arange(width), self._gram


@dataclass(frozen=True)
class Reduced:
    """A small least-squares problem that has the same residual sum of squares as the data.

    That sum is  |response - design @ (coef * columns.spread)|^2.  `level` is the mean that was
    taken off the response, which is 0 without an intercept.
    """

    design: Floats
    response: Floats
    columns: Columns
    level: float
    well_conditioned: bool = False

    @cached_property
    def products(self) -> Products:
        return Products(self.design)


def reduce(problem: Problem) -> Reduced:
    """Centre, scale and weight the data, and reduce tall data to at most p + 1 rows.

    The new rows have the same residual sum of squares at any coefficients, so a solver's cost no
    longer depends on n.
    """
    X = problem.X
    level = float(problem.mean(problem.y_less_offset)) if problem.fit_intercept else 0.0
    y = problem.y_less_offset - level
    if problem.rows <= problem.width:
        design, y = (problem.weighted(each, power=0.5) for each in (problem.columns.scale(X), y))
        return Reduced(design, y, problem.columns, level)
    if X.size >= _LEAST_CELLS_FOR_CHOLESKY and (
        quick := _through_cross_products(problem, y, level)
    ):
        return quick
    columns = problem.columns
    factor = triangular_factor(
        problem.weighted(np.column_stack([columns.scale(X[block]), y[block]]), block, 0.5)
        for block in tall_blocks(*X.shape)
    )
    return Reduced(factor[:, :-1], factor[:, -1], columns, level)


def sampled_rows(rows: int) -> slice:
    """Return a slice of a few hundred evenly spaced rows, enough to judge a column's spread."""
    return slice(None, None, max(rows // 256, 1))


def can_centre_afterwards(means: Floats, sample: Floats) -> bool:
    """Say whether the means are small enough, beside the sds, to be taken out of X'X.

    That is faster than centring X first, but loses digits if the means are large.
    """
    return bool(np.all(np.abs(means) <= 3 * sample.std(axis=0)))


def centring_kept_digits(remaining: Floats, removed: Floats) -> bool:
    """Say whether taking the squared means out of the sums of squares cost under two digits.

    This checks `can_centre_afterwards`, which sees only a sample of the rows.
    """
    return bool(np.all(100 * remaining > removed))


def _through_cross_products(problem: Problem, y: Floats, level: float) -> Reduced | None:
    """Compress least squares to p + 1 rows by a Cholesky factor of X'X, or None if inaccurate.

    `y` is the response less its offset and its mean, `level`. This is faster than QR.
    """
    X, rows, weighted_y = problem.X, problem.count, problem.weighted(y)
    sample = X[sampled_rows(problem.rows)]
    with np.errstate(over="ignore", invalid="ignore"):
        shift = sample.mean(axis=0) if problem.fit_intercept else np.zeros(problem.width)
        if problem.frequencies is None and can_centre_afterwards(shift, sample):
            shift = np.zeros_like(shift)
            products, (sums, with_y) = X.T @ X, np.stack([np.ones(len(y)), y]) @ X
        else:
            products, sums, with_y = _shifted_products(problem, y, shift)
        offset = sums / rows
        variance = np.diag(products) / rows - offset**2
    if not centring_kept_digits(variance, offset**2):
        return None
    columns = Columns.from_moments(problem, shift + offset, variance)
    if problem.fit_intercept:
        products = products - rows * np.outer(offset, offset)
        with_y = with_y - offset * weighted_y.sum()
    factor = safe_cholesky(products)
    if factor is None:
        return None
    explained = solve_triangular(factor, with_y, trans="T")
    remainder = np.sqrt(max(weighted_y @ y - explained @ explained, 0))
    design = np.vstack([factor / columns.spread, np.zeros(problem.width)])
    return Reduced(design, np.append(explained, remainder), columns, level, well_conditioned=True)


def _shifted_products(problem: Problem, y: Floats, shift: Floats) -> tuple[Floats, Floats, Floats]:
    """Return Z'WZ, Z'W1 and Z'Wy, where Z is X - shift and W has the rows' frequencies.

    Taking off a rough mean first keeps the digits that large column means would cost.
    """

    def of_block(block: slice) -> Floats:
        shifted = problem.weighted(problem.X[block] - shift, block, 0.5)
        others = problem.weighted(np.column_stack([np.ones(len(shifted)), y[block]]), block, 0.5)
        return np.vstack([shifted.T @ shifted, others.T @ shifted])

    total = np.asarray(sum(on_every_core(of_block, tall_blocks(*problem.X.shape))))
    return total[:-2], total[-2], total[-1]
