"""The PyMC model of Normal classes that share a precision matrix."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslin._core.arrays import Floats
from bayeslin._core.parameters import VARYING
from bayeslin._core.problem import Problem
from bayeslin._lda.priors import shrinkage
from bayeslin._model.scaling import Scaling
from bayeslin._pymc.models import data, data_by_row, new_model, observe_rows, over_terms


def observe(name: str, mean: Any, precision: Any, **options: Any) -> Any:
    """Add rows that are multivariate Normal with that precision to the current PyMC model."""
    # This equals passing `tau=precision`, but PyMC's general inverse loses twice as many digits.
    root = pt.linalg.solve_triangular(
        pt.linalg.cholesky(precision), pt.eye(precision.shape[0]), lower=True
    )
    return pm.MvNormal(name, mean, cov=root.T @ root, **options)


def precision_variable(name: str, dims: Any, shrinkage: Floats, sds: Floats) -> Any:
    """Add the precision matrix to the current PyMC model, with a Wishart or a flat prior.

    The prior is flat if there is no shrinkage. Samplers then start from diag(1 / sds^2).
    """
    if shrinkage.any():
        return pm.Wishart(name, nu=len(sds) + 1, V=np.diag(1 / shrinkage), dims=dims)
    # `pm.Flat` would start samplers at a matrix of zeros, which is not positive definite.
    return pm.CustomDist(
        name,
        np.diag(sds**-2),
        logp=lambda value, start: pm.math.zeros_like(value[..., 0, 0]),
        support_point=lambda variable, size, start: start,
        signature="(p,p)->(p,p)",
        default_transform=pm.distributions.transforms.CholeskyCovTransform(len(sds)),
        dims=dims,
    )


def class_model(problem: Problem, scaling: Scaling, with_mean: bool) -> pm.Model:
    """Return the model in which each row is drawn around its class's mean, in the user's units."""
    added = shrinkage(problem, scaling.column_scale)
    precision_prior = partial(precision_variable, shrinkage=added, sds=scaling.spread)
    with new_model(problem) as model:
        model.add_coords({"class": list(map(str, problem.classes)), "term_bis": problem.terms})
        dims = ("row", "term")
        if not problem.kept.all():
            model.add_coord(VARYING + "term_bis", problem.named())
        precision = over_terms(problem, "precision", precision_prior)
        means = over_terms(problem, "class_mean", lambda name, dims: pm.Flat(name, dims=dims))
        if not problem.kept.all():
            precision, means = precision[problem.kept][:, problem.kept], means[:, problem.kept]
            dims = ("row", VARYING + "term")
        expected = means[data("label", problem.labels, ("row",))]
        observe_rows(
            observe,
            "x",
            data_by_row("sample_weight", problem.row_weights),
            (expected, precision),
            with_mean,
            observed=problem.X,
            shape=expected.shape,
            dims=dims,
        )
    return model
