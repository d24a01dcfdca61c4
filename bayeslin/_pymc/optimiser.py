"""Run `pm.find_MAP` on a model's density, in coordinates that the caller chooses."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslin._core.arrays import EPS, Floats
from bayeslin._model.records import Point
from bayeslin._pymc.log_density import INTERPRETED, LogDensity, without_constants

# A map from a symbolic position to the model's variables, and to any smooth expressions for their
# absolute values.
type Coordinates = Callable[[Any], tuple[Point, Any]]


def run_find_map(model: pm.Model, **options: Any) -> Any:
    """Call `pm.find_MAP` quietly, without jitter and without compiling."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # The success flag is wrong in both directions; callers judge by the gradient.
        warnings.filterwarnings("ignore", "The optimizer did not converge")
        return pm.find_MAP(
            model=model,
            jitter=False,
            progressbar=False,
            compile_kwargs={"mode": INTERPRETED},
            **({"return_inferencedata": True} | options),
        )


def default_point(model: pm.Model) -> dict[str, Any]:
    """Return the free variables where a plain call of `pm.find_MAP` stops, by name.

    It asks for a dict, since PyMC cannot make a DataTree for every model that it can optimise.
    """
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        optimum = run_find_map(model, return_inferencedata=False)
    return {variable.name: optimum[variable.name] for variable in model.free_RVs}


@dataclass
class Optimiser:
    """A caller of `pm.find_MAP` that counts its passes and its evaluations of the density."""

    passes: int = 0
    evaluations: int = 0
    # The largest entries of the position and of the gradient in it, where the last pass stopped.
    last_position: float = np.inf
    last_gradient: float = np.inf

    def maximise(
        self, density: LogDensity, coordinates: Coordinates, start: Floats, **options: Any
    ) -> Point:
        """Run `pm.find_MAP` once on a density, and return the model's variables at the optimum.

        The optimiser moves a vector, the position, from `start`. `coordinates` maps that to the
        model's variables, and to any smooth expressions that replace their absolute values in a
        Laplace prior. So the caller can choose coordinates in which the search is easy. `options`
        go to `pm.find_MAP`.
        """
        with pm.Model(model=None) as model:
            position = pm.Flat("position", shape=len(start))
            values, absolute_values = coordinates(position)
            moving = [
                name for name in density.inputs if isinstance(values[name], pt.TensorVariable)
            ]
            for name in moving:
                pm.Deterministic(name, values[name])
            logp = density.graph(values, absolute_values)
            pm.Potential("logp", without_constants(logp, position))
        optimum = run_find_map(model, initvals={"position": start}, ftol=0, **options)
        self.passes += 1
        self.evaluations += int(optimum.optimizer_result.get("nfev", 0))
        self.last_gradient = float(np.max(np.abs(optimum.optimizer_result.get("jac", np.inf))))
        self.last_position = float(np.abs(optimum.posterior["position"].to_numpy()).max())
        given = {name: values[name] for name in density.inputs}
        return given | {name: optimum.posterior[name].to_numpy()[0, 0] for name in moving}

    def polish(
        self, density: LogDensity, coordinates: Coordinates, size: int, rounding: float
    ) -> Point:
        """Maximise a density whose Hessian near position 0 is minus the identity.

        The line search needs to see a gain above the density's `rounding`, which it cannot
        from next to the mode, so it starts a short way off. Inside a box, however large,
        L-BFGS-B's first step is the whole gradient, which here is Newton's step.

        This refines a mode that is already roughly known. `coordinates` maps a position, a vector
        of that `size`, to the model's variables, which are returned at the optimum.
        """
        offset = np.sqrt(1e3 * max(rounding, EPS**2) / size)
        optimum, gradient = (
            self._maximise_from_nearby(density, coordinates, size, offset),
            self.last_gradient,
        )
        # That step's error is the offset squared times the third derivative, so a closer start can
        # reduce it.
        if self.last_position < offset and gradient > 1e-4 * offset:
            closer = self._maximise_from_nearby(density, coordinates, size, offset / 10)
            optimum = closer if self.last_gradient < gradient else optimum
            self.last_gradient = min(self.last_gradient, gradient)
        return optimum

    def _maximise_from_nearby(
        self, density: LogDensity, coordinates: Coordinates, size: int, offset: float
    ) -> Point:
        """Maximise from a start that is `offset` away from 0 in every coordinate.

        The mode is near 0, where rounding would hide any gain from the line search.
        """
        start: Any = offset * np.random.default_rng(0).choice([-1.0, 1.0], size)
        # Near-separated classes make that step far too long; SciPy's 20 tries cannot shorten it.
        options = {"maxiter": 50, "maxls": 200, "gtol": 1e-5 * offset}
        return self.maximise(density, coordinates, start, bounds=[(-1e99, 1e99)] * size, **options)
