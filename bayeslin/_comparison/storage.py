"""A comparison as one netCDF file: ArviZ's groups, arrays, and one JSON attribute."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslin._bayes.records import Mode, Sampling
from bayeslin._comparison import paths
from bayeslin._comparison.inputs import STEPS_LOST, Foreign, Source
from bayeslin._comparison.record import Record
from bayeslin._core.arrays import Values
from bayeslin._core.errors import BayeslinError, warn
from bayeslin._core.output import PathLike, atomic, check_writable
from bayeslin._core.problem import Penalty, Problem
from bayeslin._data.encoding import Encoding
from bayeslin._estimators.selection import Choice

FORMAT = 1
_ARVIZ_GROUPS = ("posterior", "sample_stats", "observed_data")
_PROBLEM = ("likelihood", "terms", "classes", "fit_intercept", "standardize", "sigma")
_MODE = ("kkt_residual", "passes", "evaluations", "attainable", "tied")


def save(record: Record, path: PathLike) -> None:
    check_writable(path)
    problem, source = record.problem, record.source
    numbered = source.rows.dtype.kind in "iu"
    facts = {
        "name": record.name,
        "settings": record.settings,
        "problem": {name: getattr(problem, name) for name in _PROBLEM},
        "penalty": asdict(problem.penalty),
        "method": record.choice.method,
        "mode": {name: getattr(record.mode, name) for name in _MODE},
        "sampling": asdict(record.sampling),
        "prob": record.prob,
        "exact": record.exact,
        "foreign": {"name": record.foreign.name, "method": record.foreign.method},
        "notes": record.notes,
        "response": source.response,
        "dropped": source.dropped,
        "notices": source.notices,
        "steps_lost": source.steps_lost or source.steps is not None,
        "encoding": source.encoding.to_json(),
        "versions": record.versions,
    }
    arrays = {
        "constant_data": {
            "X": problem.X,
            "kept": problem.kept,
            "row_label": np.array(source.rows if numbered else [str(row) for row in source.rows]),
        },
        "estimate": record.estimate,
        "mode": record.mode.values,
        "foreign": record.foreign.values,
        "curve": record.choice.curve or {},
        "slider": paths.slider(record),
        "default_map": {} if record.default_map is None else {"coef": record.default_map},
    }
    groups = {name: record.tree[name].to_dataset() for name in _ARVIZ_GROUPS}
    tree = xr.DataTree.from_dict(groups | {name: _group(each) for name, each in arrays.items()})
    tree.attrs = {"bayeslin_format": FORMAT, "bayeslin": json.dumps(facts, default=str)}
    with atomic(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf")
    if source.steps is not None:
        warn([STEPS_LOST])


def _group(values: Values) -> xr.Dataset:
    return xr.Dataset(
        {
            name: ([f"{name}_dim_{axis}" for axis in range(np.ndim(value))], value)
            for name, value in values.items()
        }
    )


def load(path: PathLike) -> Record:
    if not Path(path).is_file():
        raise BayeslinError(f"Cannot read '{path}': there is no such file.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise BayeslinError(
            f"'{path}' is truncated, damaged or not a netCDF file. Give a file that "
            "Comparison.save or --save wrote."
        ) from error
    version = tree.attrs.get("bayeslin_format")
    if not isinstance(version, int | np.integer):
        raise BayeslinError(f"'{path}' is a netCDF file, but not a result that bayeslin saved.")
    if version > FORMAT:
        raise BayeslinError(
            f"'{path}' has format {version}, from a newer bayeslin; this one reads up to {FORMAT}. "
            "Upgrade bayeslin."
        )
    try:
        return _record(tree, json.loads(tree.attrs["bayeslin"]))
    except (KeyError, TypeError, ValueError) as error:
        raise BayeslinError(
            f"'{path}' is damaged or incomplete ({error}). Save it again."
        ) from error


def _record(tree: xr.DataTree, facts: Any) -> Record:
    def arrays(group: str) -> Values:
        return {str(name): value.to_numpy()[()] for name, value in tree[group].data_vars.items()}

    def frozen(fields: dict[str, Any]) -> dict[str, Any]:
        return {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}

    data, facts = arrays("constant_data"), frozen(facts)
    problem = Problem(
        X=data["X"],
        y=arrays("observed_data")["y"],
        kept=data["kept"],
        penalty=Penalty(**facts["penalty"]),
        **frozen(facts["problem"]),
    )
    source = Source(
        response=facts["response"],
        rows=pd.Index(data["row_label"]),
        encoding=Encoding.from_json(facts["encoding"]),
        dropped=facts["dropped"],
        notices=facts["notices"],
        steps_lost=facts.get("steps_lost", False),
    )
    return Record(
        **{
            name: facts[name] for name in ("name", "settings", "prob", "exact", "notes", "versions")
        },
        problem=problem,
        source=source,
        choice=Choice(problem.penalty.lam, facts["method"], curve=arrays("curve") or None),
        estimate=arrays("estimate"),
        mode=Mode(arrays("mode"), **frozen(facts["mode"])),
        tree=xr.DataTree.from_dict({name: tree[name].to_dataset() for name in _ARVIZ_GROUPS}),
        sampling=Sampling(**facts["sampling"]),
        foreign=Foreign(values=arrays("foreign"), **facts["foreign"]),
        slider=arrays("slider"),
        default_map=arrays("default_map").get("coef"),
    )
