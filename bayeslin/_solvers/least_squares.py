"""Least squares with any penalty:  minimise RSS / 2 + l1 |w|_1 + (l2 / 2) |w|_2^2."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin._core.arrays import Floats, dependent_columns, row_space, triangular_factor
from bayeslin._core.errors import Serious, listing
from bayeslin._core.parameters import Coefficients
from bayeslin._core.problem import Problem
from bayeslin._priors.base import PriorFamily
from bayeslin._solvers.reduction import Reduced, reduce
from bayeslin._solvers.refinement import refine
from bayeslin._solvers.solution import Solution, unscaled
from bayeslin._solvers.spectrum import Spectrum

# Past this width a p x p factor costs more than working in the space of the rows.
_WIDE = 500


def solutions(problem: Problem, priors: Sequence[PriorFamily]) -> Iterator[Solution[Coefficients]]:
    """The priors differ only in their `lam`."""
    reduced, spectrum = reduce(problem), None
    columns, coef = reduced.columns, np.zeros(problem.width)
    for prior in priors:
        l1, l2 = prior.strengths(columns.penalty_scale)
        if len(priors) > 1 and l2.any() and not l1.any():
            spectrum = spectrum or Spectrum.of(reduced, l2 / prior.penalty.lam)
            solution = _from_spectrum(problem, spectrum, prior.penalty.lam)
        else:
            solution = at_strengths(problem, reduced, l1, l2, start=coef)
        coef = solution.estimate.coef * columns.spread
        yield solution


def at_strengths(
    problem: Problem, reduced: Reduced, l1: Floats, l2: Floats, start: Floats
) -> Solution[Coefficients]:
    """`l1`, `l2` and `start` are for the scaled columns."""
    if not problem.width:
        return Solution(unscaled(problem, reduced.columns, reduced.level, start))
    if l1.any():
        return _sparse(problem, reduced, l1, l2, start)
    if not l2.any():
        return _unpenalised(problem, reduced)
    if problem.width > max(problem.rows, _WIDE):
        return _from_spectrum(problem, Spectrum.of(reduced, l2), 1.0)
    return _ridge(problem, reduced, l2)


def _from_spectrum(problem: Problem, spectrum: Spectrum, lam: float) -> Solution[Coefficients]:
    columns, level = spectrum.reduced.columns, spectrum.reduced.level
    return Solution(unscaled(problem, columns, level, spectrum.coef(lam) * columns.spread))


def _ridge(problem: Problem, reduced: Reduced, l2: Floats) -> Solution[Coefficients]:
    """The closed form, as least squares with a row of sqrt(l2) for each coefficient."""
    width = problem.width
    data = np.column_stack([reduced.design, reduced.response])
    both = triangular_factor([data, np.column_stack([np.diag(np.sqrt(l2)), np.zeros(width)])])
    factor = both[:width, :width]
    coef = solve_triangular(factor, both[:width, width])
    estimate = unscaled(problem, reduced.columns, reduced.level, coef)
    if reduced.well_conditioned:
        return Solution(estimate)
    return Solution(refine(problem, factor, l2, estimate))


def _unpenalised(problem: Problem, reduced: Reduced) -> Solution[Coefficients]:
    columns, no_penalty = reduced.columns, np.zeros(problem.width)
    if reduced.well_conditioned:
        return _ridge(problem, reduced, no_penalty)
    left, singular, basis = row_space(reduced.design, columns.noise)
    if len(singular) == problem.width:
        return _ridge(problem, reduced, no_penalty)
    # Of all coefficients with the best fit, take those of least penalised length.
    orthogonal, triangle = np.linalg.qr((basis / columns.penalty_scale).T)
    fit = solve_triangular(triangle, reduced.response @ left / singular, trans="T")
    estimate = unscaled(problem, columns, reduced.level, orthogonal @ fit / columns.penalty_scale)
    return Solution(estimate, ambiguity=describe_dependence(problem, basis))


def describe_dependence(problem: Problem, basis: Floats) -> str:
    if problem.width + problem.fit_intercept > problem.rows:
        cause = f"there are more coefficients than the {problem.rows:,} rows can determine"
    else:
        cause = f"{listing(problem.named(dependent_columns(basis)))} are linearly dependent"
    return f"The solution is not unique: {cause}."


def _sparse(
    problem: Problem, reduced: Reduced, l1: Floats, l2: Floats, start: Floats
) -> Solution[Coefficients]:
    from bayeslin._solvers.descent import descend  # Loads numba.

    found = descend(reduced.products, reduced.response, l1, l2, start)
    stalled = Serious("Coordinate descent stopped short of the optimum. Use a larger penalty.")
    estimate = unscaled(problem, reduced.columns, reduced.level, found.coef)
    return Solution(estimate, found.history, notes=() if found.converged else (stalled,))
