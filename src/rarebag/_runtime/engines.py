"""Load compiled kernels once they pay, without making anyone wait for the compiler.

Numba takes seconds to compile a module, and holds the GIL for most of them. So another process
compiles it into Numba's cache, while this one goes on with NumPy and then only loads the result.
The loading is done by a daemon thread, which neither Ctrl-C nor the end of the process waits for.
"""

import importlib
import logging
import math
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import ModuleType

_importing: set[int] = set()  # the threads that are inside Numba
_numba_is_usable = True
_blocks_left: ContextVar[int] = ContextVar("blocks_left", default=0)


class NotCachedError(Exception):
    """A kernel would have to be compiled."""


class Kernels:
    """A module of kernels, which is imported after NumPy has been given `patience` seconds of work.

    With a patience of about the time that loading takes, a job of any size takes at most twice
    as long as on the engine that suits it.
    """

    def __init__(self, name: str, patience: float) -> None:
        self.name, self.patience = name, patience
        self.ready: ModuleType | None = None
        self._reset()
        if hasattr(os, "register_at_fork"):  # threads do not live on in a child
            os.register_at_fork(after_in_child=self._reset)

    def get(self, work: float, can_wait: bool) -> ModuleType | None:
        """Return the module, or None if the caller is to do these seconds of work without it.

        A caller that `can_wait` waits for the cache to be read, but not for the compiler.
        """
        if self.ready is None:
            self.patience -= work
            if self.patience < work * _blocks_left.get():
                self.patience = -math.inf
            if self.patience < 0 and self._start() and can_wait:
                self._cache_tried.wait()
        return self.ready

    def wait(self) -> ModuleType | None:
        """Return the module however long that takes, or None if Numba does not work here."""
        if self.ready is None and self._start():
            self._finished.wait()
        return self.ready

    def _reset(self) -> None:
        self._started = threading.Lock()
        self._cache_tried, self._finished = threading.Event(), threading.Event()

    def _start(self) -> bool:
        if _numba_is_usable and self._started.acquire(blocking=False):
            threading.Thread(target=self._load, name="rarebag loader", daemon=True).start()
        return _numba_is_usable

    def _load(self) -> None:
        try:
            with suppress(NotCachedError), _inside_numba():
                from rarebag._runtime.compiling import from_cache_only

                with from_cache_only():
                    self.ready = importlib.import_module(self.name)
            self._cache_tried.set()
            if self.ready is None:
                _import_in_another_process(self.name)
                with _inside_numba():  # where no cache can be written, this compiles after all
                    self.ready = importlib.import_module(self.name)
        except Exception as error:
            logging.getLogger("rarebag").warning("Going on without Numba, more slowly: %r", error)
        finally:
            self._cache_tried.set()
            self._finished.set()


@contextmanager
def blocks_to_come(count: int) -> Iterator[None]:
    """Say that the work in this context will be repeated, so that a long job loads at its start."""
    token = _blocks_left.set(count)
    try:
        yield
    finally:
        _blocks_left.reset(token)


def _import_in_another_process(name: str) -> None:
    """Fill the cache. The process may outlive this one, so that short scripts get a cache too."""
    if not sys.executable or getattr(sys, "frozen", False):  # it would start the application again
        return
    with suppress(OSError):
        subprocess.run(
            [sys.executable, "-c", f"import sys; sys.path[:] = sys.argv[1:]; import {name}"]
            + [str(folder) for folder in sys.path],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # out of the reach of Ctrl-C
            check=False,
        )


@contextmanager
def _inside_numba() -> Iterator[None]:
    _importing.add(threading.get_ident())
    try:
        yield
    finally:
        _importing.discard(threading.get_ident())


def _after_fork() -> None:
    """Keep a child to NumPy if it inherited Numba's locks from a thread that it does not have."""
    global _numba_is_usable
    _numba_is_usable = _numba_is_usable and not _importing


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
