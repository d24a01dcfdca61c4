"""Read a PyMC model's likelihood, and its linear predictor as a design matrix and an offset."""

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
    """Identify an observed variable's distribution, or refuse it.

    Return its family; the expressions for its mean and then any noise sd; and its binomial trials,
    or None if there are none or all are 1.
    """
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
    """Return the expression for the linear predictor, or None if the link is not the family's.

    The candidates are the mean itself, and plus or minus the argument of each exp or sigmoid in it.
    One is accepted if its inverse link equals the mean at some random points. `mean` is a PyMC
    model's expression for the response's mean, and `free` are its free variables.
    """
    inner = [
        node.owner.inputs[0]
        for node in ancestors([mean], blockers=free)
        if node.owner and node.owner.op in (pt.sigmoid, pt.exp) and graph.uses(node, free)
    ]
    candidates = [mean, *inner, *(-each for each in inner)]
    evaluate, rng = graph.function(free, candidates), np.random.default_rng(0)
    # Whatever the units, at one of these sizes the mean varies and is not saturated.
    probes = [evaluate(*(size * rng.random(s) for s in shapes)) for size in (1e-8, 1e-4, 1e-2, 1)]

    def gives_mean(place: int, offset: Any) -> bool:
        """Say whether one candidate plus `offset`, through the inverse link, equals the mean."""
        pairs = [(family.inverse_link(probe[place] + offset), probe[0]) for probe in probes]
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
                offset = family.link(probes[0][0]) - probes[0][place]
                if np.isfinite(offset).all() and gives_mean(place, offset):
                    return candidate + offset
    return None


def design_and_offset(
    predictor: Any, variables: list[ModelVariable], noise: Noise, y: Floats, observed: str
) -> tuple[Floats, Floats]:
    """Recover the design matrix and the offset from a PyMC model's linear predictor, by probing it.

    The offset is the predictor's value at zero, and each column is its slope in one coefficient. It
    is refused if it depends on the noise sd, or random points show that it is not affine.
    """
    evaluate = graph.function([*(v.node for v in variables), *noise.inputs], [predictor])
    edges = np.cumsum([0, *(variable.size for variable in variables)])
    limits.check_shape(y.size, int(edges[-1]))

    def at(coef: Floats, sigma: float = 1.0) -> Floats:
        """Return each row's linear predictor at these coefficients and this sigma."""
        parts = zip(variables, np.split(coef, edges[1:]), strict=False)
        values = [(v.signs * part).reshape(v.node_shape) for v, part in parts]
        (linear,) = evaluate(*values, *noise.values(sigma))
        if np.prod(np.broadcast_shapes(linear.shape, y.shape)) != y.size:
            graph.refuse(
                f"The mean of '{observed}' has the shape {linear.shape} and its data {y.shape}, so "
                "every row is compared with every other. Flatten one of them."
            )
        return np.broadcast_to(linear, np.broadcast_shapes(linear.shape, y.shape)).ravel()

    offset, design = at(np.zeros(edges[-1])), np.empty((y.size, edges[-1]))
    # Scaling by a power of two is exact, and beside so large a step the offset rounds away.
    step = 2.0**200 if offset.any() else 1.0
    for place in range(edges[-1]):
        design[:, place] = (at(step * (np.arange(edges[-1]) == place)) - offset) / step
    owners = np.repeat(np.arange(len(variables)), np.diff(edges))
    if not _is_affine(at, design, offset, owners >= 0):
        names = [
            variables[place].free.name for place in _nonlinear_variables(at, design, offset, owners)
        ]
        graph.refuse(
            f"The mean of '{observed}' is not linear in {listing(names)}, or its data have gaps."
        )
    if not np.allclose(at(np.ones(edges[-1]), 2.0), at(np.ones(edges[-1])), 1e-12, 0):
        graph.refuse(f"The mean of '{observed}' depends on the noise sd, '{noise.variable.name}'.")
    return design, offset


def _is_affine(at: Callable[..., Floats], design: Floats, offset: Floats, is_varied: Any) -> bool:
    """Say whether at(coef) equals offset + design @ coef at random points of many sizes.

    Only the entries that `is_varied` marks are non-zero at those points. `at` evaluates a PyMC
    model's linear predictor, so this tests that the model really is linear.
    """
    rng = np.random.default_rng(0)
    for size in (1e-3, -1e-3, 1, -1, 1e3, -1e3, 1e8, -1e8):
        coef = size * rng.uniform(-0.5, 1, len(is_varied)) * is_varied
        with np.errstate(all="ignore"):
            error = np.abs(at(coef) - offset - design @ coef)
            if not np.all(error <= 1e-9 * (np.abs(design) @ np.abs(coef) + np.abs(offset))):
                return False
    return True


def _nonlinear_variables(
    at: Callable[..., Floats], design: Floats, offset: Floats, owners: Any
) -> list[int]:
    """Return the indices of the variables to blame for a predictor that is not affine.

    They are those in which it is non-linear on their own; failing that, those without which it is
    affine; and failing that, all of them. `owners` gives each entry's variable. An entry is one
    coefficient, and the error message names these variables.
    """
    places, finite = np.unique(owners).tolist(), np.nan_to_num(design, nan=0, posinf=0, neginf=0)
    alone = [place for place in places if not _is_affine(at, finite, offset, owners == place)]
    return alone or [p for p in places if _is_affine(at, finite, offset, owners != p)] or places
