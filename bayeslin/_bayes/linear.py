"""The posterior of a linear predictor in NumPy, for choosing coordinates and for the samplers.

    log density = -(loss(design @ w, response) + l1 |w| + l2 w^2 / 2) / sigma^2 + terms in sigma

`w` is over scaled columns and starts with any intercept, whose l1 and l2 are 0. No verdict rests
on this module: the mode is PyMC's, and the samplers' densities are certified against PyMC's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin._bayes.rows import Rows, Scaling
from bayeslin._core.arrays import EPS, Floats, Indices, tall_blocks, triangular_factor
from bayeslin._core.errors import BayeslinError, listing
from bayeslin._core.parameters import Coefficients
from bayeslin._core.problem import Problem, RowLoss
from bayeslin._priors.base import PriorFamily


@dataclass(frozen=True, eq=False)
class LinearPosterior:
    problem: Problem
    row_loss: RowLoss
    prior: PriorFamily
    scaling: Scaling
    rows: Rows
    # None if it is unknown, and 1 for a likelihood that has none.
    sigma: float | None

    @property
    def intercepts(self) -> int:
        return int(self.problem.fit_intercept)

    @property
    def size(self) -> int:
        return self.intercepts + self.problem.width

    @property
    def prior_scale(self) -> Floats:
        return self.scaling.column_scale / self.scaling.spread

    @property
    def sigma_power(self) -> int:
        """The power of sigma that divides the density."""
        return self.problem.rows + self.prior.sigma_power * self.problem.width

    @cached_property
    def strengths(self) -> tuple[Floats, Floats]:
        return self.prior.strengths(np.pad(self.prior_scale, (self.intercepts, 0)))

    def loss(self, coef: Floats) -> Any:
        """Over any leading axes."""
        return self.row_loss.loss(coef @ self.rows.design.T, self.rows.response).sum(axis=-1)

    def objective(self, coef: Floats) -> Any:
        l1, l2 = self.strengths
        return self.loss(coef) + np.abs(coef) @ l1 + coef**2 @ l2 / 2

    def row_gradients(self, coef: Floats) -> Floats:
        return np.asarray(self.row_loss.gradient(self.rows.design @ coef, self.rows.response))

    def gradient(self, coef: Floats) -> Floats:
        """Of the objective's smooth part."""
        return self.row_gradients(coef) @ self.rows.design + self.strengths[1] * coef

    def hessian_root(self, coef: Floats, chosen: Indices | slice = slice(None)) -> Floats:
        """A matrix A such that A'A is the loss's Hessian in the chosen coefficients."""
        design = self.rows.design
        root = np.sqrt(self.row_loss.curvature(design @ coef, self.rows.response))[:, None]
        pieces = (design[block][:, chosen] * root[block] for block in tall_blocks(*design.shape))
        return triangular_factor(pieces) if len(design) > self.size + 1 else next(pieces)

    def predictor_rounding(self, coef: Floats) -> float:
        """The length of the rounding error in the rows' linear predictors or residuals."""
        # The response's last bits were lost before its level was taken off.
        size = abs(self.rows.level) + self.rows.unit + np.abs(coef).sum()
        return float(EPS * np.sqrt(self.problem.rows) * size)

    def gradient_rounding(self, coef: Floats) -> float:
        error = self.predictor_rounding(coef) + EPS * np.linalg.norm(self.row_gradients(coef))
        return float(16 * np.sqrt(self.problem.rows) * error)

    def require_noise(self, coef: Floats) -> None:
        residual = np.sqrt(2 * self.objective(coef)) if self.sigma is None else np.inf
        if residual <= 30 * self.predictor_rounding(coef):
            cause = "Remove any column that copies the response"
            if self.size >= self.problem.rows:
                cause = (
                    f"{self.size} coefficients can pass through any {self.problem.rows} rows. Use "
                    "fewer terms, such as a lower degree, or a penalty such as ridge"
                )
            elif (alone := np.abs(coef[self.intercepts :]) > 1e-6 * self.rows.unit).sum() == 1:
                cause = f"Remove {listing(self.problem.named(alone))}, which is the response again"
            raise BayeslinError(
                "The fit is perfect, so the noise sd would be 0 and there is no posterior. "
                f"{cause}, or give sigma a value."
            )

    def to_user(self, coef: Floats, sigma: Any = None) -> Coefficients:
        """Over any leading axes."""
        slopes, intercept = coef[..., self.intercepts :] / self.scaling.spread, None
        if self.intercepts:
            intercept = self.rows.level + coef[..., 0] - slopes @ self.scaling.centre
        return Coefficients(slopes, intercept, sigma if self.sigma is None else None)

    def from_user(self, values: Coefficients) -> Floats:
        slopes = values.coef * self.scaling.spread
        if not self.intercepts:
            return slopes
        return np.append(values.linear_predictor(self.scaling.centre) - self.rows.level, slopes)
