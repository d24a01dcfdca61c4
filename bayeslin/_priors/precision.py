"""Priors on the precision matrix P that Normal classes share."""

from typing import Any

import numpy as np
from scipy.special import multigammaln

from bayeslin._core.arrays import Floats
from bayeslin._priors.base import PriorFamily
from bayeslin._priors.coefficients import Flat


class FlatPrecision(Flat):
    latex = r"p(P) \propto 1"

    def distribution(self, name: str, sigma: Any, column_scale: Floats, dims: Any) -> Any:
        """`pm.Flat` would start its samplers at a matrix of zeros, which is no precision."""
        import pymc as pm

        return pm.CustomDist(
            name,
            np.diag(column_scale**-2),
            logp=lambda value, start: pm.math.zeros_like(value[..., 0, 0]),
            support_point=lambda variable, size, start: start,
            signature="(p,p)->(p,p)",
            default_transform=pm.distributions.transforms.CholeskyCovTransform(len(column_scale)),
            dims=dims,
        )

    def log_density(self, values: Floats, sigma: Any, column_scale: Any) -> Floats:
        return np.zeros(values.shape[:-2])


class Wishart(PriorFamily):
    """With p + 1 degrees of freedom, the density is proportional to exp(-lam trace(P) / 2)."""

    name, label = "wishart", "L2"
    has_square = True
    phrase = (
        "a density proportional to exp(-{l2} trace(P) / 2) on the precision matrix P{of_columns}, "
        "which is a Wishart"
    )
    reading = "It pulls the classes' shared covariance towards a sphere."
    latex = r"p(P) \propto \exp(-\lambda \, \mathrm{{tr}}(P) / 2)"
    penalty_latex = r" + \lambda I"

    def distribution(self, name: str, sigma: Any, column_scale: Floats, dims: Any) -> Any:
        import pymc as pm

        scale = np.diag(1 / (self.penalty.lam * self.factors * column_scale**2))
        return pm.Wishart(name, nu=len(column_scale) + 1, V=scale, dims=dims)

    def log_density(self, values: Floats, sigma: Any, column_scale: Any) -> Floats:
        rates, half_freedom = (
            self.penalty.lam * self.factors * column_scale**2 / 2,
            (len(column_scale) + 1) / 2,
        )
        constant = half_freedom * np.log(rates).sum() - multigammaln(half_freedom, len(rates))
        return np.asarray(constant - np.diagonal(values, axis1=-2, axis2=-1) @ rates)


PRECISION_PRIORS = (FlatPrecision, Wishart)
