"""Normal classes with one precision matrix P, under the prior  exp(-lam trace(P) / 2).

The class means and a factor of the within-class scatter are all that the likelihood needs.
The exact posterior is  P ~ Wishart(n - K + p + 1, (S_w + lam I)^-1)  and
mean_k | P ~ Normal(m_k, precision n_k P).  Columns are scaled to spread 1 throughout.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtr, stdtr

from bayeslin._bayes.records import Draws, Mode, Sampling
from bayeslin._core import limits
from bayeslin._core.arrays import Floats, Values, tall_blocks, triangular_factor
from bayeslin._core.axes import fisher_axes
from bayeslin._core.problem import Problem


def posterior(problem: Problem) -> "Discriminant":
    limits.check(
        problem.width,
        limits.LDA_POSTERIOR_TERMS,
        "terms for the posterior of LDA",
        "Use fewer columns, or the point estimate alone.",
    )
    X, labels, scale = problem.X, problem.labels, problem.columns.scale
    slices, members = list(tall_blocks(*X.shape)), np.eye(len(problem.counts))
    means = sum(members[:, labels[b]] @ scale(X[b]) for b in slices) / problem.counts[:, None]
    within = triangular_factor(scale(X[b]) - means[labels[b]] for b in slices)
    return Discriminant(problem, means, within)


@dataclass(frozen=True, eq=False)
class Discriminant:
    problem: Problem
    means: Floats
    within: Floats

    def at(self, lam: float) -> Self:
        return replace(self, problem=self.problem.at(lam))

    @cached_property
    def factor(self) -> Floats:
        """R'R = S_w + lam I."""
        _, l2 = self.problem.columns.strengths(self.problem.penalty)
        return triangular_factor([self.within, np.diag(np.sqrt(l2))])

    @cached_property
    def inverse_factor(self) -> Floats:
        return np.asarray(solve_triangular(self.factor, np.eye(self.problem.width)))

    @property
    def freedom(self) -> np.ndarray:
        """Of each diagonal entry of the Wishart's Bartlett factor; the first is the Wishart's."""
        problem = self.problem
        return problem.rows - len(problem.counts) + 1 + np.arange(problem.width, 0, -1)

    def to_user(self, means: Floats, root: Floats) -> Values:
        """Named values in the user's units for P = root root', over any leading axes."""
        columns = self.problem.columns
        scalings, eigenvalues = fisher_axes(means, root, self.problem.counts)
        root = root / columns.spread[:, None]
        return {
            "scalings": scalings / columns.spread[:, None],
            "eigenvalues": eigenvalues,
            "class_mean": columns.centre + means * columns.spread,
            "precision": root @ root.mT,
        }

    def draws(self, lower: Floats, noise: Floats, estimate: Values) -> Values:
        """From Bartlett factors and standard normals; each axis points the estimate's way."""
        offsets = np.linalg.solve(lower.mT, noise.mT).mT @ self.factor
        means = self.means + offsets / np.sqrt(self.problem.counts)[:, None]
        values = self.to_user(means, self.inverse_factor @ lower)
        metric = self.factor * self.problem.columns.spread
        overlap = np.sum(values["scalings"] * (metric.T @ metric @ estimate["scalings"]), axis=-2)
        values["scalings"] *= np.where(overlap < 0, -1, 1)[..., None, :]
        return values

    def mode(self) -> Mode:
        from bayeslin._bayes.discriminant_density import search

        return search(self)

    def nuts(self, estimate: Values, sampling: Sampling) -> Draws:
        from bayeslin._bayes.discriminant_density import sample

        sampling.check_size(self.problem.width**2 + 2 * self.means.size)
        return sample(self, estimate, sampling)

    @property
    def has_direct(self) -> bool:
        return True

    def direct(self, estimate: Values, sampling: Sampling) -> Draws:
        rng, width = np.random.default_rng(sampling.seed), self.problem.width
        sampling.check_size(width**2 + 2 * self.means.size)
        lower = np.tril(rng.standard_normal((*sampling.shape, width, width)))
        diagonal = np.sqrt(rng.chisquare(self.freedom, (*sampling.shape, width)))
        lower[..., np.arange(width), np.arange(width)] = diagonal
        noise = rng.standard_normal((*sampling.shape, *self.means.shape))
        return Draws(self.draws(lower, noise, estimate))

    def exact_quantiles(self, values: Values) -> Floats:
        """P's diagonal entries are scaled chi-squares, and the class means are Student's t."""
        columns, counts = self.problem.columns, self.problem.counts
        diagonal = np.diagonal(values["precision"], axis1=-2, axis2=-1) * columns.spread**2
        precision = chdtr(self.freedom[0], diagonal / np.sum(self.inverse_factor**2, axis=1))
        scale = np.sqrt(np.sum(self.factor**2, axis=0) / (self.freedom[-1] * counts[:, None]))
        means = stdtr(self.freedom[-1], (columns.scale(values["class_mean"]) - self.means) / scale)
        return np.dstack([precision, means.reshape(*means.shape[:2], -1)])
