"""The Normal likelihood, which needs only the triangular factor of [X y]."""

from typing import Any

import numpy as np

from bayeslin._bayes.linear import Linear
from bayeslin._bayes.records import Draws, Sampling
from bayeslin._core.arrays import EPS, Floats, Indices, Values, tall_blocks, triangular_factor
from bayeslin._core.errors import BayeslinError
from bayeslin._core.problem import Problem


def posterior(problem: Problem) -> "Gaussian":
    X, first = problem.X, int(problem.fit_intercept)
    if not first + problem.width:
        raise BayeslinError("There is nothing to fit: no intercept and no column that varies.")
    level = float(problem.y.mean()) * first
    y = problem.y - level
    unit = float(np.sqrt(np.mean(y**2)))
    if unit <= 4 * EPS * abs(level):
        if problem.sigma is None:
            raise BayeslinError(
                "The response is constant, so the noise sd would be 0 and there is no posterior. "
                "Check the response, or give sigma a value."
            )
        y, unit = np.zeros_like(y), problem.sigma
    pieces = (
        np.column_stack([problem.columns.scale(X[block]), y[block] / unit])
        for block in tall_blocks(*X.shape)
    )
    factor = triangular_factor(pieces) if problem.rows > problem.width else next(pieces)
    # Centred columns are orthogonal to the intercept, which gets a row of its own.
    both = np.zeros(np.add(factor.shape, first))
    both[:first, :first], both[first:, first:] = np.sqrt(problem.rows), factor
    return Gaussian(problem, both[:, :-1].copy(), both[:, -1].copy(), level, unit)


class Gaussian(Linear):
    @staticmethod
    def log_likelihood(fit: Any, log_sigma: Any, rows: Any) -> Any:
        return -(fit * fit).sum() / 2 * (-2 * log_sigma).exp() - rows * log_sigma

    def loss(self, fit: Floats) -> float:
        return float(fit @ fit / 2)

    def loss_slope(self, fit: Floats) -> Floats:
        return fit

    def curvature(self, coef: Floats, chosen: Indices | slice = slice(None)) -> Floats:
        return self.design[:, chosen]

    @property
    def sigma(self) -> float | None:
        return self.problem.sigma and self.problem.sigma / self.unit

    def fit_rounding(self, coef: Floats) -> float:
        # The response's last bits were lost before it was centred.
        lost = EPS * abs(self.level / self.unit) * np.sqrt(self.problem.rows)
        return super().fit_rounding(coef) + float(lost)

    def check_noise(self, coef: Floats) -> None:
        if self.sigma is None and np.sqrt(2 * self.objective(coef)) <= 30 * self.fit_rounding(coef):
            raise BayeslinError(
                "The fit is perfect, so the noise sd would be 0 and there is no posterior. "
                "Remove any column that copies the response, or give sigma a value."
            )

    @property
    def has_direct(self) -> bool:
        return self.problem.penalty.kind != "mixed"

    def direct(self, estimate: Values, sampling: Sampling) -> Draws:
        sampling.check_size(self.size)
        if not self.strengths[0].any():
            from bayeslin._bayes.conjugate import Conjugate

            return Conjugate(self).draw(sampling)
        from bayeslin._bayes.gibbs import sample

        return sample(self, self.from_user(estimate), sampling)

    def exact_quantiles(self, values: Values) -> Floats | None:
        from bayeslin._bayes.conjugate import Conjugate

        return None if self.strengths[0].any() else Conjugate(self).quantiles(values)
