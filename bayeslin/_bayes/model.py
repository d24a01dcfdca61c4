"""Pieces of the PyMC models. Constant columns have no free variable, and a coefficient of 0."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.moments.means import mean

from bayeslin._bayes.rows import Rows
from bayeslin._core.arrays import Floats
from bayeslin._core.parameters import DIMS, VARYING, varying_dims
from bayeslin._core.problem import Problem
from bayeslin._priors.base import PriorFamily

# A likelihood's distribution: from a name, a mean or linear predictor, and a sigma or precision.
type Observation = Callable[..., Any]


def new_model(problem: Problem) -> pm.Model:
    """`model=None` keeps it from becoming a part of a model that the caller has open."""
    model = pm.Model(model=None, coords={"term": problem.terms})
    if not problem.kept.all():
        model.add_coord(VARYING + "term", problem.named())
    return model


def data(name: str, values: Any, dims: tuple[str, ...]) -> Any:
    """Without the copy that `pm.Data` makes, which on tall data would double the memory."""
    variable: Any = pm.Data(name, values[:2], dims=dims)
    variable.set_value(values.astype(variable.dtype, copy=False), borrow=True)
    return variable


def over_terms(problem: Problem, name: str, make: Callable[[str, tuple[str, ...]], Any]) -> Any:
    """The variable that `make(name, dims)` adds, over every term and not only those that vary."""
    if problem.kept.all():
        return make(name, DIMS[name])
    variable = make(VARYING + name, varying_dims(name))
    for axis, dim in enumerate(DIMS[name]):
        if dim.startswith("term"):
            last = pt.moveaxis(variable, axis, -1)
            zeros = pt.zeros((*last.shape[:-1], len(problem.terms)))
            variable = pt.moveaxis(zeros[..., np.flatnonzero(problem.kept)].set(last), -1, axis)
    return pm.Deterministic(name, variable, dims=DIMS[name])


def add_mean(model: pm.Model) -> None:
    (observed,) = model.observed_RVs
    pm.Deterministic("mu", mean(observed), model, model.named_vars_to_dims[observed.name])


def _sigma(given: float | None) -> Any:
    return pm.Deterministic("sigma", pt.exp(pm.Flat("log_sigma"))) if given is None else given


def linear_model(
    problem: Problem,
    observe: Observation,
    prior: PriorFamily,
    sigma: float | None,
    column_scale: Floats,
) -> pm.Model:
    """All the rows, in the user's units."""
    with new_model(problem) as model:
        X = data("X", problem.widen(problem.X), ("row", "term"))
        noise = _sigma(sigma)
        coef = over_terms(
            problem, "coef", lambda name, dims: prior.distribution(name, noise, column_scale, dims)
        )
        predictor = pm.Flat("intercept") + X @ coef if problem.fit_intercept else X @ coef
        observe("y", predictor, noise, observed=problem.y, shape=predictor.shape, dims="row")
    return model


def linear_summary_model(
    rows: Rows, observe: Observation, prior: PriorFamily, sigma: float | None, column_scale: Floats
) -> pm.Model:
    """The same posterior over a summary of the rows, for the coefficients of scaled columns."""
    with pm.Model(model=None, coords={"term": range(len(column_scale))}) as model:
        noise = _sigma(sigma)
        coef = prior.distribution("coef", noise, column_scale, "term")
        intercepts = rows.design.shape[1] - len(column_scale)
        predictor = data("design", rows.design[:, intercepts:], ("row", "term")) @ coef
        if intercepts:
            predictor += rows.design[:, 0] * pm.Flat("intercept")
        observe("y", predictor, noise, observed=rows.response)
        if rows.omitted and sigma is None:
            repeat(observe("zero_row", 0.0, noise, observed=0.0), rows.omitted)
    return model


def class_model(
    problem: Problem, observe: Observation, prior: PriorFamily, column_scale: Floats
) -> pm.Model:
    """Each row drawn around the mean of its class, in the user's units."""
    with new_model(problem) as model:
        model.add_coords({"class": list(map(str, problem.classes)), "term_bis": problem.terms})
        dims = ("row", "term")
        if not problem.kept.all():
            model.add_coord(VARYING + "term_bis", problem.named())
        precision = over_terms(
            problem, "precision", lambda name, dims: prior.distribution(name, 1, column_scale, dims)
        )
        means = over_terms(problem, "class_mean", lambda name, dims: pm.Flat(name, dims=dims))
        if not problem.kept.all():
            precision, means = precision[problem.kept][:, problem.kept], means[:, problem.kept]
            dims = ("row", VARYING + "term")
        expected = means[data("label", problem.labels, ("row",))]
        observe("x", expected, precision, observed=problem.X, shape=expected.shape, dims=dims)
    return model


def repeat(observed: Any, times: int) -> None:
    """Make a row that is observed once, at zero, count that many times."""
    pm.Potential("repeats", (times - 1) * pm.logp(observed, pt.zeros(observed.type.shape)))
