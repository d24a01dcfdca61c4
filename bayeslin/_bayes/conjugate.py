"""The exact posterior of OLS and ridge:  sigma^2 is inverse gamma, and w | sigma is Normal."""

import numpy as np
from scipy.special import gammaincc, ndtr, stdtr

from bayeslin._bayes.linear import LinearPosterior
from bayeslin._bayes.records import Draws, Sampling
from bayeslin._bayes.whitening import Whitening
from bayeslin._core.arrays import Floats
from bayeslin._core.parameters import Coefficients


class Conjugate:
    def __init__(self, posterior: LinearPosterior) -> None:
        self.posterior = posterior
        l2 = posterior.strengths[1]
        self.whitening = whitening = Whitening.of(posterior.rows.design, l2)
        self.centre = np.zeros(posterior.size)
        for _ in range(4):  # One step is exact but for rounding, which the others remove.
            self.centre -= whitening(whitening.transposed(posterior.gradient(self.centre)))
        self.misfit = posterior.objective(self.centre)
        # Each coefficient with a flat prior uses up a row.
        self.freedom = posterior.problem.count - np.sum(l2 == 0)

    def draw(self, sampling: Sampling) -> Draws[Coefficients]:
        rng, posterior = np.random.default_rng(sampling.seed), self.posterior
        if posterior.sigma is None:
            gammas = rng.gamma(self.freedom / 2, size=sampling.shape)
            sigma = np.sqrt(self.misfit / gammas)
            log_density = (self.freedom / 2 * np.log(gammas) - gammas)[sampling.probes]
        else:
            sigma, log_density = np.full(sampling.shape, posterior.sigma), 0.0
        coef = rng.standard_normal((*sampling.shape, posterior.size))
        # The density of the random numbers themselves, so that what is made of them is certified.
        log_density -= np.sum(coef[sampling.probes] ** 2, axis=1) / 2
        log_density -= posterior.size * np.log(sigma[sampling.probes])
        for chain in range(sampling.chains):
            coef[chain] = self.centre + sigma[chain, :, None] * self.whitening(coef[chain])
        return Draws(posterior.to_user(coef, sigma), log_density)

    def quantiles(self, chains: Coefficients) -> Floats:
        posterior, scaling = self.posterior, self.posterior.scaling
        centre, sd = posterior.to_user(self.centre), self.whitening.sd[posterior.intercepts :]
        scores = (chains.coef - centre.coef) * scaling.spread / sd
        if chains.intercept is not None:
            weights = self.whitening.transposed(np.append(1, -scaling.centre / scaling.spread))
            miss = np.asarray(chains.intercept) - centre.intercept
            scores = np.dstack([miss / np.linalg.norm(weights), scores])
        if posterior.sigma:
            return np.asarray(ndtr(scores / posterior.sigma))
        coef = stdtr(self.freedom, scores / np.sqrt(2 * self.misfit / self.freedom))
        return np.dstack(
            [coef, gammaincc(self.freedom / 2, self.misfit / np.asarray(chains.sigma) ** 2)]
        )
