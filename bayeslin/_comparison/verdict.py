"""Whether the MAP is the estimate."""

from dataclasses import dataclass

import numpy as np

from bayeslin._bayes.records import Mode
from bayeslin._core.arrays import EPS, Floats, Values, blocks
from bayeslin._core.errors import listing
from bayeslin._core.problem import Problem

TOLERANCE = 1e-6


@dataclass(frozen=True)
class Verdict:
    gap: float
    # "agrees", "disagrees", or "ill-conditioned" when rounding can explain the gap.
    word: str
    # The MAP, with any freedom of sign or rotation settled as in the estimate.
    aligned: Values
    # MAP minus estimate for each coefficient, in the units of the gap.
    differences: Floats
    notes: tuple[str, ...] = ()


def reference_size(problem: Problem, scaled_coef: Floats) -> float:
    """The largest coefficient, or the response's sd if all are zero but for rounding."""
    spread = float(problem.y.std()) or 1.0
    largest = float(np.abs(scaled_coef).max(initial=0))
    return largest if largest > 1e-9 * spread else spread


def judge_linear(problem: Problem, estimate: Values, mode: Mode) -> Verdict:
    columns, coef = problem.columns, mode.values["coef"]
    size = reference_size(problem, estimate["coef"] * columns.spread)
    change = coef - estimate["coef"]
    differences = change * columns.spread / size
    gap = float(np.abs(differences).max(initial=0))
    same_zeros = not problem.penalty.l1 or np.array_equal(coef == 0, estimate["coef"] == 0)
    # The prediction for the average row, which unlike the intercept has no origin of its own.
    level = estimate["intercept"] + columns.centre @ estimate["coef"]
    shift = mode.values.get("intercept", 0) - estimate["intercept"] + columns.centre @ change
    terms_size = np.abs(columns.centre) @ np.abs(coef) + abs(level)
    same_level = abs(shift) <= TOLERANCE * max(size, problem.y.std()) + 100 * EPS * terms_size
    if not problem.width:
        gap = abs(shift) / size
    if gap <= TOLERANCE and same_zeros and same_level and not mode.tied:
        return Verdict(gap, "agrees", mode.values, differences)
    fitted = max(
        np.abs((problem.X[block] - columns.centre) @ change + shift).max()
        for block in blocks(*problem.X.shape)
    )
    if mode.tied:
        note = (
            f"The lasso solution is not unique: it can shift weight among {listing(mode.tied)} "
            "at no cost. The MAP and the estimate are compared on fitted values."
        )
        word = "agrees" if fitted <= TOLERANCE * size else "disagrees"
        return Verdict(float(fitted / size), word, mode.values, differences, (note,))
    if gap > TOLERANCE:
        return _missed(gap, mode, mode.values, differences, fitted <= 1e-4 * size)
    cause = "are zero in different places" if same_level else "have different intercepts"
    note = f"The MAP and the estimate {cause}."
    return Verdict(gap, "disagrees", mode.values, differences, (note,))


def judge_axes(problem: Problem, estimate: Values, mode: Mode) -> Verdict:
    """Axes with equal eigenvalues can turn within their subspace, so the MAP's are turned."""
    spread = problem.columns.spread[:, None]
    ours, theirs = estimate["scalings"] * spread, mode.values["scalings"] * spread
    roots, notes = np.sqrt(estimate["eigenvalues"]), []
    apart = np.flatnonzero(-np.diff(roots) > 1e-6 * roots[0]) + 1
    for group in np.split(np.arange(len(roots)), apart):
        if roots[group[0]] <= 1e-7 * roots[0] + 1e-12 * (problem.penalty.lam < problem.rows):
            notes.append(
                f"The class means do not differ along axis {group[0] + 1} or later ones, so their "
                "directions are arbitrary and are not compared."
            )
            theirs[:, group[0] :] = ours[:, group[0] :]
            break
        left, _, right = np.linalg.svd(theirs[:, group].T @ ours[:, group])
        theirs[:, group] = theirs[:, group] @ left @ right
        if len(group) > 1:
            notes.append(
                f"Axes {listing(group + 1)} separate the classes equally well, so only the "
                "subspace that they span is identified and compared."
            )
    differences = (theirs - ours) / np.abs(ours).max(axis=0)
    gap = float(np.abs(differences).max())
    aligned = {**mode.values, "scalings": theirs / spread}
    if gap <= TOLERANCE:
        return Verdict(gap, "agrees", aligned, differences, tuple(notes))
    return _missed(gap, mode, aligned, differences, same_fit=True)


def _missed(
    gap: float, mode: Mode, aligned: Values, differences: Floats, same_fit: bool
) -> Verdict:
    if same_fit and gap <= 100 * mode.attainable:
        note = (
            f"The gap, {gap:.1e}, comes from conditioning: the columns are so nearly dependent "
            f"that rounding alone can move the coefficients by {mode.attainable:.0e}. "
            "Centre the columns, remove one, or use a larger penalty."
        )
        return Verdict(gap, "ill-conditioned", aligned, differences, (note,))
    note = (
        f"The MAP is not the estimate: the gap is {gap:.1e}, and at most {TOLERANCE:.0e} is "
        f"allowed. find_MAP stopped with a KKT residual of {mode.kkt_residual:.1e}. Do not rely on "
        "either; try standardising, and please report it."
    )
    return Verdict(gap, "disagrees", aligned, differences, (note,))
