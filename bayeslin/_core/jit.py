"""Decorators that compile functions with numba, and cache the result on disk."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
from numba.extending import register_jitable

_REORDER = {"reassoc", "contract"}


def _cached(compiler: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Compile a function, with a cache on disk if there is anywhere to write one."""
    try:
        return compiler(cache=True, error_model="numpy")(function)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return compiler(error_model="numpy")(function)


def vector_jit[F: Callable[..., Any]](function: F) -> F:
    """Compile a function, letting numba reorder sums so that loops use vector instructions."""
    return cast(F, _cached(partial(numba.njit, nogil=True, fastmath=_REORDER), function))


def inner[F: Callable[..., Any]](function: F) -> F:
    """Make a function callable from compiled code. Calls from Python are unchanged."""
    options = {"error_model": "numpy", "fastmath": _REORDER, "no_cfunc_wrapper": True}
    return register_jitable(**options)(function)


@inner
def dot(a: Any, b: Any, length: int) -> float:
    """Return the dot product of the first `length` entries of two vectors.

    For ten or twenty entries, a call into BLAS would cost more than this loop.
    """
    total = 0.0
    for k in range(length):
        total += a[k] * b[k]
    return total


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that foreign code can call through its `address`."""
    return _cached(partial(numba.cfunc, signature), function)
