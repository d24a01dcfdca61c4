"""The Bernoulli likelihood. Rows of the other class are negated, so `fit` is the margin."""

from typing import Any

import numpy as np
from scipy.special import expit

from bayeslin._bayes.linear import Linear
from bayeslin._core.arrays import Floats, Indices, blocks, tall_blocks, triangular_factor
from bayeslin._core.problem import Problem


def posterior(problem: Problem) -> "Bernoulli":
    first = int(problem.fit_intercept)
    design = np.ones((problem.rows, first + problem.width))
    for block in blocks(*design.shape):
        design[block, first:] = problem.columns.scale(problem.X[block])
    design *= 2 * problem.y[:, None] - 1
    return Bernoulli(problem, design, np.zeros(problem.rows))


class Bernoulli(Linear):
    @staticmethod
    def log_likelihood(fit: Any, log_sigma: Any, rows: Any) -> Any:
        # log sigmoid, written so that value and gradient share one exponential.
        import pytensor.tensor as pt

        wrong = fit < 0
        return (pt.switch(wrong, fit, 0) - pt.log1p(pt.exp(pt.switch(wrong, fit, -fit)))).sum()

    def loss(self, fit: Floats) -> float:
        return float(np.logaddexp(0, -fit).sum())

    def loss_slope(self, fit: Floats) -> Floats:
        return np.asarray(-expit(-fit))

    def curvature(self, coef: Floats, chosen: Indices | slice = slice(None)) -> Floats:
        fit = np.clip(self.fit(coef), -200, 200)
        root = np.sqrt(expit(fit) * expit(-fit))[:, None]
        pieces = (self.design[b][:, chosen] * root[b] for b in tall_blocks(*self.design.shape))
        return triangular_factor(pieces) if len(root) > self.size else next(pieces)
