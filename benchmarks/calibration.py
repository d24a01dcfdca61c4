"""Simulation-based calibration: `python -m benchmarks.calibration [SIMULATIONS [MODEL...]]`.

Draw coefficients from the prior and data from the model. If the posterior is right, the true
value's rank among its draws is uniform. Every prior must be proper, so a penalty's model has a
fixed sigma and no intercept. Stated priors have both unknown.
"""

import sys
import warnings
from typing import Any

import numpy as np
from scipy.special import expit
from scipy.stats import chisquare

import bayeslin as bl
from bayeslin import priors

ROWS, TERMS, CLASSES, SIGMA, LAM = 12, 6, 3, 1.5, 4.0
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
    "weighted": (
        lambda lam: bl.Lasso(lam, fit_intercept=False, sigma=SIGMA),
        lambda rng: rng.laplace(0, SIGMA**2 / LAM, TERMS),
    ),
    "trials": (
        lambda lam: bl.Logistic(lam, fit_intercept=False),
        lambda rng: rng.normal(0, 1 / np.sqrt(LAM), TERMS),
    ),
    "poisson": (
        lambda lam: bl.Poisson(lam, fit_intercept=False),
        lambda rng: rng.normal(0, 1 / np.sqrt(LAM), TERMS),
    ),
    "multinomial": (
        lambda lam: bl.Logistic(lam, fit_intercept=False),
        lambda rng: rng.normal(0, 1 / np.sqrt(LAM), (CLASSES, TERMS)),
    ),
    "multinomial-l1": (
        lambda lam: bl.Logistic(lam, 1, fit_intercept=False),
        lambda rng: rng.laplace(0, 1 / LAM, (CLASSES, TERMS)),
    ),
}
COPIES, OFFSET = np.resize([1, 2, 3], ROWS), np.linspace(-1, 1, ROWS)
EXTRAS = {
    "weighted": {"sample_weight": COPIES, "offset": OFFSET},
    "trials": {"trials": COPIES, "offset": OFFSET},
    "poisson": {"offset": OFFSET},
}
# Stated priors, and how many of the terms have a Laplace one. The rest are Normal.
STATED = {"stated": 3, "stated-normal": 0, "stated-logistic": 3}
CENTRES, SCALES = np.linspace(-1, 1, TERMS), np.geomspace(0.3, 1.5, TERMS)
LEARNED = {"learned-ridge": bl.Ridge, "learned-lasso": bl.Lasso}
CASES = [(name, "nuts") for name in (*MODELS, *STATED, *LEARNED)]
CASES += [(name, "direct") for name in ("ridge", "lasso", "stated-normal", *LEARNED)]


def estimator(name: str, error: float) -> Any:
    """`error` multiplies the penalty. A learned one has none, so its sigma is divided instead."""
    if name in MODELS:
        return MODELS[name][0](LAM * error)
    if name in LEARNED:
        return LEARNED[name](fit_intercept=False, sigma=SIGMA / error)
    prior: dict[str, Any] = {"Intercept": priors.Normal(0.5, error**-0.5)}
    for j, (centre, scale) in enumerate(zip(CENTRES, SCALES, strict=True)):
        laplace, normal = (
            priors.Laplace(centre, scale / error),
            priors.Normal(centre, scale / error**0.5),
        )
        prior[f"x{j}"] = laplace if j < STATED[name] else normal
    if "logistic" in name:
        return bl.GLM("binomial", prior)
    return bl.GLM("gaussian", prior | {"sigma": priors.HalfNormal(SIGMA)})


def parameters(name: str, X: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    """From the prior, by their names in the posterior."""
    if name in MODELS:
        return {"coef": MODELS[name][1](rng)}
    if name in LEARNED:
        tau = abs(rng.standard_cauchy()) / np.sqrt(np.sum(X**2) / ROWS)
        draw = rng.normal if "ridge" in name else rng.laplace
        return {"coef": draw(0, SIGMA * tau, TERMS), "tau": tau}
    standard = np.append(rng.laplace(size=STATED[name]), rng.normal(size=TERMS - STATED[name]))
    drawn = {"coef": CENTRES + SCALES * standard, "intercept": rng.normal(0.5, 1)}
    return drawn if "logistic" in name else drawn | {"sigma": abs(rng.normal(0, SIGMA))}


def simulate(name: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    while True:
        X = rng.normal(0, 0.5, (ROWS, TERMS))
        truth = parameters(name, X, rng)
        mean = X @ truth["coef"].T + truth.get("intercept", 0) + (OFFSET if name in EXTRAS else 0)
        if name == "weighted":  # The mean of a row's copies tells as much as they do.
            return X, rng.normal(mean, SIGMA / np.sqrt(COPIES)), truth
        if name == "trials":
            return X, rng.binomial(COPIES, expit(mean)), truth
        if name == "poisson":
            return X, rng.poisson(np.exp(mean)), truth
        if "multinomial" in name:
            y, classes = np.argmax(mean + rng.gumbel(size=mean.shape), axis=1), CLASSES
        elif "logistic" in name:
            y, classes = rng.random(ROWS) < expit(mean), 2
        else:
            return X, mean + rng.normal(0, truth.get("sigma", SIGMA), ROWS), truth
        if len(set(y)) == classes:  # Selecting on the data alone leaves ranks uniform.
            return X, y, truth


def p_value(name: str, sampler: str, simulations: int, error: float = 1.0) -> float:
    """Of uniform ranks for each parameter and the coefficients' total size, Bonferroni-adjusted."""
    rng, ranks = np.random.default_rng(0), []
    how = {"sampler": sampler, "draws": KEPT * THINNING, "chains": 1, "learn_lam": name in LEARNED}
    centres = CENTRES if name in STATED else 0
    for seed in range(simulations):
        X, y, truth = simulate(name, rng)
        with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):
            tree = bl.sample(estimator(name, error), X, y, seed=seed, **how, **EXTRAS.get(name, {}))
        draws = {each: tree.posterior[each].values[0, ::THINNING] for each in truth}
        totals = np.abs(draws["coef"] - centres).reshape(KEPT, -1).sum(axis=1)
        sizes = totals < np.abs(truth["coef"] - centres).sum()
        below = [np.ravel(np.sum(draws[each] < truth[each], axis=0)) for each in truth]
        ranks.append(np.hstack([*below, sizes.sum()]))
    bins = np.array(ranks).T * BINS // (KEPT + 1)
    smallest = min(chisquare(np.bincount(each, minlength=BINS)).pvalue for each in bins)
    return min(1.0, float(smallest) * len(bins))


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000
    print("| Model | Sampler | p, right model | p, wrong model |\n| --- | --- | --: | --: |")
    for model, how in (case for case in CASES if case[0].startswith(tuple(sys.argv[2:] or [""]))):
        right, wrong = p_value(model, how, count), p_value(model, how, count // 4, error=2)
        print(f"| {model} | {how} | {right:.2f} | {wrong:.0e} |", flush=True)
