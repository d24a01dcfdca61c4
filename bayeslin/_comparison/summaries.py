"""The numbers behind the figures."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from bayeslin._bayes import priors
from bayeslin._bayes.discriminant import Discriminant
from bayeslin._bayes.linear import Linear
from bayeslin._bayes.registry import posterior_of
from bayeslin._comparison import prediction, trees
from bayeslin._comparison.families import Discrimination, Regression, interval
from bayeslin._comparison.record import Record
from bayeslin._core.arrays import Floats, Indices

_SHOWN_ROWS = 1_500
_SHOWN_DRAWS = 60


def some_rows(record: Record, most: int = _SHOWN_ROWS) -> Indices:
    rows = record.problem.rows
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False))


def importance(record: Record) -> Floats:
    """The size of each row of the table per sd of its column; 0 for the intercept."""
    size = record.table[["estimate", "mean"]].abs().sum(axis=1).to_numpy()
    spreads = record.family.spreads()
    return np.asarray(size * spreads + 1e-300 * (spreads > 0))


def leading(weights: Floats, most: int) -> Indices:
    """The places of the largest positive weights, in their own order."""
    return np.sort(np.argsort(-weights, kind="stable")[: min(most, np.count_nonzero(weights))])


def zeroed(record: Record) -> Indices:
    """The table's rows that the penalty set to zero, the least certain first."""
    table, spreads = record.table, record.family.spreads()
    reach = table[["lower", "upper"]].abs().max(axis=1).to_numpy() * spreads
    places = np.flatnonzero((table["estimate"] == 0) & (spreads > 0))
    return places[np.argsort(-reach[places])] if record.problem.penalty.l1 else places[:0]


def telling(record: Record, most: int) -> Indices:
    """The largest coefficients, with up to a third of the places kept for zeroed ones."""
    zeros, weights = zeroed(record), importance(record)
    weights[zeros[: max(most // 3, 1)]] = np.inf
    return leading(weights, most)


def column_of(record: Record, place: int) -> int:
    """The column of the problem's X behind a row of a linear model's table."""
    return int(np.count_nonzero(record.family.spreads()[:place]))


def prior_curve(record: Record, place: int, grid: Floats, prior: priors.Prior) -> Floats | None:
    """The prior density of one coefficient in the user's units, if it has one of its own."""
    if prior.family in ("flat", "wishart"):
        return None
    weight = record.problem.columns.weight[column_of(record, place)]
    return priors.density(prior, grid * weight) * weight


def posterior_curve(record: Record, place: int) -> tuple[Floats, Floats]:
    from arviz_stats.base import array_stats

    grid, density, _ = array_stats.kde(record.family.flat(record.draws)[:, place], bw="scott")
    return grid[::4], density[::4]


def default_map(record: Record) -> Floats:
    if record.default_map is None:
        from bayeslin._bayes import plain

        record.default_map = plain.default_map(record.problem)
    return record.default_map


def likelihood_slice(record: Record, columns: list[int], x: Floats, y: Floats) -> Floats:
    """Minus the log-likelihood over two coefficients, relative to the estimate's.

    The other coefficients stay at the estimate. Past 1,000 rows it is taken to be quadratic.
    """
    target = cast(Linear, posterior_of(record.problem))
    centre, chosen = target.from_user(record.estimate), np.add(columns, target.first)
    scale = record.problem.columns.spread[columns] / target.unit
    steps = np.stack([x, y], axis=-1).reshape(-1, 2) * scale - centre[chosen]
    fit, part = target.fit(centre), target.design[:, chosen]
    if len(fit) <= 1_000:
        losses = np.array([target.loss(fit + part @ step) for step in steps]) - target.loss(fit)
    else:
        root = np.linalg.qr(target.curvature(centre, chosen), mode="r")
        losses = steps @ (target.loss_slope(fit) @ part) + np.sum((steps @ root.T) ** 2, axis=1) / 2
    sigma = record.family.prior(record.draws).sigma or 1.0
    return np.asarray(losses.reshape(x.shape) * (target.unit / sigma) ** 2)


def along(record: Record, column: int) -> tuple[pd.DataFrame, Floats, Floats]:
    """Predictions along one column with the others at their means, and the rows to show.

    A regression's rows are moved to those means too, which makes them partial residuals.
    """
    problem, rows = record.problem, some_rows(record)
    x, means = problem.X[:, column], problem.X.mean(axis=0)
    design = np.tile(means, (60, 1))
    design[:, column] = np.linspace(x.min(), x.max(), len(design))
    others = np.delete(problem.X[rows] - means, column, axis=1)
    shift = others @ np.delete(record.estimate["coef"], column) * (not problem.classes)
    line = prediction.for_design(record, design).set_index(design[:, column])
    return line, x[rows], problem.y[rows] - shift


def replicates(record: Record) -> tuple[Floats, Floats]:
    """Some responses, and data sets drawn from the fitted model for the same rows."""
    family, rows = cast(Regression, record.family), some_rows(record)
    draws = trees.pooled(record.chains, 20)
    expected = family.predictor(record.problem.X[rows], draws)
    noise = np.random.default_rng(record.sampling.seed).standard_normal(expected.shape)
    return record.problem.y[rows], (expected + noise * family.sigma(draws)).T


def calibration(record: Record) -> pd.DataFrame:
    """By bin of predicted probability: how often the class came true, with a Jeffreys interval."""
    from scipy.special import betaincinv

    problem, rows = record.problem, some_rows(record, 3_000)
    chances = prediction.for_design(record, problem.X[rows]).filter(regex="^mean").to_numpy()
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
    X = record.problem.X[some_rows(record, 20_000)]
    shown = np.column_stack([np.ones(len(X)), X[:, columns] - X[:, columns].mean(axis=0)])
    sizes = np.linalg.norm(shown, axis=0)
    mapping = np.linalg.lstsq(shown / sizes, X)[0] / sizes[:, None]
    points = np.column_stack([x.ravel(), y.ravel()]) - X[:, columns].mean(axis=0)

    def log_odds(values: Any) -> Floats:
        level, *slopes = mapping @ values["coef"].T
        return np.asarray(level + values.get("intercept", 0) + points @ np.array(slopes))

    drawn = log_odds(trees.pooled(record.chains, 500))
    lower, upper = interval(drawn, record.prob, axis=1)
    found = {"estimate": log_odds(record.estimate), "mean": drawn.mean(axis=1)}
    return {k: v.reshape(x.shape) for k, v in (found | {"lower": lower, "upper": upper}).items()}


def histories(record: Record) -> dict[str, Floats]:
    """The KKT residual at each step of both logistic solvers."""
    from bayeslin._solvers import bernoulli

    problem = record.problem
    steps = int(np.clip(2e8 / max(problem.X.size, 1), 20, 5_000))
    return {
        method: next(bernoulli.solutions(problem, [problem.penalty.lam], method, steps)).history[
            :, 1
        ]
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
    problem, rows = record.problem, some_rows(record)
    family = cast(Discrimination, record.family)
    factor = cast(Discriminant, posterior_of(problem)).factor * problem.columns.spread
    metric = factor / np.sqrt(problem.rows - len(problem.classes))
    plane = metric @ record.estimate["scalings"][:, :2]
    drawn = metric @ trees.pooled(record.chains, _SHOWN_DRAWS)["scalings"][..., :2]
    if family.axes == 1 < problem.width:
        sideways = drawn[..., 0] - drawn[..., 0] @ plane @ plane.T
        plane = np.column_stack([plane, np.linalg.svd(sideways, full_matrices=False)[2][0]])
    points = (problem.X[rows] - problem.columns.centre) @ np.linalg.solve(metric, plane)
    directions = drawn.mT @ plane
    directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
    return Projection(problem.labels[rows], points, directions)
