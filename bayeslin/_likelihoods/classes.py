"""What the likelihoods of many classes share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayeslin._core.arrays import Floats, interval
from bayeslin._core.errors import Serious

# Whole numbers with up to this many values may be class codes.
_MOST_CODES = 10
LEARNED_WHEN_SEPARATED = Serious(
    "The classes are separated, so the data set no lower limit to a learned penalty, and the "
    "intervals rest on the tail of its prior. Fix lam instead."
)


def may_be_codes(values: Floats, counts: Any) -> bool:
    is_whole = 2 < len(values) <= _MOST_CODES and not np.any(values % 1)
    return bool(is_whole and np.median(counts) >= 5)


def by_class(
    classes: Sequence[Any], point: Floats, drawn: Floats, prob: float
) -> Mapping[str, Any]:
    """A prediction's columns, from probabilities by row and class, and by row, draw and class."""
    summaries = (point, drawn.mean(axis=1), *interval(drawn, prob, axis=1))
    columns = {"class": np.array(classes)[point.argmax(axis=1)]}
    for place, label in enumerate(classes):
        for name, values in zip(("estimate", "mean", "lower", "upper"), summaries, strict=True):
            columns[f"{name}[{label}]"] = values[:, place]
    return columns
