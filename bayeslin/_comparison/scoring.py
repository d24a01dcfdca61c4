"""How well a model predicts rows whose response is known."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayeslin._comparison import prediction
from bayeslin._comparison.record import Record
from bayeslin._core.arrays import Floats, blocks
from bayeslin._core.errors import BayeslinError, count, listing, warn
from bayeslin._data import frames
from bayeslin._data.encoding import Encoding, Variable
from bayeslin._data.table import Table


def score(record: Record, X: Any, y: Any = None) -> pd.Series:
    found, notes = with_notes(record, X, y)
    warn(notes)
    return found


def with_notes(record: Record, X: Any, y: Any = None) -> tuple[pd.Series, list[str]]:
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
    return on_table(record, table, responses)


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
    return on_table(record, table, _responses(record, table, None))


def _responses(record: Record, table: Table, name: str | None) -> Floats:
    """On the model's scale, or as positions among its classes; NaN where missing."""
    encoding, classes = record.source.response_encoding, record.problem.classes
    own = [variable.column for variable in encoding.variables] if encoding else []
    if encoding and encoding.formula and (name is None or [name] == own):
        values = encoding.read(table)
        found, known = np.full(len(values), np.nan), ~np.isnan(values).any(axis=1)
        found[known] = encoding.expand(values[known])[0][:, 0]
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


def on_table(record: Record, table: Table, responses: Floats) -> tuple[pd.Series, list[str]]:
    design, places, _, faults = prediction.design_of(record, table)
    known = ~np.isnan(responses[places])
    X, y, notes = design[known], responses[places][known], [*table.notices, *faults]
    if not len(y):
        raise BayeslinError(" ".join([*faults, "No row has both its predictors and its response."]))
    if lost := len(responses) - len(y):
        notes.append(f"The score leaves out {count(lost, 'row')} with missing or invalid values.")
    likelihood, draws = record.likelihood, record.draws
    size = len(likelihood.column(draws))
    parts = list(blocks(len(y), size * likelihood.cells_per_row, prediction.BLOCK))
    expected = np.concatenate([likelihood.expected(X[part], draws).mean(axis=1) for part in parts])
    logs = (logsumexp(likelihood.log_predictive(X[part], y[part], draws), axis=1) for part in parts)
    found = measures(record, y, expected, np.concatenate(list(logs)) - np.log(size))
    if "r2" in found:
        frame = prediction.for_design(record, X)
        found["coverage"] = np.mean((frame["pred_lower"] <= y) & (y <= frame["pred_upper"]))
    order = ("r2", "rmse", "coverage", "accuracy", "log_loss", "elpd", "auc")
    scores = pd.Series({name: float(found[name]) for name in order if name in found})
    scores.attrs |= {"rows": len(y), "places": zlib.crc32(np.asarray(places)[known].tobytes())}
    return scores, notes


def measures(record: Record, y: Floats, expected: Floats, log_densities: Floats) -> dict[str, Any]:
    """`expected` is each row's predicted mean, or its probability of the last or of every class."""
    from sklearn.metrics import roc_auc_score

    if not record.problem.classes:
        error = np.mean((y - expected) ** 2)
        r2 = 1 - error / y.var() if y.var() else np.nan
        return {"r2": r2, "rmse": np.sqrt(error), "elpd": log_densities.sum()}
    chosen = expected > 0.5 if expected.ndim == 1 else expected.argmax(axis=1)
    found = {"accuracy": np.mean(chosen == y), "log_loss": -log_densities.mean()}
    found["elpd"] = log_densities.sum()
    if expected.ndim == 1:
        found["auc"] = roc_auc_score(y, expected) if np.ptp(y) else np.nan
    return found
