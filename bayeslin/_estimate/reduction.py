"""Reduce least squares on n rows to an equivalent problem on at most p + 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin._core.arrays import Floats, Indices, safe_cholesky, tall_blocks, triangular_factor
from bayeslin._core.problem import Columns, Problem
from bayeslin._core.threads import on_every_core

# Below this many cells the stable route takes a few milliseconds, so it is always used.
_SMALL = 100_000


@dataclass(frozen=True, eq=False)
class Products:
    """A design, with the products of its columns that every penalty along a path needs."""

    design: Floats

    @cached_property
    def lengths(self) -> Floats:
        return np.asarray(np.sqrt(np.einsum("ij,ij->j", self.design, self.design)))

    @cached_property
    def _whole(self) -> Floats:
        return self.design.T @ self.design

    def covering(self, chosen: Indices) -> tuple[Indices, Floats]:
        """Those columns and their products; or all of them, where picking out would cost more."""
        height, width = self.design.shape
        if height < width or len(chosen) < max(200, width / 5):
            part = self.design[:, chosen]
            return chosen, part.T @ part
        if len(chosen) < width / 2:
            return chosen, self._whole.take(chosen, 0).take(chosen, 1)
        return np.arange(width), self._whole


@dataclass(frozen=True)
class Reduced:
    """|response - design @ (coef * spread)|^2 is the residual sum of squares."""

    design: Floats
    response: Floats
    columns: Columns
    level: float
    well_conditioned: bool = False

    @cached_property
    def products(self) -> Products:
        return Products(self.design)


def reduce(problem: Problem) -> Reduced:
    X = problem.X
    level = float(problem.mean(problem.y_less_offset)) if problem.fit_intercept else 0.0
    y = problem.y_less_offset - level
    if problem.rows <= problem.width:
        design, y = (problem.weighted(each, power=0.5) for each in (problem.columns.scale(X), y))
        return Reduced(design, y, problem.columns, level)
    if X.size >= _SMALL and (quick := _through_cross_products(problem, y, level)):
        return quick
    columns = problem.columns
    factor = triangular_factor(
        problem.weighted(np.column_stack([columns.scale(X[block]), y[block]]), block, 0.5)
        for block in tall_blocks(*X.shape)
    )
    return Reduced(factor[:, :-1], factor[:, -1], columns, level)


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
    def of_block(block: slice) -> Floats:
        shifted = problem.weighted(problem.X[block] - shift, block, 0.5)
        others = problem.weighted(np.column_stack([np.ones(len(shifted)), y[block]]), block, 0.5)
        return np.vstack([shifted.T @ shifted, others.T @ shifted])

    total = np.asarray(sum(on_every_core(of_block, tall_blocks(*problem.X.shape))))
    return total[:-2], total[-2], total[-1]
