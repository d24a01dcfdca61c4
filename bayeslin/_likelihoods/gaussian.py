"""Normal noise. Its loss is half the squared residual, so its estimates are least squares."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from bayeslin._bayes.conjugate import Conjugate
from bayeslin._bayes.records import Draws, Sampling
from bayeslin._bayes.shrinkage import Shrinkage
from bayeslin._core.arrays import EPS, Floats, interval, tall_blocks, triangular_factor
from bayeslin._core.design import Design
from bayeslin._core.errors import BayeslinError, Serious, rounded
from bayeslin._core.parameters import Coefficients
from bayeslin._core.rows import Rows
from bayeslin._likelihoods.convention import Convention
from bayeslin._likelihoods.linear import LinearLikelihood, Solutions
from bayeslin._priors.base import PriorFamily
from bayeslin._solvers import least_squares, stated
from bayeslin._solvers.reduction import reduce
from bayeslin._solvers.solution import Solution
from bayeslin._solvers.spectrum import Spectrum

_MANY_TERMS = 100
# A variance this many times the model's leaves 95% intervals covering 90%.
_LARGE_DESIGN_EFFECT = 1.4


class Gaussian(LinearLikelihood):
    family, pymc_name = "gaussian", "Normal"
    noun = "regression"
    has_sigma = is_additive = True
    reads_every_row = False
    held_out_loss = "mean squared error"
    figures = ("fit", "residuals", "predictive_check", "contours")
    loss_latex = r"\frac{1}{2} \sum_i (y_i - m_i)^2"
    distribution_latex = r"y_i \sim \mathrm{Normal}(m_i, \sigma)"
    distribution_code = 'pm.Normal("y", m, sigma, observed=y)'

    @staticmethod
    def loss(linear_predictor: Any, y: Any) -> Any:
        return (linear_predictor - y) ** 2 / 2

    @staticmethod
    def gradient(linear_predictor: Any, y: Any) -> Any:
        return linear_predictor - y

    @staticmethod
    def curvature(linear_predictor: Any, y: Any) -> Any:
        return np.ones_like(linear_predictor)

    @staticmethod
    def distribution(name: str, linear_predictor: Any, sigma: Any, /, **options: Any) -> Any:
        import pymc as pm

        return pm.Normal(name, linear_predictor, sigma, **options)

    @staticmethod
    def link(mean: Any) -> Any:
        return mean

    @staticmethod
    def inverse_link(linear_predictor: Any) -> Any:
        return linear_predictor

    @staticmethod
    def simulate(mean: Floats, sigma: Any, rng: np.random.Generator) -> Floats:
        return rng.normal(mean, sigma)

    def row_log_likelihood(self, linear_predictor: Floats, y: Floats, sigma: Any) -> Floats:
        scores = (y - linear_predictor) / sigma
        return np.asarray(-(scores**2) / 2 - np.log(sigma * np.sqrt(2 * np.pi)))

    def predictive_interval(self, expected: Floats, sigma: Any, prob: float, seed: int) -> Floats:
        # Evenly spaced quantiles add no error of their own, and give equal rows equal answers.
        size = expected.shape[1]
        noise = ndtri((np.random.default_rng(seed).permutation(size) + 0.5) / size)
        return interval(expected + sigma * noise, prob, axis=1)

    @staticmethod
    def moved(y: Floats, fitted: Floats, target: Floats) -> Floats:
        return y - fitted + target

    @staticmethod
    def suits(values: Floats, counts: Any, is_text: bool) -> bool:
        return not is_text and len(values) != 2

    def relative_weight_unit(self, weights: Floats) -> float:
        """Return the mean weight, which gives the intervals of weighted least squares."""
        return float(weights.mean())

    def caveats(self, estimate: Coefficients, draws: Coefficients, prob: float) -> list[str]:
        return [*super().caveats(estimate, draws, prob), *self._design_effect(estimate)]

    def _design_effect(self, estimate: Coefficients) -> list[str]:
        """Warn if relative weights vary widely, and the rows with more weight are no less noisy.

        Weighted least squares takes u r^2 to be alike in every row. The sandwich variance of a
        weighted mean exceeds its own by the u-weighted mean of u r^2 over the plain mean.
        """
        problem, weights = self.problem, self.problem.scaled_weights
        if weights is None or not problem.has_relative_weights:
            return []
        squares = weights * (problem.y - self.fitted(problem.design, estimate)) ** 2
        ratio = np.average(squares, weights=weights) / (squares.mean() or np.inf)
        if ratio < max(_LARGE_DESIGN_EFFECT, 1 + 3 * np.sqrt(2 * weights.var() / problem.rows)):
            return []
        message = Serious(
            "The intervals are those of weighted least squares, which takes a row with more weight "
            "to be less noisy. These rows are not, and their weights vary widely, so the intervals "
            f"should be about {rounded(np.sqrt(ratio), 2)} times as wide. Trim the largest "
            "weights, or fit without weights and with the columns that determine them."
        )
        return [message]

    def response_notes(self) -> list[str]:
        y = self.problem.y
        if self.problem.count < 20 or y.min() < 0 or y.min() == y.max():
            return []
        misfit = "Normal noise of one size fits those badly, so the intervals may be off"
        if np.any(y % 1):
            better = "Consider their log odds, or logistic regression on successes with trials."
            return (
                [Serious(f"The response looks like proportions. {misfit}. {better}")]
                if 0.5 < y.max() <= 1
                else []
            )
        if y.max() == 1:
            return [
                Serious(f"The response is only 0 or 1. {misfit}. Logistic regression suits it.")
            ]
        if y.min() == 0 and y.mean() < max(10, y.std()) and len(np.unique(y)) > 2:
            better = "Poisson regression (bl.Poisson, or --model poisson) suits them."
            return [Serious(f"The response looks like counts. {misfit}. {better}")]
        return []

    @staticmethod
    def convention(library: str, l1_ratio: float) -> Convention:
        if library == "glmnet":
            return Convention.of_glmnet("gaussian", scales_response=l1_ratio < 1)
        if library == "statsmodels":
            return Convention.of_statsmodels("OLS(y, X)")
        if l1_ratio == 0:
            return Convention("Ridge(alpha={strength})", per_row=False)
        mixed = "ElasticNet(alpha={strength}, l1_ratio={share}, tol=1e-12, max_iter=1_000_000)"
        if l1_ratio < 1:
            return Convention(mixed, per_row=True)
        caveat = "Its defaults stop early. For every digit, add tol=1e-12, max_iter=1_000_000."
        return Convention("Lasso(alpha={strength})", per_row=True, caveat=caveat)

    def change_words(
        self, response: str, middle: float, lower: float, upper: float
    ) -> tuple[str, str]:
        low, high = (lower, upper) if middle > 0 else (-upper, -lower)
        change = f"{'raises' if middle > 0 else 'lowers'} '{response}' by {rounded(abs(middle), 3)}"
        return change, f"{rounded(low, 3)} to {rounded(high, 3)}"

    # A quadratic loss has closed forms, a summary of its rows, and direct samplers.

    def left_out_exactly(self, row: int, estimate: Coefficients) -> tuple[float, float] | None:
        """Student's t, or Normal if sigma is fixed."""
        from scipy import stats  # Slow to load.

        problem, penalty = self.problem, self.penalty_at(estimate)
        if problem.stated or penalty["l1"].any() or problem.width > 500:
            return None
        first, weights = int(problem.fit_intercept), problem.weighted(np.ones(problem.rows))
        weights[row] -= 1 if problem.left_out_weights is None else problem.left_out_weights[row]
        root, y = np.sqrt(weights), problem.y_less_offset
        l2 = np.append([0.0] * first, penalty["l2"].to_numpy()[first:][problem.kept])
        X = np.column_stack([np.ones((problem.rows, first)), problem.X - first * problem.X.mean(0)])
        stacked = np.vstack([root[:, None] * X, np.diag(np.sqrt(l2))])
        target = np.append(root * y, 0 * l2)
        orthogonal, factor = np.linalg.qr(stacked)
        along, projected = np.linalg.solve(factor.T, X[row]), orthogonal.T @ target
        mean, widening = float(along @ projected), np.sqrt(1 + along @ along)
        mean += 0 if problem.offset is None else problem.offset[row]
        if self.sigma is not None:
            return float(stats.norm.logpdf(problem.y[row], mean, self.sigma * widening)), mean
        freedom = weights.sum() - np.sum(l2 == 0)
        sd = np.linalg.norm(target - orthogonal @ projected) / np.sqrt(max(freedom, 1))
        density = float(stats.t.logpdf(problem.y[row], freedom, mean, sd * widening))
        return (density, mean) if np.isfinite(density) else None

    def _matching_solutions(self, priors: Sequence[PriorFamily], **options: Any) -> Solutions:
        return least_squares.solutions(self.problem, priors)

    def _stated_solution(self, **options: Any) -> Solution[Coefficients]:
        return stated.joint_mode(self.problem, self.joint_prior)

    def refit(self, centres: Floats, on_intercept: bool, **options: Any) -> stated.Refit:
        return stated.ByLeastSquares(stated.Shifted.of(self.problem, centres, on_intercept))

    def held_out_losses(self, estimate: Coefficients, design: Design, y: Floats) -> Floats:
        return (y - design.linear_predictor(estimate)) ** 2

    def spectrum(self) -> Spectrum | None:
        if self.problem.penalty.l1_ratio or (self.problem.width and not self.at(1).is_penalised):
            return None
        self.require_proper()
        reduced = reduce(self.problem)
        return Spectrum.of(reduced, self.at(1).prior.strengths(reduced.columns.penalty_scale)[1])

    @cached_property
    def rows(self) -> Rows:
        """The triangular factor of [X y]."""
        problem, intercepts = self.problem, int(self.problem.fit_intercept)
        level = float(problem.mean(problem.y_less_offset)) if problem.fit_intercept else 0.0
        y = problem.y_less_offset - level
        unit = float(np.sqrt(problem.mean(y**2)))
        if unit <= 4 * EPS * abs(level):
            if problem.sigma is None:
                raise BayeslinError(
                    "The response is constant, so the noise sd would be 0 and there is no "
                    "posterior. Check the response, or give sigma a value."
                )
            y, unit = np.zeros_like(y), problem.sigma
        scaling, is_centred = self.working_scaling, not self.joint_prior.on_intercept
        ones = np.ones((problem.rows, 0 if is_centred else 1))
        pieces = (
            problem.weighted(np.column_stack([ones[b], scaling(problem.X[b]), y[b]]), b, 0.5)
            for b in tall_blocks(*problem.X.shape)
        )
        both = triangular_factor(pieces) if problem.rows > problem.width else next(pieces)
        if is_centred:
            # Centred columns are orthogonal to the intercept, which gets a row of its own.
            both = np.pad(both, (intercepts, 0))
            both[:intercepts, :intercepts] = np.sqrt(problem.count)
        design, y = both[:, :-1].copy(), both[:, -1].copy()
        return Rows(self, design, y, omitted=problem.count - len(y), level=level, unit=unit)

    @property
    def has_direct(self) -> bool:
        prior = self.joint_prior
        if not prior.kinked.any():
            return self.sigma is not None or len(set(prior.sigma_powers[~prior.flat])) < 2
        is_lasso = not prior.strengths(self.scaling.column_scale)[1].any()
        return is_lasso and (self.problem.learn_lam or not self._strength_is_unknown)

    @property
    def slows_nuts(self) -> str:
        width = self.problem.width
        if self.joint_prior.kinked.any() and width <= self.problem.rows:
            return ""  # There Gibbs sampling is no quicker for its ESS, and can mix far worse.
        return f"there are {width:,} terms" * (width > _MANY_TERMS)

    def direct(self, estimate: Coefficients, sampling: Sampling) -> Draws[Coefficients]:
        posterior = self.posterior
        if not posterior.prior.kinked.any():
            if self._strength_is_unknown:
                return Shrinkage.of(posterior).direct(sampling)
            return Conjugate(posterior).draw(sampling)
        from bayeslin._bayes import gibbs, learned_gibbs  # Loads numba.

        if self.problem.learn_lam:
            return learned_gibbs.sample(Shrinkage.of(posterior), sampling)
        return gibbs.sample(posterior, posterior.from_user(estimate), sampling)

    def exact_quantiles(self, chains: Coefficients) -> Floats | None:
        if self.joint_prior.kinked.any() or not self.has_direct:
            return None
        if self._strength_is_unknown:
            return Shrinkage.of(self.posterior).quantiles(chains)
        return Conjugate(self.posterior).quantiles(chains)
