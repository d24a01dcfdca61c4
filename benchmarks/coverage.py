"""How often 95% intervals hold the truth: `python -m benchmarks.coverage [MODEL ...]`.

Each cell of the grid is one model, penalty, shape and kind of truth. It is simulated until its
coverage is known to about a point, or is clearly above the target. Every tuning rule gives the same
learned posterior, so one cell stands for all of them.
"""

import itertools
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import bayeslin as bl
from bayeslin._comparison.functions import posterior_of
from bayeslin._comparison.inputs import Inputs
from bayeslin._core.design import Design
from bayeslin._core.errors import serious
from bayeslin._model.records import Sampling

TARGET = 0.9
DIRECT = {"sampler": "direct", "draws": 400, "chains": 1}
# The columns, the response, and the true value of each parameter.
type Simulated = tuple[np.ndarray, np.ndarray, np.ndarray]

MODELS: dict[str, Any] = {
    "ridge": bl.Ridge,
    "lasso": bl.Lasso,
    "elastic-net": bl.ElasticNet,
    "logistic": bl.Logistic,
    "logistic-l1": lambda lam: bl.Logistic(lam, 1),
    "poisson": bl.Poisson,
    "multinomial": bl.Logistic,
    "lda": bl.LDA,
    "lda-3": bl.LDA,
}
PENALTIES = {"none": 0, "weak": 0.001, "default": 1, "tuned": "cv"}
SHAPES = [(25, 5), (25, 15), (100, 20), (50, 100), (1_000, 20)]
# Whether all the effects are non-zero or a fifth are, the sd of their sum, and the correlation
# between neighbouring columns. Each pair of levels occurs once.
TRUTHS = [("dense", 0.5, 0.0), ("dense", 2.0, 0.7), ("sparse", 0.5, 0.7), ("sparse", 2.0, 0.0)]
NEW_ROWS = 20


@dataclass(frozen=True)
class Cell:
    model: str
    penalty: str
    rows: int
    terms: int
    truth: str
    signal: float
    correlation: float


def covered(draws: np.ndarray, truth: np.ndarray) -> float:
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    return float(np.mean((lower <= truth) & (truth <= upper)))


def simulate(cell: Cell, rng: np.random.Generator) -> tuple[Any, ...]:
    """Return X, y, the true coefficients, some new rows, and their true expected responses."""
    classes = {"multinomial": 3, "lda": 2, "lda-3": 3}.get(cell.model, 1)
    places = np.arange(cell.terms)
    covariance = cell.correlation ** np.abs(places[:, None] - places)
    X = rng.standard_normal((cell.rows + NEW_ROWS, cell.terms)) @ np.linalg.cholesky(covariance).T
    coef = rng.standard_normal((classes, cell.terms))
    if cell.truth == "sparse":
        coef *= rng.permutation(places) % 5 == 0
    coef -= coef.mean(axis=0) * (classes > 1)
    # Counts would run into the thousands at the others' signal.
    signal = cell.signal / (2 if cell.model == "poisson" else 1)
    coef *= signal / np.sqrt(np.mean(np.sum(coef @ covariance * coef, axis=1)))
    if cell.model.startswith("lda"):
        y, means = np.arange(len(X)) % classes, coef @ covariance
        X += means[y]
        expected = softmax(X @ coef.T - np.sum(means * coef, axis=1) / 2, axis=1)
        expected = expected[:, 1] if classes == 2 else expected
        # Fisher's first axis, with the last class on its positive side.
        axis = np.linalg.eigh(means @ coef.T)[1][:, -1] @ coef
        coef = axis * np.sign(means[-1] @ axis) / np.sqrt(axis @ covariance @ axis)
    elif cell.model == "multinomial":
        expected = softmax(X @ coef.T, axis=1)
        y = np.argmax(np.log(expected) + rng.gumbel(size=expected.shape), axis=1)
    elif cell.model == "poisson":
        y = rng.poisson(expected := np.exp(1 + X @ coef[0]))
    elif cell.model.startswith("logistic"):
        y = rng.random(len(X)) < (expected := expit(X @ coef[0]))
    else:
        y = rng.normal(expected := X @ coef[0])
    old, new = slice(cell.rows), slice(cell.rows, None)
    return X[old], y[old], np.squeeze(coef), X[new], expected[new]


def one_problem(cell: Cell, seed: int) -> dict[str, float]:
    """Return the shares covered in one simulated problem, by the layers under `bl.compare`."""
    X, y, truth, new_rows, expected = simulate(cell, np.random.default_rng(seed))
    estimator = MODELS[cell.model](PENALTIES[cell.penalty])
    sampler = "direct" if cell.model in ("ridge", "lda", "lda-3") else "auto"
    how = Sampling(sampler, 300, 1, seed, None)
    routes, fit, found = posterior_of(Inputs.of(estimator, X, y), how)
    estimate, draws = fit.solution.estimate, found.chains.pooled()
    if cell.model.startswith("lda"):
        values = draws.scalings[..., 0]
        if cell.model == "lda-3":  # The estimate's sign is a convention.
            truth = truth * np.sign(truth @ np.cov(X.T) @ estimate.scalings[:, 0])
    else:
        values = routes.family.identified(draws.coef, 1)
    predictions = np.swapaxes(routes.expected(Design(new_rows), draws), 0, 1)
    is_effect = np.abs(truth) > 1e-9
    shares = {
        "coefficients": covered(values, truth),
        "predictions": covered(predictions, expected),
        "effects": covered(values[:, is_effect], truth[is_effect]),
        "warned": bool(serious(routes.caveats(estimate, draws, 0.95))),
    }
    if cell.penalty != "none" and routes.family.is_least_squares and cell.rows > cell.terms + 1:
        plain = posterior_of(Inputs.of(bl.OLS(), X, y), Sampling("direct", 2000, 1, seed))[2]
        shares["width"] = np.mean(values.std(axis=0) / plain.chains.pooled().coef.std(axis=0))
    return shares


def measure(cell: Cell) -> dict[str, Any]:
    """Return a cell's mean shares. Problems that have no estimate are refused, and left out."""
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    found, (least, most) = [], (6, 30) if cell.terms > 50 else (12, 150)
    for seed in range(most):
        try:
            found.append(one_problem(cell, seed))
        except bl.BayeslinError:
            if seed >= 2 * least and len(found) < seed / 5:
                return vars(cell)
        if len(found) >= least:
            shares = pd.DataFrame(found)[["coefficients", "predictions"]]
            if (
                (shares.sem() < 0.01) | ((shares.mean() - TARGET).abs() > 2.5 * shares.sem())
            ).all():
                break
    return vars(cell) | dict(pd.DataFrame(found).mean()) | {"problems": len(found)}


def cells(models: list[str]) -> list[Cell]:
    """Leave out what has no estimate, and unpenalised fits that another model already covers."""
    grid = itertools.product(models, PENALTIES, SHAPES, TRUTHS)
    return [
        Cell(model, penalty, *shape, *truth)
        for model, penalty, shape, truth in grid
        if penalty != "none"
        or (shape[0] > shape[1] and model not in ("lasso", "elastic-net", "logistic-l1"))
    ]


def survey_weights(family: str, simulations: int = 500) -> float:
    """At 300 x 5, with whole weights from 500 to 3,000 that are given as relative."""
    rng, shares = np.random.default_rng(0), []
    estimator, simulate = SURVEY_FAMILIES[family]
    for seed in range(simulations):
        X, y, truth = simulate(rng.standard_normal((300, 5)), rng.normal(0, 0.4, 5), rng)
        weights = {"sample_weight": rng.integers(500, 3_000, 300), "weights_are": "relative"}
        posterior = bl.sample(estimator, X, y, seed=seed, **weights, **DIRECT).posterior
        draws = posterior["scalings" if family == "lda" else "coef"].values[0]
        shares.append(covered(draws.reshape(len(draws), -1), truth))
    return float(np.mean(shares))


def _three_classes(X: np.ndarray, coef: np.ndarray, rng: np.random.Generator) -> Simulated:
    by_class = np.outer(coef, [-1, 0, 1])
    return X, np.argmax(X @ by_class + rng.gumbel(size=(len(X), 3)), axis=1), by_class.T.ravel()


def _two_normal_classes(X: np.ndarray, coef: np.ndarray, rng: np.random.Generator) -> Simulated:
    y, axis = np.arange(len(X)) % 2, coef / np.linalg.norm(coef)
    return X + 2 * y[:, None] * axis, y, axis


# By name: the estimator, and a function from columns and coefficients to a simulated problem.
SURVEY_FAMILIES: dict[str, tuple[Any, Any]] = {
    "gaussian": (bl.OLS(), lambda X, w, rng: (X, rng.normal(X @ w), w)),
    "binomial": (bl.Logistic(0), lambda X, w, rng: (X, rng.logistic(X @ w) > 0, w)),
    "poisson": (bl.Poisson(0), lambda X, w, rng: (X, rng.poisson(np.exp(X @ w)), w)),
    "multinomial": (bl.Logistic(0), _three_classes),
    "lda": (bl.LDA(), _two_normal_classes),
}


def main(models: list[str]) -> None:
    with ProcessPoolExecutor() as pool:
        results = pd.DataFrame(pool.map(measure, cells(models or list(MODELS)))).dropna(
            subset="problems"
        )
    shares, groups = ["coefficients", "predictions"], ["model", "penalty"]
    sparse = results[results["truth"] == "sparse"].groupby(groups, sort=False)["effects"]
    table = results.groupby(groups, sort=False).agg(
        {
            "coefficients": ["count", "mean", "min"],
            "predictions": ["mean", "min"],
            "warned": "mean",
        }
    )
    table[("sparse effects", "mean")], table[("sparse effects", "min")] = (
        sparse.mean(),
        sparse.min(),
    )
    print(table.round(3).to_string())
    if "width" in results:
        print(f"The widest intervals are {results['width'].max():.2f} times least squares'.")
    print("Cells under the target:")
    print(results[results[shares].min(axis=1) < TARGET].round(3).to_string(index=False))
    for family in () if models else SURVEY_FAMILIES:
        print(f"Survey weights, {family}: {survey_weights(family):.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    main(sys.argv[1:])
