"""All that follows once a likelihood says how one row depends on its linear predictor."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayeslin._bayes.linear import LinearPosterior
from bayeslin._bayes.records import Draws, Mode, Point, Sampling
from bayeslin._bayes.rows import Rows, Scaling
from bayeslin._bayes.shrinkage import Shrinkage
from bayeslin._bayes.support import Gradients
from bayeslin._core.arrays import EPS, Floats, blocks, interval
from bayeslin._core.errors import BayeslinError, count, listing, rounded
from bayeslin._core.parameters import Coefficients
from bayeslin._likelihoods.base import TOLERANCE
from bayeslin._likelihoods.convention import Convention
from bayeslin._likelihoods.linear_terms import LinearTerms
from bayeslin._priors.base import PriorFamily
from bayeslin._solvers import stated
from bayeslin._solvers.solution import Solution

if TYPE_CHECKING:
    import pymc as pm

    from bayeslin._bayes.log_density import LogDensity

type Solutions = Iterator[Solution[Coefficients]]


class LinearLikelihood(LinearTerms):
    """The abstract members are all that a new likelihood has to state.

    `loss` serves the solvers and `distribution` serves PyMC. Neither may be computed from the
    other, since their agreement is what a comparison tests. NUTS compiles `loss` and `gradient`
    with numba, so they may use only NumPy's elementwise functions.
    """

    reads_every_row = True
    figures: ClassVar[tuple[str, ...]] = ("contours", "fit")
    script = "linear"
    # Its name in R, and that of its distribution in PyMC, whose first parameter is the mean.
    family: ClassVar[str]
    pymc_name: ClassVar[str] = ""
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

    def solutions(self, lams: Sequence[float], **options: Any) -> Solutions:
        self.require_proper()
        if self.problem.stated:
            return iter([self._stated_solution(**options)])
        return self._matching_solutions([self.at(lam).prior for lam in lams], **options)

    def _matching_solutions(self, priors: Sequence[PriorFamily], **options: Any) -> Solutions:
        from bayeslin._solvers import smooth_loss  # Loads numba.

        return smooth_loss.solutions(self, priors, **options)

    def _stated_solution(self, **options: Any) -> Solution[Coefficients]:
        prior, column_scale = self.joint_prior, self.problem.columns.column_scale
        refit = self.refit(prior.centres(column_scale), prior.on_intercept, **options)
        return refit(*prior.strengths(column_scale))

    def refit(self, centres: Floats, on_intercept: bool, **options: Any) -> stated.Refit:
        """The fit at any l1 and l2 around those centres, all by term and in the user's units."""
        return stated.ByNewton(
            stated.Shifted.of(self.problem, centres, on_intercept), self, options
        )

    @cached_property
    def _unpenalised_predictor(self) -> Any:
        """By row, from the best fit with only the terms that never have a penalty."""
        problem, prior = self.problem, self.at(1).joint_prior
        columns = prior.flat[prior.intercepts :]
        if not columns.any() or prior.flat.all():
            return self.null_predictor
        part = problem.unpenalised(columns, problem.fit_intercept and not prior.on_intercept)
        try:
            found = type(self)(part).solve()
        except BayeslinError as error:
            cause = str(error).rpartition(". ")[0] + "."
        else:
            if not (cause := found.ambiguity):
                return found.estimate.linear_predictor(part.X)
        raise BayeslinError(
            f"With no penalty or prior on {listing(part.terms)}, there is no estimate. {cause} "
            "Give more of those terms a penalty or a prior."
        )

    def estimate_notes(self, estimate: Coefficients) -> list[str]:
        prior, columns = self.joint_prior, self.problem.columns
        if not (prior.on_intercept and self.problem.width):
            return []
        l1, l2 = prior.strengths(columns.column_scale, self.sigma_in(estimate) or 1.0)
        l1[0] = l2[0] = 0
        try:
            free = self.refit(prior.centres(columns.column_scale), False)(l1, l2).estimate
        except BayeslinError:
            return []
        moves = np.abs(free.coef - estimate.coef) * columns.spread
        if moves.max() < 0.25 * max(np.abs(free.coef * columns.spread).max(), 0.1 * self._unit):
            return []
        place = int(moves.argmax())
        return [
            f"The intercept's prior moves '{self.problem.named()[place]}' from "
            f"{rounded(free.coef[place], 3)} to {rounded(estimate.coef[place], 3)}. The intercept "
            f"is the prediction where every column is 0, which without that prior is "
            f"{rounded(float(free.intercept or 0), 3)}. For a prior on the average row, centre the "
            "columns, as center(x) does in a formula."
        ]

    def require_proper(self) -> None:
        _ = self._unpenalised_predictor

    def held_out_losses(self, estimate: Coefficients, X: Floats, y: Floats) -> Floats:
        return np.asarray(self.loss(estimate.linear_predictor(X), y))

    def zeroing_penalty(self) -> float | None:
        problem, columns = self.problem, self.problem.columns
        penalised = problem.kept_factors > 0
        if not (problem.penalty.l1_ratio and penalised.any()):
            return None
        by_row = self.gradient(self._unpenalised_predictor, problem.y)
        gradient = sum(
            by_row[b] @ (problem.X[b] - columns.centre) for b in blocks(*problem.X.shape)
        )
        pulls = np.abs(gradient / columns.column_scale)[penalised] / problem.kept_factors[penalised]
        return float(pulls.max() / problem.penalty.l1_ratio or 1)

    # The Bayesian route.

    @property
    def working_scaling(self) -> Scaling:
        return self.scaling.uncentred() if self.joint_prior.on_intercept else self.scaling

    @cached_property
    def rows(self) -> Rows:
        """To be overridden if fewer rows can stand for them all."""
        problem, intercepts = self.problem, int(self.problem.fit_intercept)
        design, scaling = np.ones((problem.rows, intercepts + problem.width)), self.working_scaling
        for block in blocks(*design.shape):
            design[block, intercepts:] = scaling(problem.X[block])
        return Rows(design, problem.y)

    @property
    def posterior(self) -> LinearPosterior:
        if not (self.problem.fit_intercept or self.problem.width):
            raise BayeslinError("There is nothing to fit: no intercept and no column that varies.")
        prior, scaling = self.joint_prior, self.working_scaling
        return LinearPosterior(self.problem, self, prior, scaling, self.rows, self.sigma)

    def model(self) -> "pm.Model":
        from bayeslin._bayes.model import linear_model

        prior, column_scale = self.joint_prior, self.scaling.column_scale
        return linear_model(self.problem, self.distribution, prior, self.sigma, column_scale)

    def mode(self) -> Mode[Coefficients]:
        from bayeslin._bayes.linear_mode import Search
        from bayeslin._bayes.log_density import LogDensity
        from bayeslin._bayes.model import linear_summary_model

        posterior = self.posterior
        summary = linear_summary_model(posterior, self.distribution)
        return Search(posterior, LogDensity(summary)).run()

    def gaps_to_mode(
        self,
        density: "LogDensity",
        estimate: Coefficients,
        mode: Mode[Coefficients],
        prior_weights: Sequence[int],
    ) -> Iterator[float]:
        at_sigma = replace(estimate, sigma=estimate.sigma or mode.parameters.sigma)
        posterior = self.posterior.at(self.sigma_in(at_sigma))
        found = Gradients.of(density, posterior, self.point(at_sigma))
        # Sigma is sought to fewer digits than the coefficients, so it counts only if it is off.
        sigma_gap = found.sigma_gap if found.sigma_gap > TOLERANCE else 0
        for weight in prior_weights:
            target = found.newton_target(posterior.from_user(estimate), weight, bool(mode.tied))
            implied = self.agreement(estimate, posterior.to_user(target), mode.tied)
            yield max(implied.gap, implied.intercept_gap, sigma_gap)

    def model_rounding(self, mode: Mode[Coefficients]) -> tuple[float, float]:
        """The model adds up each row's linear predictor from the columns as they come."""
        found, sigma = mode.parameters, float(self.sigma_in(mode.parameters))
        posterior = self.posterior.at(sigma)
        coef, largest = (
            posterior.from_user(found),
            np.abs(self.scaling.centre) + self.scaling.spread,
        )
        error = EPS * (abs(float(found.intercept or 0)) + largest @ np.abs(found.coef) + self._unit)
        in_loss = error * np.linalg.norm(posterior.row_gradients(coef)) + error * sigma
        in_density = (in_loss + EPS * abs(posterior.objective(coef))) / sigma**2
        size = min(self.reference_size(found.coef * self.scaling.spread), sigma)
        return mode.attainable + float(error / size), float(in_density)

    @property
    def _strength_is_unknown(self) -> bool:
        """Whether the priors' weight against the rows depends on a parameter."""
        return self.problem.learn_lam or bool(self.problem.stated and self.sigma is None)

    def check_sampling(self, estimate: Coefficients, sampling: Sampling) -> None:
        posterior, noise = self.posterior, self.joint_prior.noise
        if not (posterior.sigma_moves_mode or noise._power):
            posterior.require_noise(posterior.from_user(estimate))
        flat = int(posterior.prior.flat.sum())
        if self.sigma is None and not noise._is_proper and self.problem.rows - flat <= noise._power:
            raise BayeslinError(
                f"With {count(flat, 'flat term')} and {count(self.problem.rows, 'row')}, nothing "
                "bounds sigma, so there is no posterior. Give sigma a proper prior or a value."
            )

    def caveats(self, estimate: Coefficients, draws: Coefficients, prob: float) -> list[str]:
        if draws.lam is None:
            return []
        own, (low, high) = self.problem.penalty.lam, interval(np.asarray(draws.lam), 0.99)
        if low / 3 <= own <= 3 * high:
            return []
        return [
            f"The learned penalty, about {rounded(np.median(draws.lam), 2)}, is far from the "
            f"estimate's, {rounded(own)}, so the estimate and the intervals describe different "
            "fits."
        ]

    def nuts(self, estimate: Coefficients, sampling: Sampling) -> Draws[Coefficients]:
        from bayeslin._bayes import linear_nuts, shrinkage_nuts  # Loads numba.

        if self._strength_is_unknown:
            return shrinkage_nuts.sample(Shrinkage.of(self.posterior), sampling)
        return linear_nuts.sample(self.posterior, self.posterior.from_user(estimate), sampling)

    # Rows, seen and unseen.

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

    def expected(self, X: Floats, draws: Coefficients) -> Floats:
        return np.asarray(self.inverse_link(draws.linear_predictor(X)))

    def fitted(self, X: Floats, estimate: Coefficients) -> Floats:
        return self.expected(X, estimate)

    def log_predictive(self, X: Floats, y: Floats, draws: Coefficients) -> Floats:
        return self.row_log_likelihood(draws.linear_predictor(X), y[:, None], self.sigma_in(draws))

    def log_likelihood(self, draws: Coefficients) -> Callable[[Any], Floats]:
        return lambda rows: self.log_predictive(self.problem.X[rows], self.problem.y[rows], draws)

    def log_prior(self, draws: Coefficients) -> Point:
        prior, sigma, free = self.joint_prior, self.sigma_in(draws), self.free_values(draws)
        tau, column_scale = free.get("tau", 1.0), self.scaling.column_scale
        found = prior.split(prior.log_density(draws.terms, sigma, column_scale, tau))
        if self.sigma is None:
            (name,) = prior.noise._free_values(sigma)
            found[name] = -prior.noise._penalty_at(sigma)[0]
        if prior.hyperprior:
            found["tau"] = -prior.hyperprior._penalty_at(tau)[0]
        return found

    def replicate(self, rows: Any, draws: Coefficients, rng: np.random.Generator) -> Floats:
        expected = self.inverse_link(draws.linear_predictor(self.problem.X[rows]))
        return self.simulate(expected, self.sigma_in(draws), rng).T

    # Words for a report.

    def formulas(self) -> tuple[str, str]:
        predictor = r"b + x_i \cdot w" if self.problem.fit_intercept else r"x_i \cdot w"
        likelihood = rf"{self.distribution_latex}, \quad m_i = {predictor}"
        return self.loss_latex + self.prior_words.penalty_latex, likelihood

    def change_words(
        self, response: str, middle: float, lower: float, upper: float
    ) -> tuple[str, str]:
        verb, numbers = "moves the linear predictor", np.array([middle, lower, upper])
        if self.ratio_name:
            verb, numbers = (
                f"multiplies {self._ratio_of(response)}",
                np.exp(np.minimum(numbers, 700)),
            )
        middle_text, low, high = (rounded(number, 3) for number in numbers)
        return f"{verb} by {middle_text}", f"{low} to {high}"

    def _ratio_of(self, response: str) -> str:
        return f"the expected '{response}'"

    def remarks(self) -> list[str]:
        if self.problem.stated:
            return ["Each term j, the intercept b among them, has its own centre and strengths."]
        sentences = ["The intercept b has a flat prior."] if self.problem.fit_intercept else []
        if self.has_sigma:
            sentences.append(f"σ is {self.sigma:g}." if self.sigma else "log σ has a flat prior.")
        return sentences
