"""Choosing a penalty by held-out error or by marginal likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, rounded
from bayeslin._core.problem import Problem
from bayeslin._core.progress import announce
from bayeslin._estimators.folds import Folds, divisible, folds_of
from bayeslin._estimators.weights import is_frequency_table
from bayeslin._model.routes import Routes

GRID_SIZE = 50
# Each extension of the search goes this many times lower. Thirty leave no float64 digit to find.
_EXTENSION, _MOST_EXTENSIONS = 100, 30


@dataclass(frozen=True)
class Curve:
    """A loss at each penalty, from the largest penalty down."""

    lams: Floats
    error: Floats
    se: Floats
    method: str

    @property
    def best(self) -> float:
        return float(self.lams[np.argmin(self.error)])

    @property
    def one_se(self) -> float:
        """The largest penalty whose error is within one standard error of the least."""
        best = np.argmin(self.error)
        return float(self.lams[np.argmax(self.error <= self.error[best] + self.se[best])])

    @property
    def has_turned(self) -> bool:
        best = np.argmin(self.error)
        return bool(self.error[-1] > self.error[best] + self.se[best])

    def joined(self, lower: "Curve") -> "Curve":
        parts = zip(
            (self.lams, self.error, self.se), (lower.lams, lower.error, lower.se), strict=True
        )
        lams, error, se = map(np.concatenate, parts)
        return Curve(lams, error, se, self.method)


@dataclass(frozen=True)
class Choice:
    lam: float
    # How the penalty was tuned on these rows; empty if it was given.
    method: str = ""
    notes: tuple[str, ...] = ()
    curve: dict[str, Floats] | None = None


def grid(routes: Routes[Any]) -> Floats:
    """Penalties from one that leaves next to nothing down to one that frees every column."""
    problem = routes.problem
    penalised = problem.kept_factors > 0
    if not penalised.any():
        return np.geomspace(1e3, 1e-3, GRID_SIZE)
    scale, factors = problem.columns.penalty_scale[penalised], problem.scaled_factors[penalised]
    # Each column's size and its square, in units where its penalty is lam.
    sizes, squares = 1 / (factors * scale), 1 / (factors * scale**2)
    share, lightest_ridge = problem.penalty.l1_ratio, 1e-2 * squares.min()
    if not (largest := routes.zeroing_penalty()):
        return np.geomspace(100 * problem.count * squares.sum(), lightest_ridge, GRID_SIZE)
    depth = 1e-4 if problem.rows > problem.width else 1e-2
    # A column in smaller units enters that much later, and an L2 part ignores the units of y.
    smallest = depth * largest * sizes.min() / sizes.max()
    if share < 1:
        smallest = min(smallest, problem.count * lightest_ridge / (1 - share))
    size = min(1 + round((GRID_SIZE - 1) * np.log(smallest / largest) / np.log(depth)), 200)
    return np.geomspace(largest, smallest, size)


@dataclass
class Validation:
    """Mean squared error or log-loss on rows that the fit did not see."""

    routes: Routes[Any]
    cv: Any = None
    seed: Any = 0

    @cached_property
    def problem(self) -> Problem:
        return divisible(self.routes.problem, self.cv)

    @cached_property
    def counts_outcomes(self) -> bool:
        """Whether the weights count single outcomes, which are then held out one by one."""
        return self.problem is not self.routes.problem or is_frequency_table(self.problem)

    @cached_property
    def folds(self) -> Folds:
        return folds_of(self.problem, self.cv, self.seed, self.counts_outcomes)

    def curve(self, lams: Floats) -> Curve:
        routes, problem = self.routes, self.problem
        if (problem.count if self.counts_outcomes else problem.rows) < 3:
            raise BayeslinError(
                f"Cross-validation needs at least 3 rows, and there are n_samples={problem.rows}. "
                "Give lam a number."
            )
        # Leaving a row out changes the columns' sds, so the shortcut is exact only unscaled.
        unscaled = self.cv is None and not problem.standardize and lams.min() > 0
        if unscaled and problem.groups is None and (path := routes.ridge_path()):
            error, se = path.leave_one_out(lams, self.counts_outcomes)
            return Curve(lams, error, se, "exact leave-one-out cross-validation")
        routes.require_proper()
        errors = np.full((len(self.folds), len(lams)), np.nan)
        for number, (train, test) in enumerate(self.folds):
            announce(f"Cross-validating, fold {number + 1} of {len(errors)}")
            fold = routes.on(problem.subset(train.rows, train.weights))
            try:
                fold.require_proper()
            except BayeslinError:  # A rare treatment can fall in one class of a fold's rows.
                continue
            unseen = problem.on_rows(test.rows)
            if test.weights is not None:
                unseen = replace(unseen, weights=test.weights)
            design = replace(unseen.design, X=unseen.X[:, fold.problem.kept])
            errors[number] = [
                unseen.mean(fold.held_out_losses(solution.estimate, design, unseen.y))
                for solution in fold.solutions(list(lams))
            ]
            del fold  # Or two copies of the data would be alive at once.
        method, fitted = f"{len(errors)}-fold cross-validation", ~np.isnan(errors[:, 0])
        if problem.groups is not None:
            method += " by group"
        if 2 * fitted.sum() <= len(fitted):
            raise BayeslinError(
                "In most folds, the training rows cannot determine the unpenalised terms. Give lam "
                "a number, or use more folds."
            )
        if not fitted.all():
            method += f", without {np.sum(~fitted)} whose rows cannot fit the unpenalised terms"
        errors = errors[fitted]
        se = errors.std(axis=0, ddof=min(len(errors) - 1, 1)) / np.sqrt(len(errors))
        return Curve(lams, errors.mean(axis=0), se, method)

    def search(self) -> tuple[Curve, str]:
        """The curve, extended until it has turned or can tell no more; and then why it cannot."""
        return _extended(self.curve, grid(self.routes), self._exhausted)

    def _exhausted(self, curve: Curve) -> str:
        try:
            if _is_as_good_as_unpenalised(self.routes, curve):
                return "No penalty was needed: the fit is as good as unpenalised"
            obstacle = None
        except BayeslinError as error:
            obstacle = str(error).partition(", so ")[0].partition(". ")[0]
        perfect = 1e-20 if self.routes.family.is_least_squares else 1e-3
        if curve.error[-1] <= perfect * curve.error[0]:
            return "The held-out rows are predicted all but perfectly, so they cannot set a penalty"
        last_decade = curve.error[curve.lams <= 10 * curve.lams[-1]]
        if obstacle and (
            curve.best > curve.lams[-1] or np.ptp(last_decade) < 1e-3 * curve.error[-1]
        ):
            return (
                f"{obstacle}. So the data allow no unpenalised fit, and cannot say how large some "
                "coefficients are: state a prior, or give lam a number"
            )
        return ""


def _extended(
    measure: Callable[[Floats], Curve], lams: Floats, exhausted: Callable[[Curve], str]
) -> tuple[Curve, str]:
    curve = measure(lams)
    for _ in range(_MOST_EXTENSIONS):
        if curve.has_turned:
            return curve, ""
        if reason := exhausted(curve):
            return curve, reason
        lower = np.geomspace(curve.lams[-1], curve.lams[-1] / _EXTENSION, GRID_SIZE // 2)[1:]
        curve = curve.joined(measure(lower))
    return curve, "The error was still falling at the smallest penalty tried"


def _is_as_good_as_unpenalised(routes: Routes[Any], curve: Curve) -> bool:
    """Of the fit at the curve's end. If there is no unpenalised fit, an error says why."""
    problem = routes.problem
    if problem.width + problem.fit_intercept >= max(problem.count, problem.rows):
        raise BayeslinError("There are as many coefficients as rows, or more")
    solutions = list(routes.solutions([curve.lams[-1], 0.0]))
    losses = (routes.held_out_losses(s.estimate, problem.design, problem.y) for s in solutions)
    here, free = map(problem.mean, losses)
    # A twentieth of one row's loss, summed over all the rows, is far within chance.
    limit = 0.05 * free / max(problem.count, problem.rows) + 1e-20 * problem.y.var()
    return bool(abs(here - free) <= limit)


def by_cross_validation(routes: Routes[Any], rule: str, cv: Any, seed: Any) -> Choice:
    curve, reason = Validation(routes, cv, seed).search()
    lam, method = curve.best, curve.method
    if rule == "cv-1se":
        lam, method = curve.one_se, f"{method} with the one-standard-error rule"
    shown = {"lam": curve.lams, "error": curve.error, "se": curve.se}
    return Choice(lam, method, end_notes(lam, curve.lams, reason), shown)


def by_evidence(routes: Routes[Any]) -> Choice:
    from scipy.optimize import minimize_scalar

    problem, path = routes.problem, routes.ridge_path()
    if not problem.known_scalars and not path.reduced.response.any():
        raise BayeslinError(
            f"The response is constant (n_samples={problem.rows}), so the evidence has no maximum. "
            "Give lam a number."
        )

    def measure(lams: Floats) -> Curve:
        return Curve(
            lams, -path.log_evidence(lams), np.zeros(len(lams)), "maximum marginal likelihood"
        )

    def exhausted(curve: Curve) -> str:
        if curve.error[-2] - curve.error[-1] < 1e-6:
            return "A weaker penalty would not change the evidence"
        is_lost = curve.lams[-1] < 1e-24 * path.spectrum.singular.max() ** 2
        return "No penalty was needed: the fit is exact" if is_lost else ""

    curve, reason = _extended(measure, grid(routes), exhausted)
    lam, best = curve.best, int(curve.error.argmin())
    if 0 < best < len(curve.lams) - 1:
        peak = minimize_scalar(
            lambda log_lam: -path.log_evidence(np.exp(log_lam)),
            bounds=np.log(curve.lams[[best + 1, best - 1]]),
            options={"xatol": 1e-9},
        )
        lam = float(np.exp(peak.x))
    shown = {"lam": curve.lams, "log_evidence": -curve.error}
    return Choice(lam, curve.method, end_notes(lam, curve.lams, reason), shown)


def end_notes(lam: float, lams: Floats, reason: str = "") -> tuple[str, ...]:
    """For a choice at either end. `reason` is why a search stopped; given penalties have none."""
    if len(lams) < 2 or lams.min() < lam < lams.max():
        return ()
    if lam == lams.min() and reason:
        return (f"{reason}. The chosen penalty, {rounded(lam)}, is the smallest tried.",)
    if lam == lams.max():
        end, reading = "largest", "The columns may predict nothing, or a larger one may do better."
    else:
        end, reading = "smallest", "A smaller one, or none at all, may predict as well or better."
    return (
        f"The chosen penalty, {rounded(lam)}, is the {end} tried, at the edge of the grid. "
        + reading,
    )
