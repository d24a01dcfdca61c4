"""Find LDA's posterior mode with `pm.find_MAP`, from a start at which the class means are equal.

Each pass runs on a PyMC model of a summary of the rows, whitened by the precision that the previous
pass reached. In those coordinates the mode of the precision is near the identity.
"""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
from scipy.linalg import solve_triangular

from bayeslin._core.arrays import EPS, Floats, triangular_factor
from bayeslin._lda.axes import Discriminants
from bayeslin._lda.posterior import WishartPosterior, unpacked
from bayeslin._lda.priors import shrinkage
from bayeslin._lda.pymc_model import observe, precision_variable
from bayeslin._model.records import Mode, Point
from bayeslin._pymc.log_density import LogDensity
from bayeslin._pymc.models import repeat
from bayeslin._pymc.optimiser import Optimiser

_MAX_PASSES = 30


def search(posterior: WishartPosterior) -> Mode[Discriminants]:
    """Return the mode of the class means and the precision, without using the point estimate.

    It optimises the means once, and then the precision until its gradient stops falling. Each pass
    is one run of `pm.find_MAP`, on columns whitened by the precision found so far.
    """
    problem, optimiser = posterior.problem, Optimiser()
    rows, width, weights = problem.count, problem.width, np.sqrt(problem.counts)[:, None]
    total = triangular_factor([posterior.factor, weights * posterior.means])
    root, means = solve_triangular(total, np.sqrt(rows) * np.eye(width)), 0 * posterior.means
    # In PyMC's coordinates for a precision matrix, the curvature is 2n on the diagonal, else n.
    steps = 1 / np.sqrt(rows * (1 + np.eye(width)))[np.tril_indices(width)]
    origin = {"precision": np.zeros(len(steps)), "class_mean": np.zeros_like(means)}

    def over_means(position: Any) -> tuple[Point, None]:
        return {**origin, "class_mean": position.reshape(means.shape) / weights}, None

    def over_precision(position: Any, class_mean: Any = origin["class_mean"]) -> tuple[Point, None]:
        return {"precision": steps * position, "class_mean": class_mean}, None

    density, root = _whitened(posterior, root, means)
    # With flat priors on the means, their mode is the same at any precision.
    class_mean = optimiser.polish(density, over_means, means.size, rounding=0)["class_mean"]
    means = np.linalg.solve(root.T, class_mean.T).T
    at_means = partial(over_precision, class_mean=class_mean)
    optimum = optimiser.maximise(density, at_means, origin["precision"], gtol=1e-7, maxiter=200)
    root, residual = root @ unpacked(optimum["precision"], width), np.inf
    while optimiser.passes < _MAX_PASSES:
        density, root = _whitened(posterior, root, means)
        optimum = optimiser.polish(density, over_precision, len(steps), EPS * rows * width)
        root = root @ unpacked(optimum["precision"], width)
        previous, residual = residual, optimiser.last_gradient / np.sqrt(rows)
        if residual < 1e-12 or 1e-6 > residual > previous / 2:
            break
    condition = np.sqrt(rows) * np.linalg.norm(posterior.inverse_factor)
    return Mode(
        posterior.to_user(means, root),
        kkt_residual=float(residual),
        passes=optimiser.passes,
        evaluations=optimiser.evaluations,
        attainable=float(EPS * posterior.scaling.noise.max() * condition**2),
    )


def _whitened(
    posterior: WishartPosterior, root: Floats, means: Floats
) -> tuple[LogDensity, Floats]:
    """Return LDA's log density for the whitened columns  (x - means) @ root,  and that root.

    The root is first rotated to make the prior diagonal. The rows are replaced by a few that have
    the same likelihood: one at each class's mean, a factor of the within-class scatter, and a row
    of zeros that is repeated to make up their number. In those columns the precision's mode is near
    the identity, which suits the optimiser.
    """
    problem, weights = posterior.problem, np.sqrt(posterior.problem.counts)[:, None]
    _, column_scale, rotation = np.linalg.svd(posterior.prior_scale[:, None] * root)
    root, column_scale = root @ rotation.T, np.maximum(column_scale, EPS * column_scale[0])
    observed = np.vstack([weights * (posterior.means - means), posterior.within]) @ root
    design = weights.T * np.eye(len(observed), len(weights))
    terms = range(problem.width)
    with pm.Model(model=None, coords={"term": terms, "term_bis": terms}) as model:
        precision = precision_variable(
            "precision", ("term", "term_bis"), shrinkage(problem, column_scale), column_scale
        )
        class_mean = pm.Flat("class_mean", shape=means.shape)
        observe("x", design @ class_mean, precision, observed=observed)
        zero = np.zeros(problem.width)
        repeat(observe("zero_row", zero, precision, observed=zero), problem.count - len(observed))
    return LogDensity(model), root
