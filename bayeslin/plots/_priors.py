"""Figures of what a prior does, and of a penalty that was learned."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from bayeslin._comparison import paths, summaries
from bayeslin._comparison import sensitivity as prior_checks
from bayeslin._comparison.result import Comparison
from bayeslin._core.arrays import interval
from bayeslin._core.errors import BayeslinError, rounded
from bayeslin.plots import _choosing as choosing
from bayeslin.plots import _style as style

_DATA_SETS = 60
_OBSERVED: style.Look = {"color": style.INK, "lw": 2}


@style.styled
def learned_penalty(comparison: Comparison, *, ax: Any = None) -> Figure:
    """Plot the posterior of a learned `lam`, and mark the cross-validated value."""
    from arviz_stats.base import array_stats

    record = choosing.record_of(comparison, terms=1)
    if not record.sampling.learn_lam:
        raise BayeslinError("This figure needs a learned penalty: use lam='cv', or learn_lam=True.")
    grid, density, _ = array_stats.kde(np.log10(record.draws.scalars["lam"]), bw="scott")
    lams, (lower, upper) = 10**grid, interval(record.draws.scalars["lam"], record.prob)
    figure, axes = style.panel(ax, 3.2)
    axes.fill_between(lams, density, where=(lower <= lams) & (lams <= upper), **style.BAND)
    axes.plot(lams, density, **style.POSTERIOR)
    entries = {"Posterior": style.POSTERIOR, f"{style.percent(record.prob)} interval": style.BAND}
    validated, own = paths.cross_validated(record), record.problem.penalty.lam
    if validated:
        axes.axvline(validated, **style.MARK)
        entries[f"Cross-validated, {rounded(validated, 3)}"] = style.MARK
    if own and own != validated:
        axes.axvline(own, **style.ESTIMATE_LINE)
        entries[f"The estimate's, {rounded(own, 3)}"] = style.ESTIMATE_LINE
    axes.set(xscale="log", xlabel="Penalty, lam", ylabel="Density", yticks=[])
    steps = (1, 2, 5) if np.ptp(np.log10(axes.get_xlim())) < 2.5 else (1,)
    axes.xaxis.set_major_locator(LogLocator(subs=steps, numticks=7))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.set_ylim(0, None)
    style.legend(axes, entries)
    return figure


@style.styled
def prior_predictive(comparison: Comparison, *, ax: Any = None) -> Figure:
    """Plot the response beside data sets drawn from the prior, which must be proper.

    For classes it shows the share of the last one, and otherwise cumulative distributions.
    """
    record = choosing.record_of(comparison)
    rows, classes = summaries.sample_rows_by_weight(record, 500), record.problem.classes
    observed = record.problem.y[rows]
    simulated = prior_checks.prior_replicates(record, rows, 1_000 if classes else _DATA_SETS)
    figure, axes = style.panel(ax, 3.2)
    if classes:
        last = len(classes) - 1
        shares = (simulated == last).mean(axis=1)
        look: style.Look = {"color": style.GREEN, "alpha": 0.5, "lw": 0}
        axes.hist(shares, 20, range=(0, 1), histtype="stepfilled", **look)
        axes.axvline(np.mean(observed == last), **_OBSERVED)
        axes.set(
            xlabel=f"Share of rows that are {style.label(classes[last], 24)}", ylabel="Data sets"
        )
    else:
        simulated = np.sort(simulated)
        look, shares = {**style.PRIOR, "lw": 0.8}, np.linspace(0, 1, len(rows))
        axes.plot(simulated.T, shares, **look, alpha=0.35, rasterized=True)
        axes.plot(np.sort(observed), shares, **_OBSERVED)
        # A heavy-tailed prior's wildest data set would squeeze the rest into a line.
        ends = [np.quantile(simulated[:, 0], 0.05), np.quantile(simulated[:, -1], 0.95)]
        low, high = min(ends[0], observed.min()), max(ends[1], observed.max())
        axes.set_xlim(low - (high - low) / 20, high + (high - low) / 20)
        axes.set(xlabel=style.label(record.source.response, 50), ylabel="Share of rows below")
        style.few_ticks(axes.xaxis, 4)
    style.legend(axes, {"Observed": _OBSERVED, "Simulated from the prior": look})
    return figure


@style.styled
def sensitivity(comparison: Comparison, *, ax: Any = None) -> Figure:
    """Plot the most sensitive terms' power-scaling sensitivity to the prior and the likelihood."""
    record = choosing.record_of(comparison, terms=1)
    whole = prior_checks.of_leading_terms(record)
    if whole is None:
        whole = prior_checks.table(record)
    table = whole.iloc[summaries.largest_indices(whole["prior"].to_numpy() + 1e-300, 14)]
    figure, axes, heights = style.rows_panel(ax, [style.label(name, 24) for name in table.index])
    looks: dict[str, style.Look] = {
        "prior": {"color": style.GREEN, "marker": "o", "ms": 6, "ls": ""},
        "likelihood": {"color": style.GREY, "marker": "s", "ms": 5, "ls": "", "mfc": "none"},
    }
    axes.hlines(heights, 0, table[list(looks)].max(axis=1), color="#dddddd", lw=0.8, zorder=0)
    for name, look in looks.items():
        axes.plot(table[name], heights, **look, clip_on=False)
    axes.axvline(prior_checks.THRESHOLD, **style.MARK)
    note = f"\nThe {len(table)} most sensitive to the prior" if len(table) < len(whole) else ""
    axes.set(xlabel="Sensitivity" + note, xlim=(0, None))
    entries = {f"To the {name}": look for name, look in looks.items()}
    style.legend(axes, {**entries, "Threshold": style.MARK})
    return figure
