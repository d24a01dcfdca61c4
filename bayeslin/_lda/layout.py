"""The table of Fisher's axes, and the gap between two answers, whose signs and rotations are free."""

from collections.abc import Sequence

import numpy as np

from bayeslin._core.arrays import EPS, Floats
from bayeslin._core.errors import listing
from bayeslin._core.problem import Problem
from bayeslin._lda.axes import Discriminants
from bayeslin._model.layout import Agreement, TableLayout
from bayeslin._model.scaling import Scaling


class DiscriminantLayout(TableLayout[Discriminants]):
    def __init__(self, problem: Problem, scaling: Scaling) -> None:
        size = min(len(problem.classes) - 1, problem.width)
        super().__init__(problem, scaling, 0, "axis", [f"LD{k + 1}" for k in range(size)])

    def column(self, values: Discriminants) -> Floats:
        return self.flattened(values.scalings.mT)

    def foreign_column(
        self, coef: Floats, intercept: float, estimate: Discriminants
    ) -> Floats | None:
        """Libraries differ in the length and sign of an axis."""
        spread, ours = self.scaling.spread[:, None], estimate.scalings
        theirs = coef[self.problem.kept, : len(self.groups)]
        if theirs.shape != ours.shape:
            return None
        overlap = np.sum(ours * theirs * spread**2, axis=0)
        return self.flattened((theirs * overlap / np.sum((theirs * spread) ** 2, axis=0)).T)

    def agreement(
        self, estimate: Discriminants, other: Discriminants, tied: Sequence[str]
    ) -> Agreement:
        """Return the largest gap in the axes, the class means and the precision."""
        spread, noise = self.scaling.spread[:, None], self.scaling.noise.max()
        ours, theirs = estimate.scalings * spread, other.scalings * spread
        roots, notes, compared = np.sqrt(estimate.eigenvalues), [], len(self.groups)
        # Below this, an axis comes from the rounding of the class means.
        floor = 1e-7 * roots[0] + 1e4 * EPS * noise * np.abs(ours).max()
        apart = np.flatnonzero(-np.diff(roots) > 1e-6 * roots[0]) + 1
        for group in np.split(np.arange(len(self.groups)), apart):
            if roots[group[0]] <= floor:
                compared = group[0]
                notes.append(
                    f"The class means do not differ along axis {compared + 1} or later ones, so "
                    "their directions are arbitrary and are not compared."
                )
                break
            # Axes with equal eigenvalues can turn within their subspace, so the other's are turned.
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
