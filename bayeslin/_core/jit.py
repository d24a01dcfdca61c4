"""Numba compilation, cached on disk."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba


def _cached(compiler: Callable[..., Any], function: Callable[..., Any]) -> Any:
    try:
        return compiler(cache=True, error_model="numpy")(function)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return compiler(error_model="numpy")(function)


def jit[F: Callable[..., Any]](function: F) -> F:
    return cast(F, _cached(partial(numba.njit, nogil=True), function))


def vector_jit[F: Callable[..., Any]](function: F) -> F:
    """Compile with leave to reorder sums, so that inner loops use vector instructions."""
    compiler = partial(numba.njit, nogil=True, fastmath={"reassoc", "contract"})
    return cast(F, _cached(compiler, function))


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that foreign code can call through its `address`."""
    return _cached(partial(numba.cfunc, signature), function)
