"""Numba compilation, cached on disk."""

from collections.abc import Callable
from typing import Any, cast

import numba


def jit[F: Callable[..., Any]](function: F, *, reorder: bool = False) -> F:
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract"} if reorder else False,
    }
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return cast(F, numba.njit(**options)(function))


def vector_jit[F: Callable[..., Any]](function: F) -> F:
    """Compile with leave to reorder sums, so that inner loops use vector instructions."""
    return jit(function, reorder=True)
