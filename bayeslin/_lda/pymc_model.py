"""The PyMC model of Normal classes that share a precision matrix."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslin._core.arrays import Floats
from bayeslin._core.parameters import VARYING
from bayeslin._core.problem import Problem
from bayeslin._lda import priors
from bayeslin._model.scaling import Scaling
from bayeslin._pymc.models import data, data_by_row, new_model, observe_rows, over_terms


def observe(name: str, mean: Any, precision: Any, **options: Any) -> Any:
    """Add rows that are multivariate Normal with that precision to the current PyMC model."""
    # This equals passing `tau=precision`, but PyMC's general inverse loses twice as many digits.
    root = pt.linalg.solve_triangular(
        pt.linalg.cholesky(precision), pt.eye(precision.shape[0]), lower=True
    )
    return pm.MvNormal(name, mean, cov=root.T @ root, **options)


def precision_variable(
    name: str, dims: Any, shrinkage: Any, sds: Floats, determinant_power: float = 0.0
) -> Any:
    """Add the precision matrix P to the current PyMC model.

    Its prior is proportional to  det(P)^determinant_power exp(-sum_j shrinkage_j P_jj / 2).  Where
    that is no Wishart, samplers start from diag(1 / sds^2).
    """
    # The Wishart's own transform would read its size from V, which may depend on a learned lam.
    transform = pm.distributions.transforms.CholeskyCovTransform(len(sds))
    if not determinant_power and (isinstance(shrinkage, pt.TensorVariable) or shrinkage.any()):
        return pm.Wishart(
            name, nu=len(sds) + 1, V=pt.diag(1 / shrinkage), dims=dims, default_transform=transform
        )

    def logp(value: Any, start: Any) -> Any:
        """Return the precision matrix's log prior, up to a constant."""
        log_det = _log_det(value) if determinant_power else 0.0
        return determinant_power * log_det - pt.diagonal(value, 0, -2, -1) @ shrinkage / 2

    # `pm.Flat` would start samplers at a matrix of zeros, which is not a precision matrix.
    return pm.CustomDist(
        name,
        np.diag(sds**-2),
        logp=logp,
        support_point=lambda variable, size, start: start,
        signature="(p,p)->(p,p)",
        default_transform=transform,
        dims=dims,
    )


def _log_det(matrix: Any) -> Any:
    return 2 * pt.log(pt.diagonal(pt.linalg.cholesky(matrix), 0, -2, -1)).sum(axis=-1)


def _separated_means(
    name: str, dims: Any, problem: Problem, precision: Any, separation: Any
) -> Any:
    """Add class means whose grand mean is flat, and whose contrasts have Zellner's prior.

    Under that prior, two classes' means differ by a Normal whose covariance is the within-class one
    times `separation` squared. It keeps the posterior from mistaking noise for differences.
    """
    contrasts, width = priors.contrasts(problem), problem.width

    def logp(value: Any, precision: Any, g: Any, start: Any) -> Any:
        """Return the log of Zellner's prior on the class means' contrasts, up to a constant."""
        differences = contrasts @ value
        squares = ((differences @ precision) * differences).sum(axis=(-2, -1))
        return (len(contrasts) * (_log_det(precision) - width * pt.log(g)) - squares / g) / 2

    return pm.CustomDist(
        name,
        precision,
        priors.zellner_g(problem, separation),
        np.zeros((len(problem.classes), width)),
        logp=logp,
        support_point=lambda variable, size, precision, g, start: start,
        signature="(p,p),(),(k,p)->(k,p)",
        dims=dims,
    )


def class_model(problem: Problem, scaling: Scaling, with_mean: bool) -> pm.Model:
    """Return the model in which each row is drawn around its class's mean, in the user's units.

    This is LDA as a PyMC model: the classes share one precision matrix. `with_mean` adds each row's
    class mean as `mu`.
    """
    with new_model(problem) as model:
        model.add_coords({"class": list(map(str, problem.classes)), "term_bis": problem.terms})
        dims = ("row", "term")
        if not problem.kept.all():
            model.add_coord(VARYING + "term_bis", problem.named())
        scalars = {
            name: pm.HalfCauchy(name, **prior.keywords)
            for name, prior in priors.scalar_priors(problem, scaling).items()
        }
        precision_prior = partial(
            precision_variable,
            shrinkage=priors.shrinkage(problem, scaling.column_scale, scalars.get("lam")),
            sds=scaling.spread,
            determinant_power=priors.determinant_power(problem),
        )
        precision = over_terms(problem, "precision", precision_prior)
        if not problem.kept.all():
            precision = precision[problem.kept][:, problem.kept]

        def means_prior(name: str, dims: Any) -> Any:
            """Add the class means, with Zellner's prior if their separation is learned, or flat."""
            if not problem.learn_separation:
                return pm.Flat(name, dims=dims)
            return _separated_means(name, dims, problem, precision, scalars[priors.SEPARATION])

        means = over_terms(problem, "class_mean", means_prior)
        if not problem.kept.all():
            means = means[:, problem.kept]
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
