"""Pieces of the PyMC models. Constant columns have no free variable, and a coefficient of 0."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.moments.means import mean
from pymc.distributions.transforms import ZeroSumTransform
from pytensor.graph.replace import graph_replace

from bayeslin._bayes.linear import LinearPosterior
from bayeslin._core.arrays import Floats
from bayeslin._core.parameters import DIMS, VARYING, Coefficients, varying
from bayeslin._core.problem import Problem
from bayeslin._priors.base import PriorFamily
from bayeslin._priors.joint import Block, JointPrior

# A likelihood's distribution: from a name, a mean or linear predictor, and its other parameter,
# such as sigma, a precision or the trials.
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


def over_terms(
    problem: Problem,
    name: str,
    make: Callable[[str, tuple[str, ...]], Any],
    leading: tuple[str, ...] = (),
) -> Any:
    """The variable that `make(name, dims)` adds, over every term and not only those that vary."""
    dims = (*leading, *DIMS[name])
    if problem.kept.all():
        return make(name, dims)
    variable = make(VARYING + name, varying(dims))
    for axis, dim in enumerate(dims):
        if dim.startswith("term"):
            last = pt.moveaxis(variable, axis, -1)
            zeros = pt.zeros((*last.shape[:-1], len(problem.terms)))
            variable = pt.moveaxis(zeros[..., np.flatnonzero(problem.kept)].set(last), -1, axis)
    return pm.Deterministic(name, variable, dims=dims)


def _one_copy(observe: Observation, *parameters: Any, **options: Any) -> Any:
    """The distribution, as a part of no model."""
    with pm.Model(model=None):
        return observe("row", *parameters, **options)


def observe_rows(
    observe: Observation, name: str, weights: Any, parameters: tuple[Any, Any], **options: Any
) -> None:
    """A weight multiplies its row's log density, and leaves what is drawn for the row alone."""
    if weights is None:
        observe(name, *parameters, **options)
        return

    def dist(weights: Any, first: Any, second: Any, size: Any) -> Any:
        return _one_copy(observe, first, second, size=size)

    def logp(value: Any, weights: Any, first: Any, second: Any) -> Any:
        return weights * pm.logp(_one_copy(observe, first, second), value)

    plain = _one_copy(observe, *parameters)
    signature = "()," + plain.owner.op.signature
    if plain.owner.op.ndim_supp == 0:
        axes = parameters[0].ndim - plain.ndim
        signature = f"(),({'k' * axes}),()->()"
    # PyMC keeps a CustomDist's arguments for ever, and with them the rows, so it gets stand-ins.
    given = [pt.as_tensor(each) for each in (weights, *parameters)]
    stand_ins = [each.type() for each in given]
    rows = pm.CustomDist.dist(
        *stand_ins,
        dist=dist,
        logp=logp,
        signature=signature,
        dtype=plain.dtype,
        shape=options.pop("shape", np.shape(options["observed"])),
        class_name=f"CustomDist_{name}",
    )
    rows = graph_replace(rows, dict(zip(stand_ins, given, strict=True)))
    pm.modelcontext(None).register_rv(rows, name, **options)


def add_mean(model: pm.Model, observe: Observation) -> None:
    (observed,) = model.observed_RVs
    rows = observed
    if "sample_weight" in model:
        rows = _one_copy(observe, *observed.owner.op.dist_params(observed.owner)[1:3])
    dims = model.named_vars_to_dims[observed.name]
    if isinstance(rows.owner.op, pm.Categorical):
        pm.Deterministic("mu", rows.owner.inputs[-1], model, (*dims, "class"))
    else:
        pm.Deterministic("mu", mean(rows), model, dims)


def _by_row(name: str, values: Floats | None) -> Any:
    return None if values is None else data(name, values, ("row",))


class _SumsToZero(ZeroSumTransform):
    """PyMC's own takes only last axes, since it sums the log density over them."""

    def log_jac_det(self, value: Any, *_: Any) -> Any:
        return pt.zeros_like(self.backward(value))


def _class_dims(
    model: pm.Model, problem: Problem, parameters: type[Coefficients]
) -> tuple[str, ...]:
    """What comes before the terms in the coefficients' dimensions."""
    if leading := parameters.dims["coef"][:-1]:
        model.add_coord("class", list(map(str, problem.classes)))
    return leading


def _linear_parameters(
    model: pm.Model,
    prior: JointPrior,
    sigma: float | None,
    column_scale: Floats,
    names: Any,
    leading: tuple[str, ...],
) -> tuple[Any, Callable[[str, tuple[str, ...]], Any], Callable[[], Any]]:
    """Sigma, and the functions that add the coefficients and the intercept."""
    noise = prior.noise._variable() if sigma is None else sigma
    scale: Any = prior.padded(column_scale)
    if prior.hyperprior:
        tau = prior.hyperprior._variable("tau")
        pm.Deterministic("lam", prior.lam(noise, tau))
        scale = scale / tau
    blocks = prior.blocks[: len(prior.blocks) - prior.intercepts]

    def add(block: Block, name: str, dims: Any) -> Any:
        if leading and block.prior.name == "flat":
            return pm.Flat(name, dims=dims, default_transform=_SumsToZero([-len(dims)]))
        return block.prior.distribution(name, noise, scale[block.places], dims)

    def coefficients(name: str, dims: tuple[str, ...]) -> Any:
        if len(blocks) == 1:
            return add(blocks[0], name, dims)
        model.add_coords(prior.coords(names))
        parts = [add(block, block.variable, (*leading, block.dim)) for block in blocks]
        order = np.argsort(np.concatenate([block.places for block in blocks]))
        return pm.Deterministic(name, pt.concatenate(parts, -1)[..., order], dims=dims)

    return noise, coefficients, lambda: add(prior.blocks[-1], "intercept", leading or None)


def linear_model(
    problem: Problem,
    observe: Observation,
    prior: JointPrior,
    sigma: float | None,
    column_scale: Floats,
    parameters: type[Coefficients],
) -> pm.Model:
    """All the rows, in the user's units."""
    with new_model(problem) as model:
        X = data("X", problem.widen(problem.X), ("row", "term"))
        leading = _class_dims(model, problem, parameters)
        noise, coefficients, intercept = _linear_parameters(
            model, prior, sigma, column_scale, problem.named(), leading
        )
        predictor = X @ over_terms(problem, "coef", coefficients, leading).T
        if problem.fit_intercept:
            predictor = intercept() + predictor
        if problem.offset is not None:
            predictor = _by_row("offset", problem.offset) + predictor
        other = noise if problem.trials is None else _by_row("trials", problem.trials)
        observe_rows(
            observe,
            "y",
            _by_row("sample_weight", problem.row_weights),
            (predictor, other),
            observed=problem.y,
            shape=predictor.shape[:1],
            dims="row",
        )
    return model


def linear_summary_model(
    posterior: LinearPosterior, observe: Observation, parameters: type[Coefficients]
) -> pm.Model:
    """The same posterior over a summary of the rows, in the coordinates of `posterior`."""
    rows, intercepts, terms = posterior.rows, posterior.intercepts, range(posterior.problem.width)
    with pm.Model(model=None, coords={"term": terms}) as model:
        leading = _class_dims(model, posterior.problem, parameters)
        noise, coefficients, intercept = _linear_parameters(
            model,
            posterior.prior.about_zero(),
            posterior.sigma,
            posterior.prior_scale,
            terms,
            leading,
        )
        design = data("design", rows.design[:, intercepts:], ("row", "term"))
        predictor = design @ coefficients("coef", (*leading, "term")).T
        if intercepts:
            predictor += (rows.design[:, :1] if leading else rows.design[:, 0]) * intercept()
        if posterior.origin.any():
            predictor -= rows.design @ posterior.origin
        if rows.offset is not None:
            predictor += rows.offset
        other = noise if rows.trials is None else rows.trials
        observe_rows(observe, "y", rows.weights, (predictor, other), observed=rows.y)
        if rows.omitted and posterior.sigma is None:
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
        observe_rows(
            observe,
            "x",
            _by_row("sample_weight", problem.row_weights),
            (expected, precision),
            observed=problem.X,
            shape=expected.shape,
            dims=dims,
        )
    return model


def repeat(observed: Any, times: float) -> None:
    """Make a row that is observed once, at zero, count that many times."""
    pm.Potential("repeats", (times - 1) * pm.logp(observed, pt.zeros(observed.type.shape)))
