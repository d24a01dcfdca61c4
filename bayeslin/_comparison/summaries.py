"""The numbers behind the figures."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from bayeslin._comparison import prediction
from bayeslin._comparison.record import Record
from bayeslin._core.arrays import Floats, Indices, interval
from bayeslin._core.parameters import Coefficients
from bayeslin._lda.routes import DiscriminantRoutes
from bayeslin._linear.routes import LinearRoutes

_SHOWN_ROWS = 1_500
_SHOWN_DRAWS = 60


def some_rows(record: Record, most: int = _SHOWN_ROWS) -> Indices:
    rows = record.problem.rows
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False))


def some_copies(record: Record, most: int = _SHOWN_ROWS) -> Indices:
    """For a figure of how often things happen: rows as often as they were seen."""
    return (
        some_rows(record, most) if record.problem.weights is None else record.problem.copies(most)
    )


def importance(record: Record) -> Floats:
    """The size of each row of the table per sd of its column; 0 for the intercept."""
    size = record.table[["estimate", "mean"]].abs().sum(axis=1).to_numpy()
    spreads = record.layout.spreads()
    return np.asarray(size * spreads + 1e-300 * (spreads > 0))


def leading(weights: Floats, most: int) -> Indices:
    """The places of the largest positive weights, in their own order."""
    return np.sort(np.argsort(-weights, kind="stable")[: min(most, np.count_nonzero(weights))])


def zeroed(record: Record) -> Indices:
    """The table's rows that a kink holds at zero or another centre, the least certain first."""
    table, spreads = record.table, record.layout.spreads()
    misses = table[["lower", "upper"]].sub(table["estimate"], axis=0)
    reach = misses.abs().max(axis=1).to_numpy() * spreads
    places = np.flatnonzero(record.layout.is_at_prior_centre(record.estimate) & (spreads > 0))
    return places[np.argsort(-reach[places])]


def telling(record: Record, most: int) -> Indices:
    """The largest coefficients, with up to a third of the places kept for zeroed ones."""
    zeros, weights = zeroed(record), importance(record)
    weights[zeros[: max(most // 3, 1)]] = np.inf
    return leading(weights, most)


def column_of(record: Record, place: int) -> int:
    """The column of the problem's X behind a row of a linear model's table."""
    return int(np.count_nonzero(record.layout.spreads()[:place])) % record.problem.width


def prior_curve(record: Record, place: int, grid: Floats, lam: float, scalar: Any) -> Floats | None:
    """The prior density of one coefficient in the user's units, if it has one of its own."""
    routes = record.routes.at(lam)
    if not isinstance(routes, LinearRoutes):
        return None
    prior = routes.model.prior.rescaled(routes.scaling.column_scale)
    if prior.is_flat[term := prior.intercepts + column_of(record, place)]:
        return None
    terms = grid[:, None] + np.zeros(len(prior.centres))
    return np.exp(prior.log_density(terms, {routes.family.scalar: scalar or 1.0})[:, term])


def posterior_curve(record: Record, place: int) -> tuple[Floats, Floats]:
    from arviz_stats.base import array_stats

    grid, density, _ = array_stats.kde(record.layout.column(record.draws)[:, place], bw="scott")
    return grid[::4], density[::4]


def default_map(record: Record) -> Floats:
    """What `pm.find_MAP` gives at its defaults, which stall at a Laplace prior's kink."""
    if record.default_map is None:
        from bayeslin._pymc.optimiser import run_find_map  # Loads PyMC.

        model, start = record.routes.pymc_model(), np.log(record.problem.y_less_offset.std() or 1.0)
        found = run_find_map(model, initvals={"log_sigma": start} if "log_sigma" in model else None)
        coef = found.posterior["coef"].to_numpy()[0, 0, record.problem.kept]
        record.default_map = record.layout.column(
            Coefficients(coef, 0.0 if record.problem.fit_intercept else None)
        )
    return record.default_map


def likelihood_slice(record: Record, columns: list[int], x: Floats, y: Floats) -> Floats:
    """Minus the log-likelihood over two coefficients, relative to the estimate's.

    The other coefficients stay at the estimate. Past 1,000 rows it is taken to be quadratic.
    """
    scaled = cast(LinearRoutes, record.routes).scaled(record.scalar)
    centre, chosen = scaled.from_user(record.estimate), np.add(columns, scaled.prior.intercepts)
    points = np.stack([x, y], axis=-1).reshape(-1, 2)
    steps = (points - record.estimate.coef[columns]) * scaled.scaling.spread[columns]
    design = scaled.rows.design
    if len(design) <= 1_000:
        moved = scaled.linear_predictor(centre) + steps @ design[:, chosen].T
        losses = scaled.rows.losses(moved).sum(axis=1) - scaled.loss(centre)
    else:
        root = np.linalg.qr(scaled.hessian_root(centre, chosen), mode="r")
        gradient = scaled.row_gradients(centre) @ design[:, chosen]
        losses = steps @ gradient + np.sum((steps @ root.T) ** 2, axis=1) / 2
    return np.asarray(losses.reshape(x.shape) / scaled.noise_sd**2)


def replicates(record: Record) -> tuple[Floats, Floats]:
    """Some responses, and data sets drawn from the fitted model for the same rows."""
    rows, rng = some_copies(record), np.random.default_rng([record.sampling.seed, 1])
    return record.problem.y[rows], record.routes.replicate(rows, record.chains.pooled(20), rng)


def calibration(record: Record) -> pd.DataFrame:
    """By bin of predicted probability: how often the class came true, with a Jeffreys interval."""
    from scipy.special import betaincinv

    problem, rows = record.problem, some_copies(record, 3_000)
    chances = prediction.for_design(record, problem.design[rows]).filter(regex="^mean").to_numpy()
    classes = np.arange(len(problem.classes))
    if len(classes) == 2:
        chances, classes = chances[:, -1:], classes[-1:]
    pairs = pd.DataFrame(
        {"predicted": chances.ravel(), "observed": (problem.y[rows, None] == classes).ravel()}
    )
    groups = pairs.groupby(np.digitize(pairs["predicted"], [0.05, 0.2, 0.4, 0.6, 0.8, 0.95]))
    bins = groups.mean().assign(rows=groups.size())
    hits = bins["observed"] * bins["rows"]
    for name, tail in (("lower", (1 - record.prob) / 2), ("upper", (1 + record.prob) / 2)):
        bins[name] = betaincinv(hits + 0.5, bins["rows"] - hits + 0.5, tail)
    return bins


def boundary(record: Record, columns: list[int], x: Floats, y: Floats) -> dict[str, Floats]:
    """The log odds over two columns. The others take their expected values given these two."""
    problem = record.problem
    X = problem.X[some_copies(record, 20_000)]
    offset = 0 if problem.offset is None else problem.mean(problem.offset)
    shown = np.column_stack([np.ones(len(X)), X[:, columns] - X[:, columns].mean(axis=0)])
    sizes = np.maximum(np.linalg.norm(shown, axis=0), 1e-300)
    mapping = np.linalg.lstsq(shown / sizes, X)[0] / sizes[:, None]
    points = np.column_stack([x.ravel(), y.ravel()]) - X[:, columns].mean(axis=0)

    def log_odds(values: Coefficients) -> Floats:
        level, slopes = values.linear_predictor(mapping[0]), mapping[1:] @ values.coef.T
        return np.asarray(offset + level + points @ slopes)

    drawn = log_odds(record.chains.pooled(500))
    lower, upper = interval(drawn, record.prob, axis=1)
    found = {"estimate": log_odds(record.estimate), "mean": drawn.mean(axis=1)}
    return {k: v.reshape(x.shape) for k, v in (found | {"lower": lower, "upper": upper}).items()}


def histories(record: Record) -> dict[str, Floats]:
    """The KKT residual at each step of Newton's method and of gradient descent."""
    steps = int(np.clip(2e8 / max(record.problem.X.size, 1), 20, 5_000))
    return {
        method: record.routes.solve(method=method, steps=steps).history[:, 1]
        for method in ("newton", "gradient")
    }


@dataclass(frozen=True)
class Projection:
    labels: Indices
    # The rows on Fisher's plane; with one axis, on that and the way it is least sure of.
    points: Floats
    # By draw and axis: where the axis points within that plane.
    directions: Floats


def projection(record: Record) -> Projection:
    problem, rows = record.problem, some_copies(record)
    routes = cast(DiscriminantRoutes, record.routes)
    factor = routes.posterior.factor * routes.scaling.spread
    metric = factor / np.sqrt(problem.count - len(problem.classes))
    plane = metric @ record.estimate.scalings[:, :2]
    drawn = metric @ record.chains.pooled(_SHOWN_DRAWS).scalings[..., :2]
    if len(routes.layout.groups) == 1 < problem.width:
        sideways = drawn[..., 0] - drawn[..., 0] @ plane @ plane.T
        plane = np.column_stack([plane, np.linalg.svd(sideways, full_matrices=False)[2][0]])
    points = (problem.X[rows] - problem.columns.centre) @ np.linalg.solve(metric, plane)
    directions = drawn.mT @ plane
    directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
    return Projection(problem.labels[rows], points, directions)
