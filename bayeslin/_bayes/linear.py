"""The posterior of a linear predictor, in units where columns and response have spread 1.

    log density = -(loss(design @ w - response) + l1 |w| + l2 w^2 / 2) / sigma^2 + terms in sigma

`w` starts with the intercept, if there is one, whose l1 and l2 are 0. This module holds the
NumPy side; the methods that need PyMC import it when they are called.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeslin._bayes.records import Draws, Mode, Sampling
from bayeslin._core.arrays import EPS, Floats, Indices, Values
from bayeslin._core.problem import Problem


@dataclass(frozen=True, eq=False)
class Linear:
    problem: Problem
    design: Floats
    response: Floats
    # The response was shifted by `level` and divided by `unit`.
    level: float = 0.0
    unit: float = 1.0

    @staticmethod
    def log_likelihood(fit: Any, log_sigma: Any, rows: Any) -> Any:
        """As a PyTensor graph of `fit`, which is design @ w - response."""
        raise NotImplementedError

    def loss(self, fit: Floats) -> float:
        raise NotImplementedError

    def loss_slope(self, fit: Floats) -> Floats:
        raise NotImplementedError

    def curvature(self, coef: Floats, chosen: Indices | slice = slice(None)) -> Floats:
        """A matrix A such that A'A is the loss's Hessian in the chosen coefficients."""
        raise NotImplementedError

    @property
    def sigma(self) -> float | None:
        """None if it is unknown."""
        return 1.0

    @property
    def first(self) -> int:
        """The position of the first penalised coefficient."""
        return int(self.problem.fit_intercept)

    @property
    def size(self) -> int:
        return int(self.design.shape[1])

    @cached_property
    def strengths(self) -> tuple[Floats, Floats]:
        l1, l2 = self.problem.columns.strengths(self.problem.penalty)
        free = np.zeros(self.first)
        return np.append(free, l1 / self.unit), np.append(free, l2)

    def at(self, lam: float) -> Self:
        return replace(self, problem=self.problem.at(lam))

    def fit(self, coef: Floats) -> Floats:
        return self.design @ coef - self.response

    def objective(self, coef: Floats) -> float:
        l1, l2 = self.strengths
        return self.loss(self.fit(coef)) + float(l1 @ np.abs(coef) + l2 @ coef**2 / 2)

    def slope(self, coef: Floats) -> Floats:
        """Minus the gradient of the objective's smooth part."""
        return -self.loss_slope(self.fit(coef)) @ self.design - self.strengths[1] * coef

    def fit_rounding(self, coef: Floats) -> float:
        """The length of the rounding error in `fit`."""
        return EPS * float(
            np.linalg.norm(self.response) + np.sqrt(self.problem.rows) * np.abs(coef).sum()
        )

    def slope_rounding(self, coef: Floats) -> float:
        pull = np.linalg.norm(self.loss_slope(self.fit(coef)))
        return float(16 * np.sqrt(self.problem.rows) * (self.fit_rounding(coef) + EPS * pull))

    def check_noise(self, coef: Floats) -> None:
        """Refuse a fit so exact that an unknown sigma has no posterior."""

    def to_user(self, coef: Floats, sigma: Any = None) -> Values:
        """Named values in the user's units, over any leading axes."""
        columns = self.problem.columns
        slopes = coef[..., self.first :] * (self.unit / columns.spread)
        values = {"coef": slopes}
        if self.first:
            values["intercept"] = self.level + self.unit * coef[..., 0] - slopes @ columns.centre
        if self.sigma is None:
            values["sigma"] = sigma * self.unit
        return values

    def from_user(self, values: Values) -> Floats:
        columns = self.problem.columns
        centred = values["intercept"] + columns.centre @ values["coef"] - self.level
        return np.append([centred] * self.first, values["coef"] * columns.spread) / self.unit

    def mode(self) -> Mode:
        from bayeslin._bayes.linear_mode import search

        return search(self)

    def nuts(self, estimate: Values, sampling: Sampling) -> Draws:
        from bayeslin._bayes.linear_nuts import sample

        sampling.check_size(self.size)
        return sample(self, self.from_user(estimate), sampling)

    @property
    def has_direct(self) -> bool:
        return False

    def direct(self, estimate: Values, sampling: Sampling) -> Draws:
        raise NotImplementedError

    def exact_quantiles(self, values: Values) -> Floats | None:
        return None
