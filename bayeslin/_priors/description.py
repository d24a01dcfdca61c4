"""A prior as the user is told of it: at a value of sigma, and in words."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslin._core.errors import listing, rounded
from bayeslin._core.problem import Problem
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
        "flat", "normal", "laplace", "elastic-net" or "wishart"; for a `GLM`, "stated".
    scale : float or None
        The Normal's sd or the Laplace's scale at `sigma`; None for the other families.
    l1, l2 : float or None
        The penalty's two strengths, divided as any relative weights are. None if stated:
        `Comparison.penalty` has them by term.
    sigma : float or None
        The noise sd behind `scale`: the given one, else its posterior median. None for
        classifiers, which have none.
    sigma_known, standardized : bool
        Whether sigma was given, and whether the prior is on coefficients of unit-sd columns.
    by_term : str
        In words, the stated priors or the penalty's factors; empty if there are neither.
    """

    family: str
    scale: float | None
    l1: float | None
    l2: float | None
    sigma: float | None
    sigma_known: bool
    standardized: bool
    by_term: str = ""

    @classmethod
    def _of(cls, problem: Problem, prior: PriorFamily, sigma: float | None) -> Self:
        settings = (sigma, problem.sigma is not None, problem.standardize)
        if problem.stated:
            phrase = problem.stated.phrase(problem, has_sigma=sigma is not None)
            return cls("stated", None, None, None, *settings, phrase)
        penalty = replace(prior.penalty, lam=prior.penalty.lam / problem.weight_unit)
        scale = type(prior)(penalty).scale(sigma or 1.0)
        by_term = factor_words(problem) if penalty.lam else ""
        return cls(prior.name, scale, penalty.l1, penalty.l2, *settings, by_term)

    def __str__(self) -> str:
        if self.l1 is None or self.l2 is None:
            return self.by_term
        each = "each coefficient"
        if self.standardized:
            each += " of a standardised column"
        if self.sigma is not None:
            source = "given" if self.sigma_known else "its posterior median"
            each += f", at sigma = {rounded(self.sigma)} ({source})"
        family = next(kind for kind in FAMILIES if kind.name == self.family)
        phrase = family.phrase.format(
            l1=rounded(self.l1),
            l2=rounded(self.l2),
            scale=rounded(self.scale or 0),
            each=each,
            of_columns=" of the standardised columns" if self.standardized else "",
            **sigma_words("" if self.sigma is None else "sigma"),
        )
        return f"{phrase}, but with {self.by_term}" if self.by_term else phrase


def factor_words(problem: Problem) -> str:
    factors, parts = problem.kept_factors, []
    others = np.unique(factors[(factors != 1) & (factors > 0)])
    if not factors.all():
        parts.append(f"no penalty on {listing(problem.named(factors == 0), 5)}")
    if len(others) > 3:
        ends = f"{rounded(others[0], 3)} to {rounded(others[-1], 3)}"
        parts.append(f"the penalty multiplied by factors from {ends}")
    else:
        for factor in others:
            names = listing(problem.named(factors == factor), 5)
            parts.append(f"{rounded(factor, 3)} times the penalty on {names}")
    return " and ".join(parts)


def sigma_words(symbol: str) -> dict[str, str]:
    """How sigma appears in a prior's formula. Without a symbol it is 1."""
    if not symbol:
        return {"sigma": "1", "variance": "1", "over_variance": ""}
    return {"sigma": symbol, "variance": f"{symbol}^2", "over_variance": f" / {symbol}^2"}
