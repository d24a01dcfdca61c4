"""Convert between bayeslin's penalty and the arguments of other libraries."""

from dataclasses import dataclass
from typing import Self

from bayeslin._core.problem import Penalty

# At its own zero_tol, statsmodels never lets a coefficient leave zero again.
_ELASTIC_NET = "L1_wt={share}, maxiter=10_000, zero_tol=0"


@dataclass(frozen=True)
class Convention:
    """How another library scales its penalty, and the call that fits the model there.

    With `a` the library's strength and `r` its L1 share,  l1 = a r m  and  l2 = a (1 - r) m / s.
    Here m is the number of rows if the library penalises the mean loss (`per_row`), and otherwise
    1. s is the sd of y if it scales the response, and otherwise 1.
    """

    # A format for the call, given its `strength` and `share`.
    call: str
    per_row: bool
    scales_response: bool = False
    caveat: str = ""
    # Whether it also takes C = 1 / a.
    takes_c: bool = False

    @classmethod
    def of_glmnet(cls, family: str, scales_response: bool = False) -> Self:
        """Return glmnet's convention for the family of that name."""
        arguments = "lambda = {strength}, alpha = {share}, standardize = FALSE, thresh = 1e-20"
        caveat = "glmnet standardises columns unless told not to."
        return cls(f'glmnet(x, y, family = "{family}", {arguments})', True, scales_response, caveat)

    @classmethod
    def of_statsmodels(cls, model: str, options: str = _ELASTIC_NET) -> Self:
        """Return the convention of `fit_regularized` on a statsmodels model, given as code.

        The call has an alpha for each column, since a scalar would penalise the intercept too.
        """
        call = (
            model + ".fit_regularized(alpha=[0] + [{strength}] * (X.shape[1] - 1), " + options + ")"
        )
        caveat = "X starts with a column of ones. Its solvers reach about four digits."
        return cls(call, per_row=True, caveat=caveat)

    def penalty(self, strength: float, share: float, rows: float, y_sd: float) -> Penalty:
        """Return bayeslin's penalty, given the library's strength and L1 share."""
        total = strength * (rows if self.per_row else 1)
        l1, l2 = total * share, total * (1 - share) / (y_sd if self.scales_response else 1)
        return Penalty(l1 + l2, l1 / (l1 + l2) if total else share)

    def arguments(self, penalty: Penalty, rows: float, y_sd: float) -> tuple[float, float]:
        """Return the library's strength and L1 share, given bayeslin's penalty."""
        total = penalty.l1 + penalty.l2 * (y_sd if self.scales_response else 1)
        return total / (rows if self.per_row else 1), penalty.l1 / total if total else 0.0
