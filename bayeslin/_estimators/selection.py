"""Choosing a penalty by held-out error or by marginal likelihood."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._core.arrays import Floats, Indices
from bayeslin._core.errors import BayeslinError, listing, rounded
from bayeslin._core.problem import Problem
from bayeslin._core.progress import announce
from bayeslin._likelihoods.base import Likelihood

FOLDS = 10
GRID_SIZE = 50

type Folds = list[tuple[Indices, Indices]]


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


@dataclass(frozen=True)
class Choice:
    lam: float
    # How the penalty was tuned on these rows; empty if it was given.
    method: str = ""
    notes: tuple[str, ...] = ()
    curve: dict[str, Floats] | None = None


def grid(likelihood: Likelihood[Any], size: int = GRID_SIZE) -> Floats:
    """Penalties from one that leaves next to nothing down to one that does next to nothing."""
    problem = likelihood.problem
    if not problem.width:
        return np.geomspace(1e3, 1e-3, size)
    if largest := likelihood.zeroing_penalty():
        depth = 1e-4 if problem.rows > problem.width else 1e-2
        return np.geomspace(largest, largest * depth, size)
    squares = problem.rows * problem.columns.penalty_scale**-2
    return np.geomspace(100 * squares.sum(), 1e-2 * squares.min() / problem.rows, size)


def held_out(likelihood: Likelihood[Any], lams: Floats, cv: Any = None, seed: Any = 0) -> Curve:
    """Mean squared error or log-loss on rows that the fit did not see."""
    problem = likelihood.problem
    if problem.rows < 3:
        raise BayeslinError(
            f"Cross-validation needs at least 3 rows, and there are n_samples={problem.rows}. "
            "Give lam a number."
        )
    # Leaving a row out changes the columns' sds, so the shortcut is exact only unscaled.
    unscaled = cv is None and not problem.standardize and lams.min() > 0
    if unscaled and (spectrum := likelihood.spectrum()):
        error, se = spectrum.leave_one_out(problem, lams)
        return Curve(lams, error, se, "exact leave-one-out cross-validation")
    folds = _folds(problem, cv, seed)
    errors = np.empty((len(folds), len(lams)))
    for number, (train, test) in enumerate(folds):
        announce(f"Cross-validating, fold {number + 1} of {len(folds)}")
        fold = type(likelihood)(problem.subset(train))
        X, y = problem.X[test][:, fold.problem.kept], problem.y[test]
        errors[number] = [
            fold.held_out_losses(solution.estimate, X, y).mean()
            for solution in fold.solutions(list(lams))
        ]
        del fold  # Or two copies of the data would be alive at once.
    se = errors.std(axis=0, ddof=min(len(folds) - 1, 1)) / np.sqrt(len(folds))
    return Curve(lams, errors.mean(axis=0), se, f"{len(folds)}-fold cross-validation")


def _folds(problem: Problem, cv: Any, seed: Any) -> Folds:
    from sklearn.model_selection import KFold, StratifiedKFold, check_cv

    most = problem.rows
    if problem.classes:
        most = int(problem.counts.min())
        if most < 2:
            single = [problem.classes[k] for k in np.flatnonzero(problem.counts < 2)]
            raise BayeslinError(
                f"Cross-validation needs two rows of each class, and {listing(single)} has one. "
                "Give lam a number."
            )
    try:
        if cv is None or isinstance(cv, int | np.integer):
            splitter = StratifiedKFold if problem.classes else KFold
            cv = splitter(min(FOLDS, most) if cv is None else cv, shuffle=True, random_state=seed)
        folds = list(check_cv(cv).split(problem.X, problem.y))
    except (ValueError, TypeError) as error:
        raise BayeslinError(f"cv cannot split these rows: {error}") from error
    if problem.classes and any(
        len(np.unique(problem.y[train])) < len(problem.classes) for train, _ in folds
    ):
        raise BayeslinError("cv leaves a class out of a training fold. Use stratified folds.")
    return folds


def by_cross_validation(likelihood: Likelihood[Any], rule: str, cv: Any, seed: Any) -> Choice:
    curve = held_out(likelihood, grid(likelihood), cv, seed)
    lam, method = curve.best, curve.method
    if rule == "cv-1se":
        lam, method = curve.one_se, f"{method} with the one-standard-error rule"
    return Choice(
        lam,
        method,
        edge_notes(lam, curve.lams),
        {"lam": curve.lams, "error": curve.error, "se": curve.se},
    )


def by_evidence(likelihood: Likelihood[Any]) -> Choice:
    from scipy.optimize import minimize_scalar

    problem, spectrum = likelihood.problem, likelihood.spectrum()
    assert spectrum
    if problem.sigma is None and not spectrum.reduced.response.any():
        raise BayeslinError(
            f"The response is constant (n_samples={problem.rows}), so the evidence has no maximum. "
            "Give lam a number."
        )
    lams = grid(likelihood)
    evidence = np.array([spectrum.log_evidence(problem, lam) for lam in lams])
    best = int(evidence.argmax())
    lam = float(lams[best])
    if 0 < best < len(lams) - 1:
        peak = minimize_scalar(
            lambda log_lam: -spectrum.log_evidence(problem, np.exp(log_lam)),
            bounds=np.log(lams[[best + 1, best - 1]]),
            options={"xatol": 1e-9},
        )
        lam = float(np.exp(peak.x))
    curve = {"lam": lams, "log_evidence": evidence}
    return Choice(lam, "maximum marginal likelihood", edge_notes(lam, lams), curve)


def edge_notes(lam: float, lams: Floats) -> tuple[str, ...]:
    if len(lams) < 2 or lams.min() < lam < lams.max():
        return ()
    if lam == lams.max():
        end, reading = "largest", "The columns may predict nothing, or a larger one may do better."
    else:
        end, reading = "smallest", "A smaller one, or none at all, may predict as well or better."
    return (
        f"The chosen penalty, {rounded(lam)}, is the {end} tried, at the edge of the grid. "
        + reading,
    )
