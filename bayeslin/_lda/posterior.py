"""The exact posterior of Normal classes with one precision matrix P, and its two samplers.

Given the scalars, P is Wishart with the inverse scale S of `scatter.py`, and the class means are
Normal given P. Both samplers draw the Bartlett factor L, with P = A L L' A' and A A' = inverse(S),
and a standard normal for each entry of the means and for each learned scalar.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtr, ndtr

from bayeslin._core.arrays import Floats, blocks, triangular_factor
from bayeslin._core.problem import Problem
from bayeslin._lda import priors
from bayeslin._lda.axes import Discriminants, discriminants
from bayeslin._lda.scatter import Scatter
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
        """The upper triangular R with R'R = S_w + lam I, carried over to the scaled columns.

        S_w is the within-class scatter, and lam the shrinkage that the prior adds to it.
        """
        root = np.sqrt(priors.shrinkage(self.problem, self.prior_scale))
        return triangular_factor([self.within, np.diag(root)])

    @cached_property
    def inverse_factor(self) -> Floats:
        return np.asarray(solve_triangular(self.factor, np.eye(self.problem.width)))

    @property
    def freedom(self) -> Floats:
        """The degrees of freedom of each squared diagonal entry of the Bartlett factor.

        The first is also the Wishart's own.
        """
        return priors.wishart_freedom(self.problem) - np.arange(self.problem.width, dtype=float)

    @cached_property
    def scatter(self) -> Scatter:
        """The Wishart posterior's inverse scale, at any learned shrinkage or class separation.

        It is held in coordinates where the within-class scatter plus the shrinkage is diagonal, so
        that it is cheap to evaluate at many values of those two.
        """
        problem, unwhiten, whiten = self.problem, self.factor, self.inverse_factor
        diagonal = np.ones(problem.width)
        if problem.learn_lam:
            unit = self.prior_scale / np.sqrt(problem.weight_unit)
            _, singular, directions = np.linalg.svd(self.within / unit)
            diagonal = np.pad(singular**2, (0, problem.width - len(singular)))
            unwhiten, whiten = directions * unit, (directions / unit).T
        between = priors.contrasts(problem) @ self.means @ whiten
        learned = priors.scalar_priors(problem, self.scaling)
        return Scatter(problem, learned, whiten, unwhiten, diagonal, between)

    def to_user(self, means: Floats, root: Floats) -> Discriminants:
        """Return the parameters and Fisher's axes in the user's units, over any leading axes.

        `means` and the precision P = root root' are those of the scaled columns.
        """
        centre, spread = self.scaling.centre, self.scaling.spread
        uncentred = discriminants(means * spread, root / spread[:, None], self.problem.counts)
        return replace(uncentred, class_mean=centre + uncentred.class_mean)

    def direct(self, sampling: Sampling) -> Draws[Discriminants]:
        """Return independent draws from the exact posterior, by the Bartlett decomposition.

        They are of LDA's class means and precision matrix, whose posterior is Normal-Wishart.
        """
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
        """Return draws from NUTS, run on coordinates that are independent with sds near 1.

        Those are the Bartlett factor of LDA's Wishart precision, and standard normals for the rest.
        """
        from bayeslin._sampling import nuts  # Loads numba.

        data = np.append(self.problem.width + 1, self.freedom)
        positions, statistics = nuts.run(nuts.compiled(_log_density), data, self._size, sampling)
        draws = self._draws(positions, statistics["logp"][sampling.probes], sampling)
        return replace(draws, statistics=statistics)

    @property
    def _size(self) -> int:
        """The length of a position, which is the vector that the samplers draw.

        It holds the scaled logs of the Bartlett factor's diagonal, then the entries below that
        diagonal, and then a standard normal for each entry of the class means and each learned
        scalar.
        """
        return (
            self.problem.width * (self.problem.width + 1) // 2
            + self.means.size
            + len(self.scatter.scalar_priors)
        )

    def _parameters(self, positions: Floats) -> Discriminants:
        """Convert the samplers' positions, with shape (draws, size), to the user's parameters.

        A position holds the Bartlett factor of LDA's Wishart precision, and then standard normals
        for the class means and for any learned shrinkage or separation.
        """
        width, freedom, counts = self.problem.width, self.freedom, self.problem.counts
        edges = np.cumsum([width, width * (width - 1) // 2, self.means.size])
        logs, below, noise, last = np.split(positions, edges, axis=1)
        lower = np.zeros((len(positions), width, width))
        lower[:, np.tri(width, k=-1, dtype=bool)] = below
        lower[:, range(width), range(width)] = np.sqrt(freedom) * np.exp(
            logs / np.sqrt(2 * freedom)
        )
        scatter, scalars = self.scatter, self.scatter.draw(ndtr(last))
        root = scatter.inverse_root_times(scalars, lower)
        errors = np.linalg.solve(root.mT, noise.reshape(-1, len(counts), width).mT).mT
        errors = errors @ scatter.unwhiten / np.sqrt(counts)[:, None]
        kept = 1 - scatter.residual_share(scalars)
        means = self._shrunk(self.means, kept) + self._shrunk(errors, np.sqrt(kept))
        return replace(self.to_user(means, scatter.whiten @ root), scalars=scalars)

    def _shrunk(self, means: Floats, factor: Any) -> Floats:
        """Multiply the class means' distances from their grand mean by a factor for each draw.

        This is how the prior on LDA's class means pulls them together.
        """
        grand = (self.problem.counts @ means / self.problem.count)[..., None, :]
        return np.asarray(grand + np.asarray(factor)[..., None, None] * (means - grand))

    def _draws(
        self, positions: Floats, log_density: Floats, sampling: Sampling
    ) -> Draws[Discriminants]:
        """Convert a sampler's positions, with shape (chains, draws, size), to LDA's parameters.

        `log_density` is that of the positions at the probes, the few draws that are checked against
        PyMC's density, so its Jacobian is removed. The work goes a block at a time, since each step
        would otherwise take as much memory as the draws.
        """
        width, pooled = self.problem.width, positions.reshape(-1, self._size)
        whole = self._parameters(pooled[:1]).map(
            lambda one: np.empty((len(pooled), *one.shape[1:]))
        )
        for block in blocks(len(pooled), width**2 + 300, cells=1 << 21):
            for name, values in self._parameters(pooled[block]).arrays().items():
                whole.arrays()[name][block] = values
        chains = whole.map(lambda values: values.reshape(*sampling.shape, *values.shape[1:]))
        scatter, probes, classes = self.scatter, positions[sampling.probes], len(self.means)
        scalars = {name: each[sampling.probes] for name, each in chains.scalars.items()}
        # The scalars' normals only pick values from their posterior, whose density takes over.
        log_density += np.sum(probes[:, self._size - len(scalars) :] ** 2, axis=1) / 2
        log_diagonal = probes[:, :width] / np.sqrt(2 * self.freedom)
        log_jacobian = log_diagonal @ (np.arange(width + 1, 1, -1) - classes)
        log_jacobian -= (width + 1 - classes) * scatter.log_det(scalars) / 2
        log_jacobian += scatter.between.size / 2 * np.log1p(-scatter.residual_share(scalars))
        return Draws(chains, log_density + scatter.log_marginal(scalars) - log_jacobian)

    def exact_quantiles(self, chains: Discriminants) -> Floats:
        """Return two numbers for each draw that are uniform if the draws are right.

        They are the distribution functions of two chi-squares: trace(S P), and the class means'
        squared distance from their posterior mean. P is LDA's precision matrix, and S its Wishart
        posterior's inverse scale. They test a sampler against the exact posterior.
        """
        problem, scaling, scalars = self.problem, self.scaling, chains.scalars
        precision = chains.precision * np.outer(scaling.spread, scaling.spread)

        def trace(factor: Floats) -> Any:
            return np.sum(factor @ precision * factor, axis=(-2, -1))

        share, added = (
            self.scatter.residual_share(scalars),
            priors.shrinkage(problem, self.prior_scale, scalars.get("lam")),
        )
        of_precision = trace(self.within) + share * trace(priors.contrasts(problem) @ self.means)
        of_precision += np.sum(added * np.diagonal(precision, axis1=-2, axis2=-1), axis=-1)
        errors = scaling(chains.class_mean) - self._shrunk(self.means, 1 - share)
        of_means = trace(
            self._shrunk(errors, (1 - share) ** -0.5) * np.sqrt(problem.counts)[:, None]
        )
        return np.dstack(
            [chdtr(self.freedom[0] * problem.width, of_precision), chdtr(self.means.size, of_means)]
        )


def _log_density(position: Floats, data: Floats, out: Floats, *_: Any) -> float:
    """Return the log density that NUTS samples, and write its gradient into `out`.

    The position starts with logs of chi variables, scaled to an sd near 1, and the rest are
    standard normals. `data` holds its own length, and then each chi variable's degrees of freedom.
    These are the independent parts of the Bartlett decomposition of LDA's Wishart posterior.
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
    """Return the lower Cholesky factor, with shape (width, width), that `packed` flattened.

    `entries` is its lower triangle by rows, with the diagonal as logs, as PyMC holds it.
    """
    lower = np.zeros((width, width))
    lower[np.tril_indices(width)] = entries
    np.fill_diagonal(lower, np.exp(np.diag(lower)))
    return lower
