"""The exact posterior of OLS and ridge:  sigma^2 is inverse gamma, and w | sigma is Normal."""

import numpy as np
from scipy.special import gammaincc, ndtr, stdtr

from bayeslin._bayes.linear import Linear
from bayeslin._bayes.records import Draws, Sampling
from bayeslin._bayes.whitening import Whitening
from bayeslin._core.arrays import Floats, Values


class Conjugate:
    def __init__(self, target: Linear) -> None:
        self.target = target
        l2 = target.strengths[1]
        self.whitening = Whitening.of(target.design, l2)
        self.centre = np.zeros(target.size)
        for _ in range(4):  # One step is exact but for rounding, which the others remove.
            self.centre += self.whitening(self.whitening.transposed(target.slope(self.centre)))
        target.check_noise(self.centre)
        self.misfit = target.objective(self.centre)
        # Each coefficient with a flat prior uses up a row.
        self.freedom = target.problem.rows - np.sum(l2 == 0)

    def draw(self, sampling: Sampling) -> Draws:
        rng, target = np.random.default_rng(sampling.seed), self.target
        if target.sigma is None:
            sigma = np.sqrt(self.misfit / rng.gamma(self.freedom / 2, size=sampling.shape))
        else:
            sigma = np.full(sampling.shape, target.sigma)
        coef = rng.standard_normal((*sampling.shape, target.size))
        for chain in range(sampling.chains):
            coef[chain] = self.centre + sigma[chain, :, None] * self.whitening(coef[chain])
        return Draws(target.to_user(coef, sigma))

    def quantiles(self, values: Values) -> Floats:
        target, columns = self.target, self.target.problem.columns
        centre = target.to_user(self.centre, 1.0)
        scores = (values["coef"] - centre["coef"]) * columns.spread
        scores /= self.whitening.sd[target.first :]
        if target.first:
            sd = np.linalg.norm(
                self.whitening.transposed(np.append(1, -columns.centre / columns.spread))
            )
            scores = np.dstack([(values["intercept"] - centre["intercept"]) / sd, scores])
        scores /= target.unit
        if target.sigma is not None:
            return np.asarray(ndtr(scores / target.sigma))
        coef = stdtr(self.freedom, scores / np.sqrt(2 * self.misfit / self.freedom))
        sigma = gammaincc(self.freedom / 2, self.misfit * (target.unit / values["sigma"]) ** 2)
        return np.dstack([coef, sigma])
