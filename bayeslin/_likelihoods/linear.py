"""All that follows once a likelihood says how one row depends on its linear predictor."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayeslin._bayes.linear import LinearPosterior
from bayeslin._bayes.records import Draws, Mode, Point, Sampling
from bayeslin._bayes.rows import Rows
from bayeslin._bayes.support import newton_target, steepest_ascent
from bayeslin._core.arrays import EPS, Floats, blocks, interval
from bayeslin._core.errors import BayeslinError, listing
from bayeslin._core.parameters import Coefficients
from bayeslin._core.problem import INTERCEPT
from bayeslin._likelihoods.base import TOLERANCE, Agreement, Likelihood
from bayeslin._likelihoods.convention import Convention
from bayeslin._priors.coefficients import COEFFICIENT_PRIORS
from bayeslin._solvers.solution import Solution

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

    from bayeslin._bayes.log_density import LogDensity


class LinearLikelihood(Likelihood[Coefficients]):
    """The abstract members are all that a new likelihood has to state.

    `loss` serves the solvers and `distribution` serves PyMC. Neither may be computed from the
    other, since their agreement is what a comparison tests. NUTS compiles `loss` and `gradient`
    with numba, so they may use only NumPy's elementwise functions.
    """

    parameters = Coefficients
    priors = COEFFICIENT_PRIORS
    reads_every_row = True
    figures: ClassVar[tuple[str, ...]] = ("contours", "fit")
    script = "linear"
    # Its name in R.
    family: ClassVar[str]
    # For reports, with m_i for the linear predictor: the summed loss and the distribution in
    # LaTeX, the distribution as a line of PyMC, and what that line takes y to be.
    loss_latex: ClassVar[str]
    distribution_latex: ClassVar[str]
    distribution_code: ClassVar[str]
    response_words: ClassVar[str] = "the response"

    @staticmethod
    @abstractmethod
    def loss(linear_predictor: Any, y: Any) -> Any:
        """Minus a row's log-likelihood at sigma = 1, up to a constant."""

    @staticmethod
    @abstractmethod
    def gradient(linear_predictor: Any, y: Any) -> Any:
        """The loss's derivative in the linear predictor."""

    @staticmethod
    @abstractmethod
    def curvature(linear_predictor: Any, y: Any) -> Any:
        """Its second derivative, which must stay above 0."""

    @staticmethod
    @abstractmethod
    def distribution(name: str, linear_predictor: Any, sigma: Any, **options: Any) -> Any:
        """Add the observed variable to the PyMC model that is open."""

    @staticmethod
    @abstractmethod
    def link(mean: Any) -> Any: ...

    @staticmethod
    @abstractmethod
    def inverse_link(linear_predictor: Any) -> Any: ...

    @staticmethod
    @abstractmethod
    def simulate(mean: Floats, sigma: Any, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def row_log_likelihood(self, linear_predictor: Floats, y: Floats, sigma: Any) -> Floats:
        """With every constant that `loss` may leave out, since models are ranked by it."""

    def require_maximum(self, design: Floats) -> None:
        """Called when unpenalised Newton steps do not settle, to refuse with the cause."""

    @staticmethod
    def convention(library: str, l1_ratio: float) -> Convention:
        """The call that "sklearn", "statsmodels" or "glmnet" offers for this model."""
        raise BayeslinError(f"This model's penalty has no translation to {library}.")

    # The point estimate.

    @property
    def null_predictor(self) -> float:
        """The linear predictor of the best fit without coefficients."""
        return float(self.link(self.problem.y.mean())) if self.problem.fit_intercept else 0.0

    def solutions(self, lams: Sequence[float], **options: Any) -> Iterator[Solution[Coefficients]]:
        from bayeslin._solvers import smooth_loss  # Loads numba.

        return smooth_loss.solutions(self, [self.at(lam).prior for lam in lams], **options)

    def held_out_losses(self, estimate: Coefficients, X: Floats, y: Floats) -> Floats:
        return np.asarray(self.loss(estimate.linear_predictor(X), y))

    def zeroing_penalty(self) -> float | None:
        problem, columns = self.problem, self.problem.columns
        if not problem.penalty.l1_ratio:
            return None
        by_row = self.gradient(self.null_predictor, problem.y)
        gradient = sum(
            by_row[b] @ (problem.X[b] - columns.centre) for b in blocks(*problem.X.shape)
        )
        return float(np.abs(gradient / columns.column_scale).max() / problem.penalty.l1_ratio or 1)

    # The Bayesian route.

    @cached_property
    def rows(self) -> Rows:
        """To be overridden if fewer rows can stand for them all."""
        problem, intercepts = self.problem, int(self.problem.fit_intercept)
        design = np.ones((problem.rows, intercepts + problem.width))
        for block in blocks(*design.shape):
            design[block, intercepts:] = self.scaling(problem.X[block])
        return Rows(design, problem.y)

    @property
    def sigma(self) -> float | None:
        """None if it is unknown."""
        return self.problem.sigma if self.has_sigma else 1.0

    @property
    def posterior(self) -> LinearPosterior:
        if not (self.problem.fit_intercept or self.problem.width):
            raise BayeslinError("There is nothing to fit: no intercept and no column that varies.")
        return LinearPosterior(self.problem, self, self.prior, self.scaling, self.rows, self.sigma)

    def model(self) -> "pm.Model":
        from bayeslin._bayes.model import linear_model

        column_scale = self.scaling.column_scale
        return linear_model(self.problem, self.distribution, self.prior, self.sigma, column_scale)

    def free_values(self, values: Coefficients) -> Point:
        free = values.arrays()
        if "sigma" in free:
            free["log_sigma"] = np.log(free.pop("sigma"))
        elif self.sigma is None:
            # An estimate has no sigma, and needs one only as somewhere to start.
            residuals = self.problem.y - values.linear_predictor(self.problem.X)
            free["log_sigma"] = np.log(residuals.std() or 1.0)
        return free

    def from_free_values(self, free: Point) -> Coefficients:
        sigma = np.exp(free["log_sigma"]) if "log_sigma" in free else None
        return Coefficients(free["coef"], free.get("intercept"), sigma)

    def mode(self) -> Mode[Coefficients]:
        from bayeslin._bayes.linear_mode import Search
        from bayeslin._bayes.log_density import LogDensity
        from bayeslin._bayes.model import linear_summary_model

        posterior = self.posterior
        summary = linear_summary_model(
            self.rows, self.distribution, self.prior, self.sigma, posterior.prior_scale
        )
        return Search(LogDensity(summary), posterior).run()

    def gaps_to_mode(
        self,
        density: "LogDensity",
        estimate: Coefficients,
        mode: Mode[Coefficients],
        prior_weights: Sequence[int],
    ) -> Iterator[float]:
        posterior, scaling, sigma = self.posterior, self.scaling, mode.parameters.sigma
        point = self.point(replace(estimate, sigma=sigma))
        # The model's gradients, for the scaled columns and in the units of the objective.
        variance = (sigma or self.sigma or 1) ** 2
        found = density.likelihood_gradient(point)
        slopes = (found["coef"] - scaling.centre * found.get("intercept", 0)) / scaling.spread
        gradient = variance * np.append(found.get("intercept", []), slopes)
        left, right = variance * np.array(density.prior_slopes(point, "coef")) / scaling.spread
        coef, l2 = posterior.from_user(estimate), posterior.strengths[1]
        # The density's curvature in log sigma is twice the power of sigma that divides it.
        in_sigma = found.get("log_sigma", 0) + density.prior_gradient(point).get("log_sigma", 0)
        sigma_gap = abs(float(in_sigma)) / (2 * posterior.sigma_power)
        for weight in prior_weights:
            ascent = steepest_ascent(gradient, weight * left, weight * right)
            target = newton_target(posterior, coef, ascent, weight * l2, bool(mode.tied))
            implied = self.agreement(estimate, posterior.to_user(target), mode.tied)
            # Sigma is sought to fewer digits than the coefficients, so it counts only if it is off.
            yield max(implied.gap, implied.intercept_gap, sigma_gap if sigma_gap > TOLERANCE else 0)

    def model_rounding(self, mode: Mode[Coefficients]) -> tuple[float, float]:
        """The model adds up each row's linear predictor from the columns as they come."""
        posterior, found = self.posterior, mode.parameters
        coef, sigma = posterior.from_user(found), float(self.sigma_in(found))
        largest = np.abs(self.scaling.centre) + self.scaling.spread
        error = EPS * (abs(float(found.intercept or 0)) + largest @ np.abs(found.coef) + self._unit)
        in_loss = error * np.linalg.norm(posterior.row_gradients(coef)) + error * sigma
        in_density = (in_loss + EPS * abs(posterior.objective(coef))) / sigma**2
        size = min(self.reference_size(found.coef * self.scaling.spread), sigma)
        return mode.attainable + float(error / size), float(in_density)

    def check_sampling(self, estimate: Coefficients, sampling: Sampling) -> None:
        self.posterior.require_noise(self.posterior.from_user(estimate))

    def nuts(self, estimate: Coefficients, sampling: Sampling) -> Draws[Coefficients]:
        from bayeslin._bayes import linear_nuts  # Loads numba.

        return linear_nuts.sample(self.posterior, self.posterior.from_user(estimate), sampling)

    # The comparison.

    @property
    def _unit(self) -> float:
        """The size of a change in the linear predictor that anyone would call large."""
        return float(self.problem.y.std() or 1.0) if self.has_sigma else 1.0

    def reference_size(self, scaled: Floats) -> float:
        """The response's sd stands in if all the coefficients are zero but for rounding."""
        largest = float(np.abs(scaled).max(initial=0))
        return largest if largest > 1e-9 * self._unit else self._unit

    def agreement(
        self, estimate: Coefficients, other: Coefficients, tied: Sequence[str]
    ) -> Agreement:
        problem, centre, spreads = self.problem, self.scaling.centre, self.spreads()
        size = self.reference_size(self.column(estimate) * spreads)
        differences = (self.column(other) - self.column(estimate)) * spreads / size
        change = other.coef - estimate.coef
        # The prediction for the average row, which unlike the intercept has no origin of its own.
        shift = (other.intercept or 0) - (estimate.intercept or 0) + centre @ change
        rounding = 100 * EPS * (np.abs(centre) @ np.abs(other.coef) + abs(other.intercept or 0))
        gap = float(np.abs(differences).max() if problem.width else abs(shift) / size)
        found = Agreement(
            gap,
            self.column(other),
            differences,
            intercept_gap=float(max(abs(shift) - rounding, 0) / max(size, self._unit)),
            same_zeros=not self.prior.has_kink
            or np.array_equal(other.coef == 0, estimate.coef == 0),
            all_zero=bool(np.abs(self.column(estimate) * spreads).max() < size),
        )
        if gap <= TOLERANCE and not tied:
            return found
        moves = ((problem.X[block] - centre) @ change + shift for block in blocks(*problem.X.shape))
        fitted_gap = float(max(np.abs(move).max() for move in moves) / size)
        if not tied:
            return replace(found, same_fit=fitted_gap <= 1e-4)
        note = (
            f"The lasso solution is not unique: it can shift weight among {listing(tied)} "
            "at no cost. The MAP and the estimate are compared on fitted values."
        )
        return Agreement(fitted_gap, found.column, differences, (note,), same_fit=False)

    def labels(self) -> "pd.DataFrame":
        import pandas as pd

        terms = list(self.problem.terms)
        if self.problem.fit_intercept:
            terms.insert(0, f"({INTERCEPT})" if INTERCEPT in terms else INTERCEPT)
        return pd.DataFrame(index=pd.Index(terms, name="term"))

    def column(self, values: Coefficients) -> Floats:
        coef = self.problem.widen(values.coef)
        if not self.problem.fit_intercept:
            return coef
        return np.concatenate([np.asarray(values.intercept)[..., None], coef], axis=-1)

    def foreign_column(self, coef: Floats, intercept: float, estimate: Coefficients) -> Floats:
        return self.column(Coefficients(coef[self.problem.kept], intercept))

    def spreads(self) -> Floats:
        return self.column(Coefficients(self.scaling.spread, 0.0))

    def monitored(self, chains: Coefficients) -> Floats:
        table = self.column(chains)
        return table if chains.sigma is None else np.dstack([table, chains.sigma])

    def typical_sigma(self, draws: Coefficients) -> float | None:
        return self.problem.sigma if draws.sigma is None else float(np.median(draws.sigma))

    # Rows, seen and unseen.

    def sigma_in(self, draws: Coefficients) -> Any:
        return self.sigma if draws.sigma is None else draws.sigma

    def predict(
        self, X: Floats, estimate: Coefficients, draws: Coefficients, prob: float, seed: int
    ) -> Mapping[str, Any]:
        expected = self.inverse_link(draws.linear_predictor(X))
        point, mean = self.inverse_link(estimate.linear_predictor(X)), expected.mean(axis=1)
        lower, upper = interval(expected, prob, axis=1)
        columns = {"estimate": point, "mean": mean, "lower": lower, "upper": upper}
        if (new_rows := self.new_rows(expected, self.sigma_in(draws), seed)) is not None:
            columns["pred_lower"], columns["pred_upper"] = interval(new_rows, prob, axis=1)
        return columns

    def new_rows(self, expected: Floats, sigma: Any, seed: int) -> Floats | None:
        """Responses by row and draw for a predictive interval, or None if one would say nothing."""
        return self.simulate(expected, sigma, np.random.default_rng(seed))

    def log_likelihood(self, draws: Coefficients) -> Callable[[Any], Floats]:
        X, y, sigma = self.problem.X, self.problem.y[:, None], self.sigma_in(draws)
        return lambda rows: self.row_log_likelihood(draws.linear_predictor(X[rows]), y[rows], sigma)

    def log_prior(self, draws: Coefficients) -> Point:
        flat = {name: np.zeros_like(values) for name, values in self.free_values(draws).items()}
        sigma = np.reshape(self.sigma_in(draws), (-1, 1))
        return flat | {"coef": self.prior.log_density(draws.coef, sigma, self.scaling.column_scale)}

    def replicate(self, rows: Any, draws: Coefficients, rng: np.random.Generator) -> Floats:
        expected = self.inverse_link(draws.linear_predictor(self.problem.X[rows]))
        return self.simulate(expected, self.sigma_in(draws), rng).T

    # Words for a report.

    def formulas(self) -> tuple[str, str]:
        predictor = r"b + x_i \cdot w" if self.problem.fit_intercept else r"x_i \cdot w"
        likelihood = rf"{self.distribution_latex}, \quad m_i = {predictor}"
        return self.loss_latex + self.prior.penalty_latex, likelihood

    def remarks(self) -> list[str]:
        sentences = ["The intercept b has a flat prior."] if self.problem.fit_intercept else []
        if self.has_sigma:
            sentences.append(f"σ is {self.sigma:g}." if self.sigma else "log σ has a flat prior.")
        return sentences
