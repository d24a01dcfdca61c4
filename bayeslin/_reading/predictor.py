"""A model's likelihood, and its linear predictor as a design matrix and an offset."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from bayeslin._core import limits
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import listing
from bayeslin._families.base import Family
from bayeslin._families.registry import FAMILIES
from bayeslin._reading import graph
from bayeslin._reading.noise import Noise
from bayeslin._reading.variables import ModelVariable


def family_and_parameters(
    observed: Any, free: list[Any]
) -> tuple[Family, list[Any], Floats | None]:
    """The parameters are the mean and then any noise sd. Last come any trials."""
    family, parameters = graph.family(observed), graph.parameters(observed)
    trials = None
    if family == "Binomial" and not graph.uses(parameters[0], free):
        (trials,) = graph.function([], parameters[:1])()
        family, parameters = "Bernoulli", parameters[1:]
    kinds = {kind.pymc_name: kind for kind in FAMILIES.values()}
    if family == "Categorical":
        graph.refuse(
            f"The observed variable '{observed.name}' is Categorical. For many classes, check "
            "bl.Logistic or bl.GLM('multinomial') with X and y."
        )
    if family not in kinds and "sample_weight" in {each.name for each in ancestors([observed])}:
        graph.refuse(
            f"The rows of '{observed.name}' have weights. Check the estimator instead, with X, y "
            "and sample_weight."
        )
    if family not in kinds:
        graph.refuse(f"The observed variable '{observed.name}' is {family}.")
    return kinds[family], parameters, None if np.all(trials == 1) else trials


def inside_link(mean: Any, family: Family, free: list[Any], shapes: list[Any]) -> Any:
    """The expression whose inverse link is the mean, however that was written; else None."""
    inner = [
        node.owner.inputs[0]
        for node in ancestors([mean], blockers=free)
        if node.owner and node.owner.op in (pt.sigmoid, pt.exp) and graph.uses(node, free)
    ]
    candidates = [mean, *inner, *(-each for each in inner)]
    evaluate, rng = graph.function(free, candidates), np.random.default_rng(0)
    # At one of these sizes the mean is neither at rest nor saturated, whatever the units.
    trials = [evaluate(*(size * rng.random(s) for s in shapes)) for size in (1e-8, 1e-4, 1e-2, 1)]

    def gives_mean(place: int, offset: Any) -> bool:
        pairs = [(family.inverse_link(found[place] + offset), found[0]) for found in trials]
        return all(
            ours.shape == theirs.shape
            and np.allclose(
                ours, np.where(np.isfinite(theirs) & (theirs < 1e100), theirs, ours), 1e-9, 1e-12
            )
            for ours, theirs in pairs
        )

    with np.errstate(all="ignore"):
        for place, candidate in enumerate(candidates):
            if gives_mean(place, 0.0):
                return candidate
        # A factor outside the link, as in exposure * exp(...), is an offset inside it.
        for place, candidate in enumerate(inner, 1):
            with suppress(ValueError):  # Its shape is not the mean's.
                offset = family.link(trials[0][0]) - trials[0][place]
                if np.isfinite(offset).all() and gives_mean(place, offset):
                    return candidate + offset
    return None


def design_and_offset(
    predictor: Any, variables: list[ModelVariable], noise: Noise, y: Floats, observed: str
) -> tuple[Floats, Floats]:
    """Its values at zero and at each unit vector, once random points show that it is affine."""
    evaluate = graph.function([*(v.node for v in variables), *noise.inputs], [predictor])
    edges = np.cumsum([0, *(variable.size for variable in variables)])
    limits.check_shape(y.size, int(edges[-1]))

    def at(coef: Floats, sigma: float = 1.0) -> Floats:
        parts = zip(variables, np.split(coef, edges[1:]), strict=False)
        values = [(v.signs * part).reshape(v.node_shape) for v, part in parts]
        (found,) = evaluate(*values, *noise.values(sigma))
        if np.prod(np.broadcast_shapes(found.shape, y.shape)) != y.size:
            graph.refuse(
                f"The mean of '{observed}' has the shape {found.shape} and its data {y.shape}, so "
                "every row is compared with every other. Flatten one of them."
            )
        return np.broadcast_to(found, np.broadcast_shapes(found.shape, y.shape)).ravel()

    offset, design = at(np.zeros(edges[-1])), np.empty((y.size, edges[-1]))
    # A power of two scales exactly, and beside so large a one the offset leaves no trace.
    step = 2.0**200 if offset.any() else 1.0
    for place in range(edges[-1]):
        design[:, place] = (at(step * (np.arange(edges[-1]) == place)) - offset) / step
    owners = np.repeat(np.arange(len(variables)), np.diff(edges))
    if not _is_affine(at, design, offset, owners >= 0):
        names = [variables[place].free.name for place in _culprits(at, design, offset, owners)]
        graph.refuse(
            f"The mean of '{observed}' is not linear in {listing(names)}, or its data have gaps."
        )
    if not np.allclose(at(np.ones(edges[-1]), 2.0), at(np.ones(edges[-1])), 1e-12, 0):
        graph.refuse(f"The mean of '{observed}' depends on the noise sd, '{noise.variable.name}'.")
    return design, offset


def _is_affine(at: Callable[..., Floats], design: Floats, offset: Floats, moving: Any) -> bool:
    rng = np.random.default_rng(0)
    for size in (1e-3, -1e-3, 1, -1, 1e3, -1e3, 1e8, -1e8):
        coef = size * rng.uniform(-0.5, 1, len(moving)) * moving
        with np.errstate(all="ignore"):
            miss = np.abs(at(coef) - offset - design @ coef)
            if not np.all(miss <= 1e-9 * (np.abs(design) @ np.abs(coef) + np.abs(offset))):
                return False
    return True


def _culprits(at: Callable[..., Floats], design: Floats, offset: Floats, owners: Any) -> list[int]:
    """The variables that fail alone, or else those that the rest would do without."""
    places, finite = np.unique(owners).tolist(), np.nan_to_num(design, nan=0, posinf=0, neginf=0)
    alone = [place for place in places if not _is_affine(at, finite, offset, owners == place)]
    return alone or [p for p in places if _is_affine(at, finite, offset, owners != p)] or places
