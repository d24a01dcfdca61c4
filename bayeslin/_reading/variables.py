"""Read a PyMC model's free variables as coefficients: their priors, labels and any rescaling."""

import itertools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pytensor.compile.ops import ViewOp
from pytensor.graph.traversal import ancestors
from pytensor.tensor.elemwise import DimShuffle, Elemwise

from bayeslin._core.arrays import Floats
from bayeslin._core.errors import listing
from bayeslin._model.statement import TermPrior
from bayeslin._priors.base import KINDS
from bayeslin._priors.coefficients import Flat, Laplace, Normal
from bayeslin._reading import graph
from bayeslin._reading.noise import Noise

# The positions of a Normal's or a Laplace's parameters.
_CENTRE, _SCALE = 0, 1


@dataclass(frozen=True, eq=False)
class ModelVariable:
    """A free variable of a PyMC model, and the coefficients that it determines.

    Over its flattened entries,  coefficient = shift + multiplier * sigma ** power * variable. That
    is the identity unless the model is non-centred. `free` is the variable in the graph, and `node`
    is the expression that equals the coefficients times `signs`.
    """

    free: Any
    shape: tuple[int, ...]
    node: Any
    node_shape: tuple[int, ...]
    # The coefficient's name in the model; empty if it has none.
    name: str
    signs: Floats
    shift: Floats
    multiplier: Floats
    power: float

    @classmethod
    def of(cls, free: Any, shape: Any, predictor: Any, others: list[Any], noise: Noise) -> Self:
        """Work out which regression coefficients a PyMC model's free variable stands for.

        A non-centred model shifts and scales the variable before using it. So this follows it
        towards the linear predictor, and takes for the coefficients the last node that is an
        elementwise affine function of it. `others` are the other coefficients' free variables.
        """
        shape, size = tuple(map(int, shape)), int(np.prod(shape))
        ones = np.ones(size)
        variable = cls(free, shape, free, shape, free.name, ones, 0 * ones, ones, 0.0)
        chain = _entrywise_chain(free, predictor, others)
        if not chain:
            return variable
        evaluate = graph.function([free, *noise.inputs], chain)
        for place, node in enumerate(chain):

            def at(value: float, sigma: float = 1.0, place: int = place) -> Floats:
                return evaluate(np.full(shape, value), *noise.values(sigma))[place]

            if at(0).size != size:
                break
            shift, slope = at(0).ravel(), (at(1) - at(0)).ravel()
            power = graph.power_of(lambda sigma: at(1e6, sigma) - at(0, sigma))
            is_affine = np.allclose(at(-7.3).ravel(), shift - 7.3 * slope, 1e-9, 0)
            if power is None or not is_affine or not np.array_equal(at(0, 2.0), at(0)):
                break
            signs, multiplier = np.sign(slope), np.abs(slope)
            before = np.hstack([variable.shift, variable.multiplier, variable.power])
            is_same = np.array_equal(np.hstack([signs * shift, multiplier, power]), before)
            name = (node.name if signs.min() > 0 else "") or (variable.name if is_same else "")
            variable = cls(
                free, shape, node, at(0).shape, name, signs, signs * shift, multiplier, power
            )
        return variable

    @property
    def size(self) -> int:
        return len(self.signs)

    def coefficients(self, values: Any, sigma: Any) -> Floats:
        """Convert the variable's values, with its entries on the last axis, to coefficients."""
        return np.asarray(self.shift + self.multiplier * sigma**self.power * values)

    def values(self, coefficients: Floats, sigma: float) -> Floats:
        """Convert flat coefficients to the variable's values, in the variable's own shape.

        This undoes any non-centred shift and scaling in the user's PyMC model.
        """
        entries = (coefficients - self.shift) / (self.multiplier * sigma**self.power)
        return np.asarray(entries).reshape(self.shape)

    def labels(self, model: Any) -> list[str]:
        """Return a label for each element of the PyMC variable: its coordinates, or else its index.

        A scalar's label is "".
        """
        dims = model.named_vars_to_dims.get(self.name) or model.named_vars_to_dims.get(
            self.free.name
        )
        axes = [
            model.coords.get(dim) or range(length)
            for dim, length in itertools.zip_longest(dims or (), self.shape)
            if length is not None
        ]
        return [", ".join(map(str, entry)) for entry in itertools.product(*axes)]

    def priors(self, free: list[Any], noise: Noise) -> list[TermPrior]:
        """Return each coefficient's prior, from that of the PyMC variable and any rescaling of it.

        A prior is refused if it correlates the entries, if its centre depends on sigma, or if its
        scale is not a supported power of sigma.
        """
        name, family = self.free.name, graph.family(self.free)
        if (kind := coefficient_kind(self.free)) is Flat:
            return [TermPrior()] * self.size
        parameters = graph.parameters(self.free)
        evaluate = graph.function(noise.inputs, parameters)

        def at(sigma: float, place: int) -> Floats:
            """Return each element's prior centre or scale, as `place` says, at this sigma."""
            values = evaluate(*noise.values(sigma))[place]
            if family == "MvNormal" and place:
                if np.any(values * (1 - np.eye(values.shape[-1]))):
                    graph.refuse(f"The prior of '{name}' correlates its entries.")
                values = np.sqrt(np.diagonal(values, axis1=-2, axis2=-1))
            return np.broadcast_to(values, self.shape).ravel()

        power, centres = graph.power_of(lambda sigma: at(sigma, _SCALE)), at(1.0, _CENTRE)
        if np.any(at(2.0, _CENTRE) != centres) or (self.power and centres.any()):
            graph.refuse(f"The centre of '{name}' depends on the noise sd.")
        if power is None or not 0 <= (power + self.power) * kind._degree <= 2:
            graph.refuse(
                f"The scale of '{name}' depends on the noise sd, but not as a power of it up to "
                f"{2 / kind._degree:g}. PyMC's Normal takes an sd, not a variance."
            )
        pairs = zip(self.coefficients(centres, 1.0), self.multiplier * at(1.0, _SCALE), strict=True)
        return [TermPrior(kind(*pair), power + self.power) for pair in pairs]


def coefficient_kind(variable: Any) -> Any:
    """Return the class of a variable's prior if it is Normal, Laplace or Flat, or else None."""
    kind = {**KINDS, "MvNormal": Normal}.get(graph.family(variable))
    return kind if kind in (Normal, Laplace, Flat) else None


def check_coefficient(variable: Any, model: Any, noise: Noise) -> None:
    """Refuse a coefficient whose prior is of an unsupported kind, transformed or hierarchical."""
    name = variable.name
    if not coefficient_kind(variable):
        graph.refuse(
            f"'{name}' enters the mean with a {graph.family(variable)} prior. As the scale of "
            "group effects it is hierarchical; as a coefficient it needs pm.Normal, pm.Laplace "
            "or pm.Flat."
        )
    if model.rvs_to_transforms[variable] is not None:
        graph.refuse(f"'{name}' has a transform, which may constrain it.")
    others = [each for each in model.free_RVs if each not in noise.inputs]
    parents = [v.name for each in graph.parameters(variable) for v in graph.uses(each, others)]
    if parents:
        graph.refuse(f"The prior of '{name}' depends on {listing(parents)}: it is hierarchical.")


def _entrywise_chain(free: Any, predictor: Any, others: list[Any]) -> list[Any]:
    """Return the successive nodes that transform a variable entry by entry, towards the predictor.

    The chain ends where the graph branches, an operation is not entrywise, or one of the `others`
    enters. Such steps are how a non-centred PyMC model turns a raw variable into coefficients.
    """
    clients: dict[Any, set[Any]] = {}
    for node in ancestors([predictor], blockers=[free, *others]):
        if node.owner and node is not free and node not in others:
            for each in node.owner.inputs:
                clients.setdefault(each, set()).add(node)
    chain = [free]
    while len(clients.get(chain[-1], ())) == 1:
        (node,) = clients[chain[-1]]
        operation = node.owner.op
        keeps_order = isinstance(operation, DimShuffle) and not operation.is_transpose
        if not (keeps_order or isinstance(operation, Elemwise | ViewOp)) or graph.uses(
            node, others
        ):
            break
        chain.append(node)
    return chain[1:]
