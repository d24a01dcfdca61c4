"""How often 95% intervals hold the truth: `python -m benchmarks.coverage`."""

import re
import warnings
from typing import Any

import numpy as np

import bayeslin as bl

DIRECT = {"sampler": "direct", "draws": 400, "chains": 1}
# The columns, the response, and the true value of each parameter.
type Simulated = tuple[np.ndarray, np.ndarray, np.ndarray]


def covered(draws: np.ndarray, truth: np.ndarray) -> float:
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    return float(np.mean((lower <= truth) & (truth <= upper)))


def lda(
    rows: int, terms: int, lam: float = 0, simulations: int = 300
) -> tuple[float, float | None]:
    """For two classes, 2 sd apart in a random direction; and what the warning expects, if any."""
    rng, y, shares = np.random.default_rng(0), np.arange(rows) % 2, []
    for seed in range(simulations):
        axis = rng.standard_normal(terms)
        axis /= np.linalg.norm(axis)
        X = rng.standard_normal((rows, terms)) + 2 * y[:, None] * axis
        scalings = bl.sample(bl.LDA(lam), X, y, seed=seed, **DIRECT).posterior["scalings"]
        shares.append(covered(scalings.values[0, :, :, 0], axis))
    said = re.search(
        r"expect about (\d+)%", " ".join(bl.compare(bl.LDA(lam), X, y, **DIRECT).warnings)
    )
    return float(np.mean(shares)), said and int(said[1]) / 100


def few_rows(estimator: Any, learn_lam: bool, simulations: int = 500) -> np.ndarray:
    """At 30 x 100, with coefficients from a Normal prior and as much noise as signal."""
    rng, shares = np.random.default_rng(0), []
    for seed in range(simulations):
        X, coef = rng.standard_normal((30, 100)), rng.normal(0, 0.1, 100)
        y = X @ coef + rng.standard_normal(30)
        tree = bl.sample(estimator, X, y, seed=seed, learn_lam=learn_lam, **DIRECT)
        shares.append(covered(tree.posterior["coef"].values[0], coef))
    return np.array(shares)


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


if __name__ == "__main__":
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    print("| Rows x terms | lam | Covered | The warning expects |\n| --- | --: | --: | --: |")
    for case in [
        (200, 5, 0),
        (100, 8, 0),
        (100, 19, 0),
        (40, 20, 0),
        (30, 25, 0),
        (40, 20, 10),
        (30, 60, 30),
    ]:
        found, said = lda(*case)
        expected = f"{said:.0%}" if said else "no warning"
        print(f"| {case[0]} x {case[1]} | {case[2]} | {found:.0%} | {expected} |")
    for estimator, learns in [(bl.Ridge("cv"), False), (bl.Ridge(), True), (bl.Lasso(), True)]:
        shares = few_rows(estimator, learns)
        print(
            f"{estimator}, learn_lam={learns}: {shares.mean():.1%} on average; "
            f"under 60% in {np.mean(shares < 0.6):.1%}"
        )
    for family in SURVEY_FAMILIES:
        print(f"Survey weights, {family}: {survey_weights(family):.1%}")
