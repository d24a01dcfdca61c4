"""The contributing page's recipe: a likelihood, an estimator and a registry line are enough."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import bayeslin as bl
from bayeslin._core import registry
from bayeslin._priors.base import KINDS
from tests.support import regression


class Exponential(LinearLikelihood):
    """Waiting times, whose rate is the exponential of minus the linear predictor."""

    family, noun = "exponential", "exponential regression"
    loss_latex = r"\sum_i (m_i + y_i e^{-m_i})"
    distribution_latex = r"y_i \sim \mathrm{Exponential}(e^{-m_i})"
    distribution_code = 'pm.Exponential("y", pm.math.exp(-m), observed=y)'

    @staticmethod
    def loss(linear_predictor, y):
        return linear_predictor + y * np.exp(-linear_predictor)

    @staticmethod
    def gradient(linear_predictor, y):
        return 1 - y * np.exp(-linear_predictor)

    @staticmethod
    def curvature(linear_predictor, y):
        return y * np.exp(-linear_predictor)

    @staticmethod
    def distribution(name, linear_predictor, sigma, **options):
        import pymc as pm

        return pm.Exponential(name, pm.math.exp(-linear_predictor), **options)

    link, inverse_link = staticmethod(np.log), staticmethod(np.exp)

    def row_log_likelihood(self, linear_predictor, y, sigma):
        return -self.loss(linear_predictor, y)

    def check_response(self):
        if self.problem.y.min() <= 0:
            raise bl.BayeslinError("Waiting times must be positive.")

    @staticmethod
    def simulate(mean, sigma, rng):
        return rng.exponential(mean)


class Waiting(bl.ElasticNet):
    _name, _title, _likelihood = "waiting", "Waiting times{penalty}", Exponential


@pytest.fixture
def data(monkeypatch):
    monkeypatch.setitem(registry.MODELS, "waiting", f"{__name__}:Waiting")
    X, signal = regression(200, 3, noise=0)
    return X, np.random.default_rng(0).exponential(np.exp(signal / 3))


@pytest.mark.filterwarnings("ignore:The Log link")
def test_it_gets_an_estimate_and_a_posterior(data):
    theirs = sm.GLM(data[1], sm.add_constant(data[0]), sm.families.Gamma(sm.families.links.Log()))
    theirs = theirs.fit(scale=1.0, method="newton", tol=1e-12)
    result = bl.compare(Waiting(0), *data, seed=0)
    assert result.agrees
    assert_allclose(result.table["map"], theirs.params, rtol=1e-7)
    assert_allclose(result.table["sd"], theirs.bse, rtol=0.06)


def test_it_is_tuned_ranked_saved_and_reported(data, tmp_path):
    result = bl.compare(Waiting("cv-1se", 1), *data, seed=0)
    assert result.agrees
    assert result.certificate.power > 1e-3
    result.save(tmp_path / "r.nc")
    both = [bl.load(tmp_path / "r.nc"), bl.compare(bl.OLS(), *data, seed=0)]
    assert bl.rank(both).index.tolist() == ["waiting", "ols"]
    assert (both[0].predict(data[0])["pred_lower"] > 0).all()
    page = bl.report(both[0], tmp_path / "r.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("Waiting times, L1 penalty", "pm.Exponential(&#34;y"))


def test_it_refuses_a_response_that_it_cannot_give(data):
    with pytest.raises(bl.BayeslinError, match="must be positive"):
        bl.find_map(Waiting(), data[0], -data[1])


@dataclass(frozen=True)
class ChiSquared(NoisePrior):
    nu: float

    @staticmethod
    def _penalty(sigma, arguments):
        half = arguments[0] / 2
        constant = math.lgamma(half) + half * np.log(2)
        return sigma / 2 - (half - 1) * np.log(sigma) + constant, sigma / 2 - (half - 1)


def test_a_prior_is_one_class(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(KINDS, "ChiSquared", ChiSquared)
    flags = ("--prior", "Normal(0, 5)", "--prior", "sigma=ChiSquared(2)", "--seed", 0)
    cli("compare", "example:diabetes", *flags, "--save", tmp_path / "r.nc")
    result = bl.load(tmp_path / "r.nc")
    assert result.agrees
    assert 50 < result.map.sigma < 54
    assert "ChiSquared(2)" in str(result.prior)
