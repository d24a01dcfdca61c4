"""The posterior of a linear predictor in NumPy, for choosing coordinates and for the samplers.

    log density = -(loss(design @ (w - origin), response) + l1 |w| + l2 w^2 / 2) / sigma^2 + ...

`w` is over scaled columns and starts with any intercept. It is measured from the priors' centres,
so every kink is at 0. No verdict rests on this module: the mode is PyMC's, and the samplers'
densities are certified against PyMC's.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeslin._bayes.records import Point
from bayeslin._bayes.scaling import Scaling
from bayeslin._core.arrays import EPS, Floats, Indices, Mask
from bayeslin._core.elimination import Elimination
from bayeslin._core.errors import BayeslinError, listing
from bayeslin._core.parameters import Coefficients
from bayeslin._core.peaks import zero_of
from bayeslin._core.problem import Problem
from bayeslin._core.rows import Rows
from bayeslin._priors.joint import JointPrior

# The two routes divide a centre by their own measures of a column's sd, which differ this little.
CENTRE_ROUNDING = 1e-13


def at_centre(values: Floats, centres: Floats) -> Mask:
    return np.asarray(np.abs(values - centres) <= CENTRE_ROUNDING * np.abs(centres))


@dataclass(frozen=True, eq=False)
class LinearPosterior:
    problem: Problem
    prior: JointPrior
    scaling: Scaling
    rows: Rows
    # None if it is unknown, and 1 for a likelihood that has none.
    sigma: float | None
    # If it is unknown, the value at which l1 and l2 are taken. Only stated priors depend on it.
    held_sigma: float = 1.0

    def at(self, sigma: float) -> Self:
        return replace(self, held_sigma=sigma)

    @property
    def intercepts(self) -> int:
        return int(self.problem.fit_intercept)

    @property
    def size(self) -> int:
        return self.rows.size

    @cached_property
    def flat(self) -> Mask:
        return np.asarray(self.rows.by_entry(self.prior.flat))

    @cached_property
    def term_places(self) -> Indices:
        """For each entry, the column of its term; -1 for an intercept."""
        return np.asarray(self.rows.by_entry(np.arange(-self.intercepts, self.problem.width)))

    def split(self, coef: Any) -> Point:
        """By variable of the PyMC model, as its `logp` takes them."""
        return self.prior.split(coef)

    def joined(self, variables: Point) -> Floats:
        return self.prior.joined(variables)

    @property
    def prior_scale(self) -> Floats:
        return self.scaling.column_scale / self.scaling.spread

    @property
    def sigma_power(self) -> float:
        """The power of sigma that divides the density."""
        return float(self.problem.count + self.prior.sigma_powers.sum())

    @property
    def sigma_moves_mode(self) -> bool:
        return self.sigma is None and self.prior.sigma_moves_mode

    @cached_property
    def strengths(self) -> tuple[Floats, Floats]:
        l1, l2 = self.prior.strengths(self.prior_scale, self.sigma or self.held_sigma)
        return self.rows.by_entry(l1), self.rows.by_entry(l2)

    @cached_property
    def centres(self) -> Floats:
        """In the user's units. An intercept without a prior is measured from the rows' level."""
        centres = self.prior.centres(self.scaling.column_scale)
        if not self.prior.on_intercept:
            centres[: self.intercepts] = self.rows.level
        return centres

    @cached_property
    def origin(self) -> Floats:
        """Where every coefficient is zero in the user's units."""
        origin = -self.centres * self.prior.padded(self.scaling.spread)
        origin[: self.intercepts] += self.rows.level
        return np.asarray(self.rows.by_entry(origin))

    def linear_predictor(self, coef: Floats) -> Floats:
        """Over any leading axes."""
        return self.rows.predictor(coef - self.origin)

    def loss(self, coef: Floats) -> Any:
        return self.rows.losses(self.linear_predictor(coef)).sum(axis=-1)

    def objective(self, coef: Floats) -> Any:
        l1, l2 = self.strengths
        return self.loss(coef) + np.abs(coef) @ l1 + coef**2 @ l2 / 2

    def best_log_sigma(self, coef: Floats, penalised: bool = True) -> float:
        """For these coefficients. It leaves out the elastic net's normaliser."""
        (l1, l2), powers = self.prior.strengths(self.prior_scale), self.prior.penalty_powers
        loss, penalties = self.loss(coef), penalised * (l1 * np.abs(coef) + l2 * coef**2 / 2)

        def derivative(log_sigma: float) -> float:
            sigma = np.exp(log_sigma)
            rising = 2 * loss / sigma**2 + (powers * penalties) @ sigma**-powers
            return float(rising - self.sigma_power - self.prior.noise._penalty_at(sigma)[1])

        return zero_of(derivative)

    def row_gradients(self, coef: Floats) -> Floats:
        return self.rows.gradients(self.linear_predictor(coef))

    def gradient(self, coef: Floats) -> Floats:
        """Of the objective's smooth part."""
        return self.rows.gradient(self.row_gradients(coef)) + self.strengths[1] * coef

    def hessian_root(self, coef: Floats, chosen: Indices | slice = slice(None)) -> Floats:
        """A matrix A such that A'A is the loss's Hessian in the chosen coefficients."""
        return self.rows.root(self.rows.curvatures(self.linear_predictor(coef)), chosen)

    def for_nuts(self, centre: Floats, steps: Any = None) -> tuple[Floats, tuple[Any, ...]]:
        from bayeslin._bayes.nuts import packed_rows  # Loads numba.

        return packed_rows(self.rows, self.linear_predictor(centre), steps)

    def without_flat_terms(self) -> Elimination:
        """Normal rows as least squares in the terms that have a prior."""
        response = self.rows.response + self.rows.design @ self.origin
        return Elimination.of(self.rows.design, response, self.prior.flat)

    def predictor_rounding(self, coef: Floats) -> float:
        """The length of the rounding error in the rows' linear predictors or residuals."""
        # The response's last bits were lost before its level was taken off.
        size = abs(self.rows.level) + self.rows.unit + np.abs([coef, self.origin]).sum()
        return float(EPS * np.sqrt(self.rows.information) * size)

    def residual_length(self, coef: Floats) -> float:
        """As if each row were as many rows of unit weight and curvature as it is worth."""
        return float(np.linalg.norm(self.row_gradients(coef)) / np.sqrt(self.rows.worth))

    def loss_rounding(self, coef: Floats) -> float:
        """Rows' losses of either sign can cancel in their sum, and their errors do not."""
        sizes = np.abs(self.rows.losses(self.linear_predictor(coef))).sum()
        return float(EPS * (sizes + self.objective(coef) - self.loss(coef)))

    def gradient_rounding(self, coef: Floats) -> float:
        error = self.predictor_rounding(coef) + EPS * self.residual_length(coef)
        return float(16 * np.sqrt(self.rows.information) * error)

    def require_noise(self, coef: Floats) -> None:
        residual = np.sqrt(2 * self.objective(coef)) if self.sigma is None else np.inf
        if residual <= 30 * self.predictor_rounding(coef):
            raise self.perfect_fit(coef)

    def perfect_fit(self, coef: Floats) -> BayeslinError:
        cause = "Remove any column that copies the response"
        used = np.abs(coef - self.origin)[self.intercepts :] > 1e-6 * self.rows.unit
        if self.size >= self.problem.rows:
            cause = (
                f"{self.size} coefficients can pass through any {self.problem.rows} rows. Use "
                "fewer terms, such as a lower degree, or a penalty such as ridge"
            )
        elif used.sum() == 1:
            cause = f"Remove {listing(self.problem.named(used))}, which is the response again"
        return BayeslinError(
            "The fit is perfect, so the noise sd would be 0 and there is no posterior. "
            f"{cause}, or give sigma a value."
        )

    def to_user(self, coef: Floats, sigma: Any = None, tau: Any = None) -> Coefficients:
        """Over any leading axes."""
        terms = self.centres + self.rows.terms(coef) / self.prior.padded(self.scaling.spread)
        slopes = terms[..., self.intercepts :]
        intercept = terms[..., 0] - slopes @ self.scaling.centre if self.intercepts else None
        lam = None if tau is None else self.prior.lam(sigma, tau)
        return Coefficients(slopes, intercept, sigma if self.sigma is None else None, lam)

    def from_user(self, values: Coefficients) -> Floats:
        terms = np.array(values.terms)
        if self.intercepts:
            terms[..., 0] += values.coef @ self.scaling.centre
        held = self.prior.kinked & at_centre(terms, self.centres)
        distances = np.where(held, 0, terms - self.centres)
        return self.rows.entries(distances * self.prior.padded(self.scaling.spread))

    def gradient_from_user(self, by_variable: Point) -> Floats:
        """A gradient in the variables of the user's model, in these coordinates."""
        terms, first = self.rows.terms(self.joined(by_variable)), self.intercepts
        terms[..., first:] -= self.scaling.centre * terms[..., :first].sum(axis=-1, keepdims=True)
        return self.rows.entries(terms / self.prior.padded(self.scaling.spread))
