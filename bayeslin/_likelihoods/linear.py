"""All that follows once a likelihood says how one row depends on its linear predictor."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayeslin._bayes.linear import LinearPosterior
from bayeslin._bayes.records import Draws, Mode, Point, Sampling
from bayeslin._bayes.scaling import Scaling
from bayeslin._bayes.shrinkage import Shrinkage
from bayeslin._bayes.support import Gradients
from bayeslin._core.arrays import EPS, Floats, Mask, blocks, interval
from bayeslin._core.design import Design
from bayeslin._core.errors import BayeslinError, count, listing, rounded
from bayeslin._core.parameters import Coefficients
from bayeslin._core.rows import Rows
from bayeslin._likelihoods.base import TOLERANCE
from bayeslin._likelihoods.convention import Convention
from bayeslin._likelihoods.linear_terms import LinearTerms
from bayeslin._priors.base import PriorFamily
from bayeslin._solvers import smooth_loss, stated
from bayeslin._solvers.solution import Solution

if TYPE_CHECKING:
    import pymc as pm

    from bayeslin._bayes.log_density import LogDensity

type Solutions = Iterator[Solution[Coefficients]]

# From here on, NUTS takes about a second.
_MANY_CELLS = 100_000


class LinearLikelihood(LinearTerms):
    """The abstract members are all that a new likelihood has to state.

    `loss` serves the solvers and `distribution` serves PyMC. Neither may be computed from the
    other, since their agreement is what a comparison tests. NUTS compiles `loss` and `gradient`
    with numba, so they may use only NumPy's elementwise functions.
    """

    reads_every_row = True
    figures: ClassVar[tuple[str, ...]] = ("contours", "fit")
    script = "linear"
    _posterior_kind: ClassVar[type[LinearPosterior]] = LinearPosterior
    # Its name in R, and that of its distribution in PyMC, whose first parameter is the mean.
    family: ClassVar[str]
    pymc_name: ClassVar[str] = ""
    # For reports, with m_i for the linear predictor: the summed loss and the distribution in
    # LaTeX, the distribution as a line of PyMC, and what that line takes y to be.
    loss_latex: ClassVar[str]
    distribution_latex: ClassVar[str]
    distribution_code: ClassVar[str]
    response_words: ClassVar[str] = "the response"
    # The error for a response that leaves even the intercept without an estimate.
    constant_words: ClassVar[str] = "The intercept has no estimate. Check the response."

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
    def distribution(name: str, linear_predictor: Any, sigma: Any, /, **options: Any) -> Any:
        """Add the observed variable to the PyMC model that is open.

        Here and below, any trials come in the place of sigma.
        """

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

    def total_loss(self, linear_predictors: Floats, y: Floats, weights: Any) -> Floats:
        """By draw, from draws by rows, which it may overwrite. The direct sampler's inner loop."""
        losses = self.loss(linear_predictors, y)
        return np.asarray(losses.sum(axis=1) if weights is None else losses @ weights)

    @staticmethod
    def falls_towards(y: Floats) -> Floats:
        """1 or -1 where a row's loss falls for ever as its linear predictor goes that way."""
        return np.zeros(len(y))

    def separation_words(self, columns: str, rows: Mask) -> str:
        """Why there is no maximum, given the columns that move those rows alone."""
        return f"{columns} can fit {self.problem.naming.where(rows)} ever better"

    def _escape(self, design: Floats, cost: Floats) -> tuple[Mask, Mask] | None:
        from bayeslin._solvers.separation import escape  # Loads scipy.optimize.

        return escape(design, self.falls_towards(self.problem.response), cost)

    def require_maximum(self, design: Floats) -> None:
        """Called when unpenalised Newton steps do not settle, to refuse with the cause."""
        problem, intercepts = self.problem, int(self.problem.fit_intercept)
        cost = np.pad(np.ones(problem.width), (intercepts, 0), constant_values=1e-6)
        if found := self._escape(design, cost):
            cause = self.separation_words(listing(problem.named(found[0][intercepts:])), found[1])
            raise BayeslinError(
                f"{cause}, so the likelihood has no maximum and a flat prior gives no posterior. "
                "Use a penalty (lam > 0)."
            )

    @staticmethod
    def convention(library: str, l1_ratio: float) -> Convention:
        """The call that "sklearn", "statsmodels" or "glmnet" offers for this model."""
        raise BayeslinError(f"This model's penalty has no translation to {library}.")

    # The point estimate.

    def rows_over(self, design: Floats, level: float = 0.0) -> Rows:
        return Rows.of(self, design, self.problem, level)

    @cached_property
    def _link_of_mean(self) -> Any:
        with np.errstate(divide="ignore"):
            return self.link(self.problem.mean(self.problem.response))

    @cached_property
    def null_predictor(self) -> Any:
        """The intercept of the best fit without coefficients, or 0 if there is none."""
        problem = self.problem
        if not (problem.fit_intercept and np.isfinite(self._link_of_mean)):
            return 0.0
        if problem.offset is None:
            return float(self._link_of_mean)
        level, rows = self._link_of_mean - problem.mean(problem.offset), self._bare_rows
        for _ in range(200):
            linear = level + problem.offset
            step = np.clip(rows.gradients(linear).sum() / rows.curvatures(linear).sum(), -1, 1)
            level -= step
            if abs(step) <= 1e-9 * (1 + abs(level)):
                break
        return float(level)

    @property
    def _bare_rows(self) -> Rows:
        return self.rows_over(self.problem.X[:, :0])

    def solutions(self, lams: Sequence[float], **options: Any) -> Solutions:
        self.require_proper()
        if self.problem.stated:
            return iter([self._stated_solution(**options)])
        return self._matching_solutions([self.at(lam).prior for lam in lams], **options)

    def _matching_solutions(self, priors: Sequence[PriorFamily], **options: Any) -> Solutions:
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
        if problem.fit_intercept and prior.flat[0] and not np.isfinite(self._link_of_mean).all():
            raise BayeslinError(self.constant_words)
        if not columns.any() or prior.flat.all():
            return self._bare_rows.predictor(np.empty(0)) + self.null_predictor
        part = problem.unpenalised(columns, problem.fit_intercept and not prior.on_intercept)
        try:
            found = type(self)(part).solve()
        except BayeslinError as error:
            cause = str(error).rpartition(". ")[0] + "."
        else:
            if not (cause := found.ambiguity):
                return part.design.linear_predictor(found.estimate)
        raise BayeslinError(
            f"With no penalty or prior on {listing(part.terms)}, there is no estimate. {cause} "
            "Give more of those terms a penalty or a prior."
        )

    def estimate_notes(self, estimate: Coefficients) -> list[str]:
        if not (self.problem.stated and self.joint_prior.on_intercept and self.problem.width):
            return []
        prior, columns = self.joint_prior, self.problem.columns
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

    def held_out_losses(self, estimate: Coefficients, design: Design, y: Floats) -> Floats:
        return np.asarray(self.loss(design.linear_predictor(estimate), y))

    def zeroing_penalty(self) -> float | None:
        problem, columns = self.problem, self.problem.columns
        penalised = problem.kept_factors > 0
        if not (problem.penalty.l1_ratio and penalised.any()):
            return None
        by_row, parts = (
            self._bare_rows.gradients(self._unpenalised_predictor),
            blocks(*problem.X.shape),
        )
        gradient = sum(by_row[part].T @ (problem.X[part] - columns.centre) for part in parts)
        pulls = np.abs(gradient / columns.column_scale)[..., penalised]
        pulls /= problem.scaled_factors[penalised]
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
        return self.rows_over(design, self._level)

    @property
    def _level(self) -> float:
        return float(self.null_predictor)

    @property
    def posterior(self) -> LinearPosterior:
        if not (self.problem.fit_intercept or self.problem.width):
            raise BayeslinError("There is nothing to fit: no intercept and no column that varies.")
        prior, scaling = self.joint_prior, self.working_scaling
        rows = self.rows.centred_on(prior.flat)
        return self._posterior_kind(self.problem, prior, scaling, rows, self.sigma)

    def model(self) -> "pm.Model":
        from bayeslin._bayes.model import linear_model

        prior, column_scale = self.joint_prior, self.scaling.column_scale
        return linear_model(
            self.problem, self.distribution, prior, self.sigma, column_scale, self.parameters
        )

    def mode(self) -> Mode[Coefficients]:
        from bayeslin._bayes.linear_mode import Search
        from bayeslin._bayes.log_density import LogDensity
        from bayeslin._bayes.model import linear_summary_model

        posterior = self.posterior
        summary = linear_summary_model(posterior, self.distribution, self.parameters)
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
        offset = 0 if self.problem.offset is None else np.abs(self.problem.offset).max()
        parts = np.abs(found.terms) @ posterior.prior.padded(largest)
        error = EPS * (np.max(parts) + offset + self._unit)
        in_loss = error * np.linalg.norm(posterior.row_gradients(coef)) + error * sigma
        in_density = (in_loss + posterior.loss_rounding(coef)) / sigma**2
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
        rows, way_out = count(self.problem.count, "row"), "Give sigma a proper prior or a value."
        if self.problem.count < self.problem.rows and not self.problem.has_relative_weights:
            rows = f"frequencies that add up to {rows}"
            way_out = "If the weights are not counts of rows, give weights_are='relative'."
        if (
            self.sigma is None
            and not noise._is_proper
            and self.problem.count - flat <= noise._power
        ):
            raise BayeslinError(
                f"With {count(flat, 'flat term')} and {rows}, nothing bounds sigma, so there is no "
                f"posterior. {way_out}"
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

    @property
    def has_direct(self) -> bool:
        return not self._strength_is_unknown

    def direct(self, estimate: Coefficients, sampling: Sampling) -> Draws[Coefficients]:
        from bayeslin._bayes import independence

        return independence.sample(self.posterior, self.posterior.from_user(estimate), sampling)

    @property
    def slows_nuts(self) -> str:
        cells = self.problem.rows * self.problem.width * self.cells_per_row
        return (
            f"each of its steps reads {self.problem.rows:,} rows of {self.problem.width:,} terms"
        ) * (cells >= _MANY_CELLS)

    # Rows, seen and unseen.

    def other_parameter(self, design: Design, draws: Coefficients) -> Any:
        return self.sigma_in(draws) if design.trials is None else design.trials[:, None]

    def predict(
        self, design: Design, estimate: Coefficients, draws: Coefficients, prob: float, seed: int
    ) -> Mapping[str, Any]:
        expected = self.expected(design, draws)
        point, mean = self.fitted(design, estimate), expected.mean(axis=1)
        lower, upper = interval(expected, prob, axis=1)
        columns = {"estimate": point, "mean": mean, "lower": lower, "upper": upper}
        if not self.has_classes and self.problem.trials is None:
            ends = self.predictive_interval(expected, self.sigma_in(draws), prob, seed)
            columns["pred_lower"], columns["pred_upper"] = ends
        return columns

    def predictive_interval(self, expected: Floats, sigma: Any, prob: float, seed: int) -> Floats:
        """Its two ends by row, from the expected response by row and draw."""
        return interval(self.simulate(expected, sigma, np.random.default_rng(seed)), prob, axis=1)

    def scaled_residuals(self, expected: Floats, sigma: float | None) -> Floats:
        """For the problem's rows, on a scale where the model makes them standard normal."""
        misses = self.problem.y - expected
        return np.asarray(misses / (sigma or np.sqrt(self.problem.mean(misses**2))))

    @staticmethod
    def moved(y: Floats, fitted: Floats, target: Floats) -> Floats | None:
        """Responses as they would be if their means were `target`, where that can be said."""
        return None

    def expected(self, design: Design, draws: Coefficients) -> Floats:
        return np.asarray(self.inverse_link(design.linear_predictor(draws)))

    def fitted(self, design: Design, estimate: Coefficients) -> Floats:
        return self.expected(design, estimate)

    def log_predictive(self, design: Design, y: Floats, draws: Coefficients) -> Floats:
        other = self.other_parameter(design, draws)
        return self.row_log_likelihood(design.linear_predictor(draws), y[:, None], other)

    def log_likelihood(self, draws: Coefficients) -> Callable[[Any], Floats]:
        problem = self.problem
        return lambda rows: self.log_predictive(problem.design[rows], problem.y[rows], draws)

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
        design = self.problem.design[rows]
        return self.simulate(
            self.expected(design, draws), self.other_parameter(design, draws), rng
        ).T

    # Words for a report.

    def formulas(self) -> tuple[str, str]:
        predictor = r"b + x_i \cdot w" if self.problem.fit_intercept else r"x_i \cdot w"
        if self.problem.offset is not None:
            predictor = f"o_i + {predictor}"
        likelihood = rf"{self.distribution_latex}, \quad m_i = {predictor}"
        return self._weighted_latex + self.prior_words.penalty_latex, likelihood

    @property
    def _weighted_latex(self) -> str:
        if self.problem.row_weights is None:
            return self.loss_latex
        return self.loss_latex.replace(r"\sum_i", r"\sum_i u_i", 1)

    def change_words(
        self, response: str, middle: float, lower: float, upper: float
    ) -> tuple[str, str]:
        verb, numbers = "moves the linear predictor", np.array([middle, lower, upper])
        if self.ratio_name:
            verb, numbers = (
                f"multiplies {self._ratio_of(response)}",
                np.exp(np.minimum(numbers, 700)),
            )
        digits = next((n for n in (3, 4, 5) if len({rounded(x, n) for x in numbers}) == 3), 3)
        middle_text, low, high = (rounded(number, digits) for number in numbers)
        return f"{verb} by {middle_text}", f"{low} to {high}"

    def _ratio_of(self, response: str) -> str:
        return f"the expected '{response}'"

    def remarks(self) -> list[str]:
        sentences = []
        if self.problem.row_weights is not None:
            sentences.append("The weight u of a row multiplies its log-likelihood.")
        if self.problem.offset is not None:
            sentences.append("The offset o has no coefficient.")
        if self.problem.stated:
            own = "Each term j, the intercept b among them, has its own centre and strengths."
            return [*sentences, own]
        sentences += ["The intercept b has a flat prior."] if self.problem.fit_intercept else []
        if self.has_sigma:
            sentences.append(f"σ is {self.sigma:g}." if self.sigma else "log σ has a flat prior.")
        return sentences
