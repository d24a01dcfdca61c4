"""Read a PyMC or Bambi model as a problem, and confirm that against its own log density."""

import copy
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from bayeslin._core.arrays import Floats
from bayeslin._core.design import Naming
from bayeslin._core.errors import BayeslinError, listing, rounded
from bayeslin._core.parameters import Coefficients
from bayeslin._core.problem import Problem
from bayeslin._data.extras import Extras
from bayeslin._estimators.glm import GLM
from bayeslin._families.base import Family
from bayeslin._linear.routes import LinearRoutes
from bayeslin._model.blocks import JointPrior
from bayeslin._model.model import penalty_strengths, scalar_in
from bayeslin._model.records import Solution
from bayeslin._model.statement import Statement, TermPrior
from bayeslin._priors.coefficients import Flat
from bayeslin._pymc.log_density import LogDensity
from bayeslin._reading import graph, predictor
from bayeslin._reading.noise import Noise
from bayeslin._reading.variables import ModelVariable, check_coefficient


@dataclass(frozen=True, eq=False)
class ReadModel:
    """A user's PyMC model, the linear model that it was read as, and the map between them.

    "Entries" are the elements of `variables`, flattened and joined in order. "Terms" are the same
    coefficients in bayeslin's order, with any intercept first.
    """

    model: Any
    routes: LinearRoutes
    variables: list[ModelVariable]
    noise: Noise
    # Each term's index among the entries.
    order: Any
    # What was subtracted from each column before the model saw it. Bambi subtracts the mean.
    column_shift: Floats
    notes: tuple[str, ...]

    @classmethod
    def of(cls, given: Any) -> Self:
        """Read a PyMC or Bambi model, or raise an error that says which part cannot be read.

        Reading means recovering its family, design matrix, offset and priors from its graph, so
        that bayeslin's solvers can find its exact mode.
        """
        model, shifts = _unwrapped(given)
        observed, free = _the_observed(model), list(model.free_RVs)
        kind, (mean, *noise_sd), trials = predictor.family_and_parameters(observed, free)
        noise = Noise.of(noise_sd[0], observed.name, free) if noise_sd else Noise()
        for variable in noise.inputs:
            transform = getattr(model.rvs_to_transforms[variable], "name", "log")
            if transform != "log" and noise.bounds == (0, np.inf):
                graph.refuse(f"'{variable.name}' has a transform, which may constrain it.")
        coefficients = [each for each in graph.uses(mean, free) if each not in noise.inputs]
        for variable in coefficients:
            check_coefficient(variable, model, noise)
        if unused := [each.name for each in free if each not in (*coefficients, *noise.inputs)]:
            graph.refuse(f"{listing(unused)} enters neither the mean nor the noise sd.")
        if not coefficients:
            graph.refuse(f"The mean of '{observed.name}' has no coefficient.")
        (y,) = graph.function([], [model.rvs_to_values[observed]])()
        by_variable = dict(zip(free, graph.shapes(free), strict=True))
        linear = predictor.inside_link(mean, kind, free, list(by_variable.values()))
        if linear is None:
            graph.refuse(f"The link of '{observed.name}' is not that of {kind.noun}.")
        variables = [
            ModelVariable.of(
                v, by_variable[v], linear, [o for o in coefficients if o is not v], noise
            )
            for v in coefficients
        ]
        design, offset = predictor.design_and_offset(linear, variables, noise, y, observed.name)
        priors = [prior for variable in variables for prior in variable.priors(free, noise)]
        notes, by_row = [], {}
        if offset.any():
            by_row["offset"] = offset
            notes.append("The linear predictor has a part with no coefficient: its offset.")
        if trials is not None:
            by_row["trials"] = np.broadcast_to(trials, y.shape).ravel().astype(float)
        extras = Extras(by_row, naming=Naming({"y": observed.name}))
        problem, order = _problem(kind, model, variables, noise, design, y.ravel(), priors, extras)
        if shifts.any():
            notes.append(
                "Bambi centres the columns, so the intercept's prior and penalty are about the "
                "prediction for the average row. An estimator with that prior needs them centred."
            )
        if not problem.kept.all():
            zero_columns = [
                term for term, kept in zip(problem.terms, problem.kept, strict=True) if not kept
            ]
            notes.append(
                f"No row depends on {listing(zero_columns)}. The mode is at its prior's centre, "
                "where bayeslin's estimators and comparisons give 0."
            )
        shifts = shifts if shifts.any() else np.zeros(len(problem.terms))
        routes: Any = GLM(kind.name)._routes_for(problem)
        return cls(model, routes, variables, noise, order, shifts, tuple(notes))

    @property
    def observed(self) -> str:
        """The name of the model's observed variable."""
        return str(self.model.observed_RVs[0].name)

    @property
    def extra_sigma_power(self) -> float:
        """The power of sigma by which the user's PyMC density differs from bayeslin's form of it.

        It has two sources. In a non-centred model, a variable that is multiplied by sigma lacks the
        sigma that its coefficient's prior has in its normalising constant. Also, the problem drops
        any column of zeros, and that prior's normalising constant with it.
        """
        own = self._prior.powers_of("sigma").sum()
        own -= sum(variable.power * variable.size for variable in self.variables)
        return float(self.routes.model.prior.powers_of("sigma").sum() - own)

    @property
    def comparison_notes(self) -> tuple[str, ...]:
        """Sentences on how the model that `compare` builds differs from the user's PyMC model."""
        notes = []
        if self.extra_sigma_power and self.noise.inputs:
            notes.append(
                "The comparison is of the model's centred form. The posterior is the same, but a "
                "mode depends on the variables, and bl.check gives it in the model's own."
            )
        return tuple(notes)

    @cached_property
    def solved(self) -> tuple[LinearRoutes, Solution[Coefficients]]:
        """The user's PyMC model in solvable form (`LinearRoutes`), and its exact mode.

        The mode is in the model's own parameterisation. If sigma's lies beyond its prior's bounds,
        sigma is fixed at the nearer bound. What was read from the model is confirmed against its
        own log density before anything is returned.
        """
        routes, problem = self.routes, self.routes.problem
        if self.extra_sigma_power and self.noise.inputs:
            power = self.noise.prior.extra_power + self.extra_sigma_power
            sigma_prior = replace(self.noise.prior, extra_power=power)
            routes = routes.on(
                replace(problem, stated=replace(problem.stated, scalar_prior=sigma_prior))
            )
        solution, (low, high) = routes.solve(), self.noise.bounds
        sigma = float(solution.estimate.scalars.get("sigma", 0))
        if self.noise.inputs and not low <= sigma <= high:
            edge = min(max(sigma, low), high)
            routes = routes.on(replace(problem, known_scalars={"sigma": edge}))
            note = (
                f"The mode of sigma is at the edge of its prior, {rounded(edge)}. Widen the prior "
                f"of '{self.noise.variable.name}'."
            )
            solution = replace(at_edge := routes.solve(), notes=(*at_edge.notes, note))
        if solution.missing or not scalar_in(routes.model, solution.estimate):
            raise BayeslinError(solution.missing or solution.notes[-1])
        self._confirm(routes, solution.estimate)
        return routes, solution

    def terms(self, routes: LinearRoutes, estimate: Coefficients) -> Floats:
        """Return every term's estimate, which is its prior's centre if its column is zero.

        No row depends on such a term, so it was left out of the fit and only its prior decides it.
        """
        kept = np.append([True] * routes.problem.fit_intercept, routes.problem.kept)
        return np.where(kept, routes.layout.column(estimate), self._prior.centres)

    def parts(self, terms: Any) -> list[Floats]:
        """Split an array over the terms into a flat array for each PyMC coefficient variable."""
        edges = np.cumsum([variable.size for variable in self.variables])
        return np.split(terms[np.argsort(self.order)], edges[:-1])

    def point(self, terms: Floats, sigma: float) -> dict[Any, Floats]:
        """Return the value of each of the model's free variables, given the terms and sigma.

        `terms` are the coefficients in bayeslin's order. Any non-centred rescaling is undone.
        """
        pairs = zip(self.variables, self.parts(terms), strict=True)
        point = {variable.free: variable.values(part, sigma) for variable, part in pairs}
        return point | dict(zip(self.noise.inputs, self.noise.values(sigma), strict=True))

    def by_name(self, point: dict[Any, Floats]) -> dict[str, Any]:
        """Return a point's values by variable name, with the deterministics, as `pm.find_MAP` does.

        It omits deterministics that depend on the response, and those with one value for each row
        unless they are coefficients.
        """
        free, derived = self.model.free_RVs, self.model.deterministics
        derived = [each for each in derived if not graph.uses(each, self.model.observed_RVs)]
        values = graph.function(free, derived)(*(point[each] for each in free))
        named_values = {
            variable.name: np.asarray(point[variable], dtype=float) for variable in free
        }
        rows, coefficient_names = (
            self.routes.problem.rows,
            {variable.name for variable in self.variables},
        )
        for variable, value in zip(derived, values, strict=True):
            if value.size != rows or variable.name in coefficient_names:
                named_values[variable.name] = value
        return {name: value if value.ndim else float(value) for name, value in named_values.items()}

    def penalty(self, sigma: float) -> pd.DataFrame:
        """Return every term's l1, l2 and centre at that sigma.

        They describe the penalty that the PyMC model's priors amount to:  l1 |d| + l2 d^2 / 2  on
        each coefficient's distance d from its centre.
        """
        strengths = penalty_strengths(
            self.routes.model, self._prior, {self.routes.family.scalar: sigma}
        )
        columns = dict(zip(("l1", "l2", "centre"), (*strengths, self._prior.centres), strict=True))
        return self.routes.layout.labels().assign(**columns)

    @cached_property
    def _prior(self) -> JointPrior:
        """The prior on every term, even one whose column is all zeros."""
        problem = self.routes.problem
        whole = replace(problem, X=problem.widen(problem.X[:0]), kept=problem.kept | True)
        return cast(JointPrior, problem.stated.joint(whole))

    def _confirm(self, routes: LinearRoutes, estimate: Coefficients) -> None:
        """Refuse a PyMC model unless its log density matches that of the linear model read from it.

        This catches anything that the reading missed. The two are compared at and around the mode.
        The log-likelihoods may differ only by a constant, and so may the log priors.
        """
        density, model, rng = LogDensity(self.model), self.model, np.random.default_rng(0)
        values = [model.rvs_to_values[each] for each in model.free_RVs]
        theirs = graph.function(values, [density.likelihood, density.prior])
        transformed = graph.function(model.free_RVs, [_forward(model, v) for v in model.free_RVs])
        problem, centre = routes.problem, self.terms(routes, estimate)
        at_mode, (low, high) = float(scalar_in(routes.model, estimate)), self.noise.bounds
        at_mode = min(
            max(at_mode, low * 1.1 ** (high > 1.3 * low)), high * 0.9 ** (high > 1.3 * low)
        )
        sizes = np.hypot(routes.scaling.centre, routes.scaling.spread)
        steps = (
            routes.layout.flattened(routes.model.prior.padded(1 / sizes))
            * at_mode
            / np.sqrt(len(centre))
        )
        differences, scale = [], np.ones(2)
        for size in (0, 0.01, 0.1, 0.3, 1, 1):
            terms = centre + size * steps * rng.standard_normal(len(centre))
            sigma = at_mode * (1 + size * rng.uniform(-0.05, 0.05) * bool(self.noise.inputs))
            sigma = sigma if low < sigma < high else at_mode
            point = self.point(terms, sigma)
            actual = np.ravel(theirs(*transformed(*(point[each] for each in model.free_RVs))))
            ours = self._log_density(terms, sigma)
            differences.append(actual - ours)
            scale = np.maximum(scale, np.abs(ours))
        rounding = 1e-14 * np.sqrt(problem.rows) * np.abs(problem.y).max() / at_mode
        if not np.all(np.ptp(differences, axis=0) <= 1e-8 * scale + rounding):
            graph.refuse(
                f"The log density of the model of '{self.observed}' is not that of the linear "
                "model that it seems to be, as with minibatches, clipping or single precision."
            )

    def _log_density(self, terms: Floats, sigma: float) -> Floats:
        """Return the log-likelihood and log prior of the linear model that was read, as a pair.

        `terms` has any intercept and then the coefficients. The result is checked against the
        user's own PyMC model.
        """
        routes, problem = self.routes, self.routes.problem
        intercept, coef = np.split(terms, [int(problem.fit_intercept)])
        linear = intercept.sum() + problem.X @ coef[problem.kept]
        linear += 0 if problem.offset is None else problem.offset
        scalars = {routes.family.scalar: sigma} if routes.family.scalar else {}
        rows = routes.family.log_likelihood(linear, problem.y, scalars, problem.trials).sum()
        prior = sum(v.power * v.size for v in self.variables) * np.log(sigma)
        prior += self.noise.prior.log_density(sigma) + self._prior.log_density(terms, scalars).sum()
        return np.array([rows, prior])


def _forward(model: Any, variable: Any) -> Any:
    """Return the expression for a variable on PyMC's transformed scale, such as its log."""
    transform = model.rvs_to_transforms[variable]
    return variable if transform is None else transform.forward(variable, *variable.owner.inputs)


def _unwrapped(given: Any) -> tuple[Any, Floats]:
    """Return the PyMC model, and the column means that Bambi subtracted, which may be empty."""
    if isinstance(given, sys.modules["pymc"].Model):
        return given, np.zeros(0)
    built = copy.copy(given)
    built.build()  # Rebuild a copy, since the priors may have changed since the last build.
    parent = built.backend.components[built.family.likelihood.parent]
    columns = getattr(parent, "design_matrix_without_intercept", None)
    return built.backend.model, np.zeros(0) if columns is None else np.mean(columns, axis=0)


def _the_observed(model: Any) -> Any:
    """Return the one observed variable, refusing a model with Potentials or imputed responses."""
    if model.potentials:
        graph.refuse(f"The model has the Potential {listing(v.name for v in model.potentials)}.")
    if imputed := [rv.name for rv in model.free_RVs if rv.name.endswith("_unobserved")]:
        graph.refuse(
            f"The response has missing values, which PyMC imputes as {listing(imputed)}. "
            "Drop those rows."
        )
    if len(model.observed_RVs) != 1:
        names = listing(variable.name for variable in model.observed_RVs)
        graph.refuse(f"The model observes {names or 'nothing'}, and not one variable.")
    return model.observed_RVs[0]


def _problem(
    kind: Family,
    model: Any,
    variables: list[ModelVariable],
    noise: Noise,
    design: Floats,
    y: Floats,
    priors: list[TermPrior],
    extras: Extras,
) -> tuple[Problem, Any]:
    """Return the `Problem` that a PyMC model amounts to, and where each of its terms came from.

    `design` has a column, and `priors` a prior, for each entry of the model's variables, flattened
    and joined. The second result is each term's index among those entries. A column of ones becomes
    the intercept if no other column is a non-zero constant.
    """
    constant = np.flatnonzero((np.ptp(design, axis=0) == 0) & (design[0] != 0))
    has_intercept = len(constant) == 1 and design[0, constant[0]] == 1
    intercept_places = constant.tolist() if has_intercept else []
    others = [place for place in range(design.shape[1]) if place not in intercept_places]
    names = _entry_names(model, variables)
    estimator = GLM(kind.name, sigma=noise.scale if kind.scalar and not noise.inputs else None)
    estimator.set_params(fit_intercept=bool(has_intercept))
    problem = estimator._problem(
        design[:, others], y, [names[place] for place in others], extras=extras
    )
    zero_columns = [place for place in others if not design[:, place].any()]
    if flat := [names[place] for place in zero_columns if isinstance(priors[place].prior, Flat)]:
        raise BayeslinError(
            f"No row depends on {listing(flat)}, and its prior is flat, so it has no mode. "
            "Give it a prior, or leave it out."
        )
    intercept = priors[intercept_places[0]] if intercept_places else TermPrior()
    stated = Statement(tuple(priors[place] for place in others), intercept, noise.prior)
    return replace(problem, stated=stated), np.array([*intercept_places, *others])


def _entry_names(model: Any, variables: list[ModelVariable]) -> list[str]:
    """Return a name for each coefficient in a PyMC model's variables, such as "beta[age]".

    If one labelled variable holds all the columns, the names are its bare labels, such as "age".
    """
    labels = [variable.labels(model) for variable in variables]
    several = [each for each in labels if each != [""]]
    is_bare = len(several) == 1 and len(variables) <= 2 and not any(map(str.isdigit, several[0]))
    is_bare &= not any(str(dim).endswith("_dim") for dim in model.coords)  # Bambi's levels.
    names = []
    for variable, entries in zip(variables, labels, strict=True):
        name = variable.name or f"{variable.free.name} rescaled"
        names += [
            (label if is_bare else f"{name}[{label}]") if label else name for label in entries
        ]
    return names
