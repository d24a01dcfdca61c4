"""Rank models of one response by leave-one-out predictive density (PSIS-LOO)."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from bayeslin._comparison.prediction import BLOCK
from bayeslin._comparison.record import Record
from bayeslin._comparison.result import records_of
from bayeslin._core.arrays import Floats, Indices, blocks
from bayeslin._core.errors import BayeslinError, listing, warn
from bayeslin._core.progress import announce

# Pareto smoothing takes milliseconds a row, and matters only where a row has influence.
_SMOOTHED_ROWS = 1_000
_ROUGH_CELLS = 100_000_000
_LEAST_DRAWS = 100


@dataclass(frozen=True)
class Pointwise:
    elpd: Floats
    in_sample: Floats
    pareto_k: Floats
    draws: int
    method: str

    @property
    def good_k(self) -> float:
        return float(min(1 - 1 / np.log10(self.draws), 0.7))


def rank(comparisons: Any) -> pd.DataFrame:
    """ArviZ's LOO comparison of models of the same response and rows, the best first.

    Parameters
    ----------
    comparisons
        A list, or a dict from label to comparison.

    Returns
    -------
    pandas.DataFrame
        Beside ArviZ's columns (``elpd``, ``se``, ``elpd_diff``, its standard error ``dse``, ``p``
        and ``weight``) are ``max_k``, the largest Pareto k, and ``reliable``. ``attrs`` holds the
        ``warnings``, the ``method``, and by model the ``influential`` rows.

    Examples
    --------
    >>> results = [bl.compare(model, X, y, seed=1) for model in (bl.Ridge(1e6), bl.OLS())]
    >>> bl.rank(results).index.tolist()
    ['ols', 'ridge']
    """
    table = ranked(records_of(comparisons))
    warn(table.attrs["warnings"])
    return table


def same_response(first: Record, second: Record) -> bool:
    a, b = first.problem, second.problem
    if a.rows != b.rows or len(a.classes) != len(b.classes):
        return False
    if not a.classes:
        return bool(np.array_equal(a.y, b.y))
    names = [np.array([str(label) for label in each.classes])[each.labels] for each in (a, b)]
    return bool(np.array_equal(names[0], names[1]))


def ranked(records: dict[str, Record]) -> pd.DataFrame:
    from arviz_stats import compare

    (label, first), *others = records.items()
    for other_label, other in others:
        if bool(first.problem.classes) != bool(other.problem.classes):
            classifier, regression = (
                (label, other_label) if first.problem.classes else (other_label, label)
            )
            raise BayeslinError(
                f"'{classifier}' gives probabilities of classes and '{regression}' a density for a "
                "number, and LOO cannot rank one against the other, even for the same response. "
                "Rank classifiers (logistic regression, LDA) and regressions separately."
            )
        if not same_response(first, other):
            raise BayeslinError(
                f"'{label}' and '{other_label}' do not model the same response on the same rows, "
                "so LOO cannot rank them. Fit them to the same y, with the same rows dropped."
            )
    found = {label: pointwise(record) for label, record in records.items()}
    with warnings.catch_warnings(action="ignore"):  # Its warnings are reworded below.
        table = compare({name: _for_arviz(each) for name, each in found.items()}, round_to="none")
    table = table[["rank", "elpd", "se", "elpd_diff", "dse", "p", "weight"]].rename_axis("model")
    influential = {
        name: records[name].source.rows[each.pareto_k > each.good_k].tolist()
        for name, each in found.items()
    }
    table["max_k"] = [np.nanmax(found[name].pareto_k) for name in table.index]
    table["reliable"] = [not influential[name] for name in table.index]
    notes = [
        f"The ranking is unreliable for '{name}': Pareto k is above {found[name].good_k:.2g} in "
        f"row{'s' * (len(rows) > 1)} {listing(rows)}, where the posterior changes too much when "
        "the row is left out. Look at those rows, or use a larger penalty."
        for name, rows in influential.items()
        if rows
    ]
    if failed := [name for name, record in records.items() if record.verdict.word != "agrees"]:
        notes.append(
            f"The check did not pass for {listing(failed)}. Read the warnings there first."
        )
    if tuned := [name for name, record in records.items() if record.is_tuned]:
        notes.append(
            f"LOO is optimistic for {listing(tuned)}: the penalty was tuned on these same rows."
        )
    table.attrs = {"warnings": notes, "influential": influential, "method": found[label].method}
    return table


def _for_arviz(found: Pointwise) -> Any:
    from arviz_stats.utils import ELPDDataLOO

    rows = len(found.elpd)
    return ELPDDataLOO(
        elpd=found.elpd.sum(),
        se=float(np.sqrt(rows * found.elpd.var())),
        p=(found.in_sample - found.elpd).sum(),
        n_samples=found.draws,
        n_data_points=rows,
        scale="log",
        warning=False,
        good_k=found.good_k,
        elpd_i=xr.DataArray(found.elpd, dims="row"),
        pareto_k=xr.DataArray(np.nan_to_num(found.pareto_k), dims="row"),
    )


def pointwise(record: Record) -> Pointwise:
    """Each row's leave-one-out log density. No rows-by-draws array is ever whole."""
    announce(f"Estimating leave-one-out accuracy for {record.name}")
    rows, draws = record.problem.rows, record.sampling.chains * record.sampling.draws
    if draws < _LEAST_DRAWS:
        raise BayeslinError(f"LOO needs at least {_LEAST_DRAWS} draws in all. Take more draws.")
    found, chosen = np.full((3, rows), np.nan), np.arange(rows)
    method = "PSIS-LOO on every row, in blocks"
    if rows > _SMOOTHED_ROWS:
        most = max(_ROUGH_CELLS // (rows * record.likelihood.cells_per_row), _LEAST_DRAWS)
        found = _weigh(record, chosen, most)
        chosen = np.argsort(-found[2])[:_SMOOTHED_ROWS]
        found[2] = np.nan
        method = (
            f"PSIS-LOO on the {_SMOOTHED_ROWS:,} most influential rows, and plain importance "
            f"sampling on the rest with about {min(most, draws):,} draws, in blocks"
        )
    found[:, chosen] = _weigh(record, chosen, None)
    return Pointwise(found[0], found[1], found[2], draws, method)


def _weigh(record: Record, rows: Indices, most: int | None) -> Floats:
    """By row: elpd, the in-sample density, and Pareto k (or, if thinned, the weights' spread)."""
    likelihood, draws = record.likelihood, record.chains.pooled(most)
    size, log_likelihood = len(likelihood.column(draws)), likelihood.log_likelihood(draws)
    found = np.empty((3, len(rows)))
    for block in blocks(len(rows), size * likelihood.cells_per_row, BLOCK):
        # The weights undo what the posterior was multiplied by; the score is for the response.
        joint, score = log_likelihood(rows[block]), likelihood.log_score(rows[block], draws)
        score = joint if score is None else score
        if most is None:
            log_weights, shape = zip(*map(_smoothed, joint), strict=True)
            weights, found[2, block] = np.exp(log_weights), shape
        else:
            weights = np.exp(joint.min(axis=1, keepdims=True) - joint)
            found[2, block] = joint.var(axis=1)
        peak = score.max(axis=1)
        density = np.exp(score - peak[:, None])
        held_out = np.einsum("ij,ij->i", weights, density) / weights.sum(axis=1)
        found[:2, block] = peak + np.log(np.maximum([held_out, density.mean(axis=1)], 1e-300))
    return found


def _smoothed(log_likelihood: Floats) -> tuple[Floats, float]:
    from arviz_stats.base import array_stats

    # A row that every draw all but predicts has equal weights, and no tail to fit.
    if np.ptp(log_likelihood) < 1e-2:
        return -log_likelihood - logsumexp(-log_likelihood), 0.0
    with np.errstate(all="ignore"):
        log_weights, shape = array_stats.psislw(log_likelihood)
    return log_weights, float(shape)
