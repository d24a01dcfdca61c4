"""The estimate, the posterior and the held-out error along the penalty."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslin._bayes.records import Sampling
from bayeslin._bayes.registry import posterior_of
from bayeslin._comparison import diagnostics, trees
from bayeslin._comparison.families import family_of, interval
from bayeslin._comparison.inputs import Inputs
from bayeslin._comparison.record import Record
from bayeslin._core import limits
from bayeslin._core.arrays import Floats, Values
from bayeslin._core.errors import BayeslinError, rounded, warn
from bayeslin._core.problem import Problem
from bayeslin._core.progress import announce
from bayeslin._estimators import selection
from bayeslin._solvers.registry import solver_for

_SUMMARIES = ("estimate", "mean", "lower", "upper")
_SLIDER_STOPS = 11
# Rows x terms past which sampling at every stop would take minutes.
_SLIDER_WORK = 150_000


@dataclass(frozen=True, eq=False)
class Path:
    """Results at each penalty, from the largest down.

    Attributes
    ----------
    lams
        The penalties.
    estimate, mean, lower, upper
        DataFrames with a row for each penalty and a column for each term.
    error
        By penalty: the held-out ``error`` and its ``se``, and for ridge the ``log_evidence``.
    method
        How the held-out error was measured.
    best, one_se
        The penalty with the least error, and the largest within one standard error of it.
    entry_order
        With an L1 penalty, the terms in the order in which they first leave zero.
    warnings
        Every caveat, as a sentence.
    """

    lams: Floats
    estimate: pd.DataFrame
    mean: pd.DataFrame
    lower: pd.DataFrame
    upper: pd.DataFrame
    error: pd.DataFrame
    method: str
    best: float
    one_se: float
    entry_order: list[str]
    warnings: list[str]
    _spreads: Floats
    _prob: float
    _loss: str

    @property
    def table(self) -> pd.DataFrame:
        """The four summaries in one DataFrame, indexed by penalty and term."""
        stacked = {name: getattr(self, name).stack() for name in _SUMMARIES}
        return pd.DataFrame(stacked)

    def __repr__(self) -> str:
        first, last = rounded(self.lams[0]), rounded(self.lams[-1])
        return (
            f"Path over {len(self.lams)} penalties from {first} to {last}. "
            f"By {self.method}, best = {rounded(self.best)} and one_se = {rounded(self.one_se)}."
        )


def path(
    est: Any,
    X: Any,
    y: Any,
    lams: Any = None,
    *,
    prob: float = 0.95,
    sampler: str | None = None,
    draws: int = 500,
    chains: int = 2,
    seed: int | None = None,
) -> Path:
    """Follow the estimate, the posterior and the held-out error along the penalty.

    `lams` defaults to the 50 penalties that ``lam="cv"`` tries; the estimator's own `lam` is
    not used. `sampler` defaults to "direct" where the model has one. Nothing is recompiled.
    """
    sampling = Sampling.checked(sampler or "nuts", draws, chains, seed)
    limits.check_probability(prob)
    inputs = Inputs.of(est, X, y)
    problem, settings = inputs.problem, inputs.estimator._settings()
    if "lam" not in inputs.estimator.get_params():
        raise BayeslinError("OLS has no penalty to follow. Use Ridge or Lasso.")
    lams = selection.grid(problem) if lams is None else _checked(lams)
    curve = selection.held_out(problem, lams, settings["cv"], settings["random_state"])
    found = follow(problem, lams, sampling, prob, prefer_direct=sampler is None)
    index = pd.Index(lams, name="lam")
    error = pd.DataFrame({"error": curve.error, "se": curve.se}, index)
    if selection.is_ridge(problem) and lams.min() > 0:
        error["log_evidence"] = selection.log_evidence(problem, lams)
    notes = [*inputs.source.notices, *problem.notes, *selection.edge_notes(curve.best, lams)]
    if rough := int(found["rough"].sum()):
        notes.append(f"The chains mixed poorly at {rough} of the penalties. Take more draws.")
    warn(notes)
    family = family_of(problem)
    return Path(
        lams,
        **{name: pd.DataFrame(found[name], index, family.row_names()) for name in _SUMMARIES},
        error=error,
        method=curve.method,
        best=curve.best,
        one_se=curve.one_se,
        entry_order=_entry_order(problem, lams) if problem.penalty.l1_ratio else [],
        warnings=notes,
        _spreads=family.spreads(),
        _prob=prob,
        _loss=family.loss,
    )


def _checked(lams: Any) -> Floats:
    values = np.ravel(lams).tolist()
    limits.check(len(values), limits.PENALTIES, "penalties", "Use a coarser grid.")
    if not values or not all(limits.is_number(value, 0, 1e100) for value in values):
        raise BayeslinError(f"lams must be numbers, each 0 or more, not {values[:6]}.")
    return np.unique(np.array(values, dtype=float))[::-1]


def follow(
    problem: Problem, lams: Floats, sampling: Sampling, prob: float, prefer_direct: bool
) -> Values:
    """Arrays with a row for each penalty."""
    family, posterior, rows = family_of(problem), posterior_of(problem), []
    solutions = solver_for(problem).solutions(problem, list(lams))
    for place, (lam, solution) in enumerate(zip(lams, solutions, strict=True), 1):
        if solution.ambiguity:
            raise BayeslinError(f"{solution.ambiguity} Leave 0 out of the penalties.")
        here = posterior.at(lam)
        direct = prefer_direct and here.has_direct
        draws = trees.draw(
            here, solution.values, replace(sampling, sampler="direct") if direct else sampling
        )
        announce(f"Following the penalty, {place} of {len(lams)}")
        chains, pooled = family.flat(draws.values), trees.pooled(draws.values)
        flat = chains.reshape(-1, chains.shape[-1])
        lower, upper = interval(flat, prob)
        rows.append(
            {
                "estimate": family.flat(solution.values),
                "mean": flat.mean(axis=0),
                "lower": lower,
                "upper": upper,
                "sigma": family.prior(pooled).sigma or 1.0,
                "rough": float(diagnostics.is_rough(chains, draws.stats)),
            }
        )
    return {"lam": lams, **{name: np.array([row[name] for row in rows]) for name in rows[0]}}


def _entry_order(problem: Problem, lams: Floats) -> list[str]:
    """Read from a finer grid, since several terms can enter between two penalties."""
    positive = lams[lams > 0]
    if not positive.size:
        return []
    fine = np.geomspace(selection.grid(problem)[0], positive[-1], 400)
    order: dict[str, None] = {}
    for solution in solver_for(problem).solutions(problem, list(fine)):
        size = np.abs(solution.values["coef"] * problem.columns.spread)
        names = problem.named()
        order |= dict.fromkeys(names[j] for j in np.argsort(-size)[: np.count_nonzero(size)])
    return list(order)


def slider(record: Record) -> Values:
    """A short path through the comparison's own penalty; empty if too costly or unpenalised."""
    if record.slider is None:
        record.slider = _slider(record) if _affordable(record.problem) else {}
    return record.slider


def _affordable(problem: Problem) -> bool:
    # Only the Bernoulli likelihood reads every row for every draw.
    rows = problem.rows if problem.likelihood == "bernoulli" else min(problem.rows, problem.width)
    small = 0 < rows * problem.width <= _SLIDER_WORK and problem.width <= 500
    return small and problem.penalty.lam > 0


def _slider(record: Record) -> Values:
    problem, lam = record.problem, record.problem.penalty.lam
    grid = selection.grid(problem)
    lams = np.geomspace(max(grid[0], lam), min(max(grid[-1], lam / 30), lam), _SLIDER_STOPS)
    here = np.argmin(np.abs(np.log(lams / lam)))
    lams[here] = lam
    sampling = replace(record.sampling, sampler="nuts", draws=500, chains=2)
    try:
        found = follow(problem, lams, sampling, record.prob, prefer_direct=True)
        curve = record.choice.curve or {}
        if "error" not in curve:
            wide = np.geomspace(max(grid[0], lam), min(grid[-1], lam), 30)
            held_out = selection.held_out(problem, wide)
            curve = {"lam": wide, "error": held_out.error, "se": held_out.se}
    except BayeslinError:  # Too few rows to hold any out, or a perfect fit at a small penalty.
        return {}
    # At its own penalty the page shows the comparison's own numbers.
    for name in _SUMMARIES:
        found[name][here] = record.table[name]
    found["sigma"][here] = record.family.prior(record.draws).sigma or 1.0
    return found | {f"curve_{name}": values for name, values in curve.items()}
