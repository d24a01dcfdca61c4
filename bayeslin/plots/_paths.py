"""The figure of the penalty path."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from bayeslin._comparison import paths, summaries
from bayeslin._comparison.paths import Path
from bayeslin._comparison.result import Comparison
from bayeslin._core.errors import BayeslinError
from bayeslin.plots import _choosing as choosing
from bayeslin.plots import _style as style

_ONE_SE: style.Look = {"color": style.GREY, "ls": "-.", "lw": 1}


@style.styled
def path(result: Path | Comparison, terms: Sequence[str] | None = None) -> Figure:
    """Plot the estimates and posterior bands along the penalty, above the held-out error.

    It takes the result of `bl.path`, or a comparison, for which it computes a short path.
    """
    if isinstance(result, Path):
        lams, curve = result.lams, (result.lams, result.error["error"], result.error["se"])
        by_summary = {name: getattr(result, name).to_numpy() for name in paths.SUMMARIES}
        names, prob, loss = list(result.estimate.columns), result._prob, result._loss
        sizes = (np.abs(by_summary["estimate"]) + np.abs(by_summary["mean"])).sum(
            axis=0
        ) * result._spreads
        chosen = (
            summaries.largest_indices(sizes, 4).tolist()
            if terms is None
            else choosing.places_among(dict(zip(names, range(len(names)), strict=True)), terms)
        )
        marks = {"Least error": (result.best, style.MARK), "One-SE rule": (result.one_se, _ONE_SE)}
    else:
        record = choosing.record_of(result, terms=1)
        if not (slider := paths.slider(record)):
            raise BayeslinError(
                "This model has no lam, or is tiny or large. Plot bl.path(...) instead."
            )
        lams, curve = slider.stops.lam, (slider.curve.lams, slider.curve.error, slider.curve.se)
        by_summary = {name: getattr(slider.stops, name) for name in paths.SUMMARIES}
        names, prob = list(record.layout.row_names()), record.prob
        loss = record.family.held_out_loss
        chosen, marks = choosing.places(record, terms, 4), {"Chosen": (result.lam, style.MARK)}
    upper = 0.7 + 1.3 * -(-len(chosen) // 2)
    figure = style.canvas(upper + 2.6)
    halves = figure.add_gridspec(2, height_ratios=[upper, 2])
    top, bottom = map(figure.add_subfigure, (halves[0], halves[1]))
    panels = style.panels(top, len(chosen))
    for axes, place in zip(panels, chosen, strict=True):
        axes.fill_between(
            lams, by_summary["lower"][:, place], by_summary["upper"][:, place], **style.BAND
        )
        axes.plot(lams, by_summary["mean"][:, place], **style.POSTERIOR)
        axes.plot(lams, by_summary["estimate"][:, place], **style.ESTIMATE_LINE)
        axes.axhline(0, **style.GUIDE)
        axes.set_title(style.label(names[place], 18))
        style.few_ticks(axes.yaxis)
    top.supylabel("Coefficient")
    errors = bottom.subplots()
    grid, error, se = map(np.asarray, curve)
    errors.fill_between(grid, error - se, error + se, color=style.GREY, alpha=0.25, lw=0)
    errors.plot(grid, error, color=style.INK, lw=1.4)
    errors.set(xlabel="Penalty, lam", ylabel="Held-out error", title=f"{loss.capitalize()} ± 1 SE")
    for axes in [*panels, errors]:
        if lams.min() > 0:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(numticks=5 if axes is errors else 3))
        else:
            axes.set_xscale("symlog", linthresh=lams[lams > 0].min(initial=lams.max() or 1))
        axes.minorticks_off()
        for lam, look in marks.values():
            axes.axvline(lam, **look)
    entries = {
        "Estimate": style.ESTIMATE_LINE,
        "Posterior mean": style.POSTERIOR,
        f"{style.percent(prob)} interval": style.BAND,
    }
    entries |= {name: look for name, (_, look) in marks.items()}
    style.legend(top, entries)
    return figure
