"""Successes out of trials. The estimate is that of logistic regression on the single trials."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import betainc, entr, gammaln

from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.errors import BayeslinError
from bayeslin._core.problem import Problem
from bayeslin._likelihoods.binomial import Binomial
from bayeslin._likelihoods.convention import Convention
from bayeslin._likelihoods.counts import Counts


class BinomialCounts(Counts, Binomial):
    pymc_name = "Binomial"
    loss_latex = r"\sum_i (t_i \log(1 + e^{m_i}) - y_i m_i)"
    distribution_latex = r"y_i \sim \mathrm{Binomial}(t_i, \mathrm{logit}^{-1} m_i)"
    distribution_code = 'pm.Binomial("y", trials, logit_p=m, observed=y)'
    response_words = "the count of successes"
    count_rule = (
        "With trials, the response counts the successes: whole numbers, 0 or more. Multiply a "
        "proportion by its trials."
    )
    constant_words = (
        "Every trial has the same outcome, so the intercept has no estimate. Check the response "
        "and the trials."
    )
    wider_model = "beta-binomial"

    @staticmethod
    def is_called_for(problem: Problem) -> bool:
        return problem.trials is not None

    @staticmethod
    def distribution(name: str, linear_predictor: Any, trials: Any, /, **options: Any) -> Any:
        import pymc as pm

        return pm.Binomial(name, trials, logit_p=linear_predictor, **options)

    @staticmethod
    def simulate(mean: Floats, trials: Any, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.binomial(trials.astype(np.int64), mean))

    def row_log_likelihood(self, linear_predictor: Floats, y: Floats, trials: Any) -> Floats:
        orders = gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)
        return np.asarray(orders - trials * self.loss(linear_predictor, y / trials))

    @staticmethod
    def variance(mean: Floats) -> Floats:
        return mean * (1 - mean)

    @staticmethod
    def cumulative(count: Any, mean: Any, trials: Any) -> Floats:
        return np.where(
            count < trials, betainc(np.maximum(trials - count, 1), count + 1, 1 - mean), 1
        )

    @staticmethod
    def least_loss(y: Floats) -> Floats:
        return np.asarray(entr(y) + entr(1 - y))

    def check_response(self) -> None:
        super().check_response()
        problem, naming = self.problem, self.problem.naming
        rule = (
            f"That is more successes than {naming.column('trials')} has trials there. Give the "
            "successes as the response, and successes plus failures as the trials."
        )
        naming.refuse("y", problem.y, problem.response > 1, rule)

    def separation_words(self, columns: str, rows: Mask) -> str:
        return f"The successes are separated from the failures by {columns}"

    def _ratio_of(self, response: str) -> str:
        return f"the odds of '{response}' in a trial"

    def remarks(self) -> list[str]:
        return ["Each row has y successes in t trials.", *super().remarks()]

    @staticmethod
    def convention(library: str, l1_ratio: float) -> Convention:
        if library != "glmnet":
            raise BayeslinError(f"Successes out of trials have no translation to {library}.")
        found = Binomial.convention(library, l1_ratio)
        return replace(found, call=found.call.replace("x, y,", "x, cbind(trials - y, y),"))
