"""Load the compiled kernels once they pay, without making a small request wait for them."""

import importlib
import os
import threading
from contextlib import suppress
from types import ModuleType


class Kernels:
    """A module that takes seconds to compile, or a good part of one to load from its cache."""

    def __init__(self, name: str, patience: float) -> None:
        self.name, self.patience = name, patience
        self.ready: ModuleType | None = None
        self._loader: threading.Thread | None = None
        self._lock = threading.Lock()
        if hasattr(os, "register_at_fork"):  # a child would inherit the compiler's locks for ever
            os.register_at_fork(before=self._join)

    def get(self, work: float, can_wait: bool) -> ModuleType | None:
        """Return the module, or None if the caller is to do these seconds of work without it."""
        if self.ready is None:
            self.patience -= work
            if self.patience < 0 and can_wait:
                self._load()
            elif self.patience < 0 and self._lock.acquire(blocking=False):
                # No daemon: a script that ends first still leaves a full cache for the next one.
                self._loader = threading.Thread(target=self._load_quietly, name="rarebag compiler")
                self._loader.start()
        return self.ready

    def _load(self) -> None:
        self.ready = importlib.import_module(self.name)

    def _load_quietly(self) -> None:
        with suppress(RuntimeError):  # the interpreter is shutting down
            self._load()

    def _join(self) -> None:
        if self._loader is not None and self._loader is not threading.current_thread():
            self._loader.join()
