"""bayeslin beside its peers: `uv run --group peers python -m benchmarks.speed [--slow] [NAME ...]`.

Each pair runs in the same process, or in fresh ones where the whole process is timed. A ratio
above 1 means that bayeslin is faster. Each pair of point estimates is checked to agree.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import arviz as az
import numpy as np
import pymc as pm
from scipy.special import expit
from sklearn import linear_model as sk
from sklearn.datasets import load_diabetes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import bayeslin as bl
from models import lasso, logistic

ROOT = Path(__file__).parent.parent
# The work, the peer, bayeslin's figure, the peer's, their unit, and the target ratio.
type Row = tuple[str, str, float, float, str, float]


def synthetic(rows: int, terms: int, seed: int = 0, binary: bool = False) -> tuple[Any, Any]:
    """Columns with AR(1) correlation 0.9, every fifth coefficient 1, and noise of sd 2."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, terms))
    for j in range(1, terms):
        X[:, j] = 0.9 * X[:, j - 1] + np.sqrt(1 - 0.9**2) * X[:, j]
    signal = X[:, ::5].sum(axis=1)
    return X, (rng.random(rows) < expit(signal)) * 1 if binary else signal + rng.normal(0, 2, rows)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def race(*works: Callable[[], Any], repeats: int = 5) -> list[tuple[float, Any]]:
    """The best time of each, taking turns so that a busy spell slows all alike."""
    rounds = [[timed(work) for work in works] for _ in range(repeats)]
    return [min(runs, key=lambda run: run[0]) for runs in zip(*rounds, strict=True)]


def plain_draws(model: pm.Model, **options: Any) -> Any:
    return pm.sample(
        model=model, nuts_sampler="nutpie", chains=4, random_seed=1, quiet=True, **options
    )


def ess_rates(
    estimator: Any, script: Any, X: Any, y: Any, sampler: str, repeats: int
) -> list[float]:
    def ours() -> Any:
        return bl.sample(estimator, X, y, sampler=sampler, seed=1)

    def theirs(**options: Any) -> Any:
        return plain_draws(script.model(X, y, estimator.lam), **options)

    ours(), theirs(draws=2, tune=2)  # Warm the compile caches.
    runs = race(ours, repeats=3) + race(theirs, repeats=repeats)
    return [float(az.ess(tree, var_names="coef")["coef"].min()) / seconds for seconds, tree in runs]


def sampling(slow: bool) -> Iterator[Row]:
    for rows, terms, target in [(20_000, 50, 300)] * slow + [(5_000, 30, 15)]:
        rates = ess_rates(bl.Lasso(0.01 * rows), lasso, *synthetic(rows, terms), "nuts", 1)
        yield f"NUTS, lasso, {rows:,} x {terms}", "plain PyMC", *rates, "ESS/s", target
    rates = ess_rates(bl.Logistic(1), logistic, *synthetic(5_000, 30, binary=True), "nuts", 1)
    yield "NUTS, logistic, 5,000 x 30", "plain PyMC", *rates, "ESS/s", 6
    X, y = load_diabetes(return_X_y=True)
    X = X / X.std(axis=0)
    rates = ess_rates(bl.Lasso(442), lasso, X, y, "direct", 2)
    yield "Direct sampler, lasso, diabetes", "plain PyMC", *rates, "ESS/s", 200

    resamples = np.random.default_rng(0).integers(len(y), size=(8, len(y)))
    fresh = ((X[rows], y[rows], 400.0 + rows[0]) for rows in resamples)

    def compare() -> None:
        X, y, lam = next(fresh)
        repr(bl.compare(bl.Lasso(lam), X, y, seed=1))

    compare()
    runs = race(compare, lambda: plain_draws(lasso.model(*next(fresh))), repeats=3)
    yield (
        "A second `compare`, new data and penalty",
        "plain PyMC, sampling only",
        runs[0][0],
        runs[1][0],
        "s",
        3,
    )


def estimates(slow: bool) -> Iterator[Row]:
    import skglm

    (X, y), labels = synthetic(200_000, 100), synthetic(200_000, 100, binary=True)[1]
    tight = {"tol": 1e-10, "max_iter": 100_000}
    grid = bl.Ridge("cv").fit(X, y).lam_curve_["lam"]
    wide = synthetic(200, 5_000)
    lam = np.abs((wide[1] - wide[1].mean()) @ wide[0]).max() / 10
    cases = [
        ("OLS, 200,000 x 100", bl.OLS(), sk.LinearRegression(), (X, y), 4),
        ("Ridge, same size", bl.Ridge(100), sk.Ridge(100), (X, y), 1.2),
        (
            "Lasso, same size",
            bl.Lasso(2_000),
            sk.Lasso(0.01, precompute=True, **tight),
            (X, y),
            1.2,
        ),
        ("Ridge, leave-one-out over 50 penalties", bl.Ridge("cv"), sk.RidgeCV(grid), (X, y), 10),
        (
            "Logistic, same size",
            bl.Logistic(1),
            sk.LogisticRegression(solver="newton-cholesky", **tight),
            (X, labels),
            1.5,
        ),
        ("LDA, same size", bl.LDA(), LinearDiscriminantAnalysis(solver="eigen"), (X, labels), 3),
        ("Lasso, 200 x 5,000", bl.Lasso(lam), skglm.Lasso(lam / 200, tol=1e-10), wide, 1),
    ]
    for name, ours, theirs, data, target in cases:
        fits = (partial(each.fit, *data) for each in (ours, theirs))
        runs = race(*fits, repeats=2 if isinstance(theirs, sk.RidgeCV) else 5)
        a = ours.scalings_[:, 0] if hasattr(ours, "scalings_") else ours.coef_
        b = np.ravel(theirs.coef_) * (np.linalg.norm(a) / np.linalg.norm(theirs.coef_)) ** hasattr(
            ours, "scalings_"
        )
        np.testing.assert_allclose(a, b, atol=1e-6)
        peer = f"{type(theirs).__module__.split('.')[0]} `{type(theirs).__name__}`"
        yield name, peer, 1000 * runs[0][0], 1000 * runs[1][0], "ms", target


def process(*arguments: Any, **variables: str) -> Callable[[], Any]:
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, check=True, capture_output=True
    )


def processes(slow: bool) -> Iterator[Row]:
    folder = Path(tempfile.mkdtemp())
    command = ("-m", "bayeslin", "compare", "example:diabetes", "--model", "lasso", "--seed", 1)
    works = (
        process(*command, "--out", folder / "r.html"),
        process(*command),
        process("-m", "benchmarks.peers", "bambi"),
    )
    full, bare, bambi = (seconds for seconds, _ in race(*works, repeats=3))
    yield "`bayeslin compare`, one lasso, with its report", "Bambi, fit only", full, bambi, "s", 1
    yield "The same without the report", "Bambi, fit only", bare, bambi, "s", 2
    if slow:
        caches = [
            {
                "NUMBA_CACHE_DIR": f"{folder}/{name}",
                "PYTENSOR_FLAGS": f"base_compiledir={folder}/{name}",
            }
            for name in "ab"
        ]
        demo = process("-m", "bayeslin", "demo", "--no-report", **caches[0])
        scripts = process("-m", "benchmarks.peers", "scripts", **caches[1])
        for state in ("cold", "warm"):
            yield (
                f"`bayeslin demo --no-report`, {state}",
                "the `models/` scripts",
                timed(demo)[0],
                timed(scripts)[0],
                "s",
                2,
            )
    shutil.rmtree(folder)


def scaling(slow: bool) -> Iterator[Row]:
    """After the one pass over the data, which the library's own layers are used to leave out."""

    from bayeslin._bayes.records import Sampling

    def work(estimator: Any, rows: int) -> Callable[[], Any]:
        X, y = synthetic(rows, 20, binary=isinstance(estimator, bl.LDA))
        fit = estimator._fit(estimator._problem(X, y))
        likelihood, settings = fit.likelihood, Sampling("nuts", 1000, 4, 1)
        return lambda: (likelihood.mode(), likelihood.nuts(fit.solution.estimate, settings))

    for estimator in (bl.Lasso(100), bl.LDA()):
        large, small = race(work(estimator, 1_000_000), work(estimator, 10_000), repeats=3)
        name = f"MAP and NUTS after one pass, {estimator._name}, 1,000,000 x 20"
        yield name, "itself on 10,000 rows", large[0], small[0], "s", 1


def checking(slow: bool) -> Iterator[Row]:
    """Without an answer, so that `pm.find_MAP` runs too. `pm.sample` has compiled this model."""
    X, y = synthetic(500, 20)
    for family in (pm.Normal, pm.Laplace):
        with pm.Model() as model:
            mean = pm.Normal("a", 0, 10) + X @ family("w", 0, 0.5, shape=20)
            pm.Normal("y", mean, pm.HalfNormal("sigma", 5), observed=y)
        ours, theirs = race(partial(bl.check, model), partial(plain_draws, model), repeats=4)
        name = f"`check`, {family.__name__} priors, 500 x 20"
        yield name, "`pm.sample`", ours[0], theirs[0], "s", 3


GROUPS = {group.__name__: group for group in (estimates, sampling, processes, scaling, checking)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(GROUPS)}; by default all")
    parser.add_argument("--slow", action="store_true", help="add the peers that take minutes")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    libraries = ("numpy", "scikit-learn", "pymc", "nutpie", "bambi", "skglm")
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()},",
        end=" ",
    )
    print(", ".join(f"{name} {version(name)}" for name in libraries), end="\n\n")
    print(
        "| Work | Peer | bayeslin | Peer | Ratio | Target |\n| --- | --- | --: | --: | --: | --: |"
    )
    for name in options.names or GROUPS:
        for work, peer, ours, theirs, unit, target in GROUPS[name](options.slow):
            ratio = ours / theirs if unit == "ESS/s" else theirs / ours
            a, b, times = (f"{float(f'{value:.3g}'):,g}" for value in (ours, theirs, ratio))
            print(
                f"| {work} | {peer} | {a} {unit} | {b} {unit} | {times}x | {target}x |", flush=True
            )


if __name__ == "__main__":
    main()
