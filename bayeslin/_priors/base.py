"""What every prior states."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from bayeslin._core.arrays import Floats
from bayeslin._core.problem import Penalty


@dataclass(frozen=True)
class PriorFamily(ABC):
    """A penalty for the solvers and a distribution for PyMC, neither computed from the other.

    Both apply to coef * column_scale. Words are formats, filled with the penalty's `l1` and `l2`
    and with `sigma`, `variance` and `over_variance`, which a model without noise leaves at 1.
    """

    penalty: Penalty
    # What multiplies the penalty for each coefficient.
    factors: Any = 1.0

    name: ClassVar[str]
    # Whether the penalty has a part in |w|, which puts a kink at zero, and a part in w^2.
    has_kink: ClassVar[bool] = False
    has_square: ClassVar[bool] = False
    # The normaliser of one coefficient's density grows as sigma to this power.
    sigma_power: ClassVar[int] = 0
    # Unlike a stated prior's, its penalty is over sigma^2, as the loss is, and is least at 0.
    penalty_power: ClassVar[int] = 2
    centre: ClassVar[float] = 0.0

    # The penalty's short name, the prior as a phrase, and what it does, for a report.
    label: ClassVar[str] = ""
    phrase: ClassVar[str]
    reading: ClassVar[str] = ""
    latex: ClassVar[str]
    penalty_latex: ClassVar[str] = ""

    @classmethod
    def matches(cls, penalty: Penalty) -> bool:
        return (penalty.l1 > 0, penalty.l2 > 0) == (cls.has_kink, cls.has_square)

    def strengths(self, column_scale: Floats) -> tuple[Floats, Floats]:
        """l1 and l2 for each coefficient, in  l1 |w| + l2 w^2 / 2."""
        l1, l2 = self.penalty.l1 * self.factors, self.penalty.l2 * self.factors
        return l1 * column_scale, l2 * column_scale**2

    @abstractmethod
    def distribution(self, name: str, sigma: Any, column_scale: Floats, dims: Any) -> Any:
        """Add the variable to the PyMC model that is open."""

    @abstractmethod
    def log_density(self, values: Floats, sigma: Any, column_scale: Any) -> Floats:
        """The distribution's log density in NumPy, for figures and for ArviZ."""

    def scale(self, sigma: float) -> float | None:
        """The distribution's own scale parameter, if it has one."""
        return None

    def in_pymc(self, sigma: float | None) -> tuple[str, str]:
        """A coefficient's prior in words and as a line of PyMC; None leaves sigma a symbol."""
        raise NotImplementedError
