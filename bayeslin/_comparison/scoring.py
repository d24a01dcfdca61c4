"""How well a model predicts rows whose response is known."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayeslin._comparison import prediction
from bayeslin._comparison.record import Record
from bayeslin._core.arrays import Floats, Mask, blocks
from bayeslin._core.design import Design, Naming
from bayeslin._core.errors import BayeslinError, count, listing, warn
from bayeslin._data import frames
from bayeslin._data.encoding import Encoding, Variable
from bayeslin._data.extras import Extras, for_new_rows, given_only
from bayeslin._data.table import Table
from bayeslin._model.summary import null_predictor


def score(record: Record, X: Any, y: Any = None, **roles: Any) -> pd.Series:
    found, notes = with_notes(record, X, y, **roles)
    warn(notes)
    return found


def with_notes(record: Record, X: Any, y: Any = None, **roles: Any) -> tuple[pd.Series, list[str]]:
    X, y = frames.native(X), frames.native(y)
    table = prediction.table_of(record, X)
    if y is None or isinstance(y, str):
        if not isinstance(X, pd.DataFrame):
            raise BayeslinError("Give y as well, or a table that has the response's column.")
        responses = _responses(record, Table(X), y)
    else:
        if len(y) != len(table.frame) or np.size(y) != len(y):
            raise BayeslinError(f"X has {len(table.frame):,} rows, and y the shape {np.shape(y)}.")
        name, encoding = record.source.response, record.source.response_encoding
        columns = [each.column for each in encoding.variables] if encoding else [name]
        if encoding and encoding.formula and columns != [name]:
            raise BayeslinError(
                f"The response is {name}, and y could be before or after that transform. Leave y "
                f"out, and give a table that has {listing(columns)}."
            )
        responses = _responses(record, Table(pd.DataFrame({name: np.ravel(y)})), name)
    own = Table(X) if isinstance(X, pd.DataFrame) else None
    for name, each in {"y": y, **roles}.items():
        table.notices += frames.pairing_notes(X, each, name)
    return on_table(record, table, responses, _extras(record, own, table, **roles))


def gathered(
    scored: Mapping[str, tuple[pd.Series, list[str]]],
) -> tuple[dict[str, pd.Series], list[str]]:
    """Several models' scores on one test set, and each note once."""
    notes = [note for _, each in scored.values() for note in each]
    if len({scores.attrs["places"] for scores, _ in scored.values()}) > 1:
        notes.insert(0, "The models can use different rows, so their scores are not comparable.")
    scores = {label: each for label, (each, _) in scored.items()}
    return scores, [f"Test set: {note}" for note in dict.fromkeys(notes)]


def on_file(record: Record, table: Table) -> tuple[pd.Series, list[str]]:
    record.source.require_steps()
    return on_table(record, table, _responses(record, table, None), _extras(record, table, table))


def _extras(
    record: Record,
    own: Table | None,
    table: Table,
    sample_weight: Any = None,
    offset: Any = None,
    trials: Any = None,
    weights_are: str | None = None,
) -> dict[str, Floats]:
    """`own` is the table as it was given, before any steps of a pipeline."""
    rows, fitted = len(table.frame), record.source.extras.get("sample_weight")
    found = prediction.extras_of(record, own, rows, offset=offset, trials=trials)
    if sample_weight is None and fitted and not (own and own.has(fitted.variables[0].column)):
        table.notices.append(f"There is no column '{fitted.label}', so each row counts once.")
    elif fitted or sample_weight is not None:
        sources = {"sample_weight": fitted}
        weights = for_new_rows("sample_weight", sources, own, sample_weight, rows)
        is_relative = (weights_are or record.problem.weights_are) != "frequencies"
        counted = weights[weights > 0]
        found["sample_weight"] = weights / (counted.mean() if is_relative and counted.size else 1)
    return found


def _responses(record: Record, table: Table, name: str | None) -> Floats:
    """On the model's scale, or as positions among its classes; NaN where missing."""
    encoding, classes = record.source.response_encoding, record.problem.classes
    own = [variable.column for variable in encoding.variables] if encoding else []
    if encoding and encoding.formula and (name is None or [name] == own):
        found = encoding.one_column(table)
        table, name = Table(pd.DataFrame({"y": np.where(np.isfinite(found), found, np.nan)})), "y"
    name = name or record.source.response
    if not classes:
        return Encoding((Variable(name),)).read(table)[:, 0]
    codes = Variable(name, tuple(map(str, classes))).values(table).to_numpy()
    labels = table.labels(name)
    if (new := np.isnan(codes) & labels.notna().to_numpy()).any():
        raise BayeslinError(
            f"The response has {listing(labels[new].unique())}, "
            f"and the model knows {listing(classes)}."
        )
    return codes


def on_table(
    record: Record, table: Table, responses: Floats, extras: dict[str, Floats]
) -> tuple[pd.Series, list[str]]:
    weights = extras.pop("sample_weight", np.ones(len(responses)))
    design, places, _, faults = prediction.design_of(record, table, extras)
    known = ~np.isnan(responses + weights)[places]
    design, places, notes = design[known], places[known], [*table.notices, *faults]
    if not len(places):
        raise BayeslinError(" ".join([*faults, "No row has both its predictors and its response."]))
    if lost := len(responses) - len(places):
        notes.append(f"The score leaves out {count(lost, 'row')} with missing or invalid values.")
    used = _checked(record, design, responses[places], weights[places], table.frame.index[places])
    design, places = design[used], places[used]
    y, weights = responses[places], weights[places]
    expected, log_densities, covered = _predictions(record, design, y)
    found = measures(record, design, y, expected, log_densities, weights)
    if covered is not None:
        found["coverage"] = np.average(covered, weights=weights)
    order = ("r2", "rmse", "coverage", "accuracy", "log_loss", "elpd", "auc")
    scores = pd.Series({name: float(found[name]) for name in order if name in found})
    scores.attrs |= {"rows": len(y), "places": zlib.crc32(places.tobytes())}
    return scores, notes


def _checked(record: Record, design: Design, y: Floats, weights: Floats, rows: pd.Index) -> Mask:
    """The rows that count for something. It refuses what a fit would."""
    values = given_only(sample_weight=weights, trials=design.trials)
    extras = Extras(values, naming=Naming({"y": record.source.response}, rows))
    used = extras.informative(y)
    problem = replace(
        record.problem, y=y[used], trials=design[used].trials, naming=extras[used].naming
    )
    record.family.check_response(problem)
    return used


def _predictions(record: Record, design: Design, y: Floats) -> tuple[Floats, Floats, Mask | None]:
    """By row: the expected response, the log density, and whether a predictive interval holds y."""
    routes = record.routes
    draws, size = record.draws, len(routes.layout.column(record.draws))
    expected, log_densities, covered = [], [], []
    for part in blocks(len(y), size * routes.cells_per_row, prediction.BLOCK):
        by_draw = routes.expected(design[part], draws)
        expected.append(design[part].totals(by_draw.mean(axis=1)))
        log_densities.append(logsumexp(routes.log_predictive(design[part], y[part], draws), 1))
        ends = routes.predictive_interval(
            design[part], by_draw, draws, record.prob, record.sampling.seed
        )
        if ends is not None:
            covered.append((ends[0] <= y[part]) & (y[part] <= ends[1]))
    inside = np.concatenate(covered) if covered else None
    return np.concatenate(expected), np.concatenate(log_densities) - np.log(size), inside


def _without_columns(record: Record, design: Design, y: Floats, weights: Floats | None) -> Floats:
    """The best prediction from an intercept and any offset and trials, which earns no credit."""
    by_row: dict[str, Any] = {**vars(design), "y": y, "weights": weights}
    level = null_predictor(replace(record.problem, **by_row, fit_intercept=True), record.family)
    offset = np.zeros(len(y)) if design.offset is None else design.offset
    return design.totals(record.family.inverse_link(level + offset)) if y.any() else y


def measures(
    record: Record,
    design: Design,
    y: Floats,
    expected: Floats,
    log_densities: Floats,
    weights: Floats | None,
) -> dict[str, Any]:
    """`expected` is each row's predicted mean, or its probability of the last or of every class."""
    from sklearn.metrics import roc_auc_score

    mean = partial(np.average, weights=weights)
    elpd = log_densities.sum() if weights is None else weights @ log_densities
    if not record.problem.classes:
        error = mean((y - expected) ** 2)
        variance = mean((y - _without_columns(record, design, y, weights)) ** 2)
        r2 = 1 - error / variance if variance > 1e-28 * mean(y**2) else np.nan
        return {"r2": r2, "rmse": np.sqrt(error), "elpd": elpd}
    chosen = expected > 0.5 if expected.ndim == 1 else expected.argmax(axis=1)
    found = {"accuracy": mean(chosen == y), "log_loss": -mean(log_densities), "elpd": elpd}
    if expected.ndim == 1:
        found["auc"] = roc_auc_score(y, expected, sample_weight=weights) if np.ptp(y) else np.nan
    return found
