"""The graph of the discriminant model, and its use by `pm.find_MAP` and by NUTS."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy.linalg import solve_triangular

from bayeslin._bayes import graph, nuts
from bayeslin._bayes.discriminant import Discriminant
from bayeslin._bayes.optimiser import Optimiser
from bayeslin._bayes.records import Draws, Mode, Sampling
from bayeslin._core.arrays import EPS, Floats, Values, triangular_factor

_MOST_PASSES = 30


@dataclass(frozen=True)
class Coordinates:
    """P = (basis L)(basis L)' for a lower triangular L.

    A position holds L's log diagonal, its other entries, and a step for each class mean.
    The mode steps from `means`. NUTS passes None: its steps are in posterior sds given P,
    and its density includes the Jacobian.
    """

    target: Discriminant
    basis: Floats
    means: Floats | None = None

    @property
    def size(self) -> int:
        width = len(self.basis)
        return width * (width + 1) // 2 + self.target.means.size

    @property
    def powers(self) -> Floats:
        """The density is proportional to each diagonal entry of L to this power."""
        rows = np.full(len(self.basis), self.target.problem.rows)
        return (self.target.freedom if self.means is None else rows).astype(float)

    def density(self) -> graph.Density:
        target, width = self.target, len(self.basis)
        misses = 0 * target.means if self.means is None else self.means - target.means
        inputs = {
            "scatter": target.factor @ self.basis,
            "misses": np.sqrt(target.problem.counts)[:, None] * misses @ self.basis,
            "powers": self.powers,
            "slots": np.flatnonzero(np.tri(width, k=-1)),
            "centred": np.array([self.means is not None]),
        }
        return graph.density("discriminant", _log_density, inputs)

    def unpack(self, position: Floats) -> tuple[Floats, Floats]:
        """L and the steps of the means, over any leading axes."""
        width, lead = len(self.basis), position.shape[:-1]
        logs, others, steps = np.split(position, [width, width * (width + 1) // 2], axis=-1)
        lower = np.zeros((*lead, width, width))
        lower[..., np.tri(width, k=-1, dtype=bool)] = others
        diagonal = np.sqrt(self.powers) * np.exp(logs / np.sqrt(2 * self.powers))
        lower[..., np.arange(width), np.arange(width)] = diagonal
        return lower, steps.reshape(*lead, -1, width)


def _log_density(position: Any, inputs: Values) -> Any:
    powers, slots, centred = inputs["powers"], inputs["slots"].astype(int), inputs["centred"][0]
    width = powers.shape[0]
    end = width + slots.shape[0]
    logs = position[:width] / pt.sqrt(2 * powers)
    flat = pt.zeros(width * width)[slots].set(position[width:end])
    lower = flat[:: width + 1].set(pt.sqrt(powers) * pt.exp(logs)).reshape((width, width))
    steps = position[end:].reshape((-1, width))
    misses = (inputs["misses"] + steps / pt.sqrt(powers[0])) @ lower
    return (
        (powers * logs).sum()
        - ((inputs["scatter"] @ lower) ** 2).sum() / 2
        - (centred * misses**2 + (1 - centred) * steps**2).sum() / 2
    )


def search(target: Discriminant) -> Mode:
    """Start where the classes do not differ, and whiten each pass by the one before."""
    problem, optimiser = target.problem, Optimiser()
    weights = np.sqrt(problem.counts)[:, None]
    total = triangular_factor([target.factor, weights * target.means])
    coordinates = Coordinates(target, solve_triangular(total, np.eye(len(total))), 0 * target.means)
    zero, residual = np.zeros(coordinates.size), np.inf
    while optimiser.passes < _MOST_PASSES:
        before, close = residual, residual < 1e-6
        if close:
            found = optimiser.polish(
                coordinates.density(), len(zero), EPS * problem.rows * len(total)
            )
        else:
            found = optimiser.maximise(coordinates.density(), zero, gtol=1e-7, maxiter=200)
        lower, steps = coordinates.unpack(found)
        shift = np.linalg.solve(coordinates.basis.T, steps.T).T / (weights * np.sqrt(problem.rows))
        root, means = coordinates.basis @ lower, coordinates.means + shift
        coordinates = Coordinates(target, root / np.sqrt(problem.rows), means)
        residual = np.abs(coordinates.density()(zero)[1]).max() / np.sqrt(problem.rows)
        if close and (residual < 1e-12 or residual > before / 2):
            break
    condition = np.sqrt(problem.rows) * np.linalg.norm(target.inverse_factor)
    return Mode(
        target.to_user(means, root),
        kkt_residual=float(residual),
        passes=optimiser.passes,
        evaluations=optimiser.evaluations,
        attainable=float(EPS * problem.columns.noise.max() * condition**2),
    )


def sample(target: Discriminant, estimate: Values, sampling: Sampling) -> Draws:
    coordinates = Coordinates(target, target.inverse_factor)
    positions, stats = nuts.run(coordinates.density(), coordinates.size, sampling)
    return Draws(target.draws(*coordinates.unpack(positions), estimate), stats)
