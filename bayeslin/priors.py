"""The priors that `GLM` takes. Arguments have PyMC's names and meanings.

`Normal`, `Laplace` and `Flat` are for coefficients and the intercept, and the rest for sigma.
"""

from bayeslin._priors.noise import Exponential, HalfCauchy, HalfFlat, HalfNormal
from bayeslin._priors.stated import Flat, Laplace, Normal

__all__ = ["Exponential", "Flat", "HalfCauchy", "HalfFlat", "HalfNormal", "Laplace", "Normal"]
