"""A comparison as one netCDF file: ArviZ's groups, arrays, and one JSON attribute."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslin._bayes.records import Mode, Sampling
from bayeslin._comparison import trees
from bayeslin._comparison.certificate import Certificate
from bayeslin._comparison.inputs import STEPS_LOST, Source
from bayeslin._comparison.record import Record, Slider, Stops
from bayeslin._core.errors import BayeslinError, warn
from bayeslin._core.output import PathLike, atomic, check_writable
from bayeslin._core.parameters import VARYING
from bayeslin._core.problem import BY_ROW, Penalty, Problem
from bayeslin._core.registry import estimator_class
from bayeslin._data.encoding import Encoding
from bayeslin._estimators.selection import Choice, Curve
from bayeslin._likelihoods.base import Likelihood
from bayeslin._priors.statement import Statement

FORMAT = 4
_ARVIZ_GROUPS = ("posterior", "sample_stats", "observed_data")
_PROBLEM = ("terms", "classes", "fit_intercept", "standardize", "sigma")
_MODE = ("kkt_residual", "passes", "evaluations", "attainable", "tied")
_PLAIN = ("name", "prob", "exact", "foreign_name", "notes", "versions")
_CURVE = {"curve_lam": "lams", "curve_error": "error", "curve_se": "se"}


def save(record: Record, path: PathLike) -> None:
    check_writable(path)
    problem, source, slider = record.problem, record.source, record.slider
    facts = {
        **{name: getattr(record, name) for name in _PLAIN},
        "settings": record.arguments,
        "problem": {name: getattr(problem, name) for name in _PROBLEM},
        "penalty": asdict(problem.penalty),
        "factors": None if problem.factors is None else problem.factors.tolist(),
        "stated": problem.stated and problem.stated.to_json(),
        "method": record.choice.method,
        "mode": {name: getattr(record.mode, name) for name in _MODE},
        "sampling": asdict(record.sampling),
        "certificate": record.certificate and asdict(record.certificate),
        "response": source.response,
        "dropped": source.dropped,
        "notices": source.notices,
        "steps_lost": source.steps_lost or source.steps is not None,
        "encoding": source.encoding.to_json(),
        "response_encoding": source.response_encoding and source.response_encoding.to_json(),
        "request": source.request,
        "from_file": source.from_file,
        "extras": {role: each and each.to_json() for role, each in source.extras.items()},
        "class_weights": None if problem.class_weights is None else problem.class_weights.tolist(),
    }
    curve = {saved: getattr(slider.curve, name) for saved, name in _CURVE.items()} if slider else {}
    arrays = {
        "estimate": record.estimate.arrays(),
        "mode": record.mode.parameters.arrays(),
        "columns": {"foreign": record.foreign, "default_map": record.default_map},
        "curve": record.choice.curve or {},
        "slider": vars(slider.stops) | curve if slider else {},
    }
    labels = source.rows if source.rows.dtype.kind in "iu" else [str(row) for row in source.rows]
    data: dict[str, Any] = {
        "X": (("row", VARYING + "term"), problem.X),
        "kept": ("term", problem.kept),
        "row_label": ("row", np.array(labels)),
    }
    for name in BY_ROW:
        if getattr(problem, name) is not None:
            data[name] = ("row", getattr(problem, name))
    if source.values is not None:
        data["variables"] = (("row", "variable"), source.values)
    tree = xr.DataTree.from_dict(
        {name: record.tree[name].to_dataset() for name in _ARVIZ_GROUPS}
        | {name: _group(each) for name, each in arrays.items()}
        | {"constant_data": xr.Dataset(data)}
    )
    tree.attrs = {"bayeslin_format": FORMAT, "bayeslin": json.dumps(facts, default=str)}
    with atomic(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf")
    if source.steps is not None:
        warn([STEPS_LOST])


def _group(arrays: Mapping[str, Any]) -> xr.Dataset:
    return xr.Dataset(
        {
            name: ([f"{name}_dim_{axis}" for axis in range(np.ndim(value))], value)
            for name, value in arrays.items()
            if value is not None
        }
    )


def _arrays(tree: xr.DataTree, group: str) -> Any:
    return {name: value.to_numpy()[()] for name, value in tree[group].data_vars.items()}


def _frozen(saved: Any) -> Any:
    return {key: tuple(each) if isinstance(each, list) else each for key, each in saved.items()}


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
        facts = _frozen(json.loads(tree.attrs["bayeslin"]))
        if version < 3:
            _upgrade_format_2(facts)
        if version < 4:
            facts.update(extras={}, class_weights=None)
        likelihood = _likelihood(tree, facts)
        if version == 1:
            _upgrade_format_1(tree, facts, likelihood)
        return _record(tree, facts, likelihood)
    except (KeyError, TypeError, ValueError) as error:
        raise BayeslinError(
            f"'{path}' is damaged or incomplete ({error}). Save it again."
        ) from error


def _likelihood(tree: xr.DataTree, facts: Any) -> Any:
    data, settings = _arrays(tree, "constant_data"), _frozen(facts["problem"])
    problem = Problem(
        X=data["X"],
        y=tree["observed_data"]["y"].to_numpy(),
        kept=data["kept"],
        penalty=Penalty(**facts["penalty"]),
        factors=None if facts["factors"] is None else np.array(facts["factors"]),
        stated=facts["stated"] and Statement.from_json(facts["stated"]),
        class_weights=None if facts["class_weights"] is None else np.array(facts["class_weights"]),
        **{name: data.get(name) for name in BY_ROW},
        **{name: settings[name] for name in _PROBLEM},
    )
    family = {"family": facts["settings"]["family"]} if problem.stated else {}
    return estimator_class(facts["name"])(**family)._likelihood_for(problem)


def _upgrade_format_2(facts: Any) -> None:
    """It has one penalty for every term, which is never learned."""
    facts.update(factors=None, stated=None)
    facts["sampling"]["learn_lam"] = False


def _upgrade_format_1(tree: xr.DataTree, facts: Any, likelihood: Likelihood[Any]) -> None:
    """It has no certificate, and holds other answers by variable and not as table columns."""
    facts.update(certificate=None, foreign_name=facts["foreign"]["name"])
    saved = _arrays(tree, "estimate")
    if saved.pop("class_weights", None) is not None:
        saved["precision"] = likelihood.solve().estimate.precision
    if not likelihood.problem.fit_intercept:
        del saved["intercept"]
    estimate, columns = likelihood.parameters(**saved), {}
    for name in ("foreign", "default_map"):
        if answer := _arrays(tree, name):
            coef = likelihood.problem.widen(answer.get("coef", answer.get("scalings")), axis=0)
            columns[name] = likelihood.foreign_column(coef, answer.get("intercept", 0.0), estimate)
    tree["estimate"], tree["columns"] = _group(saved), _group(columns)
    # Its draws lack some of the model's variables and labels.
    chains, statistics = trees.from_tree(likelihood, tree), _arrays(tree, "sample_stats")
    whole = trees.to_tree(likelihood, chains, statistics, Sampling(**facts["sampling"]))
    tree.update({name: whole[name].copy() for name in _ARVIZ_GROUPS})


def _record(tree: xr.DataTree, facts: Any, likelihood: Likelihood[Any]) -> Record:
    source = Source(
        response=facts["response"],
        rows=pd.Index(_arrays(tree, "constant_data")["row_label"]),
        encoding=Encoding.from_json(facts["encoding"]),
        dropped=facts["dropped"],
        notices=facts["notices"],
        steps_lost=facts.get("steps_lost", False),
        values=_arrays(tree, "constant_data").get("variables"),
        response_encoding=(saved := facts.get("response_encoding")) and Encoding.from_json(saved),
        request=facts.get("request", ""),
        extras={role: each and Encoding.from_json(each) for role, each in facts["extras"].items()},
        from_file=facts.get("from_file", False),
    )
    slider = None
    if stops := _arrays(tree, "slider"):
        curve = Curve(**{name: stops.pop(saved) for saved, name in _CURVE.items()}, method="")
        slider = Slider(Stops(**stops), curve)
    columns, lam = _arrays(tree, "columns"), likelihood.problem.penalty.lam
    return Record(
        **{name: facts[name] for name in _PLAIN},
        arguments=facts["settings"],
        likelihood=likelihood,
        source=source,
        choice=Choice(lam, facts["method"], curve=_arrays(tree, "curve") or None),
        estimate=likelihood.parameters(**_arrays(tree, "estimate")),
        mode=Mode(likelihood.parameters(**_arrays(tree, "mode")), **_frozen(facts["mode"])),
        tree=xr.DataTree.from_dict({name: tree[name].to_dataset() for name in _ARVIZ_GROUPS}),
        sampling=Sampling(**facts["sampling"]),
        certificate=facts["certificate"] and Certificate(**facts["certificate"]),
        foreign=columns.get("foreign"),
        slider=slider,
        default_map=columns.get("default_map"),
    )
