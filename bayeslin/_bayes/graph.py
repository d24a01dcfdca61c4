"""A PyMC model's log density and gradient as machine code, whatever its data's values or shape.

The code is compiled once on a machine, and has the C signature that nutpie's threads call.
Data and penalty reach it in one buffer: its length, each input's bounds, then the values.
"""

import ctypes
import hashlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numba import types
from numba.extending import overload
from pytensor.compile.mode import get_mode
from pytensor.graph.replace import graph_replace

from bayeslin._core.arrays import Floats, Values
from bayeslin._core.jit import callback
from bayeslin._core.progress import announce

# Builds a graph from a vector of parameters and named inputs.
type Builder = Callable[[Any, Values], Any]
# Each input's name and number of dimensions.
type Layout = tuple[tuple[str, int], ...]

POINTER = types.CPointer(types.float64)
_RECIPES: dict[str, tuple[Builder, Layout]] = {}
# Code that only other compiled code calls needs no wrappers, and compiles sooner without.
_NO_WRAPPERS: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_inner = numba.njit(**_NO_WRAPPERS)


@dataclass(frozen=True)
class Density:
    code: Any
    data: Floats

    def __call__(self, position: Floats) -> tuple[float, Floats]:
        arrays = np.array(position, dtype=float), np.empty(len(position)), np.full(1, np.nan)
        pointers = [array.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for array in arrays]
        self.code.ctypes(len(position), *pointers, self.data.ctypes.data)
        return float(arrays[2][0]), arrays[1]


def density(name: str, builder: Builder, inputs: Values) -> Density:
    edges = 1 + 3 * len(inputs) + np.cumsum([0, *(value.size for value in inputs.values())])
    bounds = np.column_stack([edges[:-1], edges[1:], [len(value) for value in inputs.values()]])
    data = np.concatenate([edges[-1:], bounds, *inputs.values()], axis=None, dtype=float)
    layout = tuple((key, value.ndim) for key, value in inputs.items())
    return Density(compiled(name, builder, layout), data)


@cache
def compiled(name: str, builder: Builder, layout: Layout) -> Any:
    # Numba's cache watches only this file, so the key covers all that shapes the graph.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    key = f"{name}_{hashlib.sha256(sources + pytensor.__version__.encode()).hexdigest()[:12]}"
    _RECIPES[key] = builder, layout

    def log_density(size: int, position: Any, gradient_out: Any, logp_out: Any, data: Any) -> int:
        length = int(numba.carray(data, 1, np.float64)[0])
        logp, gradient = _evaluate(
            key, numba.carray(position, size), numba.carray(data, length, np.float64)
        )
        total = logp_out[0] = logp[()]
        for j in range(size):
            # nutpie can crash on an exact 0, which separated classes give by underflow.
            gradient_out[j] = gradient[j] + 1e-100
            total += gradient[j]
        return 0 if np.isfinite(total) else 4  # nutpie counts a 4 as a divergence.

    log_density.__qualname__ = key  # A cache file each, so that two processes never share one.
    return callback(
        log_density, types.int64(types.uint64, POINTER, POINTER, POINTER, types.voidptr)
    )


def _evaluate(key: str, position: Floats, data: Floats) -> Any:
    """A name for compiled code to call. Numba asks for its body only on a cache miss."""


@overload(_evaluate, prefer_literal=True, jit_options=_NO_WRAPPERS)
def _body(key, position, data):  # type: ignore[no-untyped-def]  # Numba compares the signatures.
    builder, layout = _RECIPES[key.literal_value]
    native, read = _from_pymc(builder, layout), _reader(layout)

    def body(key, position, data):  # type: ignore[no-untyped-def]
        inputs = read(data)
        return native(position, *inputs)

    return body


@cache
def _reader(layout: Layout) -> Any:
    """Compiled code that cuts the buffer into a tuple of the inputs."""
    if not layout:
        return _inner(lambda data: ())
    earlier, at = _reader(layout[:-1]), 3 * len(layout) - 2
    view = _matrix if layout[-1][1] == 2 else _vector
    return _inner(lambda data: (*earlier(data), view(data, at)))


@_inner
def _vector(data: Floats, at: int) -> Floats:
    return data[int(data[at]) : int(data[at + 1])]


@_inner
def _matrix(data: Floats, at: int) -> Floats:
    return _vector(data, at).reshape((int(data[at + 2]), -1))


@cache
def _from_pymc(builder: Builder, layout: Layout) -> Any:
    announce("Compiling the model, once for this machine")
    with pm.Model() as model:
        data = {name: pm.Data(name, np.ones((2,) * ndim)) for name, ndim in layout}
        length = pm.Data("length", np.ones(2)).shape[0]
        pm.Potential("density", builder(pm.Flat("position", shape=length), data))
    held = [*model.value_vars, *data.values()]
    inputs = [pt.tensor(shape=(None,) * variable.ndim) for variable in held]
    logp: Any = graph_replace(
        model.logp(vars=model.potentials), dict(zip(held, inputs, strict=True))
    )
    # The graphs are written stably; these rewrites would only repeat an exponential.
    mode = get_mode("NUMBA").excluding("stabilize", "specialize")
    gradient: Any = pt.grad(logp, inputs[0])
    with warnings.catch_warnings():
        # With no C++ compiler, PyTensor leaves its longest loops unfused. The values are the same.
        warnings.filterwarnings("ignore", "Loop fusion failed")
        function: Any = pytensor.function(inputs, [logp, gradient], mode=mode)
    return function.vm.jit_fn
