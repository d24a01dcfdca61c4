import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model as sk
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
    TargetEncoder,
)

import bayeslin as bl
from tests.support import PEER, classification, regression

TIGHT = {"tol": 1e-12, "max_iter": 100_000}
QUICK = {"draws": 100, "chains": 1, "seed": 0}
deprecated = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.mark.parametrize(
    "foreign",
    [
        sk.LinearRegression(),
        sk.Ridge(7, fit_intercept=False),
        sk.RidgeCV(),
        sk.BayesianRidge(),
        sk.Lasso(0.2, **TIGHT),
        sk.LassoCV(**TIGHT),
        sk.LassoLars(0.2),
        sk.LassoLarsIC(),
        make_pipeline(make_column_transformer((FunctionTransformer(np.tanh), [0, 1])), sk.Ridge()),
        sk.ElasticNet(0.2, l1_ratio=0.7, **TIGHT),
        sk.ElasticNetCV(l1_ratio=[0.2, 0.9], **TIGHT),
        GridSearchCV(sk.Ridge(), {"alpha": [1, 30]}),
        make_pipeline(StandardScaler(), sk.LassoCV(**TIGHT)),
        make_pipeline(StandardScaler(with_mean=False), sk.Ridge(9)),
        make_pipeline(StandardScaler(), sk.Ridge(9, fit_intercept=False)),
        make_pipeline(MinMaxScaler(), sk.Ridge()),
        make_pipeline(PolynomialFeatures(include_bias=False), StandardScaler(), sk.Ridge(9)),
    ],
    ids=lambda foreign: " ".join(repr(foreign).split())[:70],
)
def test_regressors_keep_their_optimum(foreign):
    X, y = regression()
    X = pd.DataFrame(X, columns=list("abcde"))
    theirs = foreign.fit(X, y).predict(X)
    assert_allclose(bl.translate(foreign, X, y).fit(X, y).predict(X), theirs, atol=PEER)
    result = bl.compare(foreign, X, y, **QUICK)
    assert result.agrees
    assert result.foreign_gap < PEER
    assert_allclose(result.table["foreign"], result.table["estimate"], atol=PEER)
    assert_allclose(result.predict(X)["estimate"], theirs, atol=PEER)


@pytest.mark.parametrize(
    "foreign",
    [
        sk.LogisticRegression(alpha=3, solver="newton-cholesky", **TIGHT),
        sk.LogisticRegression(alpha=9, l1_ratio=0.5, solver="saga", random_state=0, **TIGHT),
        sk.LogisticRegressionCV(
            alphas=3, scoring="neg_log_loss", solver="newton-cholesky", **TIGHT
        ),
        LinearDiscriminantAnalysis(),
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3),
        make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(solver="eigen")),
    ],
)
def test_classifiers_keep_their_optimum(foreign):
    X, y = classification()
    result = bl.compare(foreign.fit(X, y), X, y, **QUICK)
    assert result.agrees
    assert result.foreign_gap < PEER


def test_a_pipeline_with_categories_keeps_its_names():
    X, y = regression(terms=1)
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.resize(["p", "q", "r"], len(y))})
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    pipeline = make_pipeline(encode, sk.Ridge()).fit(frame, y)
    result = bl.compare(pipeline, frame, y, **QUICK)
    assert "onehotencoder__kind_q" in result.table.index
    assert_allclose(result.predict(frame)["estimate"], pipeline.predict(frame))


def test_a_scaler_fitted_on_other_rows_is_kept():
    X, y = regression()
    pipeline = make_pipeline(StandardScaler(), sk.Ridge(20)).fit(X[:30], y[:30])
    result = bl.compare(pipeline, X, y, **QUICK)
    expected = sk.Ridge(20).fit(pipeline[0].transform(X), y).coef_
    assert_allclose(result.table["estimate"][1:], expected)
    assert "other rows" in result.warnings[-1]


def test_a_solver_that_stopped_early_is_measured(diabetes):
    loose, tight = (sk.Lasso(0.1, tol=tol, max_iter=10**5).fit(*diabetes) for tol in (0.1, 1e-14))
    sd = diabetes[0].std().to_numpy()
    distance = np.max(np.abs(loose.coef_ - tight.coef_) * sd) / np.max(np.abs(tight.coef_) * sd)
    assert distance > 1e-3
    assert bl.compare(loose, *diabetes, **QUICK).foreign_gap == pytest.approx(distance, rel=1e-4)


@deprecated
@pytest.mark.parametrize(
    ("options", "lam"),
    [({"C": 0.5}, 2), ({"alpha": 2}, 2), ({"C": np.inf}, 0), ({"alpha": 0}, 0), ({}, 1)],
)
def test_logistic_strengths(options, lam):
    X, y = classification()
    foreign = sk.LogisticRegression(**options)
    assert bl.translate(foreign, X, y).lam == bl.translate(foreign.fit(X, y), X, y).lam == lam


@pytest.mark.parametrize(
    ("foreign", "cause"),
    [
        (sk.LogisticRegression(solver="liblinear"), "liblinear"),
        (sk.Lasso(positive=True), "positive"),
        (sk.LassoCV(), "Fit it first"),
        (sk.HuberRegressor(), "HuberRegressor"),
        (LinearDiscriminantAnalysis(priors=[0.5, 0.5]), "priors"),
        (LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"), "shrinkage"),
    ],
)
def test_what_has_no_equivalent_is_refused_by_name(foreign, cause):
    with pytest.raises(bl.BayeslinError, match=cause):
        bl.translate(foreign, *classification())


def test_glmnet_ridge_depends_on_the_scale_of_y():
    X, y = regression()
    small, large = (bl.from_glmnet(0.3, X, y * unit, alpha=0).lam for unit in (1, 100))
    assert small / large == pytest.approx(100)


def test_a_step_that_would_leak_the_response_is_refused():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"id": rng.integers(150, size=300)}), rng.standard_normal(300)
    for step in (TargetEncoder(), make_column_transformer((TargetEncoder(), ["id"]))):
        pipeline = make_pipeline(step, sk.Ridge())
        for foreign in (pipeline, clone(pipeline).fit(X, y)):
            with pytest.raises(bl.BayeslinError, match=r"TargetEncoder.*leak.*fit_transform"):
                bl.compare(foreign, X, y)
    selecting = make_pipeline(SelectKBest(f_regression, k=2), sk.Ridge()).fit(*regression())
    assert bl.compare(selecting, *regression(), **QUICK).foreign_gap < PEER


@pytest.mark.parametrize("fitted", [True, False])
def test_steps_that_work_in_place_do_not_reach_the_callers_array(fitted):
    X, y = regression()
    pipeline = make_pipeline(MinMaxScaler(copy=False), StandardScaler(copy=False), sk.Ridge(9))
    expected = clone(pipeline).fit(X.copy(), y).predict(X.copy())
    result = bl.compare(pipeline.fit(X.copy(), y) if fitted else pipeline, X, y, **QUICK)
    assert_allclose(result.predict(X)["estimate"], expected)
    assert np.array_equal(X, regression()[0])


def test_a_translated_lda_states_how_its_predictions_differ(diabetes):
    X, y = diabetes[0].to_numpy(), np.digitize(diabetes[1], [60, 250])
    theirs = LinearDiscriminantAnalysis("eigen", shrinkage=0.5, n_components=1).fit(X, y)
    with pytest.warns(bl.BayeslinWarning) as caught:
        ours = bl.translate(theirs, X, y)
    differing = np.sum(ours.fit(X, y).predict(X) != theirs.predict(X))
    assert differing > 0
    assert f"class on {differing} of 442" in str(caught[0].message)
    assert "n_components=1" in str(caught[1].message)
