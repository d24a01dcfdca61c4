"""The table of Fisher's axes, and the gap between two sets of axes up to sign and rotation."""

from collections.abc import Sequence

import numpy as np

from bayeslin._core.arrays import EPS, Floats
from bayeslin._core.errors import listing
from bayeslin._core.problem import Problem
from bayeslin._lda.axes import Discriminants
from bayeslin._model.layout import Agreement, TableLayout
from bayeslin._model.scaling import Scaling


class DiscriminantLayout(TableLayout[Discriminants]):
    """The layout of LDA's table, which has a row for each term on each axis."""

    def __init__(self, problem: Problem, scaling: Scaling) -> None:
        """Name the axes LD1, LD2 and so on. K classes have K - 1, given enough columns."""
        size = min(len(problem.classes) - 1, problem.width)
        super().__init__(problem, scaling, 0, "axis", [f"LD{k + 1}" for k in range(size)])

    def column(self, values: Discriminants) -> Floats:
        return self.flattened(values.scalings.mT)

    def foreign_column(
        self, coef: Floats, intercept: float, estimate: Discriminants
    ) -> Floats | None:
        """Return another library's LDA axes, flattened as the estimate's are; None if too few.

        Libraries differ in the length and sign of an axis, so each is rescaled to lie as near to
        the estimate's as it can. `coef` has shape (terms, axes).
        """
        spread, ours = self.scaling.spread[:, None], estimate.scalings
        theirs = coef[self.problem.kept, : len(self.groups)]
        if theirs.shape != ours.shape:
            return None
        overlap = np.sum(ours * theirs * spread**2, axis=0)
        return self.flattened((theirs * overlap / np.sum((theirs * spread) ** 2, axis=0)).T)

    def agreement(
        self, estimate: Discriminants, other: Discriminants, tied: Sequence[str]
    ) -> Agreement:
        """Measure how far another LDA fit, such as the MAP, is from the point estimate.

        The gap is the largest scaled difference in their axes, class means or precision matrix. The
        other fit's axes are first given the estimate's signs and rotation, which are arbitrary.
        """
        spread, noise = self.scaling.spread[:, None], self.scaling.noise.max()
        ours, theirs = estimate.scalings * spread, other.scalings * spread
        roots, notes, compared = np.sqrt(estimate.eigenvalues), [], len(self.groups)
        # An axis whose root eigenvalue is below this is only rounding error in the class means.
        floor = 1e-7 * roots[0] + 1e4 * EPS * noise * np.abs(ours).max()
        breaks = np.flatnonzero(-np.diff(roots) > 1e-6 * roots[0]) + 1
        for group in np.split(np.arange(len(self.groups)), breaks):
            if roots[group[0]] <= floor:
                compared = group[0]
                notes.append(
                    f"The class means do not differ along axis {compared + 1} or later ones, so "
                    "their directions are arbitrary and are not compared."
                )
                break
            # Axes with equal eigenvalues can rotate within their subspace. Rotate the other's to
            # match the estimate's, by orthogonal Procrustes.
            left, _, right = np.linalg.svd(theirs[:, group].T @ ours[:, group])
            theirs[:, group] = theirs[:, group] @ left @ right
            if len(group) > 1:
                notes.append(
                    f"Axes {listing(group + 1)} separate the classes equally well, so only the "
                    "subspace that they span is identified and compared."
                )
        differences = (theirs - ours) / np.abs(ours).max(axis=0)
        differences[:, compared:] = 0
        size = np.sqrt(np.diag(estimate.precision))
        in_precision = (other.precision - estimate.precision) / np.outer(size, size)
        in_means = (other.class_mean - estimate.class_mean) / spread.T
        gap = np.max([np.abs(part).max() for part in (differences, in_precision, in_means)])
        column = self.flattened((theirs / spread).T)
        return Agreement(float(gap), column, self.flattened(differences.T), tuple(notes))
