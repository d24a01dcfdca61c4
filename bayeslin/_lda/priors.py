"""The prior on the precision matrix P that Normal classes share.

It is proportional to  exp(-sum_j shrinkage_j P_jj / 2),  which is a Wishart with p + 1 degrees of
freedom, or flat if there is no shrinkage.
"""

from dataclasses import replace

import numpy as np
from scipy.special import multigammaln

from bayeslin._core.arrays import Floats
from bayeslin._core.problem import Problem
from bayeslin._model.description import FLAT, PriorWords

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


def shrinkage(problem: Problem, column_scale: Floats) -> Floats:
    """Return what the prior adds to each diagonal entry of the scatter within the classes."""
    return problem.penalty.lam / problem.weight_unit * column_scale**2


def log_density(precision: Floats, shrinkage: Floats) -> Floats:
    """Return the prior's log density at each of some precision matrices."""
    if not shrinkage.any():
        return np.zeros(precision.shape[:-2])
    rates, half_freedom = shrinkage / 2, (len(shrinkage) + 1) / 2
    constant = half_freedom * np.log(rates).sum() - multigammaln(half_freedom, len(rates))
    return np.asarray(constant - np.diagonal(precision, axis1=-2, axis2=-1) @ rates)
