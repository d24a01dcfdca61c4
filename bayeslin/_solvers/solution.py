"""What a solver returns, and what it offers to the layers above."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from bayeslin._core.arrays import Floats, Values
from bayeslin._core.problem import Problem


@dataclass(frozen=True)
class Solution:
    """An estimate in the user's units, over the columns that the problem kept."""

    values: Values
    iterations: int = 1
    # The objective and the largest optimality residual, at the start and after each step.
    history: Floats = field(default_factory=lambda: np.empty((0, 2)))
    # Set when many estimates fit equally well, to say why.
    ambiguity: str = ""
    notes: tuple[str, ...] = ()


class Solver(Protocol):
    """One module for each likelihood has these."""

    def solutions(self, problem: Problem, lams: Sequence[float]) -> Iterator[Solution]:
        """The estimate at each penalty, each started from the one before."""

    def losses(self, problem: Problem, values: Values, X: Floats, y: Floats) -> Floats:
        """The error of an estimate on each of some rows."""
