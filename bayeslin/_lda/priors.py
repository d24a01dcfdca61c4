"""The priors of Normal classes, on the precision matrix P that they share and on their means.

In the model whose mode is the estimate, the means are flat, and P's prior is proportional to
exp(-sum_j shrinkage_j P_jj / 2). That is a Wishart with p + 1 degrees of freedom, or flat.

Flat means say that the classes are almost surely far apart, so with many columns the posterior
would trust noise. By default the posterior therefore learns their `separation` t, under Zellner's
prior: two classes' means differ by Normal(0, t^2 inverse(P)). Fisher's axes are the mode at every
t.
"""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy.linalg import null_space
from scipy.special import multigammaln

from bayeslin._core.arrays import Floats
from bayeslin._core.problem import Problem
from bayeslin._lda.axes import Discriminants
from bayeslin._model.description import FLAT, PriorWords
from bayeslin._model.scaling import Scaling
from bayeslin._priors.scalars import HalfCauchy, ScalarPrior

SEPARATION = "separation"

FLAT_PRECISION = replace(FLAT, latex=r"p(P) \propto 1")
WISHART = PriorWords(
    "wishart",
    "a density proportional to exp(-{l2} trace(P) / 2) on the precision matrix P{of_columns}, "
    "which is a Wishart",
    r"p(P) \propto \exp(-\lambda \, \mathrm{{tr}}(P) / 2)",
    "L2",
    r" + \lambda I",
    "It pulls the classes' shared covariance towards a sphere.",
)


def shrinkage(problem: Problem, column_scale: Floats, lam: Any = None) -> Floats:
    """Return what the prior adds to each diagonal entry of the scatter within the classes.

    That is lam, times the square of `column_scale` for standardised columns.
    """
    lam = problem.penalty.lam if lam is None else lam[..., None]  # Those are a learned one's draws.
    return cast(Floats, lam / problem.weight_unit * column_scale**2)


def scalar_priors(problem: Problem, scaling: Scaling) -> dict[str, ScalarPrior]:
    """Return the priors of the scalars that the posterior averages over, by name.

    They are half-Cauchy priors on LDA's `separation`, which is how far apart the class means are in
    within-class sds, and on its shrinkage `lam`, each only if it is learned.
    """
    # At the separation's median, two classes' means are about one within-class sd apart.
    medians = {SEPARATION: problem.width**-0.5} if problem.learn_separation else {}
    if problem.learn_lam:
        medians["lam"] = problem.weight_unit * np.mean((scaling.spread / scaling.column_scale) ** 2)
    return {name: HalfCauchy(median)._as_scalar_prior for name, median in medians.items()}


def zellner_g(problem: Problem, separation: Any) -> Any:
    """Return the prior variance of a contrast among the class means over its sampling variance.

    This is the g of Zellner's prior. `separation` is the prior sd of the difference between two
    classes' means, in within-class sds.
    """
    counts = problem.counts
    return separation**2 * (problem.count - counts @ counts / problem.count) / (2 * len(counts) - 2)


def contrasts(problem: Problem) -> Floats:
    """Return K - 1 contrasts of the class means, as rows, each with one row's sampling error.

    They are independent of each other and of the grand mean, and LDA's prior on the means is put on
    them.
    """
    root_counts = np.sqrt(problem.counts)
    return np.asarray(null_space(root_counts[None]).T * root_counts)


def determinant_power(problem: Problem) -> float:
    """Return the power of det(P) in P's prior.

    The Wishart prior counts as p + 1 more rows, however weak the shrinkage. Beside a learned
    separation, this power takes back those that a fixed lam does not account for. Without shrinkage
    the result is Jeffreys' prior. P is LDA's precision matrix, and the separation is how far apart
    the class means are.
    """
    return -(problem.sigma_power or 0) / 2 if problem.learn_separation else 0.0


def wishart_freedom(problem: Problem) -> float:
    """Return the degrees of freedom of P's posterior. Each flat class mean costs one.

    P is LDA's precision matrix. If the means' contrasts have a prior, only their grand mean is
    flat.
    """
    flat_means = 1 if problem.learn_separation else len(problem.classes)
    return problem.count - flat_means + problem.width + 1 + 2 * determinant_power(problem)


def log_priors(problem: Problem, scaling: Scaling, draws: Discriminants) -> dict[str, Floats]:
    """Return each free variable's log prior at some draws, as PyMC's model has it.

    The variables are LDA's precision matrix, its class means, and any learned shrinkage or
    separation of those means.
    """
    scalars, width = draws.scalars, problem.width
    logs = {k: each.log_density(scalars[k]) for k, each in scalar_priors(problem, scaling).items()}
    log_det = np.linalg.slogdet(draws.precision)[1]
    rates = shrinkage(problem, scaling.column_scale, scalars.get("lam")) / 2
    diagonal = np.diagonal(draws.precision, axis1=-2, axis2=-1)
    logs["precision"] = determinant_power(problem) * log_det - np.sum(diagonal * rates, axis=-1)
    if rates.any() and not determinant_power(problem):
        half = (width + 1) / 2
        logs["precision"] += half * np.log(rates).sum(axis=-1) - multigammaln(half, width)
    logs["class_mean"] = np.zeros_like(draws.class_mean)
    if problem.learn_separation:
        g, differences = (
            zellner_g(problem, scalars[SEPARATION]),
            contrasts(problem) @ draws.class_mean,
        )
        squares = np.sum(differences @ draws.precision * differences, axis=(-2, -1))
        logs["class_mean"] = (
            (len(problem.classes) - 1) * (log_det - width * np.log(g)) - squares / g
        ) / 2
    return logs
