"""Read the noise sd of a PyMC model: a number, or a function of one variable that has a prior."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayeslin._core import limits
from bayeslin._core.errors import listing
from bayeslin._priors.scalars import FLAT_IN_LOG, LOG_DENSITIES, ScalarPrior
from bayeslin._reading import graph

# These convert PyTensor's parameters to PyMC's arguments, where the two differ.
_ARGUMENTS: dict[str, Any] = {
    "HalfNormal": lambda location, scale: [scale],
    "Exponential": lambda scale: [1 / scale],
    "Gamma": lambda shape, scale: [shape, 1 / scale],
    "TruncatedNormal": lambda mu, sd, lower, upper: [mu, sd, lower, min(upper, limits.MAGNITUDE)],
}
_SIGMA_PRIORS = tuple(name for name in LOG_DENSITIES if name not in ("Normal", "Flat"))


@dataclass(frozen=True)
class Noise:
    """A model's noise sd, as  sigma = scale * u ** power.

    u is the model's `variable`, or the exponential of that if `is_log`.
    """

    # The free variable that sets sigma. It is None if sigma is known, and `scale` is then sigma.
    variable: Any = None
    scale: float = 1.0
    power: float = 1.0
    is_log: bool = False
    prior: ScalarPrior = FLAT_IN_LOG
    # The least and the greatest sigma that the prior allows.
    bounds: tuple[float, float] = (0.0, np.inf)

    @property
    def inputs(self) -> list[Any]:
        """The free variable that sets sigma, in a list that is empty if sigma is known."""
        return [] if self.variable is None else [self.variable]

    def values(self, sigma: float) -> list[Any]:
        """Return the value of the PyMC model's noise variable that gives this sigma, in a list.

        The variable may be a variance, a precision or a log. The list is empty if sigma is known.
        """
        own = (sigma / self.scale) ** (1 / self.power)
        return [np.full(v.type.shape, np.log(own) if self.is_log else own) for v in self.inputs]

    def sigma(self, values: Any) -> Any:
        """Return the sigma that these values of the model's variable give."""
        return self.scale * (np.exp(values) if self.is_log else values) ** self.power

    @classmethod
    def of(cls, expression: Any, observed: str, free: list[Any]) -> Self:
        """Read the expression for the noise sd of the variable named `observed`, or refuse it.

        It must be the same in every row: a constant, or a multiple of a power or an exponential of
        one free scalar.
        """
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
            noise = cls(variables[0], float(at(1.0).flat[0]), power)
        elif power := graph.power_of(lambda value: at(np.log(value))):
            noise = cls(variables[0], float(at(0.0).flat[0]), power, is_log=True)
        else:
            graph.refuse(f"The noise sd of '{observed}' is no power or exponential of {names}.")
        return noise._with_prior(free)

    def _with_prior(self, free: list[Any]) -> Self:
        """Return a copy that has the variable's prior, and the bounds that this puts on sigma.

        The variable is the one in the user's PyMC model that sets the noise sd. A prior that is
        hierarchical, or of an unsupported kind, is refused.
        """
        name, family = self.variable.name, graph.family(self.variable)
        if family not in (
            ("Normal", "Uniform", "Flat", "PowerOfSigma") if self.is_log else _SIGMA_PRIORS
        ):
            graph.refuse(
                f"'{name}' sets the noise sd, and has a {family} prior. That can be "
                f"{', '.join(_SIGMA_PRIORS)}; or on its log, Normal, Uniform or Flat."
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
        """Return a copy with the prior on log(sigma), for a variable that is on the log scale.

        `numbers` are the parameters of that variable's Normal, Uniform or Flat prior.
        """
        logs = [np.log(self.scale) + self.power * number for number in numbers]
        if family == "Normal":
            return replace(self, prior=ScalarPrior(family, (logs[0], abs(self.power) * numbers[1])))
        if family == "PowerOfSigma":  # This is the prior of a model that bayeslin built.
            return replace(self, prior=ScalarPrior(extra_power=numbers[0] / self.power))
        if family == "Uniform":
            low, high = np.exp(sorted(logs)).tolist()
            return replace(self, prior=ScalarPrior(family, tuple(sorted(logs))), bounds=(low, high))
        return self
