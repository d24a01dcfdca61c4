"""Weights, offsets and every family, against the output of R's glmnet, glm and multinom."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from tests.support import reference

FITS = {"gaussian": 42, "binomial": 42, "binomial_counts": 42, "poisson": 42, "multinomial": 36}


def data(name):
    frame, answers = reference(f"glm/{name}")
    y = frame["y"].map(answers["classes"].index) if "classes" in answers else frame["y"]
    return frame, frame[answers["x"]], y, answers


def extras(frame, fit):
    given = {"sample_weight": "w" * fit["weights"], "offset": "off" * fit["offset"]}
    given["trials"] = "trials"
    return {role: frame[column] for role, column in given.items() if column in frame}


def gap(found, expected, X):
    spread = X.std(ddof=0).to_numpy()
    return np.abs((found - expected) * spread).max() / (np.abs(expected * spread).max() or 1)


@pytest.mark.parametrize("name", FITS)
def test_every_glmnet_fit(name):
    frame, X, y, answers = data(name)
    assert len(answers["glmnet"]) == FITS[name]
    for fit in answers["glmnet"]:
        settings = {key: fit[key] for key in ("alpha", "standardize")}
        settings |= {"family": answers["family"], "intercept": fit["fit_intercept"]}
        settings["penalty_factor"] = answers["penalty_factor"] if fit["penalty_factor"] else None
        given, coef = extras(frame, fit), np.array(fit["coef"])
        ours = bl.from_glmnet(fit["lambda"], X, y, **settings, **given).fit(X, y, **given)
        assert gap(ours.coef_, coef, X) < 1e-6
        assert_allclose(ours.intercept_, fit["intercept"], rtol=1e-6, atol=1e-6)
        assert np.array_equal(ours.coef_ == 0, coef == 0)


@pytest.mark.parametrize("place", [0, 1], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", FITS)
def test_flat_priors_give_rs_estimates_and_standard_errors(name, place):
    frame, X, y, answers = data(name)
    fit, family = answers["unpenalised"][place], answers["family"]
    result = bl.compare(bl.GLM(family), X, y, **extras(frame, fit), seed=0)
    assert result.agrees
    assert result.diagnostics.ok
    estimate, sd, se = result.table["estimate"], result.table["sd"], np.array(fit["se"])
    if family == "multinomial":  # R gives contrasts with the first class.
        draws = result.posterior.posterior
        terms = np.concatenate([draws["intercept"].values[..., None], draws["coef"].values], -1)
        sd = (terms[:, :, 1:] - terms[:, :, :1]).std(axis=(0, 1))
        estimate = estimate.to_numpy().reshape(3, -1)
        estimate = estimate[1:] - estimate[0]
    if family == "gaussian":  # R's weights are precisions, which add no degrees of freedom.
        count = frame["w"].sum() if fit["weights"] else len(frame)
        se *= np.sqrt((len(frame) - len(se)) / (count - len(se) - 2))
    tolerance = 1e-4 if family == "multinomial" else 1e-6
    assert_allclose(estimate, fit["estimate"], rtol=tolerance, atol=tolerance)
    assert_allclose(sd, se, rtol=0.07)
