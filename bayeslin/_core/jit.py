"""Numba compilation, cached on disk."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
from numba.extending import register_jitable

_REORDER = {"reassoc", "contract"}


def _cached(compiler: Callable[..., Any], function: Callable[..., Any]) -> Any:
    try:
        return compiler(cache=True, error_model="numpy")(function)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return compiler(error_model="numpy")(function)


def vector_jit[F: Callable[..., Any]](function: F) -> F:
    """Compile with leave to reorder sums, so that inner loops use vector instructions."""
    return cast(F, _cached(partial(numba.njit, nogil=True, fastmath=_REORDER), function))


def inner[F: Callable[..., Any]](function: F) -> F:
    """Let compiled code call a function, which stays as it is for Python."""
    options = {"error_model": "numpy", "fastmath": _REORDER, "no_cfunc_wrapper": True}
    return register_jitable(**options)(function)


@inner
def dot(a: Any, b: Any, length: int) -> float:
    """Of the first entries. At ten or twenty, a call into BLAS would cost more than this loop."""
    total = 0.0
    for k in range(length):
        total += a[k] * b[k]
    return total


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that foreign code can call through its `address`."""
    return _cached(partial(numba.cfunc, signature), function)
