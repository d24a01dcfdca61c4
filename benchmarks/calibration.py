"""Simulation-based calibration: `python -m benchmarks.calibration [SIMULATIONS]`.

Draw coefficients from the prior and data from the model. If the posterior is right, the true
value's rank among its draws is uniform. Sigma is fixed and there is no intercept, so that every
prior is proper.
"""

import sys
import warnings

import numpy as np
from scipy.special import expit
from scipy.stats import chisquare

import bayeslin as bl

ROWS, TERMS, SIGMA, LAM = 12, 6, 1.5, 4.0
KEPT, THINNING, BINS = 49, 5, 5

# Each model's estimator at a penalty, and a draw from the prior that LAM should mean.
MODELS = {
    "ridge": (
        lambda lam: bl.Ridge(lam, fit_intercept=False, sigma=SIGMA),
        lambda rng: rng.normal(0, SIGMA / np.sqrt(LAM), TERMS),
    ),
    "lasso": (
        lambda lam: bl.Lasso(lam, fit_intercept=False, sigma=SIGMA),
        lambda rng: rng.laplace(0, SIGMA**2 / LAM, TERMS),
    ),
    "logistic": (
        lambda lam: bl.Logistic(lam, fit_intercept=False),
        lambda rng: rng.normal(0, 1 / np.sqrt(LAM), TERMS),
    ),
    "logistic-l1": (
        lambda lam: bl.Logistic(lam, 1, fit_intercept=False),
        lambda rng: rng.laplace(0, 1 / LAM, TERMS),
    ),
}
CASES = [(name, "nuts") for name in MODELS] + [("ridge", "direct"), ("lasso", "direct")]


def simulate(name: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    while True:
        X, coef = rng.normal(0, 0.5, (ROWS, TERMS)), MODELS[name][1](rng)
        if not name.startswith("logistic"):
            return X, X @ coef + rng.normal(0, SIGMA, ROWS), coef
        y = rng.random(ROWS) < expit(X @ coef)
        if np.ptp(y.astype(int)):  # Selecting on the data alone leaves ranks uniform.
            return X, y, coef


def p_value(name: str, sampler: str, simulations: int, error: float = 1.0) -> float:
    """Of uniform ranks for each coefficient and for their total size, Bonferroni-adjusted.

    `error` multiplies the penalty that the sampler is given.
    """
    rng, ranks = np.random.default_rng(0), []
    for seed in range(simulations):
        X, y, coef = simulate(name, rng)
        with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):
            estimator = MODELS[name][0](LAM * error)
            tree = bl.sample(
                estimator, X, y, sampler=sampler, draws=KEPT * THINNING, chains=1, seed=seed
            )
        draws = tree.posterior["coef"].values[0, ::THINNING]
        sizes = np.abs(draws).sum(axis=1) < np.abs(coef).sum()
        ranks.append([*np.sum(draws < coef, axis=0), sizes.sum()])
    bins = np.array(ranks).T * BINS // (KEPT + 1)
    smallest = min(chisquare(np.bincount(each, minlength=BINS)).pvalue for each in bins)
    return min(1.0, float(smallest) * len(bins))


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000
    print("| Model | Sampler | p, right prior | p, penalty doubled |\n| --- | --- | --: | --: |")
    for model, how in CASES:
        right, wrong = p_value(model, how, count), p_value(model, how, count // 4, error=2)
        print(f"| {model} | {how} | {right:.2f} | {wrong:.0e} |", flush=True)
