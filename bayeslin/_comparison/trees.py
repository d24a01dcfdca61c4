"""Draws as an ArviZ DataTree, and back."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import xarray as xr

from bayeslin._core.arrays import Floats, blocks
from bayeslin._core.parameters import DIMS, VARYING, Parameters, varying
from bayeslin._core.problem import Problem
from bayeslin._model.model import TAU
from bayeslin._model.records import Sampling
from bayeslin._model.routes import Routes

_SAMPLE = ("chain", "draw")
# Draws x rows past which the groups with a value for each would take gigabytes.
MOST_POINTWISE = 20_000_000

type Variables = Mapping[str, tuple[tuple[str, ...], Any]]

# ArviZ's groups that a saved result holds. The others are computed again when they are wanted.
SAVED_GROUPS = ("posterior", "sample_stats", "observed_data")


def _dataset(routes: Routes[Any], variables: Variables) -> xr.Dataset:
    """Users' names are labels, never the names of variables."""
    problem = routes.problem
    sizes: dict[str, int] = {}
    for dims, values in variables.values():
        sizes.update(zip(dims, np.shape(values), strict=True))
    labels = {
        **routes.coords,
        "class": [str(label) for label in problem.classes],
        "axis": routes.layout.groups,
        **dict.fromkeys(("term", "term_bis"), problem.terms),
        **dict.fromkeys((VARYING + "term", VARYING + "term_bis"), problem.named()),
    }
    coords = {
        dim: np.array(labels[dim], dtype=str) if dim in labels else np.arange(size)
        for dim, size in sizes.items()
    }
    return xr.Dataset(variables, coords)


def _term_axes(name: str) -> list[int]:
    dims = DIMS.get(name, ())
    return [axis - len(dims) for axis, dim in enumerate(dims) if dim.startswith("term")]


def with_constant_columns(problem: Problem, parameters: Parameters) -> dict[str, Floats]:
    arrays = parameters.arrays()
    for name in arrays:
        for axis in _term_axes(name):
            arrays[name] = problem.widen(arrays[name], axis)
    return arrays


def _as_in_the_model(routes: Routes[Any], free: Mapping[str, Floats]) -> Variables:
    """Free variables under the names and dimensions that the PyMC model gives them."""
    variables, dims = {}, routes.family.parameters.dims
    for name, values in free.items():
        if name in DIMS and not routes.problem.kept.all():
            variables[VARYING + name] = (_SAMPLE + varying(dims[name]), values)
        elif name.endswith("_coef"):
            variables[name] = ((*_SAMPLE, *dims["coef"][:-1], name.replace("coef", "term")), values)
        else:
            variables[name] = (_SAMPLE + dims.get(name, ()), values)
    return variables


def _observed(routes: Routes[Any]) -> tuple[str, tuple[str, ...], Floats]:
    name, dims, values = routes.observed
    if not routes.problem.kept.all():
        dims = tuple(VARYING + dim if dim == "term" else dim for dim in dims)
    return name, dims, values


def to_tree(
    routes: Routes[Any], chains: Parameters, statistics: Mapping[str, Any], how: Sampling
) -> xr.DataTree:
    """Every variable of the PyMC model, with zeros put back for constant columns."""
    problem = routes.problem
    arrays = with_constant_columns(problem, chains)
    variables = {
        name: (_SAMPLE + chains.dims.get(name, ()), values) for name, values in arrays.items()
    }
    variables |= _as_in_the_model(routes, routes.free_values(chains))
    if "coef" in arrays and not problem.kept.all():
        variables |= _as_in_the_model(routes, {"coef": chains.arrays()["coef"]})
    statistics = {"diverging": np.zeros(how.shape, dtype=bool), **statistics}
    name, dims, observed = _observed(routes)
    groups: dict[str, Variables] = {
        "posterior": variables,
        "sample_stats": {name: (_SAMPLE, values) for name, values in statistics.items()},
        "observed_data": {"y": (("row",), problem.y), name: (dims, observed)},
    }
    tree = xr.DataTree.from_dict({k: _dataset(routes, each) for k, each in groups.items()})
    if name != "y":  # The classes are no variable of the model, and ArviZ would look for them.
        tree["observed_data"] = tree["observed_data"].to_dataset().set_coords("y")
    tree["posterior"].attrs = {
        "sampler": how.sampler,
        "sampler_reason": how.reason,
        "seed": how.seed,
    }
    return tree


def from_tree[P: Parameters](routes: Routes[P], tree: xr.DataTree) -> P:
    kept, found = routes.problem.kept, {}
    names = (*DIMS, "intercept", routes.family.scalar, TAU, "lam")
    for name in (name for name in names if name in tree["posterior"].data_vars):
        found[name] = tree["posterior"][name].to_numpy()
        for axis in () if kept.all() else _term_axes(name):
            found[name] = found[name].compress(kept, axis)
    return cast(P, routes.family.parameters.from_arrays(found))


def add_pointwise(tree: xr.DataTree, routes: Routes[Any], draws: Parameters, how: Sampling) -> None:
    """Add the groups that ArviZ's LOO, sensitivity and predictive checks read."""
    problem, total = routes.problem, how.chains * how.draws

    def by_chain(values: Floats) -> Floats:
        return values.reshape(how.chains, len(values) // how.chains, *values.shape[1:])

    log_prior = {name: by_chain(values) for name, values in routes.log_prior(draws).items()}
    if not any(np.ptp(values) for values in log_prior.values() if values.size):
        # `az.psense` refuses a constant. With this much noise it gives the right answer, 0.
        noise = 1e-9 * np.random.default_rng(0).random(how.shape)
        name = max(log_prior, key=lambda name: log_prior[name].size)
        log_prior[name] = (log_prior[name].T + noise.T).T
    # A density over a whole matrix has one value for each draw.
    variables = _as_in_the_model(routes, log_prior)
    groups = {"log_prior": {name: (d[: v.ndim], v) for name, (d, v) in variables.items()}}
    if total * problem.rows <= MOST_POINTWISE:
        name, dims, observed = _observed(routes)
        parts = blocks(problem.rows, total * routes.cells_per_row, cells=1 << 21)
        pointwise = np.vstack(list(map(routes.log_likelihood(draws), parts))).T
        if problem.row_weights is not None:
            pointwise *= problem.row_weights
        groups["log_likelihood"] = {name: ((*_SAMPLE, "row"), by_chain(pointwise))}
        # A row of several columns takes that much more room, so fewer draws replicate it.
        each = min(max(MOST_POINTWISE // (how.chains * observed.size), 1), how.draws)
        chosen = (how.draws * np.arange(how.chains)[:, None] + np.arange(each)).ravel()
        rng = np.random.default_rng([how.seed, 1])  # Not the stream that made the draws.
        replicates = routes.replicate(slice(None), draws.map(lambda a: a[chosen]), rng)
        groups["posterior_predictive"] = {name: (_SAMPLE + dims, by_chain(replicates))}
    for name, group in groups.items():
        tree[name] = _dataset(routes, group)


def group_of(arrays: Mapping[str, Any]) -> xr.Dataset:
    return xr.Dataset(
        {
            name: ([f"{name}_dim_{axis}" for axis in range(np.ndim(value))], value)
            for name, value in arrays.items()
            if value is not None
        }
    )


def arrays_in(tree: xr.DataTree, group: str) -> Any:
    return {name: value.to_numpy()[()] for name, value in tree[group].data_vars.items()}
