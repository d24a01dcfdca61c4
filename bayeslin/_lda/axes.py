"""What Fisher's axes are, given class means and a precision matrix; and their signs."""

from dataclasses import dataclass

import numpy as np

from bayeslin._core.arrays import Floats
from bayeslin._core.parameters import Parameters


@dataclass(frozen=True)
class Discriminants(Parameters):
    """Normal classes with a shared precision matrix, and Fisher's axes for them."""

    scalings: Floats
    eigenvalues: Floats
    class_mean: Floats
    precision: Floats


def discriminants(means: Floats, root: Floats, counts: Floats) -> Discriminants:
    """Solve S_b v = e (n P^-1) v for P = root root', over any leading axes.

    The axes are scaled so that v'(n P^-1)v = n - K. On each, the last class that is off the
    centre is on the positive side.
    """
    rows, classes = counts.sum(), len(counts)
    centred = means - (counts @ means / rows)[..., None, :]
    between = np.sqrt(counts / rows)[:, None] * centred @ root
    positions, singular, directions = np.linalg.svd(between, full_matrices=False)
    size = min(classes - 1, means.shape[-1])
    positions = positions[..., ::-1, :size]
    last = np.argmax(np.abs(positions) > 1e-6, axis=-2)[..., None, :]
    signs = np.sign(np.take_along_axis(positions, last, axis=-2))
    scalings = root @ directions[..., :size, :].mT * signs * np.sqrt(1 - classes / rows)
    return Discriminants(scalings, singular[..., :size] ** 2, means, root @ root.mT)


def class_scores(X: Floats, means: Floats, precision: Floats, shares: Floats) -> Floats:
    """log p(class | x) up to a constant in each row, with rows and classes last."""
    centre = (shares @ means)[..., None, :]
    weights = (means - centre) @ precision
    offsets = np.log(shares) - np.sum((means + centre) / 2 * weights, axis=-1)
    return np.asarray(X @ weights.mT + offsets[..., None, :])
