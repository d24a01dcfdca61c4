"""Exact draws where the rows and the priors are Normal, and the check of other draws against them."""

import numpy as np
from scipy.special import gammaincc, ndtr

from bayeslin._core.arrays import Floats
from bayeslin._core.parameters import Coefficients
from bayeslin._model.records import Draws, Sampling
from bayeslin._model.scaled import ScaledModel
from bayeslin._sampling.approximation import Approximation, degrees_of_freedom


def sample(scaled: ScaledModel, estimate: Coefficients, sampling: Sampling) -> Draws[Coefficients]:
    """Draw any shift from its grid, then sigma^2 from its inverse gamma, and then the entries."""
    exact, rng = Approximation.of(scaled, estimate), np.random.default_rng(sampling.seed)
    (shifts, chances), probes = exact.grid, sampling.probes
    shift = np.interp(rng.random(sampling.shape), np.cumsum(chances) - chances / 2, shifts)
    log_ratio = np.array([exact.typical_log_ratio(chain) for chain in shift])
    # The density of the random numbers themselves, so that what is made of them is certified.
    log_density = exact.log_marginal(shift[probes])
    if exact.has_free_scalar:
        shape = degrees_of_freedom(scaled) / 2
        gammas = rng.gamma(shape, size=sampling.shape)
        log_ratio += np.log(shape / gammas) / 2
        log_density += (shape * np.log(gammas) - gammas)[probes]
    normals = rng.standard_normal((*sampling.shape, scaled.size))
    log_density -= np.sum(normals[probes] ** 2, axis=1) / 2
    return exact.draws(normals, shift, log_ratio, log_density, sampling)


def quantiles(scaled: ScaledModel, chains: Coefficients, estimate: Coefficients) -> Floats:
    """Return quantiles that are uniform if the draws are right, with shape (chains, draws, any).

    If the priors' strength is unknown they are those of its scalar, which is where a sampler would
    miss a second peak. Otherwise they are those of each entry given sigma, and of sigma.
    """
    exact = Approximation.of(scaled, estimate)
    typical = exact.scaled.scalars
    ratios = {name: chains.scalars[name] / typical[name] for name in scaled.model.scalar_priors}
    if exact.shifting:
        (shifts, chances), shift = exact.grid, np.log(ratios[exact.shifting])
        return np.asarray(np.interp(shift, shifts, np.cumsum(chances) - chances / 2)[..., None])
    ratio, shape = np.dstack([*ratios.values()] or [1.0]), degrees_of_freedom(scaled) / 2
    sd = exact.scaled.noise_sd * ratio * exact.whitening.sd
    of_entries = ndtr((scaled.from_user(chains) - exact.centre) / sd)
    return np.dstack([of_entries, gammaincc(shape, shape / ratio**2)] if ratios else [of_entries])
