"""Least squares with any penalty:  minimise RSS / 2 + l1 |w|_1 + (l2 / 2) |w|_2^2."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin._core.arrays import Floats, Values, dependent_columns, row_space, triangular_factor
from bayeslin._core.errors import listing
from bayeslin._core.problem import Problem
from bayeslin._solvers.reduction import Reduced, reduce
from bayeslin._solvers.solution import Solution
from bayeslin._solvers.spectrum import Spectrum

# Past this width a p x p factor costs more than working in the space of the rows.
_WIDE = 500


def solutions(problem: Problem, lams: Sequence[float]) -> Iterator[Solution]:
    reduced = reduce(problem)
    spectrum = None
    if not problem.penalty.l1_ratio and (len(lams) > 1 or problem.width > max(problem.rows, _WIDE)):
        spectrum = Spectrum.of(reduced)
    start = np.zeros(problem.width)
    for lam in lams:
        here = problem.at(lam)
        if not problem.width:
            solution = Solution(_values(reduced, start))
        elif here.penalty.l1:
            solution = _sparse(here, reduced, start)
        elif not lam:
            solution = _least_squares(here, reduced)
        elif spectrum:
            solution = Solution(_values(reduced, spectrum.coef(lam) * reduced.columns.spread))
        else:
            solution = _ridge(here, reduced)
        start = solution.values["coef"] * reduced.columns.spread
        yield solution


def losses(problem: Problem, values: Values, X: Floats, y: Floats) -> Floats:
    return np.asarray((y - values["intercept"] - X @ values["coef"]) ** 2)


def _values(reduced: Reduced, scaled_coef: Floats) -> Values:
    coef = scaled_coef / reduced.columns.spread
    return {"intercept": float(reduced.level - reduced.columns.centre @ coef), "coef": coef}


def _ridge(problem: Problem, reduced: Reduced) -> Solution:
    """The closed form, as least squares with a row of sqrt(l2) for each coefficient."""
    width = problem.width
    _, l2 = reduced.columns.strengths(problem.penalty)
    data = np.column_stack([reduced.design, reduced.response])
    both = triangular_factor([data, np.column_stack([np.diag(np.sqrt(l2)), np.zeros(width)])])
    factor = both[:width, :width]
    values = _values(reduced, solve_triangular(factor, both[:width, width]))
    if reduced.well_conditioned:
        return Solution(values)
    from bayeslin._solvers.refinement import refine  # Loads numba.

    coef, intercept = refine(problem, factor, values["coef"], values["intercept"])
    return Solution({"intercept": float(intercept), "coef": coef})


def _least_squares(problem: Problem, reduced: Reduced) -> Solution:
    if reduced.well_conditioned:
        return _ridge(problem, reduced)
    columns = reduced.columns
    left, singular, basis = row_space(reduced.design, columns.noise)
    if len(singular) == problem.width:
        return _ridge(problem, reduced)
    # Of all coefficients with the best fit, take those of least penalised length.
    to_scaled = columns.spread / columns.weight
    orthogonal, triangle = np.linalg.qr((basis * to_scaled).T)
    fit = solve_triangular(triangle, reduced.response @ left / singular, trans="T")
    return Solution(
        _values(reduced, orthogonal @ fit * to_scaled),
        ambiguity=describe_dependence(problem, basis),
    )


def describe_dependence(problem: Problem, basis: Floats) -> str:
    if problem.width + problem.fit_intercept > problem.rows:
        cause = f"there are more coefficients than the {problem.rows:,} rows can determine"
    else:
        cause = f"{listing(problem.named(dependent_columns(basis)))} are linearly dependent"
    return f"The solution is not unique: {cause}."


def _sparse(problem: Problem, reduced: Reduced, start: Floats) -> Solution:
    from bayeslin._solvers.descent import descend  # Loads numba.

    l1, l2 = reduced.columns.strengths(problem.penalty)
    found = descend(reduced.design, reduced.response, l1, l2, start)
    stalled = "Coordinate descent stopped short of the optimum. Use a larger penalty."
    return Solution(
        _values(reduced, found.coef),
        iterations=max(len(found.history) - 1, 1),
        history=found.history,
        notes=() if found.converged else (stalled,),
    )
