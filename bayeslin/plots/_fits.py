"""Figures of what a model predicts, beside the data."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from bayeslin._comparison import summaries
from bayeslin._comparison.result import Comparison
from bayeslin.plots import _choosing as choosing
from bayeslin.plots import _style as style


@style.styled
def fit(comparison: Comparison, term: str | None = None) -> Figure:
    """The fit along one term, the others at their means, with credible and predictive bands."""
    record = choosing.record_of(comparison, "fit", terms=1)
    largest = int(np.argmax(summaries.importance(record)))
    place = largest if term is None else choosing.places(record, term, 1)[0]
    line, x, y = summaries.along(record, summaries.column_of(record, place))
    figure, share = style.canvas(3.6), style.percent(record.prob)
    axes = figure.subplots()
    axes.plot(x, y, **{**style.DOTS, "ms": 5}, color=style.GREY)
    credible = {**style.BAND, "alpha": 0.35}
    axes.fill_between(line.index, line["lower"], line["upper"], **credible)
    axes.plot(line.index, line["mean"], **style.POSTERIOR)
    axes.plot(line.index, line["estimate"], **style.ESTIMATE_LINE)
    entries = {"Estimate": style.ESTIMATE_LINE, "Posterior mean": style.POSTERIOR}
    entries[f"{share} for the expected value"] = credible
    if "pred_lower" in line:
        predictive = {**style.BAND, "alpha": 0.1}
        axes.fill_between(line.index, line["pred_lower"], line["pred_upper"], **predictive)
        entries[f"{share} for a new row"] = predictive
        adjusted = ", adjusted" if record.problem.width > 1 and record.likelihood.has_sigma else ""
        axes.set_ylabel(style.label(record.source.response, 24) + adjusted)
    else:
        axes.set_ylabel(f"Probability of {style.label(record.problem.classes[1], 18)}")
    axes.set_xlabel(style.label(record.table.index[place], 50))
    style.legend(figure, entries, 2 if len(entries) == 4 else 3)
    return figure


@style.styled
def predictive_check(comparison: Comparison) -> Figure:
    """The response's distribution beside data sets simulated from the posterior."""
    from arviz_plots import plot_ppc_dist

    record = choosing.record_of(comparison, "predictive_check")
    observed, simulated = summaries.replicates(record)
    groups = {
        "observed_data": xr.Dataset({"y": ("row", observed)}),
        "posterior_predictive": xr.Dataset(
            {"y": (("draw", "row"), simulated)}, {"draw": range(len(simulated))}
        ),
    }
    collection = style.by_arviz(
        plot_ppc_dist,
        xr.DataTree.from_dict(groups),
        3.0,
        kind="kde" if np.ptp(observed) else "ecdf",
        sample_dims="draw",
        num_samples=len(simulated),
        visuals={
            "title": False,
            "predictive_dist": {"color": style.BLUE, "alpha": 0.3, "width": 0.8},
            "observed_dist": {"color": style.INK, "width": 2},
        },
    )
    figure = collection.get_viz("figure")
    (axes,) = figure.axes
    axes.yaxis.set_visible(True)
    axes.set(xlabel=style.label(record.source.response, 50), ylabel="Density", yticks=[])
    entries = {
        "Observed": {"color": style.INK, "lw": 2},
        "Simulated from the posterior": style.POSTERIOR,
    }
    style.legend(figure, entries)
    return figure
