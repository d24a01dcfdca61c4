"""Every family that `GLM` takes, by its name in R."""

from typing import Any

from bayeslin._core.errors import BayeslinError, listing
from bayeslin._families.base import Family
from bayeslin._families.binomial import Bernoulli
from bayeslin._families.gaussian import Gaussian
from bayeslin._families.multinomial import Multinomial
from bayeslin._families.poisson import PoissonCounts

FAMILIES: dict[str, Family] = {
    family.name: family for family in (Gaussian(), Bernoulli(), Multinomial(), PoissonCounts())
}


def family_named(name: Any) -> Family:
    """Return the family of that name, or raise an error that lists the choices."""
    if not isinstance(name, str) or name not in FAMILIES:
        raise BayeslinError(f"family must be one of {listing(FAMILIES)}, not {name!r}.")
    return FAMILIES[name]
