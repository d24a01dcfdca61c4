import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import PoissonRegressor
from sklearn.utils.estimator_checks import check_estimator

import bayeslin as bl
from bayeslin._comparison import rows
from tests.support import GAP, PEER

pytestmark = pytest.mark.quick


def claims(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.normal(45, 12, rows), "urban": rng.integers(2, size=rows)})
    frame["years"] = rng.uniform(0.5, 6, rows)
    rate = np.exp(1 - 0.02 * frame["age"] + 0.5 * frame["urban"])
    return frame.assign(claims=rng.poisson(rate * frame["years"]))


@pytest.fixture(scope="module")
def result():
    return bl.compare(bl.Poisson(0), claims(), "claims", offset="log(years)", seed=0)


def test_it_matches_statsmodels_with_an_exposure(result):
    data = claims()
    X = sm.add_constant(data[["age", "urban"]])
    theirs = sm.Poisson(data["claims"], X, exposure=data["years"]).fit(tol=1e-12, disp=False)
    assert result.agrees
    assert result.gap < GAP
    assert not result.warnings
    assert_allclose(result.table["estimate"], theirs.params, rtol=PEER)
    assert_allclose(result.table["sd"], theirs.bse, rtol=0.06)
    ratios = result.summary().loc[["age", "urban"], ["ratio_lower", "ratio_upper"]]
    assert_allclose(ratios, np.exp(theirs.conf_int())[1:], rtol=0.015)


def test_a_penalty_matches_scikit_learn():
    X, y = claims()[["age", "urban"]], claims()["claims"]
    theirs = PoissonRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(bl.Poisson(30).fit(X, y).predict(X), theirs.predict(X), rtol=PEER)


def test_predictive_intervals_are_quantiles_of_the_mixture(result):
    new = claims(20, seed=1)
    found, draws = result.predict(new), result.posterior.posterior
    linear = draws["coef"].values.reshape(-1, 2) @ new[["age", "urban"]].to_numpy().T
    means = np.exp(linear + draws["intercept"].values.reshape(-1, 1)) * new["years"].to_numpy()
    assert_allclose(found["mean"], means.mean(axis=0))
    for column, share in (("pred_lower", 0.025), ("pred_upper", 0.975)):
        below, at = (stats.poisson.cdf(found[column] - k, means).mean(axis=0) for k in (1, 0))
        assert np.all((below < share + 1e-3) & (at > share - 1e-3))


def test_overdispersion_is_measured():
    X = claims(1000)[["age"]]
    y = np.random.default_rng(0).negative_binomial(2, 0.25, 1000)
    theirs = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit(scale="X2")
    with pytest.warns(bl.BayeslinWarning, match=f"overdispersed.* is {theirs.scale:.2g} times"):
        bl.Poisson(0).fit(X, y)


def test_an_exposure_without_its_log_is_pointed_out():
    data = claims()
    with pytest.warns(bl.BayeslinWarning) as caught:
        bl.Poisson(0).fit(data.drop(columns="claims"), data["claims"], offset="years")
    assert any("log(years)" in str(each.message) for each in caught)


@pytest.mark.parametrize("count", [-1, 2.5])
def test_a_bad_count_is_named_by_column_and_row(count):
    data = claims().astype(float)
    data.loc[17, "claims"] = count
    with pytest.raises(bl.BayeslinError, match=rf"'claims'.*{count}.*row 17.*whole numbers"):
        bl.compare(bl.Poisson(), data, "claims")


def test_a_level_with_only_zeros_is_named():
    data = claims().assign(kind=np.resize(["a", "b", "c"], 300))
    data.loc[data["kind"] == "c", "claims"] = 0
    with pytest.raises(bl.BayeslinError, match=r"Every count is 0.*kind\[T.c\].*penalty"):
        bl.compare(bl.Poisson(0), data, "claims ~ age + kind")


class Rounding(bl.Poisson):
    """The checks' responses are not counts."""

    def _problem(self, X, y, *arguments, **options):
        y = y if y is None else np.asarray(y)
        y = np.round(y.astype(float)) if y is not None and y.dtype.kind in "fO" else y
        return super()._problem(X, y, *arguments, **options)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    results = check_estimator(Rounding(), on_fail=None)
    assert len(results) > 40
    assert [r["check_name"] for r in results if r["status"] == "failed"] == []


@pytest.mark.filterwarnings("error::bayeslin.BayeslinWarning")
def test_a_logged_exposure_is_not_told_to_take_its_log_again():
    rng = np.random.default_rng(0)
    for _ in range(50):
        exposure, x = rng.uniform(50, 150, 60), rng.normal(size=(60, 1))
        y = rng.poisson(0.03 * exposure * np.exp(0.3 * x[:, 0]))
        assert bl.Poisson(0).fit(x, y, offset=np.log(exposure)).coef_ > 0


@pytest.mark.parametrize(("offset", "words"), [("years", r"log\(years\)"), (100, "give its log")])
def test_a_prediction_refuses_an_exposure_without_its_log(result, offset, words):
    with pytest.raises(bl.BayeslinError, match=words):
        result.predict(claims(3), offset=offset)


def test_rows_with_no_exposure_and_no_events_are_left_out(result):
    data = pd.concat([claims(), claims(4).assign(years=0, claims=0)], ignore_index=True)
    found = bl.compare(bl.Poisson(0), data, "claims", offset="log(years)", seed=0)
    assert_allclose(found.table["estimate"], result.table["estimate"])
    assert "Left out 4 rows" in found.warnings[0]


def test_cross_validation_names_a_level_with_only_zeros():
    X = pd.DataFrame({"rare": np.arange(90) % 3 == 0})
    with pytest.warns(bl.BayeslinWarning, match="Every count is 0.*'rare'"):
        bl.Poisson("cv").fit(X, np.resize([0, 3, 5], 90))


def test_check_reads_an_exposure_outside_the_link(result):
    data = claims()
    with pm.Model() as model:
        rate = pm.math.exp(pm.Flat("a") + data[["age", "urban"]].to_numpy() @ pm.Flat("w", shape=2))
        pm.Poisson("y", data["years"].to_numpy() * rate, observed=data["claims"])
    assert bl.check(model, result.table["estimate"].to_numpy()).agrees


def test_a_far_outliers_residual_stays_on_the_quantile_scale():
    x = np.linspace(-1, 1, 2_000)
    y = np.random.default_rng(0).poisson(2, len(x))
    y[1_000] = 65
    record = bl.compare(bl.Poisson(), x[:, None], y, sampler="direct", draws=200, seed=0)._record
    exact = stats.norm.isf(stats.poisson.sf(64, 2))
    assert rows.residuals(record)[1_000] == pytest.approx(exact, rel=0.03)
