"""What the families of counts share: deviance, overdispersion, intervals and residuals."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri

from bayeslin._core.arrays import EPS, Floats
from bayeslin._core.errors import Serious, rounded
from bayeslin._core.problem import Problem
from bayeslin._families.base import Family

# The posterior of a row's mean is taken at this many evenly spaced quantiles.
_QUANTILES = 200
# Counts are overdispersed if Pearson's statistic is this many times its degrees of freedom, and
# also this many standard errors above them.
_LEAST_DISPERSION_RATIO, _LEAST_Z_SCORE = 1.2, 3


class Counts(Family):
    """The base of the families of counts, built on their variance and distribution function."""

    has_classes, has_counts = False, True
    held_out_loss = "deviance"
    figures: ClassVar[tuple[str, ...]] = ("fit", "residuals", "predictive_check", "contours")
    # The message for a count that is negative or not whole, and the name of a model that allows
    # more variance.
    count_rule = "Counts are whole numbers, 0 or more."
    wider_model: str

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """Return the variance of one trial."""

    @abstractmethod
    def cumulative(self, count: Any, mean: Any, trials: Any = None) -> Floats:
        """Return the probability of a response of at most `count`, which must be 0 or more."""

    @abstractmethod
    def least_loss(self, y: Floats) -> Floats:
        """Return each row's loss in the saturated model, whose mean is y itself."""

    def check_response(self, problem: Problem) -> None:
        y = problem.y
        problem.naming.refuse("y", y, (y < 0) | (y != np.floor(y)), self.count_rule)

    def deviance(self, linear_predictor: Floats, y: Floats, scalar: Any) -> Floats:
        with np.errstate(over="ignore"):
            loss = np.minimum(self.loss(linear_predictor, y, scalar), 1e100)
        return np.asarray(2 * (loss - self.least_loss(y)))

    def fit_notes(self, problem: Problem, estimate: Any, solve: Callable[..., Any]) -> list[str]:
        """Warn of overdispersion, by Pearson's statistic.

        A row whose count has the variance v adds a variance of at most 2 + 1 / v to that statistic.
        """
        design = problem.design
        mean = self.inverse_link(design.linear_predictor(estimate))
        variance = np.maximum(design.totals(self.variance(mean)), 1e-12)
        weights = (
            np.ones(problem.rows) if problem.scaled_weights is None else problem.scaled_weights
        )
        statistic = weights @ ((problem.y - design.totals(mean)) ** 2 / variance)
        freedom = weights.sum() - np.count_nonzero(estimate.terms)
        # A few rows that are all but certain would set the whole standard error.
        error = np.sqrt(weights @ (2 + 1 / np.maximum(variance, 0.01)))
        if freedom < 1 or statistic < max(
            _LEAST_DISPERSION_RATIO * freedom, freedom + _LEAST_Z_SCORE * error
        ):
            return []
        ratio = float(statistic / freedom)
        message = Serious(
            f"The counts are overdispersed: their variance around the fit is {rounded(ratio, 2)} "
            f"times what {self.noun} allows, so its intervals should be about "
            f"{rounded(np.sqrt(ratio), 2)} times as wide. Add any missing column or offset, or use "
            f"a {self.wider_model} model, as in Bambi."
        )
        return [message]

    def predictive_interval(self, expected: Floats, prob: float, seed: int, *others: Any) -> Floats:
        """Return the ends of each row's interval for a new count, with shape (2, rows).

        They are whole numbers, so the interval holds at least the probability `prob`.
        """
        places = (np.arange(_QUANTILES) + 0.5) * expected.shape[1] // _QUANTILES
        means = np.minimum(np.sort(expected, axis=1)[:, places.astype(int)], 1e15)
        trials = others[0] if others else np.ones((len(means), 1))
        tail = (1 - prob) / 2
        return np.array([self._quantile(share, means, trials) for share in (tail, 1 - tail)])

    def _quantile(self, probability: float, means: Floats, trials: Floats) -> Floats:
        """Return a quantile of each row's count, under an equal mixture over its `means`.

        `means` has shape (rows, components), sorted along each row. The search is by bisection.
        """
        totals = means[:, -1] * trials[:, 0]
        low, high = np.full(len(means), -1.0), np.ceil(totals + 10 * np.sqrt(totals) + 10)
        while (rows := np.flatnonzero(high - low > 1)).size:
            middle = (low[rows] + high[rows]) // 2
            below = (
                self.cumulative(middle[:, None], means[rows], trials[rows]).mean(axis=1)
                < probability
            )
            low[rows[below]], high[rows[~below]] = middle[below], middle[~below]
        return high

    def scaled_residuals(self, problem: Problem, expected: Floats, sigma: float | None) -> Floats:
        """Return randomised quantile residuals (Dunn and Smyth, 1996).

        Beyond 8 sds, where those lose their precision, deviance residuals stand in.
        """
        design, y = problem.design, problem.y
        upper = self.cumulative(y, expected, problem.trials)
        lower = np.where(y > 0, self.cumulative(np.maximum(y - 1, 0), expected, problem.trials), 0)
        scores = ndtri(lower + np.random.default_rng(0).random(problem.rows) * (upper - lower))
        share, clipped_mean = problem.response, np.clip(expected, 1e-300, None) * (1 - EPS)
        deviances = design.totals(self.deviance(self.link(clipped_mean), share, 1.0))
        deviance_residuals = np.copysign(np.sqrt(np.maximum(deviances, 64)), share - expected)
        return np.where(np.abs(scores) < 8, scores, deviance_residuals)
