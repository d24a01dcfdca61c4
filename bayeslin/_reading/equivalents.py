"""The estimator, and other libraries' calls, that have the same optimum as a penalty by term."""

from dataclasses import dataclass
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
from bayeslin._sampling.approximation import shifting_scalar

if TYPE_CHECKING:
    from bayeslin._reading.model import ReadModel


@dataclass(frozen=True)
class Factored:
    """A penalty on the columns as one `lam`, and a factor for each."""

    penalty: Penalty
    factors: Floats

    @property
    def is_even(self) -> bool:
        return bool(np.all(self.factors == 1))


def factored(l1: Floats, l2: Floats, centres: Floats) -> Factored | None:
    """None if it mixes L1 and L2 unevenly, or is not least at zero."""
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
    """By row of the table. A penalised class if one will do, and otherwise a GLM at that sigma."""
    problem, first = routes.problem, int(routes.problem.fit_intercept)
    settings: dict[str, Any] = {"fit_intercept": problem.fit_intercept}
    found = factored(l1[first:], l2[first:], centres[first:])
    if found and not (l1 + l2)[:first].any():
        settings |= problem.known_scalars
        if not found.is_even:
            settings["penalty_factor"] = found.factors.tolist()
        return estimator_for(found.penalty, routes.family, **settings)
    priors = [_prior(each, sigma or 1.0) for each in np.transpose([l1, l2, centres]).tolist()]
    by_name: dict[str, Any] = {"*": priors[first:]}
    if len(set(priors[first:])) == 1:
        by_name["*"] = priors[first]
    if first:
        by_name["Intercept"] = priors[0]
    settings |= {routes.family.scalar: sigma} if routes.family.scalar else {}
    return GLM(routes.family.name, by_name, **settings)


def same_posterior(reading: "ReadModel") -> tuple[Estimator, Problem]:
    """A penalised class where the model is one, so that its report can follow the penalty."""
    routes, solution = reading.solved
    problem, sigma = reading.routes.problem, float(scalar_in(routes.model, solution.estimate))
    low, high = reading.noise.bounds
    # The samplers know no bounds on sigma. Ten of its posterior sds are as good as none.
    freedom = max(problem.rows - problem.width - 1, 1)
    reach, bias = np.exp(10 / np.sqrt(2 * freedom)), np.sqrt(problem.rows / freedom)
    if not low * reach <= sigma * (1 + 1e-9) <= high / (reach * bias):
        raise BayeslinError(
            f"The prior of '{reading.noise.variable.name}' cuts sigma off near its mode, "
            f"{sigma:.4g}, which bayeslin's samplers cannot follow. Widen that prior."
        )
    l1, l2, centres = reading.penalty(sigma).to_numpy().T
    estimator = estimator_with(reading.routes, l1, l2, centres, sigma)
    if not (isinstance(estimator, GLM) or shifting_scalar(reading.routes.model)):
        extras = Extras(given_only(offset=problem.offset, trials=problem.trials))
        X = problem.widen(problem.X)
        return estimator, estimator._problem(X, problem.y, problem.terms, extras=extras)
    sigma_given = problem.known_scalars.get("sigma")
    return GLM(routes.family.name, fit_intercept=problem.fit_intercept, sigma=sigma_given), problem


def _prior(penalty: list[float], sigma: float) -> CoefficientPrior:
    l1, l2, centre = penalty
    if l1:
        return Laplace(centre, float(f"{sigma**2 / l1:.14g}"))
    return Normal(centre, float(f"{sigma / l2**0.5:.14g}")) if l2 else Flat()


def calls(routes: LinearRoutes, found: Factored, standardize: bool) -> dict[str, str]:
    """By library. scikit-learn has no call that leaves some columns unpenalised."""
    problem, made = routes.problem, {}
    y = problem.y_less_offset
    y_sd = float(np.sqrt(problem.mean((y - problem.mean(y) * problem.fit_intercept) ** 2)))
    for library, write in (("sklearn", _scikit_learn), ("glmnet", _glmnet)):
        penalty = found.penalty
        if library == "glmnet" and len(found.factors):  # It rescales the factors to average 1.
            penalty = Penalty(penalty.lam * found.factors.mean(), penalty.l1_ratio)
        try:
            convention = routes.family.convention(library, penalty.l1_ratio)
        except BayeslinError:
            continue
        strength, share = convention.arguments(penalty, problem.total_weight, y_sd or 1.0)
        call = convention.call.format(strength=f"{strength:.10g}", share=f"{share:.10g}")
        if call := write(call, found, problem, standardize):
            made[library] = call
    return made


def _numbers(values: Floats) -> str:
    return ", ".join(f"{value:.10g}" for value in values)


def _scikit_learn(call: str, found: Factored, problem: Problem, standardize: bool) -> str:
    """Any weights go to its `fit`. It takes no offset, and a pipeline's scaler sees no weights."""
    share, fit_intercept, steps = found.penalty.l1_ratio, problem.fit_intercept, []
    is_weighted = problem.row_weights is not None
    if (
        problem.offset is not None
        or problem.class_weights is not None
        or (is_weighted and standardize)
    ):
        return ""
    if not found.is_even and not (found.factors.all() and share in (0, 1)):
        return ""
    if call == "Ridge(alpha=0)":
        return f"LinearRegression({'' if fit_intercept else 'fit_intercept=False'})"
    if share and "tol=" not in call:
        call = call[:-1] + ", tol=1e-12, max_iter=1_000_000)"
    if not fit_intercept:
        call = call[:-1] + ", fit_intercept=False)"
    if standardize and found.penalty.lam:
        steps.append("StandardScaler()" if fit_intercept else "StandardScaler(with_mean=False)")
    if not found.is_even:
        divisors = found.factors if share else np.sqrt(found.factors)
        steps.append(f"FunctionTransformer(lambda X: X / [{_numbers(divisors)}])")
    return f"make_pipeline({', '.join([*steps, call])})" if steps else call


def _glmnet(call: str, found: Factored, problem: Problem, standardize: bool) -> str:
    if problem.class_weights is not None:
        return ""
    more = [] if problem.fit_intercept else ["intercept = FALSE"]
    more += [
        f"{name} = {name}" for name in ("weights", "offset") if getattr(problem, name) is not None
    ]
    more += [] if found.is_even else [f"penalty.factor = c({_numbers(found.factors)})"]
    call = call.replace("standardize = FALSE", "standardize = TRUE") if standardize else call
    return ", ".join([call[:-1], *more]) + ")"
