"""Weights, offsets, trials and groups."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import linear_model as sk
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, KFold, cross_val_score

import bayeslin as bl
from bayeslin import priors
from tests.support import PEER, assert_same_posterior, classification, regression

QUICK = {"draws": 10, "chains": 1, "seed": 0}
WEIGHTS = np.resize([1, 2, 0, 3, 1], 60)
TIGHT = {"tol": 1e-12, "solver": "newton-cholesky"}


def rows_for(estimator, classes=2):
    if is_classifier(estimator):
        return classification(60, 3, classes=classes)
    X, y = regression(60, 3)
    return X, np.round(np.exp(y / 3)) if isinstance(estimator, bl.Poisson) else y


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (bl.OLS(), 0),
        (bl.Lasso(20, standardize=True), 0),
        (bl.GLM(prior=priors.Normal(1, 0.2)), 0),
        (bl.Poisson(9, standardize=True), 0),
        (bl.Logistic(2, 0.5, standardize=True), 2),
        (bl.Logistic(2, standardize=True), 3),
        (bl.LDA(2, standardize=True), 3),
    ],
    ids=repr,
)
def test_a_weight_of_two_is_the_row_twice(estimator, classes):
    X, y = rows_for(estimator, classes)
    copies = X.repeat(WEIGHTS, axis=0), y.repeat(WEIGHTS)
    weighted = bl.compare(estimator, X, y, sample_weight=WEIGHTS, seed=0)
    assert weighted.agrees
    plain, name = clone(estimator).fit(*copies), "coef"
    if isinstance(estimator, bl.LDA):
        name, ours = "scalings", weighted.map.scalings
    else:
        ours = weighted.map.coef
    assert_allclose(ours, getattr(plain, f"{name}_"), atol=1e-8)
    draws = bl.sample(estimator, *copies, seed=1).posterior[name]
    assert_same_posterior(weighted.posterior.posterior[name].values, draws.values)


def test_the_evidence_is_that_of_the_copies():
    estimator = bl.Ridge("evidence")
    X, y = rows_for(estimator)
    expected = clone(estimator).fit(X.repeat(WEIGHTS, axis=0), y.repeat(WEIGHTS)).lam_
    assert estimator.fit(X, y, WEIGHTS).lam_ == pytest.approx(expected)


def test_ranking_counts_every_copy():
    X, y = regression(60, 3)
    found = []
    for data, weights in [((X, y), WEIGHTS), ((X.repeat(WEIGHTS, 0), y.repeat(WEIGHTS)), None)]:
        both = [
            bl.compare(e, *data, sample_weight=weights, seed=0) for e in (bl.OLS(), bl.Ridge(50))
        ]
        found.append(bl.rank(both)[["elpd", "se", "elpd_diff", "dse"]])
    assert_allclose(*found, atol=0.3)


def test_an_offset_comes_off_a_normal_response():
    X, y = regression()
    offset = np.linspace(-3, 3, len(y))
    result = bl.compare(bl.Lasso(9), X, y, offset=offset, **QUICK)
    theirs = sk.Lasso(9 / len(y), tol=1e-12).fit(X, y - offset)
    assert result.agrees
    assert_allclose(result.predict(X, offset=offset)["estimate"], theirs.predict(X) + offset, PEER)
    with pytest.raises(bl.BayeslinError, match="fitted with an offset"):
        result.predict(X)


def test_trials_are_their_single_rows():
    X, rng = regression(30, 2)[0], np.random.default_rng(0)
    trials = rng.integers(1, 9, 30)
    y = rng.binomial(trials, stats.norm.cdf(X[:, 0] - 1))
    result = bl.compare(bl.Logistic(2), X, y, trials=trials, seed=0)
    single = (
        X.repeat(trials, axis=0),
        np.concatenate([np.arange(t) < k for k, t in zip(y, trials, strict=True)]),
    )
    assert result.agrees
    assert_allclose(
        result.map.coef, sk.LogisticRegression(alpha=2, **TIGHT).fit(*single).coef_[0], PEER
    )
    draws = bl.sample(bl.Logistic(2), *single, seed=1).posterior["coef"]
    assert_same_posterior(result.posterior.posterior["coef"].values, draws.values)


def test_groups_stay_together():
    X, y = regression(60, 3)
    groups = np.arange(60) // 6
    curve = bl.Ridge("cv", cv=GroupKFold(5)).fit(X, y, groups=groups).lam_curve_
    how = {"groups": groups, "cv": GroupKFold(5), "scoring": "neg_mean_squared_error"}
    theirs = cross_val_score(sk.Ridge(curve["lam"][30]), X, y, **how)
    assert curve["error"][30] == pytest.approx(-theirs.mean())
    with pytest.raises(bl.BayeslinError, match="Give groups="):
        bl.Ridge("cv", cv=GroupKFold(5)).fit(X, y)
    with pytest.raises(bl.BayeslinError, match="both sides"):
        bl.Ridge("cv", cv=KFold(7)).fit(X, y, groups=groups)


def test_groups_stop_repeated_rows_from_choosing_no_penalty():
    rng, groups = np.random.default_rng(0), np.arange(200) // 10
    X, y = rng.normal(size=(20, 30))[groups], rng.normal(size=20)[groups] + rng.normal(0, 0.1, 200)
    assert bl.Ridge("cv").fit(X, y, groups=groups).lam_ > 100 * bl.Ridge("cv").fit(X, y).lam_


@pytest.mark.parametrize(
    ("role", "value", "words"),
    [
        ("sample_weight", -1, "'extra'.* -1 .*row 7.*0 or more"),
        ("offset", np.inf, "'extra'.*row 7"),
        ("trials", 1.5, "'extra'.* 1.5 .*row 7.*whole"),
        ("trials", 1, "'y'.* 2 .*row 7.*more successes than .*'extra'"),
    ],
)
def test_a_bad_value_is_named_by_column_and_row(role, value, words):
    data = pd.DataFrame({"x": np.arange(12.0), "y": np.resize([0, 2], 12), "extra": 3.0})
    data.loc[7, "extra"] = value
    with pytest.raises(bl.BayeslinError, match=words):
        bl.compare(bl.Logistic(), data, "y", **{role: "extra"})


def test_weights_cannot_all_be_zero():
    data = pd.DataFrame({"x": np.arange(12.0), "y": np.resize([0, 2, 5], 12), "n": 0})
    with pytest.raises(bl.BayeslinError, match="'n' is zero in every row"):
        bl.compare(bl.Ridge(), data, "y", sample_weight="n")


@pytest.mark.parametrize(
    ("foreign", "like", "classes"),
    [
        (sk.Ridge(3), bl.OLS(), 0),
        (sk.ElasticNet(0.1, tol=1e-12), bl.OLS(), 0),
        (sk.PoissonRegressor(alpha=0.3, **TIGHT), bl.Poisson(), 0),
        (sk.LogisticRegression(class_weight="balanced", **TIGHT), bl.LDA(), 2),
        (sk.LogisticRegression(class_weight={0: 3, 2: 0.5}, **TIGHT), bl.LDA(), 3),
    ],
    ids=lambda each: type(each).__name__,
)
def test_weighted_fits_of_scikit_learn_translate(foreign, like, classes):
    (X, y), weights = rows_for(like, classes), WEIGHTS * np.linspace(0.5, 2, 60)
    foreign.fit(X, y, sample_weight=weights)
    result = bl.compare(foreign, X, y, sample_weight=weights, **QUICK)
    assert result.agrees
    assert result.foreign_gap < PEER


def test_rates_weighted_by_exposure_become_counts_with_an_offset():
    (X, y), exposure = rows_for(bl.Poisson()), np.linspace(0.3, 4, 60)
    foreign = sk.PoissonRegressor(alpha=0.3, **TIGHT).fit(X, y / exposure, sample_weight=exposure)
    result = bl.compare(foreign, X, y / exposure, sample_weight=exposure, **QUICK)
    assert result.agrees
    assert result.foreign_gap < PEER
    assert_allclose(result.predict(X, offset=0)["estimate"], foreign.predict(X), PEER)
    assert any("holds rates" in each for each in result.warnings)


@pytest.mark.parametrize("role", ["sample_weight", "offset"])
def test_check_names_what_an_answer_left_out(role):
    X, y = rows_for(bl.Poisson())
    given = {role: np.linspace(0.1, 3, 60)}
    assert bl.check(bl.Poisson(3), bl.Poisson(3).fit(X, y, **given), X=X, y=y, **given).agrees
    found = bl.check(bl.Poisson(3), bl.Poisson(3).fit(X, y), X=X, y=y, **given)
    assert not found.agrees
    assert f"without the {role.replace('sample_weight', 'weights')}" in found.explanation


def test_transforms_and_effects_count_every_copy():
    X, y = regression(6_000, 2)
    data = pd.DataFrame(X, columns=["a", "b"]).assign(y=y, n=1)
    data.loc[data["b"].nlargest(3).index, "n"] = 3_000
    how = {"y": "y ~ scale(a) + poly(b, 2)", "sampler": "direct", "seed": 0}
    weighted = bl.compare(bl.Ridge(0.5), data, sample_weight="n", **how)
    copied = bl.compare(bl.Ridge(0.5), data.loc[data.index.repeat(data["n"])], **how)
    assert_allclose(weighted.table["estimate"], copied.table["estimate"], rtol=1e-8)
    at_zero = data.assign(a=0.0)
    expected = np.average(weighted.predict(at_zero)["estimate"], weights=data["n"])
    assert weighted.effect("a", [0])["estimate"].item() == pytest.approx(expected, abs=0.01)


def test_cross_validation_holds_out_trials_and_not_whole_cells():
    dead = np.array([5, 20, 50, 80, 95, 40])
    fitted = bl.Logistic("cv").fit(np.eye(6), dead, trials=100)
    assert_allclose(fitted.predict_proba(np.eye(6))[:, 1], dead / 100, atol=0.04)
    assert fitted.score(np.eye(6), dead, trials=100) == pytest.approx(460 / 600)


def test_r_squared_gives_no_credit_for_the_trials():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=60), "t": rng.integers(10, 500, 60)})
    data["y"] = rng.binomial(data["t"], 0.4)
    result = bl.compare(bl.Logistic(0), data, "y", trials="t", **QUICK)
    assert abs(result.score(data)["r2"]) < 0.1
