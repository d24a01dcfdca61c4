"""The Bayesian route on its own: the model, its mode and its draws."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._bayes.records import Mode, Sampling
from bayeslin._bayes.registry import posterior_of
from bayeslin._comparison import trees
from bayeslin._comparison.families import family_of
from bayeslin._comparison.inputs import Inputs
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, warn
from bayeslin._core.problem import Problem
from bayeslin._estimators.base import Fit

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_CONVERGED = 1e-8


@dataclass(frozen=True, eq=False)
class MAP:
    """What `pm.find_MAP` found, in the user's units.

    Attributes
    ----------
    coef, intercept
        None for LDA.
    sigma
        The given sigma, or else the joint mode, which is biased low. None for classifiers.
    scalings
        LDA's axes, terms by axes; otherwise None.
    kkt_residual
        The largest violation of the optimality conditions, for each row, with the columns and
        the response scaled to unit spread.
    converged
        Whether that is within 1e-8. The optimiser's own flag is not used.
    passes, evaluations
        How often `pm.find_MAP` ran, and how often it evaluated the density.
    """

    coef: Floats | None
    intercept: float | None
    sigma: float | None
    scalings: Floats | None
    kkt_residual: float
    converged: bool
    passes: int
    evaluations: int


def published(problem: Problem, mode: Mode) -> MAP:
    values = mode.values
    widened = {
        name: problem.widen(values[name], axis=0) if name in values else None
        for name in ("coef", "scalings")
    }
    return MAP(
        **widened,
        intercept=float(values.get("intercept", 0.0)) if "coef" in values else None,
        sigma=float(values["sigma"]) if "sigma" in values else problem.sigma,
        kkt_residual=mode.kkt_residual,
        converged=mode.kkt_residual <= _CONVERGED,
        passes=mode.passes,
        evaluations=mode.evaluations,
    )


def proper_fit(inputs: Inputs) -> Fit:
    """The estimate, or an error if a flat prior leaves the posterior improper."""
    fit = inputs.estimator._fit(inputs.problem)
    if fit.solution.ambiguity:
        raise BayeslinError(
            f"{fit.solution.ambiguity} A flat prior then gives no posterior to sample. "
            "Use a penalty such as ridge, or fewer columns."
        )
    return fit


def _stated(est: Any, X: Any, y: Any) -> Problem:
    """The problem at its penalty. No estimate leaves this function."""
    inputs = Inputs.of(est, X, y)
    warn([*inputs.source.notices, *inputs.problem.notes])
    # Only a penalty still to be chosen, or none at all, needs the solver's word.
    return inputs.problem if inputs.problem.penalty.lam else proper_fit(inputs).problem


def pymc_model(est: Any, X: Any, y: Any) -> "pm.Model":
    """The model as a person would write it, for PyMC's own functions or to extend.

    A linear model has the data ``X``, the variables ``coef``, ``intercept`` and ``log_sigma``
    (with ``sigma``), and the observed ``y``. LDA has ``class_mean``, ``precision`` and the
    observed ``x``. Constant columns are left out.
    """
    from bayeslin._bayes.plain import build

    return build(_stated(est, X, y))


def find_map(est: Any, X: Any, y: Any) -> MAP:
    """Run `pm.find_MAP` from zero coefficients. It never sees the point estimate."""
    problem = _stated(est, X, y)
    return published(problem, posterior_of(problem).mode())


def sample(
    est: Any,
    X: Any,
    y: Any,
    *,
    sampler: str = "nuts",
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
) -> "xr.DataTree":
    """Draw from the posterior, and return an ArviZ ``DataTree``.

    ``sampler="direct"`` draws exactly (OLS, ridge, LDA) or by Gibbs sampling (the lasso),
    without importing PyMC. NUTS warns if its diagnostics are poor.
    """
    sampling = Sampling.checked(sampler, draws, chains, seed)
    inputs = Inputs.of(est, X, y)
    sampling.check_size(inputs.problem.width + 1)
    fit = proper_fit(inputs)
    found = trees.draw(posterior_of(fit.problem), fit.solution.values, sampling)
    warn([*inputs.source.notices, *fit.notes])
    if found.stats or fit.problem.width > fit.problem.rows:
        from bayeslin._comparison import diagnostics

        r_hat, ess = diagnostics.mixing(family_of(fit.problem).monitored(found.values))
        divergences = int(np.sum(found.stats.get("diverging", 0)))
        warn(diagnostics.complaints(diagnostics.Diagnostics(r_hat.max(), ess.min(), divergences)))
    return trees.to_tree(fit.problem, found, sampling)
