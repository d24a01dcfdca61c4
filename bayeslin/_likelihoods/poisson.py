"""Counts with a log link, so that a coefficient is the log of a rate ratio."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln, pdtr, xlogy

from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.errors import Serious, rounded
from bayeslin._core.parameters import Coefficients
from bayeslin._likelihoods.convention import Convention
from bayeslin._likelihoods.counts import Counts

# No two exposures are e^100 times apart, and exp overflows not far beyond.
_WIDEST_OFFSET = 100
# A gain in log-likelihood that the wrong one of two offsets seldom has by chance.
_CLEAR_GAIN = 2


class Poisson(Counts):
    family, pymc_name = "poisson", "Poisson"
    noun, ratio_name = "Poisson regression", "rate ratio"
    loss_latex = r"\sum_i (e^{m_i} - y_i m_i)"
    distribution_latex = r"y_i \sim \mathrm{Poisson}(e^{m_i})"
    distribution_code = 'pm.Poisson("y", pm.math.exp(m), observed=y)'
    response_words = "the count"
    count_rule = (
        "Counts are whole numbers, 0 or more. For a rate, give the count itself, with the log of "
        "its exposure as the offset."
    )
    constant_words = "Every count is 0, so the intercept has no estimate. Check the response."
    wider_model = "negative binomial"
    denominator_role = "offset"

    @staticmethod
    def loss(linear_predictor: Any, y: Any) -> Any:
        return np.exp(linear_predictor) - y * linear_predictor

    @staticmethod
    def gradient(linear_predictor: Any, y: Any) -> Any:
        return np.exp(linear_predictor) - y

    @staticmethod
    def curvature(linear_predictor: Any, y: Any) -> Any:
        return np.exp(np.clip(linear_predictor, -200, 200))

    @staticmethod
    def distribution(name: str, linear_predictor: Any, sigma: Any, /, **options: Any) -> Any:
        import pymc as pm

        return pm.Poisson(name, pm.math.exp(linear_predictor), **options)

    @staticmethod
    def link(mean: Any) -> Any:
        return np.log(mean)

    @staticmethod
    def inverse_link(linear_predictor: Any) -> Any:
        return np.exp(np.minimum(linear_predictor, 300))

    @staticmethod
    def simulate(mean: Floats, sigma: Any, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.poisson(np.minimum(mean, 1e18)))  # A wide prior can give any mean.

    def row_log_likelihood(self, linear_predictor: Floats, y: Floats, sigma: Any) -> Floats:
        return np.asarray(-self.loss(np.minimum(linear_predictor, 300), y) - gammaln(y + 1))

    def total_loss(self, linear_predictors: Floats, y: Floats, weights: Any) -> Floats:
        weights = np.ones(len(y)) if weights is None else weights
        gain = linear_predictors @ (y * weights)
        return np.asarray(np.exp(linear_predictors, out=linear_predictors) @ weights - gain)

    @staticmethod
    def variance(mean: Floats) -> Floats:
        return mean

    @staticmethod
    def cumulative(count: Any, mean: Any, trials: Any) -> Floats:
        return np.asarray(pdtr(count, mean))

    @staticmethod
    def least_loss(y: Floats) -> Floats:
        return np.asarray(y - xlogy(y, y))

    @staticmethod
    def moved(y: Floats, fitted: Floats, target: Floats) -> Floats:
        return y * target / fitted

    @staticmethod
    def falls_towards(y: Floats) -> Floats:
        return -1.0 * (y == 0)

    def separation_words(self, columns: str, rows: Mask) -> str:
        where = self.problem.naming.where(rows)
        return f"Every count is 0 in the rows set apart by {columns}, as in {where}"

    def check_response(self) -> None:
        super().check_response()
        offset, naming = self.problem.offset, self.problem.naming
        if offset is not None:
            wrong = (np.abs(offset) > 2 * _WIDEST_OFFSET) | (offset - offset.min() > _WIDEST_OFFSET)
            naming.refuse("offset", offset, wrong, f"That is too large for a log. {self._log_it}")

    @property
    def _log_it(self) -> str:
        name = self.problem.naming.columns.get("offset", "exposure")
        return f"The offset is added to the log of the mean, so for an exposure give log({name})."

    def estimate_notes(self, estimate: Coefficients) -> list[str]:
        return [*self._unlogged_exposure(estimate), *super().estimate_notes(estimate)]

    def _unlogged_exposure(self, estimate: Coefficients) -> list[str]:
        """Warn if the model fits clearly better with the log of its offset."""
        problem, offset = self.problem, self.problem.offset
        is_named_a_log = "log" in problem.naming.columns.get("offset", "").lower()
        if offset is None or is_named_a_log or offset.min() < 0 or problem.y[offset == 0].any():
            return []
        logged = type(self)(replace(problem, offset=np.log(np.maximum(offset, 1e-9))))
        if (refit := logged.solve()).missing:
            return []
        as_given, with_log = (
            problem.weighted(self.held_out_losses(fit, each.design, problem.y)).sum()
            for fit, each in ((estimate, problem), (refit.estimate, logged.problem))
        )
        gain, dispersion = (as_given - with_log) / 2, max(with_log / problem.count, 1)
        if gain < _CLEAR_GAIN * dispersion:
            return []
        message = Serious(
            "The offset looks like an exposure that was not logged: with its log, the "
            f"log-likelihood is {rounded(gain, 2)} higher. {self._log_it}"
        )
        return [message]

    @staticmethod
    def convention(library: str, l1_ratio: float) -> Convention:
        if library == "glmnet":
            return Convention.of_glmnet("poisson")
        if library == "statsmodels":
            return Convention.of_statsmodels("GLM(y, X, family=Poisson())")
        solver = "" if l1_ratio else 'solver="newton-cholesky", '
        call = (
            "PoissonRegressor(alpha={strength}, l1_ratio={share}, "
            + solver
            + "tol=1e-12, max_iter=10_000)"
        )
        return Convention(call, per_row=True, caveat="Before version 1.10 it has no l1_ratio.")
