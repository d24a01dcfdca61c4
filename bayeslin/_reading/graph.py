"""Questions about the expressions in a PyMC model, answered without compiling."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

import numpy as np
import pytensor
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors

from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError
from bayeslin._pymc.log_density import INTERPRETED

WHAT_IS_READ = (
    "bayeslin reads one Normal, Bernoulli, Binomial or Poisson response whose mean, log odds or "
    "log is linear in coefficients with Normal, Laplace or flat priors, and approximates nothing "
    "else."
)


def refuse(cause: str) -> NoReturn:
    raise BayeslinError(f"{cause} {WHAT_IS_READ}")


def uses(expression: Any, variables: Collection[Any]) -> list[Any]:
    """Those of the variables that an expression depends on directly, in their own order."""
    found = set(ancestors([expression], blockers=variables))
    return [variable for variable in variables if variable in found]


def function(inputs: Sequence[Any], outputs: Sequence[Any]) -> Callable[..., list[Floats]]:
    """From values for some nodes of the graph to the values of others."""
    plain = [node.type() for node in inputs]
    replaced = graph_replace(list(outputs), dict(zip(inputs, plain, strict=True)), strict=False)
    compiled = pytensor.function(plain, replaced, mode=INTERPRETED, on_unused_input="ignore")

    def evaluate(*values: Any) -> list[Floats]:
        typed = (np.asarray(value, node.dtype) for value, node in zip(values, plain, strict=True))
        with np.errstate(all="ignore"):
            return [np.array(found, dtype=float) for found in compiled(*typed)]

    return evaluate


def shapes(variables: Sequence[Any]) -> list[tuple[int, ...]]:
    """Inferred, since a flat variable cannot be drawn to see."""
    inferred: Any = rewrite_graph(
        [variable.shape for variable in variables], include=("ShapeOpt", "canonicalize"), clone=True
    )
    return [tuple(shape.astype(int).tolist()) for shape in function([], inferred)()]


def family(variable: Any) -> str:
    """Its distribution's name in PyMC."""
    name = type(variable.owner.op).__name__.removesuffix("RV")
    return {"InvGamma": "InverseGamma", "WeibullBeta": "Weibull"}.get(name, name)


def parameters(variable: Any) -> list[Any]:
    return list(variable.owner.op.dist_params(variable.owner))


def power_of(at: Callable[[float], Floats]) -> float | None:
    """k, if the values are those at 1 times the argument to the power k."""
    one, two = at(1.0), at(2.0)
    with np.errstate(all="ignore"):
        power = round(float(np.log2(np.ravel(two / one)[0])), 9)
        fits = all(np.allclose(at(x), one * x**power, 1e-9, 0) for x in (1e-3, 2.0, 1e3))
    return power if fits and np.isfinite(power) else None
