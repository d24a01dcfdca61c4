import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import bayeslin as bl
from tests.support import classification, regression

pytestmark = pytest.mark.quick


def test_regression_intervals_are_the_classical_ones():
    X, y = regression(25, 3)
    new = np.vstack([X.mean(axis=0), 3 * X[:3]])  # At the mean, only the intercept is uncertain.
    ours = bl.compare(bl.OLS(), X, y, sampler="direct", draws=20_000, prob=0.9, seed=0).predict(new)
    theirs = (
        sm.OLS(y, sm.add_constant(X)).fit().get_prediction(sm.add_constant(new)).summary_frame(0.1)
    )
    assert_allclose(ours["estimate"], theirs["mean"])
    for mine, classical in (("upper", "mean_ci_upper"), ("pred_lower", "obs_ci_lower")):
        assert_allclose(
            ours[mine] - ours["estimate"], theirs[classical] - theirs["mean"], rtol=0.02
        )


def test_logistic_intervals_approach_walds_on_many_rows():
    X, y = classification(1500, 2)
    ours = bl.compare(bl.Logistic(0), X, y, seed=0).predict(X[:5])
    theirs = sm.Logit(y, sm.add_constant(X)).fit(disp=0).get_prediction(sm.add_constant(X)[:5])
    assert_allclose(ours["estimate"], theirs.predicted)
    assert_allclose(ours[["lower", "upper"]], theirs.conf_int(), atol=0.006)


def test_lda_gives_the_class_and_each_probability():
    X, y = classification(900, classes=3)
    names = np.array(["low", "mid", "top"])[y]
    ours, point = (
        bl.compare(bl.LDA(), X, names, sampler="direct", seed=0).predict(X),
        bl.LDA().fit(X, names),
    )
    assert ours["class"].tolist() == point.predict(X).tolist()
    assert_allclose(ours.filter(like="estimate["), point.predict_proba(X))
    assert_allclose(ours.filter(like="mean["), point.predict_proba(X), atol=0.02)
    assert ours["mean[mid]"].between(ours["lower[mid]"], ours["upper[mid]"]).all()


def test_frames_are_matched_by_name_and_keep_their_index(awkward):
    result, X = awkward
    shuffled = X.iloc[[5, 2], ::-1].assign(unused="text")
    pd.testing.assert_frame_equal(result.predict(shuffled), result.predict(X).loc[[5, 2]])
    assert result.predict(X[:0]).empty
    for bad, cause in (
        (X.iloc[:, 1:], "'a b'"),
        (X.to_numpy()[:, 1:], "8 columns"),
        (X * np.nan, "missing"),
    ):
        with pytest.raises(bl.BayeslinError, match=cause):
            result.predict(bad)


def test_later_edits_to_the_data_do_not_reach_the_result():
    X, y = regression()
    result = bl.compare(bl.OLS(), X, y, sampler="direct", seed=0)
    before = bl.rank(result)
    X[:], y[:] = 0, 0
    pd.testing.assert_frame_equal(bl.rank(result), before)
