"""The prior that matches a penalty, in words and as a density."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx

from bayeslin._core.arrays import Floats
from bayeslin._core.errors import rounded
from bayeslin._core.problem import Penalty


@dataclass(frozen=True)
class Prior:
    """The prior under which the estimate is the MAP.

    Attributes
    ----------
    family
        "flat", "normal", "laplace", "elastic-net" or "wishart".
    scale
        The Normal's sd or the Laplace's scale at `sigma`; None for the other families.
    l1, l2
        The penalty's two strengths.
    sigma
        The noise sd behind `scale`: the given one, else its posterior median. None for
        classifiers, which have none.
    sigma_known, standardized
        Whether sigma was given, and whether the prior is on coefficients of unit-sd columns.
    """

    family: str
    scale: float | None
    l1: float
    l2: float
    sigma: float | None
    sigma_known: bool
    standardized: bool

    def __str__(self) -> str:
        each = "each coefficient" + " of a standardised column" * self.standardized
        noise = ""
        if self.sigma is not None:
            source = "given" if self.sigma_known else "its posterior median"
            noise = f", at sigma = {rounded(self.sigma)} ({source})"
        sigma, variance = ("1", "1") if self.sigma is None else ("sigma", "sigma^2")
        l1, l2, scale = map(rounded, (self.l1, self.l2, self.scale or 0))
        over = "" if self.sigma is None else " / sigma^2"
        return {
            "flat": "a flat prior, which favours no value over another",
            "normal": f"Normal(0, sd = {sigma} / sqrt({l2}) = {scale}) on {each}{noise}",
            "laplace": f"Laplace(0, scale = {variance} / {l1} = {scale}) on {each}{noise}",
            "elastic-net": (
                f"a density proportional to exp(-({l1} |w| + {l2} w^2 / 2){over}) on {each}{noise}"
            ),
            "wishart": (
                f"a density proportional to exp(-{l2} trace(P) / 2) on the precision "
                f"matrix P{' of the standardised columns' * self.standardized}, which is a Wishart"
            ),
        }[self.family]


def matching(
    penalty: Penalty,
    sigma: float | None = None,
    *,
    sigma_known: bool = False,
    standardized: bool = False,
    on_precision: bool = False,
) -> Prior:
    family, scale, noise = str(penalty.kind).replace("mixed", "elastic-net"), None, sigma or 1.0
    if on_precision and penalty.lam:
        family = "wishart"
    elif family == "normal":
        scale = noise / penalty.l2**0.5
    elif family == "laplace":
        scale = noise**2 / penalty.l1
    return Prior(family, scale, penalty.l1, penalty.l2, sigma, sigma_known, standardized)


def density(prior: Prior, values: Floats) -> Floats:
    """The density of a proper prior on one coefficient, at its stated sigma."""
    rate, precision = np.array([prior.l1, prior.l2]) / (prior.sigma or 1.0) ** 2
    if precision:
        normaliser = np.sqrt(2 * np.pi / precision) * erfcx(rate / np.sqrt(2 * precision))
    else:
        normaliser = 2 / rate
    return np.asarray(np.exp(-rate * np.abs(values) - precision * values**2 / 2) / normaliser)
