"""Exact draws where the rows and the priors are Normal, and a check of other samplers' draws."""

import numpy as np
from scipy.special import gammaincc, ndtr

from bayeslin._core.arrays import Floats
from bayeslin._core.parameters import Coefficients
from bayeslin._model.records import Draws, Sampling
from bayeslin._model.scaled import ScaledModel
from bayeslin._sampling.approximation import Approximation, degrees_of_freedom


def sample(scaled: ScaledModel, estimate: Coefficients, sampling: Sampling) -> Draws[Coefficients]:
    """Return independent draws from the posterior of Normal rows under Normal or flat priors.

    Any unknown parameter that sets the priors' strength is drawn from its marginal posterior on a
    grid, then any sigma^2 that is still unknown from its inverse gamma, and then the coefficients
    from their Normal. For such a model, the Normal `Approximation` is the exact posterior.

    The first two are drawn as logs of ratios to their typical values. The log density of a few
    draws (the probes) is returned too, so that it can later be checked against the PyMC model's.
    """
    exact, rng = Approximation.of(scaled, estimate), np.random.default_rng(sampling.seed)
    (grid, probabilities), probes = exact.grid, sampling.probes
    log_scale_ratio = np.interp(
        rng.random(sampling.shape), np.cumsum(probabilities) - probabilities / 2, grid
    )
    log_noise_ratio = np.array([exact.typical_log_noise_ratio(chain) for chain in log_scale_ratio])
    # This is the density of the random numbers themselves, so that comparing it with PyMC's also
    # tests how they are turned into draws.
    log_density = exact.log_marginal(log_scale_ratio[probes])
    if exact.has_free_scalar:
        shape = degrees_of_freedom(scaled) / 2
        gammas = rng.gamma(shape, size=sampling.shape)
        log_noise_ratio += np.log(shape / gammas) / 2
        log_density += (shape * np.log(gammas) - gammas)[probes]
    normals = rng.standard_normal((*sampling.shape, scaled.size))
    log_density -= np.sum(normals[probes] ** 2, axis=1) / 2
    return exact.draws(normals, log_scale_ratio, log_noise_ratio, log_density, sampling)


def quantiles(scaled: ScaledModel, chains: Coefficients, estimate: Coefficients) -> Floats:
    """Return the exact distribution function at each draw, with shape (chains, draws, any).

    The values are uniform if the draws are right, so they test another sampler. If the priors'
    strength is unknown they are for the parameter that sets it, which is where a sampler would miss
    a second peak. Otherwise they are for each coefficient given sigma, and for any unknown sigma.
    """
    exact = Approximation.of(scaled, estimate)
    typical = exact.scaled.scalars
    ratios = {name: chains.scalars[name] / typical[name] for name in scaled.model.scalar_priors}
    if exact.scale_name:
        (grid, probabilities), log_scale_ratio = exact.grid, np.log(ratios[exact.scale_name])
        return np.asarray(
            np.interp(log_scale_ratio, grid, np.cumsum(probabilities) - probabilities / 2)[
                ..., None
            ]
        )
    ratio, shape = np.dstack([*ratios.values()] or [1.0]), degrees_of_freedom(scaled) / 2
    sd = exact.scaled.noise_sd * ratio * exact.whitening.sd
    of_entries = ndtr((scaled.from_user(chains) - exact.centre) / sd)
    return np.dstack([of_entries, gammaincc(shape, shape / ratio**2)] if ratios else [of_entries])
