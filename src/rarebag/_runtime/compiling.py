"""Compile functions with Numba, and keep the code on disk where possible."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import numba
from numba.core import event

from rarebag._runtime.engines import NotCachedError

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise ImportError("NUMBA_DISABLE_JIT is set, and the kernels cannot run as plain Python.")


def kernel(*arguments: numba.types.Type) -> Callable:
    """Compile a function that returns nothing, for these arguments alone."""

    def build(function: Callable) -> Callable:
        compiled = numba.njit(nogil=True)(function)
        with suppress(RuntimeError):  # no folder for the cache is writable
            compiled.enable_caching()
        try:
            compiled.compile(numba.void(*arguments))
        except NotCachedError:
            raise
        except Exception:  # a damaged cache fails in many ways; this empties it
            compiled.recompile()
            compiled.compile(numba.void(*arguments))
        compiled.disable_compile()
        return compiled

    return build


def named_tuple(kind: Any, /, **fields: numba.types.Type) -> numba.types.Type:
    """Return Numba's type for a NamedTuple whose fields are not all of one type."""
    return numba.types.NamedTuple([fields[name] for name in kind._fields], kind)


def from_cache_only() -> AbstractContextManager:
    """Return a context in which this thread raises `NotCachedError` rather than compile."""
    return event.install_listener("numba:compile", _Refusal())


class _Refusal(event.Listener):
    def __init__(self) -> None:
        self.thread = threading.current_thread()

    def on_start(self, event: event.Event) -> None:
        if threading.current_thread() is self.thread:
            raise NotCachedError

    def on_end(self, event: event.Event) -> None:
        pass
