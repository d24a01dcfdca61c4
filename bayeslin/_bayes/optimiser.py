"""One call of `pm.find_MAP` on a compiled density."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from bayeslin._bayes.graph import Density
from bayeslin._core.arrays import EPS, Floats


class _Compiled(Op):
    """A density as one node, so that `find_MAP` finds nothing left to compile."""

    def __init__(self, density: Density) -> None:
        self.density = density

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dscalar(), inputs[0].type()])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        for storage, value in zip(output_storage, self.density(inputs[0]), strict=True):
            storage[0] = np.asarray(value)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0] * outputs[1]]


def run_find_map(model: pm.Model, **options: Any) -> Any:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # The success flag is wrong in both directions; callers judge by the gradient.
        warnings.filterwarnings("ignore", "The optimizer did not converge")
        return pm.find_MAP(
            model=model,
            jitter=False,
            return_inferencedata=True,
            progressbar=False,
            compile_kwargs={"mode": Mode(linker="py", optimizer="None")},
            **options,
        )


@dataclass
class Optimiser:
    passes: int = 0
    evaluations: int = 0

    def maximise(self, density: Density, start: Floats, **options: Any) -> Floats:
        with pm.Model() as model:
            position = pm.Flat("position", shape=len(start), initval=start)
            pm.Potential("density", _Compiled(density).make_node(position).outputs[0])
        result = run_find_map(model, method="L-BFGS-B", ftol=0, **options).optimizer_result
        self.passes += 1
        self.evaluations += int(result.get("nfev", 0))
        return np.array(result["x"])

    def polish(self, density: Density, size: int, rounding: float) -> Floats:
        """Maximise a density whose Hessian near 0 is minus the identity.

        The line search needs to see a gain above the density's `rounding`, which it cannot
        from next to the mode, so it starts a short way off. Inside a box, L-BFGS-B's first
        step is the whole gradient, which here is Newton's step.
        """
        offset = np.sqrt(1e3 * max(rounding, EPS**2) / size)
        start = offset * np.random.default_rng(0).choice([-1.0, 1.0], size)
        reach = 4 * (np.linalg.norm(density(np.zeros(size))[1]) + offset * size)
        bounds = [(-reach, reach)] * size
        # Near-separated classes make that step far too long; SciPy's 20 tries cannot shorten it.
        limits = {"maxiter": 50, "maxls": 200}
        return self.maximise(density, start, bounds=bounds, gtol=1e-5 * offset, **limits)
