"""The priors that `GLM` takes. Arguments have PyMC's names and meanings.

`Normal`, `Laplace` and `Flat` are for coefficients and the intercept, and the rest for sigma.
"""

from bayeslin._priors.coefficients import Flat, Laplace, Normal
from bayeslin._priors.scalars import Exponential, HalfCauchy, HalfFlat, HalfNormal

__all__ = ["Exponential", "Flat", "HalfCauchy", "HalfFlat", "HalfNormal", "Laplace", "Normal"]
