"""NUTS's pass over rows that have a linear predictor for each class."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._bayes.nuts import pack, unpack
from bayeslin._core.arrays import Floats
from bayeslin._core.class_rows import ClassRows
from bayeslin._core.jit import dot


def packed_rows(rows: ClassRows, at_centre: Floats, steps: Any) -> tuple[Floats, tuple[Any, ...]]:
    """As `nuts.packed_rows`. A sparse matrix takes a step to the change by term and class."""
    centred, whole = sparse.coo_array(rows.contrasts), sparse.eye_array(rows.classes)
    by_term = [centred if each else whole for each in rows.is_centred]
    spread = sparse.block_diag(by_term, format="csr")
    spread = (spread if steps is None else spread @ steps).tocoo()
    term, label = np.divmod(spread.row, rows.classes)
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    triplets = (label * len(by_term) + term, spread.col, spread.data)
    return pack(rows.design, rows.y, at_centre, weights, *triplets), (loss_at, None, None)


def loss_at(rows: Floats, step: Floats, out: Floats, loss: None, gradient: None) -> float:
    design, labels, at_centre, weights = (
        unpack(rows, 0),
        unpack(rows, 1),
        unpack(rows, 2),
        unpack(rows, 3),
    )
    places, sources, factors = unpack(rows, 4), unpack(rows, 5), unpack(rows, 6)
    classes, width = len(at_centre) // len(labels), len(design) // len(labels)
    change, pull = np.zeros(classes * width), np.zeros(classes * width)
    for e in range(len(factors)):
        change[int(places[e])] += factors[e] * step[int(sources[e])]
    total, odds = 0.0, np.empty(classes)
    for i in range(len(labels)):
        row, label, largest, normaliser = design[i * width :], int(labels[i]), -math.inf, 0.0
        for k in range(classes):
            odds[k] = at_centre[i * classes + k] + dot(row, change[k * width :], width)
            largest = max(largest, odds[k])
        behind = largest - odds[label]
        for k in range(classes):
            odds[k] = math.exp(odds[k] - largest)
            normaliser += odds[k]
        total += weights[i] * (behind + math.log(normaliser))
        for k in range(classes):
            miss, of_class = weights[i] * (odds[k] / normaliser - (k == label)), pull[k * width :]
            for j in range(width):
                of_class[j] += miss * row[j]
    for j in range(len(step)):
        out[j] = 0.0
    for e in range(len(factors)):
        out[int(sources[e])] += factors[e] * pull[int(places[e])]
    return total
