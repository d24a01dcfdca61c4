"""A prior as the user is told of it: at a value of sigma, and in words."""

from dataclasses import dataclass
from typing import Self

from bayeslin._core.errors import rounded
from bayeslin._priors.base import PriorFamily
from bayeslin._priors.coefficients import COEFFICIENT_PRIORS
from bayeslin._priors.precision import PRECISION_PRIORS

FAMILIES = (*COEFFICIENT_PRIORS, *PRECISION_PRIORS)


@dataclass(frozen=True)
class Prior:
    """The prior under which the estimate is the MAP. It prints as a phrase.

    Attributes
    ----------
    family : str
        "flat", "normal", "laplace", "elastic-net" or "wishart".
    scale : float or None
        The Normal's sd or the Laplace's scale at `sigma`; None for the other families.
    l1, l2 : float
        The penalty's two strengths.
    sigma : float or None
        The noise sd behind `scale`: the given one, else its posterior median. None for
        classifiers, which have none.
    sigma_known, standardized : bool
        Whether sigma was given, and whether the prior is on coefficients of unit-sd columns.
    """

    family: str
    scale: float | None
    l1: float
    l2: float
    sigma: float | None
    sigma_known: bool
    standardized: bool

    @classmethod
    def _of(cls, prior: PriorFamily, sigma: float | None, known: bool, standardized: bool) -> Self:
        penalty, scale = prior.penalty, prior.scale(sigma or 1.0)
        return cls(prior.name, scale, penalty.l1, penalty.l2, sigma, known, standardized)

    def __str__(self) -> str:
        each = "each coefficient"
        if self.standardized:
            each += " of a standardised column"
        if self.sigma is not None:
            source = "given" if self.sigma_known else "its posterior median"
            each += f", at sigma = {rounded(self.sigma)} ({source})"
        family = next(kind for kind in FAMILIES if kind.name == self.family)
        return family.phrase.format(
            l1=rounded(self.l1),
            l2=rounded(self.l2),
            scale=rounded(self.scale or 0),
            each=each,
            of_columns=" of the standardised columns" if self.standardized else "",
            **sigma_words("" if self.sigma is None else "sigma"),
        )


def sigma_words(symbol: str) -> dict[str, str]:
    """How sigma appears in a prior's formula. Without a symbol it is 1."""
    if not symbol:
        return {"sigma": "1", "variance": "1", "over_variance": ""}
    return {"sigma": symbol, "variance": f"{symbol}^2", "over_variance": f" / {symbol}^2"}
