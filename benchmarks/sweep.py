"""The verdict on random problems: `python -m benchmarks.sweep [PROBLEMS [FIRST_SEED]]`."""

import sys
from collections import Counter
from typing import Any

import numpy as np
from scipy.special import expit

import bayeslin as bl
from bayeslin import priors

KINDS = ("ols", "ridge", "lasso", "elastic-net", "logistic", "lda")
BY_TERM = ("factors", "stated", "stated-logistic")
# These have weights, an offset or trials as often as not.
BY_ROW = ("weighted", "trials", "poisson", "multinomial")
EVERY_KIND = KINDS + BY_TERM


def problem(seed: int, kind: str | None = None) -> tuple[Any, np.ndarray, np.ndarray]:
    """Any shape, columns in any units and correlated up to 0.9999, and any useful penalty."""
    rng = np.random.default_rng(seed)
    kind = kind or EVERY_KIND[seed % len(EVERY_KIND)]
    if kind == "factors":
        estimator, X, y = problem(seed, rng.choice(["ridge", "lasso", "elastic-net", "logistic"]))
        factors = 10 ** rng.uniform(-2, 2, X.shape[1])
        factors[rng.choice(len(factors), rng.integers(3))] = 0
        return estimator.set_params(penalty_factor=factors), X, y
    if kind.startswith("stated"):
        _, X, y = problem(seed, "logistic" if "logistic" in kind else "ridge")
        return stated(np.random.default_rng([seed, 1]), X, y, "logistic" in kind), X, y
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


def with_extras(seed: int, kind: str | None = None) -> tuple[Any, Any, Any, dict[str, Any]]:
    """The same columns and penalties, with `compare`'s keywords for the rows as well."""
    rng = np.random.default_rng([seed, 2])
    kind = kind or BY_ROW[seed % len(BY_ROW)]
    estimator, X, y = problem(seed, rng.choice(EVERY_KIND) if kind == "weighted" else "logistic")
    rows, extras = len(y), {}
    if kind == "weighted" or rng.random() < 0.5:
        weights = rng.lognormal(rng.choice([0.5, 5]), rng.choice([0.3, 1.5]), rows)
        are_whole = rng.random() < 0.5
        extras["sample_weight"] = np.round(weights) if are_whole else weights
        extras["weights_are"] = "frequencies" if are_whole else "relative"
    if kind != "multinomial" and not isinstance(estimator, bl.LDA) and rng.random() < 0.5:
        extras["offset"] = rng.normal(rng.normal(0, 2), 1, rows) * y.std()
    if kind == "weighted":
        return estimator, X, y, extras
    Z, classes = (X - X.mean(axis=0)) / X.std(axis=0), rng.integers(3, 7)
    signals = Z @ (rng.normal(0, 1, (X.shape[1], classes)) * (rng.random((X.shape[1], 1)) < 0.4))
    linear = signals[:, 0] / max(signals[:, 0].std(), 1) + extras.get("offset", 0)
    if kind == "trials":
        extras["trials"] = rng.integers(1, 10 ** rng.integers(1, 5), rows)
        y = rng.binomial(extras["trials"], expit(linear))
    elif kind == "poisson":
        y = rng.poisson(np.exp(linear + rng.uniform(-2, 10)))
        settings = estimator.get_params()
        estimator = bl.Poisson(**{name: settings[name] for name in bl.Poisson().get_params()})
    else:
        y = np.argmax(signals + rng.gumbel(size=signals.shape), axis=1)
        y[:classes] = range(classes)
    if rng.random() < 0.25:
        family = "binomial" if kind == "trials" else kind
        estimator = stated(rng, X, y, True, centred=kind == "multinomial").set_params(family=family)
    elif rng.random() < 0.25:
        estimator.set_params(
            penalty_factor=rng.choice([0, 0.1, 1, 10], X.shape[1], p=[0.04, 0.3, 0.36, 0.3])
        )
    return estimator, X, y, extras


def stated(
    rng: np.random.Generator, X: np.ndarray, y: np.ndarray, classes: bool, centred: bool = False
) -> bl.GLM:
    """Priors from far too narrow to all but flat, and from on the mark to far off it."""
    settings: dict[str, Any] = {"standardize": rng.random() < 0.3}
    unit = 1.0 if classes else y.std()
    shares, narrowness = rng.dirichlet([0.7, 0.7, 0.1]), rng.uniform(-2.5, 1.5)

    def prior(size: float) -> Any:
        centre = size * rng.normal(0, rng.choice([0, 0.3, 3])) * (not centred)
        scale = size * 10 ** (narrowness + rng.uniform(-1, 1))
        kinds = (priors.Normal(centre, scale), priors.Laplace(centre, scale), priors.Flat())
        return kinds[rng.choice(3, p=shares)]

    sizes = unit / np.where(settings["standardize"], 1, X.std(axis=0))
    given = {f"x{place}": prior(size) for place, size in enumerate(sizes)}
    if rng.random() < 0.15:
        settings["fit_intercept"] = False
    elif rng.random() < 0.5:
        given["Intercept"] = prior(unit)
    if classes:
        return bl.GLM("binomial", given, **settings)
    scale, choice = unit * 10 ** rng.uniform(-2, 1), rng.integers(7)
    noises = (priors.HalfNormal(scale), priors.HalfCauchy(scale), priors.Exponential(1 / scale))
    if choice < 4:
        given["sigma"] = (*noises, priors.HalfFlat())[choice]
    elif choice == 4:
        settings["sigma"] = scale
    return bl.GLM("gaussian", given, **settings)


def main(count: int = 2_150, first: int = 0) -> None:
    """From seed 1,350 on, the problems are those of `with_extras`."""
    outcomes, found, powerless = Counter[str](), [], 0
    for seed in range(first, first + count):
        try:
            *given, extras = (*problem(seed), {}) if seed < 1_350 else with_extras(seed)
            result = bl.compare(*given, **extras, draws=10, chains=1, seed=0)
        except bl.BayeslinError as error:
            outcomes["refused: " + " ".join(str(error).split()[:4])] += 1
            continue
        outcomes[result.verdict] += 1
        outcomes["of these, with several peaks"] += any("peaks" in w for w in result.warnings)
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
