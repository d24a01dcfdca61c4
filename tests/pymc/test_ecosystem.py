"""A result is at home in PyMC and ArviZ."""

import pickle

import arviz as az
import numpy as np
import nutpie.compile_pymc
import pymc as pm
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.base import is_classifier

import bayeslin as bl
from tests.support import assert_same_posterior, classification, regression

QUIET = {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
# ArviZ calls xarray by names that xarray has deprecated, and gives advice on the data.
pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::UserWarning:arviz", "ignore::RuntimeWarning:arviz"
)


@pytest.fixture(
    scope="module",
    params=[
        (bl.OLS(sigma=1), False),
        (bl.Ridge(5, standardize=True, fit_intercept=False), False),
        (bl.Lasso(5, standardize=True), True),
        (bl.ElasticNet(5), False),
        (bl.Logistic(2), True),
        (bl.LDA(), False),
        (bl.LDA(4, standardize=True), True),
    ],
    ids=lambda case: f"{case[0]!r}{' with a constant column' * case[1]}",
)
def case(request):
    estimator, constant = request.param
    X, y = classification() if is_classifier(estimator) else regression()
    X = np.insert(X, 1, 7.0, axis=1) if constant else X
    return bl.compare(estimator, X, y, draws=300, chains=2, seed=0), X, y, estimator


def test_the_pointwise_groups_are_pymcs(case):
    result, tree = case[0], case[0].posterior.isel(draw=slice(20), missing_dims="ignore")
    groups = {"log_likelihood": pm.compute_log_likelihood, "log_prior": pm.stats.compute_log_prior}
    # LDA's posterior also learns how far apart the class means are.
    model = (
        bl.pymc_model(case[3], *case[1:3], learn_lam=None) if result.name == "lda" else result.model
    )
    for group, compute in groups.items():
        theirs = compute(tree, model=model, extend_inferencedata=False, **QUIET)
        assert set(theirs) == set(tree[group].data_vars)
        for name, values in theirs.items():
            assert values.dims == tree[group][name].dims
            assert_allclose(tree[group][name], values, atol=1e-8)


def test_the_predictive_draws_are_pymcs(case):
    result = case[0]
    theirs = pm.sample_posterior_predictive(result.posterior, result.model, random_seed=0, **QUIET)
    for name, values in theirs.posterior_predictive.data_vars.items():
        assert_same_posterior(
            result.posterior.posterior_predictive[name][:, :, :3], values[:, :, :3]
        )


def test_arviz_takes_the_posterior_as_it_comes(case):
    result, tree = case[0], case[0].posterior
    assert az.compare({"a": tree, "b": tree}, round_to="none")["elpd"].iloc[0] == pytest.approx(
        az.loo(tree).elpd
    )
    if result.name != "lda":  # Its ranking scores the class, and its likelihood is of the columns.
        assert az.loo(tree).elpd == pytest.approx(bl.rank(result)["elpd"].item(), abs=0.05)
    if result.name == "ols":  # ArviZ refuses to scale a flat prior.
        assert all((values == 0).all() for values in tree.log_prior.values())
        assert not result.sensitivity()["prior"].any()
    else:
        assert max(values.max() for values in az.psense(tree).values()) > 0.02
    figure = az.plot_ppc_dist(tree).get_viz("figure")
    assert len(figure.axes[0].lines) > 10
    pyplot.close(figure)


def test_new_rows_and_interventions(case):
    result, X, y, _ = case
    model = pickle.loads(pickle.dumps(result)).model  # A copy, since `set_data` changes it.
    point = result.posterior.posterior.to_dataset().mean(("chain", "draw"))
    if result.name == "lda":
        name, new, expected = "class_mean", {"label": y[:3]}, point["class_mean"].values[y[:3]]
        expected = expected[:, np.ptp(X, axis=0) > 0]
    else:
        name, new, expected = "coef", {"X": X[:3]}, result.predict(X[:3])["mean"]
    pm.set_data(new, model=model, coords={"row": range(3)})
    drawn = pm.sample_posterior_predictive(
        result.posterior, model, predictions=True, random_seed=0, **QUIET
    )
    (values,) = drawn.predictions.data_vars.values()
    assert_allclose(values.mean(("chain", "draw")), expected, atol=0.3)
    held = pm.do(model, {name: 0 * point[name].values})
    assert held[name].eval(mode="FAST_COMPILE").shape == point[name].shape
    assert name not in [variable.name for variable in held.free_RVs]


@pytest.mark.parametrize("estimator", [bl.Ridge(), bl.Logistic()], ids=repr)
def test_the_mean_is_stored_only_if_asked_for(estimator):
    X, y = classification()
    plain = bl.pymc_model(estimator, X, y)
    assert not [
        v for v in plain.unobserved_RVs if "row" in plain.named_vars_to_dims.get(v.name, ())
    ]
    fitted, model = estimator.fit(X, y), bl.pymc_model(estimator, X, y, mean=True)
    held = pm.do(model, {"coef": fitted.coef_, "intercept": fitted.intercept_})
    expected = fitted.predict_proba(X)[:, 1] if is_classifier(fitted) else fitted.predict(X)
    assert_allclose(pm.draw(held["mu"], mode="FAST_COMPILE"), expected)


@pytest.mark.parametrize("estimator", [bl.Lasso(5), bl.LDA(1)], ids=repr)
def test_an_open_model_is_left_alone(estimator):
    with pm.Model(coords={"term": ["mine"]}) as mine:
        pm.Normal("coef", dims="term")
        result = bl.compare(estimator, *classification(), draws=10, seed=0)
        bl.pymc_model(estimator, *classification(), mean=True)
        assert pm.modelcontext(None) is mine
    assert result.agrees
    assert result.model.parent is None
    assert (list(mine.named_vars), mine.coords) == (["coef"], {"term": ("mine",)})


def test_pymcs_own_sampler_draws_the_same_posterior(monkeypatch):
    X, y = regression()
    X = np.insert(X, 0, 1, axis=1)
    models, real = [], pm.sample
    monkeypatch.setattr(pm, "sample", lambda *a, **kw: models.append(kw["model"]) or real(*a, **kw))
    plain, direct = (bl.compare(bl.Lasso(9), X, y, sampler=s, seed=0) for s in ("pymc", "direct"))
    assert plain.agrees
    assert [set(model.named_vars) for model in models] == [set(plain.model.named_vars)]
    assert set(plain.posterior.posterior) == set(direct.posterior.posterior)
    for name in ("varying_coef", "sigma"):
        assert_same_posterior(plain.posterior.posterior[name], direct.posterior.posterior[name])


def test_without_nutpies_private_names_pymc_samples_and_says_so(monkeypatch):
    monkeypatch.delattr(nutpie.compile_pymc, "CompiledPyMCModel")
    result = bl.compare(bl.LDA(2), *classification(terms=2), draws=200, chains=2, seed=0)
    assert result.agrees
    assert result.diagnostics.matches_exact
    assert result.posterior.posterior.attrs["sampler"] == "pymc"
    assert any("slower pm.sample" in warning for warning in result.warnings)


def test_past_the_limit_no_group_has_a_value_for_each_draw_and_row():
    result = bl.compare(bl.OLS(), *regression(5001, 2), sampler="direct", seed=0)
    groups = {"posterior", "sample_stats", "observed_data", "log_prior"}
    assert set(result.posterior.children) == groups
