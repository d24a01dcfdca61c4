"""How other libraries scale their penalties, in both directions.

With `a` a library's strength, `r` its L1 share and `n` the rows, each is one of two forms:
against the summed loss (l1 = a r) or against the mean loss (l1 = n a r).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._core import limits
from bayeslin._core.errors import BayeslinError
from bayeslin._core.problem import Penalty
from bayeslin._estimators.base import Estimator, own_errors
from bayeslin._estimators.classifiers import Logistic
from bayeslin._estimators.regressors import OLS, ElasticNet, Lasso, Ridge


@dataclass(frozen=True)
class Convention:
    """l1 = a r m  and  l2 = a (1 - r) m / s, where m is n or 1, and s is the sd of y or 1."""

    # A format for the call, given its `strength` and `share`.
    call: str
    per_row: bool
    scales_response: bool = False
    caveat: str = ""

    def penalty(self, strength: float, share: float, rows: float, y_sd: float) -> Penalty:
        total = strength * (rows if self.per_row else 1)
        l1, l2 = total * share, total * (1 - share) / (y_sd if self.scales_response else 1)
        return Penalty(l1 + l2, l1 / (l1 + l2) if total else share)

    def arguments(self, penalty: Penalty, rows: float, y_sd: float) -> tuple[float, float]:
        """The strength and the L1 share."""
        total = penalty.l1 + penalty.l2 * (y_sd if self.scales_response else 1)
        return total / (rows if self.per_row else 1), penalty.l1 / total if total else 0.0


_SPARE_INTERCEPT = "A scalar alpha also penalises the intercept; give it 0 in an array."
_GLMNET = (
    "glmnet(x, y, family = {family}, lambda = {{strength}}, alpha = {{share}}, standardize = FALSE)"
)
_STANDARDIZES = "glmnet standardises columns unless told not to."


def convention(library: str, logistic: bool, share: float) -> Convention:
    """The call that a library offers for a model with this L1 share."""
    if library == "glmnet":
        call = _GLMNET.format(family='"binomial"' if logistic else '"gaussian"')
        return Convention(call, True, not logistic and share < 1, _STANDARDIZES)
    if library == "statsmodels":
        if logistic and share == 1:
            call = "Logit(y, X).fit_regularized(alpha={strength})"
            return Convention(call, False, caveat=_SPARE_INTERCEPT)
        model = "GLM(y, X, family=Binomial())" if logistic else "OLS(y, X)"
        call = model + ".fit_regularized(alpha={strength}, L1_wt={share})"
        return Convention(call, True, caveat=_SPARE_INTERCEPT)
    if logistic:
        solver = ', solver="saga"' * (share > 0)
        call = "LogisticRegression(alpha={strength}, l1_ratio={share}" + solver + ")"
        return Convention(call, False, caveat="Before version 1.10, give C = 1 / alpha.")
    calls = {0.0: "Ridge(alpha={strength})", 1.0: "Lasso(alpha={strength})"}
    return Convention(calls.get(share, "ElasticNet(alpha={strength}, l1_ratio={share})"), share > 0)


def estimator_for(penalty: Penalty, logistic: bool, **settings: Any) -> Estimator:
    lam, l1_ratio = float(penalty.lam), float(penalty.l1_ratio)
    if logistic:
        return Logistic(lam, l1_ratio, **settings)
    if penalty.kind == "mixed":
        return ElasticNet(lam, l1_ratio, **settings)
    if penalty.kind == "flat":
        return OLS(**settings)
    return (Lasso if penalty.l1 else Ridge)(lam, **settings)


def from_glmnet(
    lam: float,
    X: Any,
    y: Any,
    *,
    alpha: float = 1.0,
    family: str = "gaussian",
    standardize: bool = True,
    intercept: bool = True,
) -> Any:
    """The unfitted estimator whose optimum is that of R's ``glmnet(X, y, lambda=lam, ...)``.

    glmnet 4.1 penalises the mean loss, and for the Gaussian family it scales `y` to unit sd
    first, which divides the ridge part of the penalty by that sd.
    """
    if family not in ("gaussian", "binomial"):
        raise BayeslinError(f"family must be 'gaussian' or 'binomial', not {family!r}.")
    if not limits.is_number(lam):
        raise BayeslinError(f"lam must be one number, 0 or more, not {lam!r}.")
    if not limits.is_number(alpha, 0, 1):
        raise BayeslinError(f"alpha must be a number from 0 to 1, not {alpha!r}.")
    if len(X) != len(y):
        raise BayeslinError(f"X has {len(X):,} rows and y has {len(y):,}. They must match.")
    logistic, y_sd = family == "binomial", 1.0
    if not logistic:
        with own_errors():
            response = np.asarray(y, dtype=float)
        y_sd = float(np.sqrt(np.mean((response - response.mean() * intercept) ** 2)))
        if not 0 < y_sd < np.inf:
            raise BayeslinError("y is constant or has missing values, which glmnet refuses too.")
    penalty = convention("glmnet", logistic, alpha).penalty(lam, alpha, len(y), y_sd)
    return estimator_for(penalty, logistic, fit_intercept=intercept, standardize=standardize)
