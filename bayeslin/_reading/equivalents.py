"""Find the estimator, and other libraries' calls, whose optimum is that of a per-term penalty."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError
from bayeslin._core.problem import Penalty, Problem
from bayeslin._data.extras import Extras, given_only
from bayeslin._estimators.base import Estimator
from bayeslin._estimators.conventions import estimator_for
from bayeslin._estimators.glm import GLM
from bayeslin._linear.routes import LinearRoutes
from bayeslin._model.model import scalar_in
from bayeslin._priors.coefficients import CoefficientPrior, Flat, Laplace, Normal
from bayeslin._sampling.approximation import prior_scale_name

if TYPE_CHECKING:
    from bayeslin._reading.model import ReadModel


@dataclass(frozen=True)
class Factored:
    """A penalty on the columns, written as one `Penalty` times a factor for each column."""

    penalty: Penalty
    factors: Floats

    @property
    def is_even(self) -> bool:
        """Whether every column has the same penalty, with a factor of 1."""
        return bool(np.all(self.factors == 1))


def factored(l1: Floats, l2: Floats, centres: Floats) -> Factored | None:
    """Write each column's l1 and l2 as one penalty times factors, the largest of which is 1.

    Return None if the penalised columns differ in their mix of L1 and L2, or any is shrunk towards
    a centre other than 0. That is the form that glmnet and the penalised estimators take: one lam,
    and penalty factors.
    """
    total = l1 + l2
    if not total.any():
        return Factored(Penalty(0.0), np.ones(len(total)))
    shares = l1[total > 0] / total[total > 0]
    if centres[total > 0].any() or np.ptp(shares) > 1e-12:
        return None
    lam = float(f"{total.max():.14g}")
    factors = np.array([float(f"{factor:.13g}") for factor in total / total.max()])
    return Factored(Penalty(lam, float(f"{shares[0]:.14g}")), factors)


def estimator_with(
    routes: LinearRoutes, l1: Floats, l2: Floats, centres: Floats, sigma: float | None
) -> Estimator:
    """Return an unfitted estimator that has this penalty on each term, any intercept first.

    It is a penalised class such as `Ridge` if one can express the penalty. Otherwise it is a `GLM`
    with the matching priors at that sigma. The penalty is  l1 |d| + l2 d^2 / 2  on each
    coefficient's distance d from its centre.
    """
    problem, intercepts = routes.problem, int(routes.problem.fit_intercept)
    settings: dict[str, Any] = {"fit_intercept": problem.fit_intercept}
    as_factors = factored(l1[intercepts:], l2[intercepts:], centres[intercepts:])
    if as_factors and not (l1 + l2)[:intercepts].any():
        settings |= problem.known_scalars
        if not as_factors.is_even:
            settings["penalty_factor"] = as_factors.factors.tolist()
        return estimator_for(as_factors.penalty, routes.family, **settings)
    priors = [_prior(each, sigma or 1.0) for each in np.transpose([l1, l2, centres]).tolist()]
    by_name: dict[str, Any] = {"*": priors[intercepts:]}
    if len(set(priors[intercepts:])) == 1:
        by_name["*"] = priors[intercepts]
    if intercepts:
        by_name["Intercept"] = priors[0]
    settings |= {routes.family.scalar: sigma} if routes.family.scalar else {}
    return GLM(routes.family.name, by_name, **settings)


def same_posterior(reading: "ReadModel") -> tuple[Estimator, Problem]:
    """Return a bayeslin estimator and problem with the same posterior as a user's PyMC model.

    The estimator is a penalised class such as `Ridge` if the model is one, so that its report can
    vary the penalty. Otherwise it is a `GLM`, and the problem carries the model's priors.
    """
    routes, solution = reading.solved
    problem, sigma = reading.routes.problem, float(scalar_in(routes.model, solution.estimate))
    low, high = reading.noise.bounds
    # The samplers cannot bound sigma, so any bounds must be ten posterior sds of log(sigma) away.
    freedom = max(problem.rows - problem.width - 1, 1)
    margin, bias = np.exp(10 / np.sqrt(2 * freedom)), np.sqrt(problem.rows / freedom)
    if not low * margin <= sigma * (1 + 1e-9) <= high / (margin * bias):
        raise BayeslinError(
            f"The prior of '{reading.noise.variable.name}' cuts sigma off near its mode, "
            f"{sigma:.4g}, which bayeslin's samplers cannot follow. Widen that prior."
        )
    l1, l2, centres = reading.penalty(sigma).to_numpy().T
    estimator = estimator_with(reading.routes, l1, l2, centres, sigma)
    if not (isinstance(estimator, GLM) or prior_scale_name(reading.routes.model)):
        extras = Extras(given_only(offset=problem.offset, trials=problem.trials))
        X = problem.widen(problem.X)
        penalised = estimator._problem(X, problem.y, problem.terms, extras=extras)
        return estimator, replace(penalised, sigma_power=reading.noise.prior.extra_power)
    sigma_given = problem.known_scalars.get("sigma")
    return GLM(routes.family.name, fit_intercept=problem.fit_intercept, sigma=sigma_given), problem


def _prior(penalty: list[float], sigma: float) -> CoefficientPrior:
    """Return the prior that matches one term's penalty, [l1, l2, centre], at that sigma."""
    l1, l2, centre = penalty
    if l1:
        return Laplace(centre, float(f"{sigma**2 / l1:.14g}"))
    return Normal(centre, float(f"{sigma / l2**0.5:.14g}")) if l2 else Flat()


def calls(routes: LinearRoutes, as_factored: Factored, standardize: bool) -> dict[str, str]:
    """Return the source code of the equivalent scikit-learn and glmnet calls, by library.

    A library is left out if it cannot express the model. For example, scikit-learn cannot leave
    only some columns unpenalised. `as_factored` is the model's penalty, as one lam times a factor
    for each column. The calls let a user reproduce the mode in those libraries.
    """
    problem, by_library = routes.problem, {}
    y = problem.y_less_offset
    y_sd = float(np.sqrt(problem.mean((y - problem.mean(y) * problem.fit_intercept) ** 2)))
    for library, write in (("sklearn", _scikit_learn), ("glmnet", _glmnet)):
        penalty = as_factored.penalty
        if library == "glmnet" and len(
            as_factored.factors
        ):  # It rescales the factors to average 1.
            penalty = Penalty(penalty.lam * as_factored.factors.mean(), penalty.l1_ratio)
        try:
            convention = routes.family.convention(library, penalty.l1_ratio)
        except BayeslinError:
            continue
        strength, share = convention.arguments(penalty, problem.total_weight, y_sd or 1.0)
        call = convention.call.format(strength=f"{strength:.10g}", share=f"{share:.10g}")
        if call := write(call, as_factored, problem, standardize):
            by_library[library] = call
    return by_library


def _numbers(values: Floats) -> str:
    return ", ".join(f"{value:.10g}" for value in values)


def _scikit_learn(call: str, as_factored: Factored, problem: Problem, standardize: bool) -> str:
    """Complete a scikit-learn call with its options and scaling steps; return "" if none will do.

    Any weights go to its `fit`, and so are not in the call. It takes no offset, and a pipeline's
    scaler sees no weights. Penalty factors are imitated by dividing the columns. `call` is source
    code that so far has only the penalty's strength.
    """
    share, fit_intercept, steps = as_factored.penalty.l1_ratio, problem.fit_intercept, []
    is_weighted = problem.row_weights is not None
    if (
        problem.offset is not None
        or problem.class_weights is not None
        or (is_weighted and standardize)
    ):
        return ""
    if not as_factored.is_even and not (as_factored.factors.all() and share in (0, 1)):
        return ""
    if call == "Ridge(alpha=0)":
        return f"LinearRegression({'' if fit_intercept else 'fit_intercept=False'})"
    if share and "tol=" not in call:
        call = call[:-1] + ", tol=1e-12, max_iter=1_000_000)"
    if not fit_intercept:
        call = call[:-1] + ", fit_intercept=False)"
    if standardize and as_factored.penalty.lam:
        steps.append("StandardScaler()" if fit_intercept else "StandardScaler(with_mean=False)")
    if not as_factored.is_even:
        divisors = as_factored.factors if share else np.sqrt(as_factored.factors)
        steps.append(f"FunctionTransformer(lambda X: X / [{_numbers(divisors)}])")
    return f"make_pipeline({', '.join([*steps, call])})" if steps else call


def _glmnet(call: str, as_factored: Factored, problem: Problem, standardize: bool) -> str:
    """Complete a glmnet call with its options, or return "" if the model has class weights.

    `call` is R source code that so far has only the family and the penalty. `as_factored` has each
    column's penalty factor.
    """
    if problem.class_weights is not None:
        return ""
    more = [] if problem.fit_intercept else ["intercept = FALSE"]
    more += [
        f"{name} = {name}" for name in ("weights", "offset") if getattr(problem, name) is not None
    ]
    more += [] if as_factored.is_even else [f"penalty.factor = c({_numbers(as_factored.factors)})"]
    call = call.replace("standardize = FALSE", "standardize = TRUE") if standardize else call
    return ", ".join([call[:-1], *more]) + ")"
