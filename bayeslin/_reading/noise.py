"""The noise sd of a model: a number, or a function of one variable with a prior."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayeslin._core import limits
from bayeslin._core.errors import listing
from bayeslin._priors.scalars import FLAT_IN_LOG, LOG_DENSITIES, ScalarPrior
from bayeslin._reading import graph

# From the parameters that PyTensor holds to PyMC's arguments, where those differ.
_ARGUMENTS: dict[str, Any] = {
    "HalfNormal": lambda location, scale: [scale],
    "Exponential": lambda scale: [1 / scale],
    "Gamma": lambda shape, scale: [shape, 1 / scale],
    "TruncatedNormal": lambda mu, sd, lower, upper: [mu, sd, lower, min(upper, limits.MAGNITUDE)],
}
_ON_SIGMA = tuple(name for name in LOG_DENSITIES if name not in ("Normal", "Flat"))


@dataclass(frozen=True)
class Noise:
    """sigma = scale * u ** power, where u is the model's variable, or its exponential."""

    # None if sigma is known, and so is `scale`.
    variable: Any = None
    scale: float = 1.0
    power: float = 1.0
    is_log: bool = False
    prior: ScalarPrior = FLAT_IN_LOG
    # The least and the greatest sigma that the prior allows.
    bounds: tuple[float, float] = (0.0, np.inf)

    @property
    def inputs(self) -> list[Any]:
        return [] if self.variable is None else [self.variable]

    def values(self, sigma: float) -> list[Any]:
        """For `inputs`."""
        own = (sigma / self.scale) ** (1 / self.power)
        return [np.full(v.type.shape, np.log(own) if self.is_log else own) for v in self.inputs]

    def sigma(self, values: Any) -> Any:
        return self.scale * (np.exp(values) if self.is_log else values) ** self.power

    @classmethod
    def of(cls, expression: Any, observed: str, free: list[Any]) -> Self:
        variables = graph.uses(expression, free)
        names = listing([variable.name for variable in variables])
        if len(variables) > 1 or any(set(v.type.shape) - {1} for v in variables):
            graph.refuse(f"The noise sd of '{observed}' depends on {names}, not on one number.")
        evaluate = graph.function(variables, [expression])

        def at(value: float) -> Any:
            return evaluate(*(np.full(v.type.shape, value) for v in variables))[0]

        if np.ptp(at(1.0)):
            graph.refuse(f"The noise sd of '{observed}' differs from row to row.")
        if not variables:
            return cls(scale=float(at(1.0).flat[0]))
        if power := graph.power_of(at):
            found = cls(variables[0], float(at(1.0).flat[0]), power)
        elif power := graph.power_of(lambda value: at(np.log(value))):
            found = cls(variables[0], float(at(0.0).flat[0]), power, is_log=True)
        else:
            graph.refuse(f"The noise sd of '{observed}' is no power or exponential of {names}.")
        return found._with_prior(free)

    def _with_prior(self, free: list[Any]) -> Self:
        name, family = self.variable.name, graph.family(self.variable)
        if family not in (("Normal", "Uniform", "Flat") if self.is_log else _ON_SIGMA):
            graph.refuse(
                f"'{name}' sets the noise sd, and has a {family} prior. That can be "
                f"{', '.join(_ON_SIGMA)}; or on its log, Normal, Uniform or Flat."
            )
        parameters = graph.parameters(self.variable)
        if others := [v.name for each in parameters for v in graph.uses(each, free)]:
            graph.refuse(f"The prior of '{name}' depends on {listing(others)}: it is hierarchical.")
        numbers = [float(each.flat[0]) for each in graph.function([], parameters)()]
        if self.is_log:
            return self._with_prior_on_log(family, numbers)
        arguments = tuple(_ARGUMENTS.get(family, lambda *same: same)(*numbers))
        prior = ScalarPrior(family, arguments, False, self.scale, 1 / self.power)
        ends = np.array(
            [max(prior.keywords.get("lower", 0), 0), prior.keywords.get("upper", np.inf)]
        )
        with np.errstate(divide="ignore"):
            low, high = sorted(prior.from_variable(ends).tolist())
        return replace(self, prior=prior, bounds=(low, high))

    def _with_prior_on_log(self, family: str, numbers: list[float]) -> Self:
        logs = [np.log(self.scale) + self.power * number for number in numbers]
        if family == "Normal":
            return replace(self, prior=ScalarPrior(family, (logs[0], abs(self.power) * numbers[1])))
        if family == "Uniform":
            low, high = np.exp(sorted(logs)).tolist()
            return replace(self, prior=ScalarPrior(family, tuple(sorted(logs))), bounds=(low, high))
        return self
