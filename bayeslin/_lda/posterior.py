"""The exact posterior of Normal classes with one precision matrix P, and its two samplers.

Under the prior  exp(-lam trace(P) / 2),  P ~ Wishart(n - K + p + 1, (S_w + lam I)^-1)  and
mean_k | P ~ Normal(m_k, precision n_k P).  Both samplers draw the Bartlett factor L, with
P = R^-1 L L' R^-T and R'R = S_w + lam I, and a standard normal for each entry of the means.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtr, stdtr

from bayeslin._core.arrays import Floats, blocks, triangular_factor
from bayeslin._core.problem import Problem
from bayeslin._lda.axes import Discriminants, discriminants
from bayeslin._lda.priors import shrinkage
from bayeslin._model.records import Draws, Sampling
from bayeslin._model.scaling import Scaling


@dataclass(frozen=True, eq=False)
class WishartPosterior:
    """The conjugate posterior of LDA's class means and precision, held for the scaled columns."""

    problem: Problem
    scaling: Scaling
    # For the scaled columns: the class means, with shape (classes, terms), and a triangular factor
    # of the within-class scatter S_w.
    means: Floats
    within: Floats

    @property
    def prior_scale(self) -> Floats:
        """The scale on which each scaled column is shrunk: its shrinkage goes as the square."""
        return self.scaling.column_scale / self.scaling.spread

    @cached_property
    def factor(self) -> Floats:
        """The upper triangular R with R'R = S_w + lam I, carried over to the scaled columns."""
        root = np.sqrt(shrinkage(self.problem, self.prior_scale))
        return triangular_factor([self.within, np.diag(root)])

    @cached_property
    def inverse_factor(self) -> Floats:
        return np.asarray(solve_triangular(self.factor, np.eye(self.problem.width)))

    @property
    def freedom(self) -> Floats:
        """The degrees of freedom of each squared diagonal entry of the Bartlett factor.

        The first is also the Wishart's own.
        """
        problem = self.problem
        return (
            problem.count - len(problem.counts) + 1 + np.arange(problem.width, 0, -1, dtype=float)
        )

    def to_user(self, means: Floats, root: Floats) -> Discriminants:
        """Return the parameters and Fisher's axes in the user's units, over any leading axes.

        `means` and the precision P = root root' are those of the scaled columns.
        """
        centre, spread = self.scaling.centre, self.scaling.spread
        uncentred = discriminants(means * spread, root / spread[:, None], self.problem.counts)
        return replace(uncentred, class_mean=centre + uncentred.class_mean)

    def direct(self, sampling: Sampling) -> Draws[Discriminants]:
        """Return independent draws from the exact posterior, by the Bartlett decomposition."""
        rng, freedom = np.random.default_rng(sampling.seed), self.freedom
        positions = rng.standard_normal((*sampling.shape, self._size))
        squares = rng.chisquare(freedom, (*sampling.shape, len(freedom)))
        positions[..., : len(freedom)] = np.log(squares / freedom) * np.sqrt(freedom / 2)
        # Take the density from the random numbers themselves, so that certifying it against PyMC
        # tests their transformation into parameters.
        normals, squares = positions[sampling.probes][:, len(freedom) :], squares[sampling.probes]
        log_density = np.log(squares) @ freedom - squares.sum(axis=1) - np.sum(normals**2, axis=1)
        return self._draws(positions, log_density / 2, sampling)

    def nuts(self, sampling: Sampling) -> Draws[Discriminants]:
        """Return draws from NUTS, run on coordinates that are independent with sds near 1."""
        from bayeslin._sampling import nuts  # Loads numba.

        data = np.append(self.problem.width + 1, self.freedom)
        positions, statistics = nuts.run(nuts.compiled(_log_density), data, self._size, sampling)
        draws = self._draws(positions, statistics["logp"][sampling.probes], sampling)
        return replace(draws, statistics=statistics)

    @property
    def _size(self) -> int:
        """The length of a position, which is the vector that the samplers draw.

        It holds the scaled logs of the Bartlett factor's diagonal, then the entries below that
        diagonal, and then a standard normal for each entry of the class means.
        """
        return self.problem.width * (self.problem.width + 1) // 2 + self.means.size

    def _parameters(self, positions: Floats) -> Discriminants:
        """Convert the samplers' positions, with shape (draws, size), to the user's parameters."""
        width, freedom, counts = self.problem.width, self.freedom, self.problem.counts
        logs, below, noise = np.split(positions, [width, self._size - self.means.size], axis=1)
        lower = np.zeros((len(positions), width, width))
        lower[:, np.tri(width, k=-1, dtype=bool)] = below
        lower[:, range(width), range(width)] = np.sqrt(freedom) * np.exp(
            logs / np.sqrt(2 * freedom)
        )
        offsets = np.linalg.solve(lower.mT, noise.reshape(-1, len(counts), width).mT).mT
        means = self.means + offsets @ self.factor / np.sqrt(counts)[:, None]
        return self.to_user(means, self.inverse_factor @ lower)

    def _draws(
        self, positions: Floats, log_density: Floats, sampling: Sampling
    ) -> Draws[Discriminants]:
        """Convert positions, with shape (chains, draws, size), to draws of the parameters.

        `log_density` is that of the positions at the probe draws, and has its Jacobian removed. The
        work goes a block at a time, since each step would otherwise take as much memory as the
        draws.
        """
        width, pooled = self.problem.width, positions.reshape(-1, self._size)
        whole = self._parameters(pooled[:1]).map(
            lambda one: np.empty((len(pooled), *one.shape[1:]))
        )
        for block in blocks(len(pooled), width**2, cells=1 << 21):
            for name, values in self._parameters(pooled[block]).arrays().items():
                getattr(whole, name)[block] = values
        log_diagonal = positions[sampling.probes][:, :width] / np.sqrt(2 * self.freedom)
        log_jacobian = log_diagonal @ (np.arange(width + 1, 1, -1) - len(self.problem.classes))
        chains = whole.map(lambda values: values.reshape(*sampling.shape, *values.shape[1:]))
        return Draws(chains, log_density - log_jacobian)

    def exact_quantiles(self, chains: Discriminants) -> Floats:
        """Return the exact marginal CDF at each draw, with shape (chains, draws, parameters).

        The parameters are the precision's diagonal entries, which are scaled chi-squares, and then
        the class means, which are Student's t.
        """
        scaling, counts = self.scaling, self.problem.counts
        diagonal = np.diagonal(chains.precision, axis1=-2, axis2=-1) * scaling.spread**2
        precision = chdtr(self.freedom[0], diagonal / np.sum(self.inverse_factor**2, axis=1))
        scale = np.sqrt(np.sum(self.factor**2, axis=0) / (self.freedom[-1] * counts[:, None]))
        means = stdtr(self.freedom[-1], (scaling(chains.class_mean) - self.means) / scale)
        return np.dstack([precision, means.reshape(*means.shape[:2], -1)])


def _log_density(position: Floats, data: Floats, out: Floats, *_: Any) -> float:
    """Return the log density that NUTS samples, and write its gradient into `out`.

    The position starts with logs of chi variables, scaled to an sd near 1, and the rest are
    standard normals. `data` holds its own length, and then each chi variable's degrees of freedom.
    """
    total = 0.0
    for j in range(len(position)):
        if j + 1 < len(data):
            freedom, step = data[j + 1], 1 / math.sqrt(2 * data[j + 1])
            square = freedom * math.exp(2 * step * position[j])
            total += freedom * step * position[j] - square / 2
            out[j] = step * (freedom - square)
        else:
            total -= position[j] ** 2 / 2
            out[j] = -position[j]
    return total


def packed(lower: Floats) -> Floats:
    """Flatten a lower Cholesky factor as PyMC's transform does: by rows, with a log diagonal."""
    logged = lower.copy()
    np.fill_diagonal(logged, np.log(np.diag(lower)))
    return logged[np.tril_indices(len(lower))]


def unpacked(entries: Floats, width: int) -> Floats:
    """Return the lower Cholesky factor, with shape (width, width), that `packed` flattened."""
    lower = np.zeros((width, width))
    lower[np.tril_indices(width)] = entries
    np.fill_diagonal(lower, np.exp(np.diag(lower)))
    return lower
