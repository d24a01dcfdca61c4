"""LDA's point estimate, from the generalised eigenproblem  S_b v = e (S_w + lam I) v.

S_b and S_w are the scatter matrices between and within the classes. With R'R = S_w + lam I, this is
an ordinary singular value problem in the coordinates R v.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bayeslin._core.arrays import (
    EPS,
    Floats,
    dependent_columns,
    row_space,
    safe_cholesky,
    tall_blocks,
    triangular_factor,
)
from bayeslin._core.errors import BayeslinError, listing
from bayeslin._core.problem import Columns, Problem
from bayeslin._estimate.reduction import can_centre_afterwards, centring_kept_digits, sampled_rows
from bayeslin._lda.axes import Discriminants, discriminants
from bayeslin._model.records import Solution


def solutions(problem: Problem, lams: Sequence[float]) -> Iterator[Solution[Discriminants]]:
    """Yield Fisher's axes at each shrinkage in `lams`, factorising the data only once.

    The shrinkage lam is added to the diagonal of the within-class scatter S_w, so the axes solve
    S_b v = e (S_w + lam I) v,  where S_b is the scatter between the classes.
    """
    counts, rows = problem.counts, problem.count
    if not problem.width:
        raise BayeslinError("Every column is constant, so nothing can tell the classes apart.")
    if rows <= len(counts):
        raise BayeslinError(
            "Every class has one row, so nothing shows the spread within a class. Add rows."
            if problem.weights is None
            else f"With these weights the rows count as {rows:.3g}, which cannot show the spread "
            f"within {len(counts)} classes. Check the weights, and what weights_are says of them."
        )
    means, within, columns, well_conditioned = _within_classes(problem)
    for lam in lams:
        if lam:
            _, shrinkage = problem.at(lam).penalty_strengths(columns.column_scale)
            factor = triangular_factor([within, np.diag(np.sqrt(shrinkage))])
        else:
            factor = within
            if not well_conditioned:
                _require_full_rank(problem, within, columns)
        # SciPy's triangular solver wakes a second BLAS, whose idle threads then slow NumPy's.
        root = np.linalg.solve(factor, np.sqrt(rows) * np.eye(problem.width))
        yield Solution(discriminants(means, root, counts))


def _within_classes(problem: Problem) -> tuple[Floats, Floats, Columns, bool]:
    """Summarise the rows by their class means and their within-class scatter S_w.

    Return the means, with shape (classes, terms); a triangular R with R'R = S_w; the columns'
    centres and spreads; and whether S_w was well conditioned. If it was, R is its Cholesky factor.
    Otherwise R comes from a QR factorisation of the rows, which loses fewer digits.
    """
    X, labels, counts = problem.X, problem.labels, problem.counts
    slices = list(tall_blocks(*X.shape))
    members = np.eye(len(counts))
    with np.errstate(over="ignore", invalid="ignore"):
        totals = sum(problem.weighted(members[labels[b]], b).T @ X[b] for b in slices)
        means = totals / counts[:, None]
        scatter = _scatter(problem, means, slices)
        centre = counts @ means / problem.count
        variance = (np.diag(scatter) + counts @ (means - centre) ** 2) / problem.count
    columns = Columns.from_moments(problem, centre, variance)
    factor = safe_cholesky(scatter)
    if factor is not None and not _constant_within(problem, factor, columns).any():
        return means, factor, columns, True
    factor = triangular_factor(problem.weighted(X[b] - means[labels[b]], b, 0.5) for b in slices)
    return means, factor, columns, False


def _scatter(problem: Problem, means: Floats, slices: Sequence[slice]) -> Floats:
    """Return the within-class scatter matrix S_w, with shape (terms, terms).

    For tall, unweighted data it subtracts the class means from X'X, if that loses few digits.
    Otherwise it centres the rows first, one slice at a time.
    """
    X, labels, counts = problem.X, problem.labels, problem.counts
    sample = sampled_rows(problem.rows)
    is_worth_trying = len(slices) > 1 and problem.frequencies is None
    if is_worth_trying and can_centre_afterwards(means, X[sample] - means[labels[sample]]):
        scatter: Floats = X.T @ X - (means.T * counts) @ means
        if centring_kept_digits(np.diag(scatter), counts @ means**2):
            return scatter
    scatter = np.zeros((problem.width, problem.width))
    for block in slices:
        centred = means[labels[block]]
        centred -= X[block]
        centred = problem.weighted(centred, block, 0.5)
        scatter += centred.T @ centred
    return scatter


def _constant_within(problem: Problem, within: Floats, columns: Columns) -> np.ndarray:
    """Mark the columns that are constant within every class, up to rounding error.

    `within` is a triangular factor of the within-class scatter. Such a column makes that scatter
    singular, so LDA without shrinkage has no solution.
    """
    sd = np.linalg.norm(within, axis=0) / np.sqrt(problem.count)
    return np.asarray(sd <= EPS * max(problem.rows, 100) * columns.spread * columns.noise)


def _require_full_rank(problem: Problem, within: Floats, columns: Columns) -> None:
    """Raise an error that names the cause if the within-class scatter is singular.

    `within` is its triangular factor. Without shrinkage, Fisher's axes need its inverse.
    """
    way_out = "Use shrinkage (lam > 0)"
    constant = _constant_within(problem, within, columns)
    if constant.any():
        raise BayeslinError(
            f"Constant within every class: {listing(problem.named(constant))}. That separates the "
            f"classes perfectly and leaves Fisher's axis undefined. {way_out} or remove it."
        )
    if problem.width > problem.rows - len(problem.counts):
        raise BayeslinError(
            f"{problem.rows:,} rows in {len(problem.counts)} classes cannot determine the "
            f"covariance of {problem.width:,} columns. {way_out}."
        )
    lengths = np.linalg.norm(within, axis=0)
    noise = columns.noise * columns.spread * np.sqrt(problem.count) / lengths
    basis = row_space(within / lengths, noise)[2]
    if len(basis) < problem.width:
        raise BayeslinError(
            f"{listing(problem.named(dependent_columns(basis)))} are linearly dependent within "
            f"the classes, so Fisher's axis is not unique. {way_out} or remove one."
        )
