"""Draws as an ArviZ DataTree, and back."""

from typing import Any

import numpy as np
import xarray as xr

from bayeslin._bayes.records import Draws, Posterior, Sampling
from bayeslin._comparison.families import DIMS
from bayeslin._core.arrays import Values
from bayeslin._core.axes import axis_names
from bayeslin._core.errors import BayeslinError
from bayeslin._core.problem import Problem

_SAMPLE = ("chain", "draw")


def require_sampler(posterior: Posterior, sampling: Sampling) -> None:
    if sampling.sampler == "direct" and not posterior.has_direct:
        raise BayeslinError(
            "This model has no direct sampler; only OLS, ridge, the lasso and LDA do. "
            "Use NUTS (sampler 'nuts')."
        )


def draw(posterior: Posterior, estimate: Values, sampling: Sampling) -> Draws:
    require_sampler(posterior, sampling)
    sampler = posterior.direct if sampling.sampler == "direct" else posterior.nuts
    return sampler(estimate, sampling)


def _term_axes(name: str) -> list[int]:
    return [2 + axis for axis, dim in enumerate(DIMS.get(name, ())) if dim.startswith("term")]


def to_tree(problem: Problem, draws: Draws, sampling: Sampling) -> xr.DataTree:
    """Constant columns get their zeros back. Users' names are labels, never variable names."""
    variables = {}
    for name, values in draws.values.items():
        for axis in _term_axes(name):
            values = problem.widen(values, axis)
        variables[name] = (_SAMPLE + DIMS.get(name, ()), values)
    if "sigma" in variables:  # The free variable of `pymc_model`, which PyMC's functions need.
        variables["log_sigma"] = (_SAMPLE, np.log(draws.values["sigma"]))
    sizes = {
        dim: size for dims, v in variables.values() for dim, size in zip(dims, v.shape, strict=True)
    }
    terms = np.array(problem.terms, dtype=str)
    labels: dict[str, Any] = {
        "term": terms,
        "term_bis": terms,
        "class": [str(label) for label in problem.classes],
        "axis": axis_names(sizes.get("axis", 0)),
    }
    coords = {dim: labels.get(dim, np.arange(size)) for dim, size in sizes.items()}
    attrs = {"sampler": sampling.sampler, "seed": sampling.seed}
    stats = {"diverging": np.zeros(sampling.shape, dtype=bool), **draws.stats}
    return xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(variables, coords, attrs),
            "sample_stats": xr.Dataset(
                {name: (_SAMPLE, values) for name, values in stats.items()},
                {dim: coords[dim] for dim in _SAMPLE},
            ),
            "observed_data": xr.Dataset({"y": ("row", problem.y)}),
        }
    )


def from_tree(problem: Problem, tree: xr.DataTree) -> Values:
    """Arrays that start with (chain, draw), over the kept columns."""
    values = {}
    for name, variable in tree["posterior"].data_vars.items():
        array = variable.to_numpy()
        for axis in () if problem.kept.all() else _term_axes(str(name)):
            array = array.compress(problem.kept, axis)
        values[str(name)] = array
    return values


def pooled(values: Values, most: int | None = None) -> Values:
    """One leading axis in place of chain and draw, thinned evenly to about `most` draws."""
    flat = {name: a.reshape(a.shape[0] * a.shape[1], *a.shape[2:]) for name, a in values.items()}
    return {name: a[:: max(len(a) // (most or len(a)), 1)] for name, a in flat.items()}
