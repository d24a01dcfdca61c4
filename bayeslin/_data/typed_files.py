"""Read the formats that store each column's type: Parquet, Feather and Stata."""

import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow

from bayeslin._core import limits
from bayeslin._core.errors import BayeslinError, listing
from bayeslin._data import frames

# A table, and the notices about it.
type FrameAndNotices = tuple[pd.DataFrame, list[str]]


def read(path: Path) -> FrameAndNotices:
    """Return a file's table and any notices, using the reader for its extension."""
    kind, reader = READERS[path.suffix.lower()]
    try:
        return reader(path)
    except BayeslinError:
        raise
    except (pyarrow.ArrowException, ValueError, struct.error) as error:
        raise BayeslinError(f"'{path}' is damaged or not a {kind} file: {error}") from error


def _parquet(path: Path) -> FrameAndNotices:
    from pyarrow import parquet

    shape = parquet.read_metadata(path)
    limits.check_shape(shape.num_rows, shape.num_columns - 1)
    return _with_polars_order(pd.read_parquet(path), parquet.read_schema(path)), []


def _feather(path: Path) -> FrameAndNotices:
    from pyarrow import feather

    table = feather.read_table(path)
    return _with_polars_order(table.to_pandas(), table.schema), []


def _with_polars_order(frame: pd.DataFrame, schema: Any) -> pd.DataFrame:
    """Sort the levels of the columns that polars wrote as a Categorical, whose order is chance."""
    for column in schema:
        if any(key.startswith(b"_PL_CATEGORICAL") for key in column.metadata or ()):
            frame[column.name] = frames.alphabetical(frame[column.name])
    return frame


def _stata(path: Path) -> FrameAndNotices:
    """Read a Stata file. A column becomes a category only if every value in it has a label."""
    with pd.read_stata(path, convert_categoricals=False, iterator=True) as reader:
        frame, label_sets, examples = reader.read(), reader.value_labels(), []
        # pandas has no public way to say which set of labels a column uses.
        for name, label_set in zip(list(frame), reader._lbllist, strict=True):
            labels = pd.Series(label_sets.get(label_set, {}), dtype="str").sort_index()
            labels = labels[labels.index.isin(frame[name])]
            if len(labels) == frame[name].nunique() > 0:
                labels = labels.mask(
                    labels.duplicated(keep=False), labels + labels.index.map(" ({})".format)
                )
                frame[name] = pd.Categorical(frame[name].map(labels), labels, ordered=True)
            elif len(labels):
                examples.append(f"{name} = {labels.index[-1]} ({labels.iloc[-1]})")
    notice = (
        f"Columns in which only some values have labels are read as numbers: {listing(examples)}. "
        "Give --na for a code that marks a missing value, or --categorical."
    )
    return frame, [notice] if examples else []


READERS: dict[str, tuple[str, Callable[[Path], FrameAndNotices]]] = {
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", _parquet)),
    **dict.fromkeys((".feather", ".arrow"), ("Feather", _feather)),
    ".dta": ("Stata", _stata),
}
