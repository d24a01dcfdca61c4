"""Each row under the posterior that did not see it: by importance sampling or a refit.

A row with a frequency is left out once, and one with a relative weight is left out whole.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_expit, logsumexp

from bayeslin._comparison import sampling as samplers
from bayeslin._comparison.prediction import BLOCK
from bayeslin._comparison.record import Record
from bayeslin._core.arrays import Floats, Indices, Mask, blocks
from bayeslin._core.errors import BayeslinError
from bayeslin._core.problem import Problem
from bayeslin._core.progress import announce

# Pareto smoothing takes milliseconds a row, and matters only where a row has influence.
_SMOOTHED_ROWS = 1_000
_ROUGH_CELLS = 100_000_000
LEAST_DRAWS = 100
MOST_REFITS = 20
# Rows x terms past which each refit would take many seconds.
_REFIT_CELLS = 100_000
# A density that rests on this many draws is good to about 0.3 in its log.
_LEAST_WORTH = 10


@dataclass(frozen=True)
class Pointwise:
    elpd: Floats
    in_sample: Floats
    pareto_k: Floats
    # The row's expected response without it, as `Routes.expected` gives it.
    expected: Floats
    refitted: Mask
    draws: int
    method: str

    @property
    def good_k(self) -> float:
        return float(min(1 - 1 / np.log10(self.draws), 0.7))

    @property
    def influential(self) -> Mask:
        return self.pareto_k > self.good_k

    @property
    def unreliable(self) -> Mask:
        return self.influential & ~self.refitted


def score_weights(problem: Problem) -> Floats | None:
    """Return what multiplies each row's log density in a total. Relative weights average 1."""
    if problem.weights is None or not problem.has_relative_weights:
        return problem.weights
    return np.asarray(problem.weights / problem.weights.mean())


def pointwise(record: Record, refits: int = MOST_REFITS) -> Pointwise:
    """If no more than `refits` rows have a high Pareto k, or a formula exists, theirs are exact."""
    if refits not in record.leave_one_out:
        found = _by_importance_sampling(record)
        rows = np.flatnonzero(found.influential)
        is_wanted = refits > 0 and rows.size > 0 and record.problem.X.size <= _REFIT_CELLS
        if is_wanted and (rows.size <= refits or _by_formula(record, int(rows[0]))):
            found = _with_refits(record, found)
        record.leave_one_out[refits] = found
    return cast(Pointwise, record.leave_one_out[refits])


def _by_importance_sampling(record: Record) -> Pointwise:
    """No rows-by-draws array is ever whole."""
    announce(f"Estimating leave-one-out accuracy for {record.name}")
    rows, draws = record.problem.rows, record.sampling.chains * record.sampling.draws
    if draws < LEAST_DRAWS:
        raise BayeslinError(f"LOO needs at least {LEAST_DRAWS} draws in all. Take more draws.")
    method = "PSIS-LOO on every row, in blocks"
    if rows <= _SMOOTHED_ROWS:
        found, expected = _weigh(record, np.arange(rows), None)
    else:
        most = max(_ROUGH_CELLS // (rows * record.routes.cells_per_row), LEAST_DRAWS)
        found, expected = _weigh(record, np.arange(rows), most)
        chosen = np.argsort(-found[2])[:_SMOOTHED_ROWS]
        found[2] = np.nan
        found[:, chosen], expected[chosen] = _weigh(record, chosen, None)
        method = (
            f"PSIS-LOO on the {_SMOOTHED_ROWS:,} most influential rows, and plain importance "
            f"sampling on the rest with about {min(most, draws):,} draws, in blocks"
        )
    return Pointwise(found[0], found[1], found[2], expected, np.zeros(rows, bool), draws, method)


def _weigh(record: Record, rows: Indices, most: int | None) -> tuple[Floats, Floats]:
    """By row: elpd, the in-sample density and Pareto k (if thinned, the weights' spread)."""
    routes, draws = record.routes, record.chains.pooled(most)
    size, log_joint = len(routes.layout.column(draws)), routes.log_joint(draws)
    found, expected = np.empty((3, len(rows))), []
    for block in blocks(len(rows), size * routes.cells_per_row, BLOCK):
        # The weights undo what the posterior was multiplied by; the score is for the response.
        design, y = record.problem.design[rows[block]], record.problem.y[rows[block]]
        score = routes.log_predictive(design, y, draws)
        joint = log_joint(rows[block]) if log_joint else score
        if (shares := record.problem.left_out_weights) is not None:
            joint = joint * shares[rows[block], None]
        if most is None:
            log_weights, shape = zip(*map(_smoothed, joint), strict=True)
            weights, found[2, block] = np.exp(log_weights), shape
        else:
            weights = np.exp(joint.min(axis=1, keepdims=True) - joint)
            found[2, block] = joint.var(axis=1)
        weights /= weights.sum(axis=1, keepdims=True)
        peak = score.max(axis=1)
        density = np.exp(score - peak[:, None])
        held_out = np.einsum("ij,ij->i", weights, density)
        found[:2, block] = peak + np.log(np.maximum([held_out, density.mean(axis=1)], 1e-300))
        by_draw = routes.expected(design, draws)
        expected.append(np.einsum("ij,ij...->i...", weights, by_draw))
    return found, np.concatenate(expected)


def _smoothed(log_likelihood: Floats) -> tuple[Floats, float]:
    from arviz_stats.base import array_stats

    # A row that every draw all but predicts has equal weights, and no tail to fit.
    if np.ptp(log_likelihood) < 1e-2:
        return -log_likelihood - logsumexp(-log_likelihood), 0.0
    with np.errstate(all="ignore"):
        log_weights, shape = array_stats.psislw(log_likelihood)
    return log_weights, float(shape)


def _with_refits(record: Record, found: Pointwise) -> Pointwise:
    elpd, expected, refitted = found.elpd.copy(), found.expected.copy(), found.refitted.copy()
    for row in np.flatnonzero(found.influential):
        announce(f"Refitting {record.name} without each influential row")
        # Without the row there may be no posterior, and then its warning stands.
        with suppress(BayeslinError, np.linalg.LinAlgError):
            elpd[row], expected[row] = _left_out(record, int(row))
            refitted[row] = True
    method = found.method
    if refitted.any():
        method += "; exact refits where Pareto k is high"
    return replace(found, elpd=elpd, expected=expected, refitted=refitted, method=method)


def _by_formula(record: Record, row: int) -> tuple[float, Any] | None:
    if not record.sampling.learn_lam:
        with suppress(np.linalg.LinAlgError):
            return record.routes.left_out_exactly(row, record.estimate)
    return None


def _left_out(record: Record, row: int) -> tuple[float, Any]:
    """The row's log density and its expected response."""
    routes, X, y = record.routes, record.problem.design[[row]], record.problem.y[[row]]
    shares = record.problem.left_out_weights
    rest, estimate = _without(record, row)
    if exact := _by_formula(record, row):
        return exact
    how = replace(record.sampling, sampler="direct" if rest.direct else "nuts")
    samplers.check(rest, estimate, how)
    draws = samplers.draw(rest, estimate, how).chains.pooled()
    logs = routes.log_predictive(X, y, draws)[0]
    if routes.log_joint(draws) is None and (shares is None or shares[row] == 1):
        density, worth = _bridged(logs, routes.log_predictive(X, y, record.draws)[0])
    else:
        density = logsumexp(logs) - np.log(len(logs))
        worth = np.exp(2 * logsumexp(logs) - logsumexp(2 * logs))
    if worth < _LEAST_WORTH:
        raise BayeslinError("The row lies too far out for the draws to give its density.")
    return density, routes.expected(X, draws)[0].mean(axis=0)


def _bridged(without: Floats, given: Floats) -> tuple[float, float]:
    """Bridge sampling (Meng and Wong, 1996), and how many draws the two posteriors share.

    The row's density is the ratio of their normalising constants. A plain mean over the draws
    without the row would miss the tail that holds an outlier's density.
    """
    both = np.concatenate([without, given])
    density = brentq(
        lambda at: logsumexp(log_expit(without - at)) - logsumexp(log_expit(at - given)),
        both.min() - 1,
        both.max() + 1,
    )
    return float(density), float(expit(without - density).sum())


def _without(record: Record, row: int) -> tuple[Any, Any]:
    """Under the same prior, and so with the columns' sds as all the rows gave them."""
    problem, others = record.problem, np.arange(record.problem.rows) != row
    if (
        problem.weights is not None
        and problem.weights[row] > 1
        and not problem.has_relative_weights
    ):
        rest = replace(problem, weights=problem.weights - ~others)
    else:
        rest = problem.on_rows(others)
    loses_a_column = np.any(np.ptp(rest.X, axis=0) < np.minimum(np.ptp(problem.X, axis=0), 1e-300))
    if loses_a_column or (problem.classes and not rest.counts.all()):
        raise BayeslinError("Only this row shows one of the columns or classes.")
    routes = record.routes.on(rest)
    own_scale = record.routes.scaling.column_scale
    routes.scaling = replace(routes.scaling, column_scale=own_scale)
    if (solution := routes.solve()).ambiguity:
        raise BayeslinError(solution.ambiguity)
    return routes.for_sampling(record.sampling), solution.estimate
