"""Compile functions with Numba, and keep the code on disk where possible."""

from collections.abc import Callable
from contextlib import suppress

import numba


def kernel(*arguments: numba.types.Type) -> Callable:
    """Compile a function that returns nothing, for these arguments alone."""

    def build(function: Callable) -> Callable:
        compiled = numba.njit(nogil=True)(function)
        with suppress(RuntimeError):  # no folder for the cache is writable
            compiled.enable_caching()
        try:
            compiled.compile(numba.void(*arguments))
        except Exception:  # a damaged cache fails in many ways; this empties it
            compiled.recompile()
            compiled.compile(numba.void(*arguments))
        compiled.disable_compile()
        return compiled

    return build
