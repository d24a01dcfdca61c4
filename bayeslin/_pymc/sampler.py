"""Run `pm.sample` on the PyMC model that the user is handed."""

from collections.abc import Mapping
from typing import Any

import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from bayeslin._core.arrays import Floats
from bayeslin._core.parameters import VARYING
from bayeslin._core.progress import announce
from bayeslin._model.records import Point, Sampling
from bayeslin._pymc.log_density import INTERPRETED


def by_variable(model: pm.Model, point: Point) -> Point:
    """Key a point by the model's own variable names, for use as `initvals`.

    The models hold no initial values, since `pm.do` and the like would then refuse them.
    """
    return {rv.name: point[rv.name.removeprefix(VARYING)] for rv in model.free_RVs}


def sample(
    model: pm.Model, start: Point, sampling: Sampling, nuts_sampler: Any
) -> tuple[Point, Floats, Mapping[str, Any]]:
    """Run `pm.sample`, and return its draws, their log density and its statistics.

    The draws are the free variables by name, with leading axes (chain, draw). The log density has
    no Jacobian, and is for the draws in `sampling.probes`. Each statistic has shape (chains,
    draws). Those are a few evenly spaced draws, at which the density is later checked against the
    model's.
    """
    announce("Sampling with pm.sample")
    tree: xr.DataTree = pm.sample(
        sampling.draws,
        chains=sampling.chains,
        # PyMC's own NUTS would start processes, which a user's script may not be written for.
        cores=1 if nuts_sampler == "pymc" else None,
        random_seed=sampling.seed,
        initvals=by_variable(model, start),
        nuts_sampler=nuts_sampler,
        model=model,
        quiet=True,
        compute_convergence_checks=False,
    )
    if (tree["posterior"].sizes["chain"], tree["posterior"].sizes["draw"]) != sampling.shape:
        raise KeyboardInterrupt  # `pm.sample` swallows it, and returns what it had drawn.
    statistics = {
        str(name): values.to_numpy()
        for name, values in tree["sample_stats"].data_vars.items()
        if values.dims == ("chain", "draw") and values.dtype.kind in "biuf"
    }
    log_density = statistics["lp" if "lp" in statistics else "logp"][sampling.probes]
    chains = {}
    for variable in model.free_RVs:
        values = tree["posterior"][variable.name].to_numpy()
        chains[variable.name.removeprefix(VARYING)] = values
        if transform := model.rvs_to_transforms[variable]:
            jacobian = transform.log_jac_det(
                transform.forward(pt.as_tensor(values[sampling.probes]))
            )
            by_probe = jacobian.eval(mode=INTERPRETED).reshape(len(log_density), -1)
            log_density = log_density - by_probe.sum(axis=1)
    return chains, log_density, statistics
