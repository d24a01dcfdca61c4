"""The verdict on random problems: `python -m benchmarks.sweep [PROBLEMS [FIRST_SEED]]`."""

import sys
from collections import Counter
from typing import Any

import numpy as np
from scipy.special import expit

import bayeslin as bl

KINDS = ("ols", "ridge", "lasso", "elastic-net", "logistic", "lda")


def problem(seed: int, kind: str | None = None) -> tuple[Any, np.ndarray, np.ndarray]:
    """Any shape, columns in any units and correlated up to 0.9999, and any useful penalty."""
    rng = np.random.default_rng(seed)
    kind = kind or KINDS[seed % len(KINDS)]
    rows = int(np.exp(rng.uniform(np.log(8), np.log(400))))
    terms = int(np.exp(rng.uniform(0, np.log({"ols": rows / 2, "lda": 20}.get(kind, 80)))))
    Z, correlation = rng.standard_normal((rows, terms)), 1 - 10 ** rng.uniform(-4, 0)
    for j in range(1, terms):
        Z[:, j] = correlation * Z[:, j - 1] + np.sqrt(1 - correlation**2) * Z[:, j]
    units = 10 ** (rng.uniform(-1, 1, terms) * rng.choice([0, 1, 4]))
    X = (Z + rng.normal(0, rng.choice([0, 3, 100]), terms)) * units
    signal = Z @ (rng.standard_normal(terms) * (rng.random(terms) < 0.4))
    settings: dict[str, Any] = {"standardize": bool(rng.integers(2))}
    columns = (X - X.mean(axis=0)) / (X.std(axis=0) if settings["standardize"] else 1)
    depth, squares = 10 ** rng.uniform(-6, 0.5), np.sum(columns**2) / terms

    if kind == "lda":
        order = np.argsort(np.argsort(signal + rng.standard_normal(rows)))
        lam = depth * squares * (rng.random() < 0.7 or 2 * terms > rows)
        return bl.LDA(lam, **settings), X, order * rng.integers(2, 5) // rows
    settings["fit_intercept"] = bool(rng.random() < 0.85)
    if kind == "logistic":
        y = np.append([0, 1], rng.random(rows - 2) < expit(signal[2:]))
        share = rng.choice([0, 0.5, 1])
        largest = np.abs(y @ columns).max() if share else squares
        return bl.Logistic(depth * largest * (rng.random() < 0.9), share, **settings), X, y
    unit, noise = 10 ** rng.uniform(-3, 3), 10 ** rng.uniform(-2, 0.5)
    y = (signal + rng.normal(rng.normal(0, 5), noise, rows)) * unit
    settings["sigma"] = noise * unit if rng.random() < 0.3 else None
    largest = np.abs(y @ columns).max()
    estimators = {
        "ols": bl.OLS(**settings),
        "ridge": bl.Ridge(100 * depth * squares, **settings),
        "lasso": bl.Lasso(depth * largest, **settings),
        "elastic-net": bl.ElasticNet(depth * largest, rng.uniform(0.05, 0.95), **settings),
    }
    return estimators[kind], X, y


def main(count: int = 1_200, first: int = 0) -> None:
    outcomes, found, powerless = Counter[str](), [], 0
    for seed in range(first, first + count):
        try:
            result = bl.compare(*problem(seed), draws=10, chains=1, seed=0)
        except bl.BayeslinError as error:
            outcomes["refused: " + " ".join(str(error).split()[:4])] += 1
            continue
        outcomes[result.verdict] += 1
        certificate = result.certificate
        found.append((result.gap, certificate.stationarity, certificate.density, result.map.passes))
        powerless += certificate.power is not None and certificate.power < 1e-5
        if not (result.agrees and result.map.converged) or max(found[-1][:2]) > 1e-9:
            print(
                f"seed {seed}: {result.name} {result.verdict}, gap {result.gap:.1e}, {certificate}"
            )
    print(dict(outcomes), f"of which {powerless} had no power")
    for name, values in zip(
        ("gap", "stationarity", "density", "passes"), np.transpose(found), strict=True
    ):
        median, high, largest = np.quantile(values, [0.5, 0.99, 1])
        print(f"{name}: median {median:.2g}, 99th percentile {high:.2g}, largest {largest:.2g}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
