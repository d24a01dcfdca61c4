"""What a family states, and what it gets without stating it.

With m for a row's linear predictor and s for the family's scalar, the row's log-likelihood is

    -trials * loss(m, y / trials, s) / s ** dispersion_power + log_constant(y, s).

A penalty is added to the loss. For Normal rows the loss is half the squared residual, s is sigma,
and the dispersion is sigma^2.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from bayeslin._core.arrays import Floats, interval
from bayeslin._core.errors import BayeslinError, rounded
from bayeslin._core.parameters import Coefficients
from bayeslin._core.problem import Problem
from bayeslin._families.convention import Convention

# Whole numbers with up to this many values may be class codes.
_MOST_CODES = 10


def may_be_codes(values: Floats, counts: Any) -> bool:
    """Say whether a response's distinct numbers, seen that many times each, may name classes."""
    is_whole = 2 < len(values) <= _MOST_CODES and not np.any(values % 1)
    return bool(is_whole and np.median(counts) >= 5)


class ResponseKind:
    """What any model can say of its response, even LDA, which has no linear predictor."""

    # What the model is called in messages.
    noun: ClassVar[str]
    # The record that holds its estimate and its draws.
    parameters: ClassVar[type[Any]] = Coefficients
    # The name of its positive scalar, such as "sigma"; empty if it has none.
    scalar: ClassVar[str] = ""
    # The scalar to this power is the dispersion, which divides the loss in the log-likelihood.
    dispersion_power: ClassVar[float] = 0
    has_classes: ClassVar[bool] = False
    has_counts: ClassVar[bool] = False
    # Whether the loss is half the squared residual. The link is then the identity, the estimate has
    # closed forms, and p + 1 rows can stand for all of them.
    is_least_squares: ClassVar[bool] = False
    # What the weights are if the response is a ratio of a count to them: "trials" or "offset".
    denominator_role: ClassVar[str] = ""
    # Why it takes no offset; empty if it takes one.
    no_offset: ClassVar[str] = ""
    # For reports: the name of a coefficient's exponential, such as "odds ratio"; what is measured on
    # held-out rows; and the functions of `plots` that suit this response.
    ratio_name: ClassVar[str] = ""
    held_out_loss: ClassVar[str] = "log-loss"
    figures: ClassVar[tuple[str, ...]] = ("contours", "fit")

    def suits(self, values: Floats, counts: Any, is_text: bool) -> bool:
        """Say whether the command fits this unasked, given a response's distinct values."""
        return False

    def is_called_for(self, problem: Problem) -> bool:
        """Say whether this takes over from an estimator's usual family."""
        return False

    def check_response(self, problem: Problem) -> None:
        """Refuse values that the model cannot give."""

    def fit_notes(self, problem: Problem, estimate: Any, solve: Callable[..., Any]) -> list[str]:
        """Return any signs that the model does not suit the rows. `solve` fits another problem."""
        return []

    def relative_weight_unit(self, problem: Problem, weights: Floats) -> float:
        """Return the relative weight that counts as one row.

        Unequal weights make an estimate more variable. With this unit the rows count as Kish's
        effective sample size, sum(u)^2 / sum(u^2), which widens the intervals to match.
        """
        trials = 1 if problem.trials is None else problem.trials
        return float(np.average(weights, weights=weights * trials))

    def convention(self, library: str, l1_ratio: float) -> Convention:
        """Return the call that "sklearn", "statsmodels" or "glmnet" offers for this model."""
        raise BayeslinError(f"This model's penalty has no translation to {library}.")

    def change_words(self, problem: Problem, response: str, change: Floats) -> tuple[str, str]:
        """Say what a change in the linear predictor does to the response, and give its interval.

        `change` holds the median, and the lower and upper ends of the interval.
        """
        verb = "moves the linear predictor"
        if self.ratio_name:
            verb = f"multiplies {self._ratio_subject(problem, response)}"
            change = np.exp(np.minimum(change, 700))
        digits = next((n for n in (3, 4, 5) if len({rounded(x, n) for x in change}) == 3), 3)
        middle, low, high = (rounded(number, digits) for number in change)
        return f"{verb} by {middle}", f"{low} to {high}"

    def _ratio_subject(self, problem: Problem, response: str) -> str:
        return f"the expected '{response}'"


class Family(ResponseKind, ABC):
    """How one row depends on its linear predictor. A new family states the abstract members.

    `loss` serves the solvers and `distribution` serves PyMC. Neither may be computed from the
    other, since their agreement is what a comparison tests. NUTS compiles `loss` and `gradient`
    with numba, so they may use only NumPy's elementwise functions.

    Where a method takes `*others`, those are the scalar if the family has one, and then any trials.
    """

    # Its name in R, and that of its distribution in PyMC, whose first parameter is the mean.
    name: ClassVar[str]
    pymc_name: ClassVar[str] = ""
    # Whether the loss itself depends on the scalar, and not only the dispersion that divides it.
    loss_uses_scalar: ClassVar[bool] = False
    # For reports, with m_i for the linear predictor: the summed loss and the distribution in LaTeX,
    # the distribution as a line of PyMC, what that line takes y to be, and a remark on the symbols.
    loss_latex: ClassVar[str]
    distribution_latex: ClassVar[str]
    distribution_code: ClassVar[str]
    response_words: ClassVar[str] = "the response"
    remark: ClassVar[str] = ""
    # The error for a response that leaves even the intercept without an estimate.
    constant_words: ClassVar[str] = "The intercept has no estimate. Check the response."
    # Why the likelihood has no maximum, given the `columns` that move only the rows in `where`.
    separation_words: ClassVar[str] = "{columns} can fit {where} ever better"
    # From the mean response to the linear predictor, and back.
    link: Any
    inverse_link: Any

    @staticmethod
    @abstractmethod
    def loss(linear_predictor: Any, y: Any, scalar: Any) -> Any:
        """Return each row's loss. `scalar` is 1 if the family has none."""

    @staticmethod
    @abstractmethod
    def gradient(linear_predictor: Any, y: Any, scalar: Any) -> Any:
        """Return the loss's derivative in the linear predictor."""

    @staticmethod
    @abstractmethod
    def curvature(linear_predictor: Any, y: Any, scalar: Any) -> Any:
        """Return the loss's second derivative, or a stand-in for it that stays above 0."""

    @abstractmethod
    def distribution(self, name: str, linear_predictor: Any, *others: Any, **options: Any) -> Any:
        """Add the observed variable to the PyMC model that is open."""

    @abstractmethod
    def simulate(self, rng: np.random.Generator, mean: Floats, *others: Any) -> Floats:
        """Draw a response for each entry of `mean`."""

    def others(self, scalars: Mapping[str, Any], trials: Any) -> list[Any]:
        """Return the arguments that follow the linear predictor or the mean."""
        return [each for each in (scalars.get(self.scalar), trials) if each is not None]

    def log_likelihood(self, linear_predictor: Floats, y: Floats, scalars: Any, trials: Any) -> Any:
        """Return each row's log-likelihood with every constant, since models are ranked by it."""
        scalar, times = scalars.get(self.scalar, 1.0), 1 if trials is None else trials
        with np.errstate(over="ignore"):  # A wide prior can give any linear predictor.
            loss = np.minimum(times * self.loss(linear_predictor, y / times, scalar), 1e200)
        constant = self.log_constant(y, *self.others(scalars, trials))
        return constant - loss / scalar**self.dispersion_power

    def log_constant(self, y: Floats, *others: Any) -> Any:
        """Return the part of each row's log-likelihood that the linear predictor does not change."""
        return 0.0

    def total_loss(self, linear_predictors: Floats, y: Floats, weights: Any, scalar: Any) -> Floats:
        """Return each draw's summed loss. The input has shape (draws, rows), and may be overwritten.

        This is the direct sampler's inner loop, so a family may override it with a quicker one.
        """
        losses = self.loss(linear_predictors, y, scalar)
        return np.asarray(losses.sum(axis=1) if weights is None else losses @ weights)

    def deviance(self, linear_predictor: Floats, y: Floats, scalar: Any) -> Floats:
        """Return the loss by which cross-validation judges a held-out row, for one trial."""
        return np.asarray(self.loss(linear_predictor, y, scalar))

    def null_link(self, problem: Problem) -> Any:
        """Return the link of the mean response, which is infinite if the response is extreme."""
        with np.errstate(divide="ignore"):
            return self.link(problem.mean(problem.response))

    def falls_towards(self, y: Floats) -> Floats:
        """Return 1 or -1 where a row's loss falls for ever as its linear predictor goes that way."""
        return np.zeros(len(y))

    def separates(self, linear_predictor: Floats, y: Floats) -> bool:
        """Say whether the linear predictor puts every row in its own class."""
        return False

    def identified(self, values: Any, class_axis: int) -> Any:
        """Remove the part of some coefficients or linear predictors that no data could tell."""
        return values

    def shortest(self, terms: Floats, l1: Floats, l2: Floats) -> Floats:
        """Return the coefficients of least length that have the same fit and penalty as these."""
        return terms

    def interval_notes(self, problem: Problem, estimate: Coefficients) -> list[str]:
        """Return any signs that the posterior's intervals are too narrow."""
        return []

    def predictive_interval(self, expected: Floats, prob: float, seed: int, *others: Any) -> Floats:
        """Return the ends of each row's interval for a new response, with shape (2, rows).

        `expected` has shape (rows, draws).
        """
        return interval(self.simulate(np.random.default_rng(seed), expected, *others), prob, axis=1)

    def scaled_residuals(self, problem: Problem, expected: Floats, sigma: float | None) -> Floats:
        """Return the rows' residuals, on a scale where the model makes them standard normal."""
        residuals = problem.y - expected
        return np.asarray(residuals / (sigma or np.sqrt(problem.mean(residuals**2))))

    def partial_residuals(self, y: Floats, fitted: Floats, target: Floats) -> Floats | None:
        """Return y adjusted from the mean `fitted` to the mean `target`, or None if it cannot be."""
        return None
