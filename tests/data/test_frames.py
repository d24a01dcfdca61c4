"""Tables in Python keep their types and match by name, whatever the library."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import bayeslin as bl
from tests.support import classification, regression

QUICK = {"sampler": "direct", "draws": 20, "seed": 0}
X, y = regression(terms=3)
FRAME = pd.DataFrame(X, columns=list("abc"))
LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.table,
    "dict": lambda frame: frame.to_dict("list"),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_columns_match_by_name(library):
    convert, expected = LIBRARIES[library], bl.Ridge().fit(X, y).predict(X)
    reordered = convert(FRAME[["c", "a", "b"]])
    assert_allclose(bl.Ridge().fit(convert(FRAME), pl.Series(y)).predict(reordered), expected)
    for data in ((convert(FRAME), y), (convert(FRAME.assign(y=y)), "y ~ .")):
        assert_allclose(
            bl.compare(bl.Ridge(), *data, **QUICK).predict(reordered)["estimate"], expected
        )


def test_numbered_columns_and_pipelines_match_by_name_too():
    numbered = pd.DataFrame(X)
    assert_allclose(
        bl.OLS().fit(numbered, y).predict(numbered[[2, 0, 1]]), bl.OLS().fit(X, y).predict(X)
    )
    pipeline = make_pipeline(MinMaxScaler(), Ridge()).fit(FRAME, y)
    found = bl.compare(pipeline, FRAME, y, **QUICK).predict(FRAME.assign(y=y).iloc[:, ::-1])
    assert_allclose(found["estimate"], pipeline.predict(FRAME))


def test_a_value_far_outside_the_fitted_range_is_pointed_out():
    result = bl.compare(bl.OLS(), FRAME, y, **QUICK)
    with pytest.warns(bl.BayeslinWarning, match="'b' was fitted from.*Check its units"):
        result.predict({"a": 1, "b": 2620, "c": 1})


def test_booleans_and_categories_are_not_parsed_as_text():
    region = pd.Categorical(np.resize(["EU", "NA", "AS"], 80))
    dummies = pd.get_dummies(FRAME.assign(region=region), drop_first=True)
    coded = bl.compare(bl.OLS(), dummies, y, **QUICK).predict(dummies)["estimate"]
    named = bl.compare(bl.OLS(), FRAME.assign(region=region, y=y), "y", **QUICK)
    assert "region[T.NA]" in named.table.index
    assert_allclose(named.predict(FRAME.assign(region=region))["estimate"], coded)


def test_sparse_columns():
    expected = bl.Lasso().fit(X, y).predict(X)
    assert_allclose(bl.Lasso().fit(sparse.csr_array(X), y).predict(sparse.coo_matrix(X)), expected)
    result = bl.compare(bl.Lasso(), sparse.csc_array(X), y, **QUICK)
    assert_allclose(result.predict(sparse.csr_array(X))["estimate"], expected)
    with pytest.raises(bl.BayeslinError, match="past the limit"):
        bl.Lasso().fit(sparse.coo_array((10**6, 9_000)), np.zeros(10**6))


def test_indexes_in_another_order_are_warned_of():
    with pytest.warns(bl.BayeslinWarning, match="same labels in another order"):
        bl.OLS().fit(FRAME[::-1], pd.Series(y))
    assert "another order" in " ".join(
        bl.compare(bl.OLS(), FRAME[::-1], pd.Series(y), **QUICK).warnings
    )
    assert "another order" not in " ".join(
        bl.compare(bl.OLS(), FRAME, pd.Series(y), **QUICK).warnings
    )


def test_the_positive_class_of_an_ordered_response():
    X, codes = classification()
    y = pd.Series(pd.Categorical.from_codes(codes, ["low", "high"]))
    with pytest.warns(bl.BayeslinWarning, match="is 'low'. R would.*positive='high'"):
        usual = bl.Logistic().fit(X, y)
    chosen = bl.Logistic(positive="high").fit(X, y)
    assert_allclose(chosen.coef_, bl.Logistic().fit(X, codes).coef_)
    assert_allclose(chosen.predict_proba(X), usual.predict_proba(X))
    assert get_scorer("roc_auc")(chosen, X, y) > 0.7
    assert_allclose(
        bl.from_glmnet(1 / 120, X, y, alpha=0, family="binomial", standardize=False)
        .fit(X, y)
        .coef_,
        chosen.coef_,
    )
    for data in ((X, y), (pd.DataFrame(X).assign(y=y), "y")):
        result = bl.compare(bl.Logistic(), *data, positive="low", draws=10, seed=0)
        assert result.classes == ("high", "low")
        assert_allclose(result.table["estimate"][1:], usual.coef_)
        assert "R would" not in " ".join(result.warnings)
    with pytest.raises(bl.BayeslinError, match="is no class"):
        bl.Logistic(positive="hi").fit(X, y)


def test_missing_values_are_counted_by_column():
    gappy = FRAME.mask(np.eye(80, 3) > 0).assign(b=FRAME["b"].mask(FRAME.index < 4))
    for route in (lambda *data: bl.OLS().fit(*data), lambda *data: bl.compare(bl.OLS(), *data)):
        with pytest.raises(bl.BayeslinError, match="4 in 'b', 1 in 'a', 1 in 'c'"):
            route(gappy, y)


def test_one_bad_row_need_not_lose_the_others():
    data = FRAME.assign(g=np.resize(["p", "q"], 80), y=y, b=np.exp(X[:, 1]))
    result = bl.compare(bl.OLS(), data, "y ~ bs(a, df=4) + log(b) + c + g", **QUICK)
    new = data.copy()
    new.loc[3, "g"], new.loc[5, "c"], new.loc[7, "a"], new.loc[9, "b"] = "z", np.nan, 99, -1
    with pytest.raises(bl.BayeslinError) as raised:
        result.predict(new)
    causes = (
        "'z' in row 3",
        "(NaN) in row 5",
        "outside that in row 7",
        "value in row 9",
        "invalid='nan'",
    )
    assert all(cause in str(raised.value) for cause in causes)
    expected = result.predict(data).mask(data.index.to_series().isin([3, 5, 7, 9]), axis=0)
    pd.testing.assert_frame_equal(result.predict(new, invalid="nan"), expected)
