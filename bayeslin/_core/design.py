"""What a prediction needs of some rows; and the names by which a message points to a row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.errors import BayeslinError, rows_named


@dataclass(frozen=True, eq=False)
class Design:
    """`X` is over the columns that the problem kept."""

    X: Floats
    offset: Floats | None = None
    trials: Floats | None = None

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(
            **{name: each[rows] for name, each in vars(self).items() if each is not None}
        )

    def averaged(self, shares: Floats) -> Self:
        """Return the one row that is the weighted mean of these."""
        given = {name: each for name, each in vars(self).items() if each is not None}
        return type(self)(**{name: (shares @ each)[None] for name, each in given.items()})

    def linear_predictor(self, values: Any) -> Floats:
        """By row, and then by draw if `values` are draws."""
        found = values.linear_predictor(self.X)
        return np.asarray(found if self.offset is None else (found.T + self.offset).T)

    def totals(self, expected: Floats) -> Floats:
        """From each trial's expected response to the row's."""
        return expected if self.trials is None else (expected.T * self.trials).T


@dataclass(frozen=True, eq=False)
class Naming:
    # By role, such as "y" or "trials", the column that fills it.
    columns: Mapping[str, str] = field(default_factory=dict)
    # The rows' labels. Without them, rows go by their places, from 0.
    rows: Any = None

    def column(self, role: str) -> str:
        if role in self.columns:
            return f"'{self.columns[role]}'"
        return "the response" if role == "y" else role

    def where(self, chosen: Mask) -> str:
        places = np.flatnonzero(chosen)
        return rows_named((places if self.rows is None else self.rows[places]).tolist())

    def refuse(self, role: str, values: Floats, wrong: Mask, rule: str) -> None:
        if wrong.any():
            column = self.column(role).replace("the response", "The response")
            raise BayeslinError(
                f"{column} is {values[wrong][0]:.10g} in {self.where(wrong)}. {rule}"
            )
