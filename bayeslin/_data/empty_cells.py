"""Combinations of levels that an interaction has a parameter for, and that no fitted row has."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayeslin._core.arrays import Floats, Mask
from bayeslin._data.encoding import Encoding


@dataclass(frozen=True, eq=False)
class EmptyCells:
    encoding: Encoding
    # For each interaction with an empty cell: its categories, as places among the encoding's
    # variables, and the combinations of their levels that were seen.
    seen: dict[tuple[int, ...], pd.MultiIndex]

    @classmethod
    def of(cls, encoding: Encoding, values: Floats | None) -> Self:
        """`values` holds the fitted rows, with shape (rows, variables)."""
        seen = {}
        if encoding.formula and values is not None:
            from bayeslin._data import formula

            sizes = [len(variable.levels or ()) for variable in encoding.variables]
            for term in formula.parse(encoding.formula):
                places = tuple(place for place in formula.used([term]) if sizes[place])
                if len(places) > 1:
                    cells = _cells(values, places).unique()
                    if len(cells) < np.prod([float(sizes[place]) for place in places]):
                        seen[places] = cells
        return cls(encoding, seen)

    def rows_in(self, values: Floats) -> Mask:
        """Mark the rows that fall in an empty cell."""
        found = np.zeros(len(values), dtype=bool)
        for places, seen in self.seen.items():
            found |= ~_cells(values, places).isin(seen) & ~np.isnan(values[:, places]).any(axis=1)
        return found

    @property
    def interactions(self) -> list[str]:
        return [self.encoding.named(":".join(f"v{k}" for k in places)) for places in self.seen]

    def aliased(self, X: Floats, terms: tuple[str, ...], has_intercept: bool) -> Mask:
        """Mark the interaction terms that are combinations of earlier terms, as R's NA does."""
        found = np.zeros(len(terms), dtype=bool)
        if not self.seen:
            return found
        triangle = np.linalg.qr(X - has_intercept * X.mean(axis=0), mode="r")
        basis = np.empty((len(triangle), 0))
        for place, column in enumerate(triangle.T):
            residual = column - basis @ (column @ basis)
            if (size := np.linalg.norm(residual)) > 1e-7 * np.linalg.norm(column):
                basis = np.column_stack([basis, residual / size])
            else:
                found[place] = ":" in terms[place]
        return found


def _cells(values: Floats, places: tuple[int, ...]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays(values[:, places].T)
