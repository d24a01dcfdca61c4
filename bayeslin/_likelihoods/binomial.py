"""Two classes with a logit link. Its loss is the log-loss, so this is logistic regression."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, logit

from bayeslin._core.arrays import Floats, Mask
from bayeslin._core.parameters import Coefficients
from bayeslin._likelihoods.classes import LEARNED_WHEN_SEPARATED
from bayeslin._likelihoods.convention import Convention
from bayeslin._likelihoods.linear import LinearLikelihood


class Binomial(LinearLikelihood):
    family, pymc_name = "binomial", "Bernoulli"
    noun = "logistic regression"
    has_classes = True
    denominator_role = "trials"
    ratio_name = "odds ratio"
    figures: ClassVar[tuple[str, ...]] = (
        "fit",
        "boundary",
        "calibration",
        "contours",
        "convergence",
    )
    loss_latex = r"\sum_i (\log(1 + e^{m_i}) - y_i m_i)"
    distribution_latex = r"\mathrm{logit} \, P(y_i = 1) = m_i"
    distribution_code = 'pm.Bernoulli("y", logit_p=m, observed=y)'
    response_words = "1 for the positive class, else 0"

    # y may be a share of trials. So written, these keep their digits far into the tails.

    @staticmethod
    def loss(linear_predictor: Any, y: Any) -> Any:
        above, below = np.maximum(linear_predictor, 0.0), np.maximum(-linear_predictor, 0.0)
        return np.log1p(np.exp(-np.abs(linear_predictor))) + (1 - y) * above + y * below

    @staticmethod
    def gradient(linear_predictor: Any, y: Any) -> Any:
        """p - y. It has the same exponential as the loss, which compiled code then takes once."""
        odds = np.exp(-np.abs(linear_predictor))
        success = np.maximum(odds, linear_predictor >= 0)
        failure = np.maximum(odds, linear_predictor < 0)
        return ((1 - y) * success - y * failure) / (1 + odds)

    @staticmethod
    def curvature(linear_predictor: Any, y: Any) -> Any:
        """p (1 - p)."""
        return 0.25 / np.cosh(np.clip(linear_predictor, -200, 200) / 2) ** 2

    @staticmethod
    def distribution(name: str, linear_predictor: Any, sigma: Any, /, **options: Any) -> Any:
        import pymc as pm

        return pm.Bernoulli(name, logit_p=linear_predictor, **options)

    @staticmethod
    def link(mean: Any) -> Any:
        return logit(mean)

    @staticmethod
    def inverse_link(linear_predictor: Any) -> Any:
        return expit(linear_predictor)

    @staticmethod
    def simulate(mean: Floats, sigma: Any, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.binomial(1, mean))

    def row_log_likelihood(self, linear_predictor: Floats, y: Floats, sigma: Any) -> Floats:
        return np.asarray(-self.loss(linear_predictor, y))

    def total_loss(self, linear_predictors: Floats, y: Floats, weights: Any) -> Floats:
        if linear_predictors.max() > 40:
            return super().total_loss(linear_predictors, y, weights)
        gain = linear_predictors @ (y if weights is None else y * weights)
        odds = np.exp(linear_predictors, out=linear_predictors)
        if weights is not None:
            return np.asarray(np.log1p(odds, out=odds) @ weights - gain)
        odds += 1
        if len(y) % 16 == 0:  # Logs are dear, and the product of sixteen cannot overflow.
            odds = odds.reshape(len(odds), 16, -1).prod(axis=1)
        return np.asarray(np.log(odds).sum(axis=1) - gain)

    @staticmethod
    def suits(values: Floats, counts: Any, is_text: bool) -> bool:
        return len(values) == 2 or (is_text and len(values) < 2)

    @staticmethod
    def falls_towards(y: Floats) -> Floats:
        return 1.0 * (y == 1) - (y == 0)

    def separation_words(self, columns: str, rows: Mask) -> str:
        return f"The classes are separated by {columns}"

    def caveats(self, estimate: Coefficients, draws: Coefficients, prob: float) -> list[str]:
        notes = super().caveats(estimate, draws, prob)
        if draws.lam is not None:
            weakest = draws.map(lambda values: values[np.argmin(np.asarray(draws.lam))])
            if np.all((self.problem.design.linear_predictor(weakest) > 0) == self.problem.response):
                notes.append(LEARNED_WHEN_SEPARATED)
        return notes

    def _ratio_of(self, response: str) -> str:
        label = self.problem.classes[1]
        return (
            f"the odds of '{label}'"
            if isinstance(label, str)
            else f"the odds of {response} = {label}"
        )

    @staticmethod
    def convention(library: str, l1_ratio: float) -> Convention:
        if library == "glmnet":
            return Convention.of_glmnet("binomial")
        if library == "statsmodels":
            if l1_ratio < 1:
                return Convention.of_statsmodels("GLM(y, X, family=Binomial())")
            options = "acc=1e-12, maxiter=10_000, disp=False"
            return replace(Convention.of_statsmodels("Logit(y, X)", options), per_row=False)
        caveat = "Before version 1.10, give C = 1 / alpha."
        solver = 'solver="newton-cholesky", tol=1e-10'
        if l1_ratio:
            solver = 'solver="saga", tol=1e-10, max_iter=1_000_000'
            caveat += (
                " On columns of very different scales saga is slow, and warns if it stops short."
            )
        call = "LogisticRegression(alpha={strength}, l1_ratio={share}, " + solver + ")"
        return Convention(call, per_row=False, caveat=caveat, takes_c=True)
