"""Passes over tall arrays in blocks, and the factorisation that both routes start from."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type Indices = NDArray[np.intp]

EPS = float(np.finfo(float).eps)


def blocks(rows: int, width: int, cells: int = 1 << 18, least: int = 1) -> Iterator[slice]:
    """Row slices of about `cells` cells each; the default fits in a processor's cache."""
    step = max(cells // max(width, 1), least, 1)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def tall_blocks(rows: int, width: int) -> Iterator[slice]:
    """Blocks tall enough that adding one to a width x width matrix is worth the trip."""
    return blocks(rows, width, least=4 * width)


def triangular_factor(pieces: Iterable[Floats]) -> Floats:
    """R of the QR factorisation of the stacked pieces, by Householder reflections."""
    factor = None
    for piece in pieces:
        stacked = piece if factor is None else np.vstack([factor, piece])
        size = min(stacked.shape)
        if size:
            stacked = lapack.dgeqrt(min(size, 32), stacked)[0]
        factor = np.triu(stacked[:size])
    assert factor is not None
    return factor


def safe_cholesky(products: Floats, worst: float = 1e5) -> Floats | None:
    """The upper Cholesky factor, or None if the matrix is too ill-conditioned to trust it.

    Solving through X'X loses log10(condition) digits; the default leaves about eleven.
    """
    diagonal = np.diag(products)
    if not diagonal.size or not np.all((diagonal > 0) & np.isfinite(diagonal)):
        return None
    size = np.sqrt(diagonal)
    balanced = products / np.outer(size, size)
    try:
        # SciPy's would wake a second BLAS, whose idle threads then slow NumPy's.
        factor = np.linalg.cholesky(balanced, upper=True)
    except np.linalg.LinAlgError:
        return None
    if lapack.dpocon(factor, np.abs(balanced).sum(axis=0).max())[0] * worst < 1:
        return None
    return np.asarray(factor * size)


def interval(draws: Floats, prob: float, axis: int = 0) -> Floats:
    """The two ends of the equal-tailed interval."""
    return np.asarray(np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=axis))


def row_space(design: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
    """The SVD of a design with columns of one length, without directions lost in rounding.

    `noise` is each column's size before centring over its size after: a column near
    1,000,000 that varies by 1 holds six fewer digits than it seems to.
    """
    left, singular, right = np.linalg.svd(design, full_matrices=False)
    rounding = 30 * EPS * singular.max(initial=0) * np.linalg.norm(right * noise, axis=1)
    kept = singular > rounding
    return left[:, kept], singular[kept], right[kept]


def dependent_columns(basis: Floats) -> Mask:
    """Columns that take part in a linear dependence, given a basis of the row space."""
    return np.asarray(1 - np.sum(basis**2, axis=0) > 1e-10)


def rounding_error(values: Floats) -> float:
    """Return half a unit in the last decimal place that any of the values uses."""
    for decimals in range(12):
        if np.allclose(values.round(decimals), values, rtol=1e-13, atol=0):
            return 0.5 * 10.0**-decimals
    return 0.0
