"""How many threads work may use, and the settings that they must be handed."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from threading import Lock
from typing import Any

import joblib
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)
_blas_lock = Lock()
_blas_limits: list = []  # the one limit, once for each fit or job that needs it


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS, which rounds differently with each thread count.

    The limit is the whole process's, so of fits that overlap, the last to end lifts it.
    """
    with _blas_lock:
        _blas_limits.append(
            _blas_limits[0] if _blas_limits else _thread_pools().limit(limits=1, user_api="blas")
        )
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


def for_worker(function: Callable) -> Callable:
    """Bind what a worker does not inherit: the BLAS limit and scikit-learn's settings."""
    return partial(_with_settings, get_config(), function)


def _with_settings(config: dict[str, Any], function: Callable, *arguments: Any) -> Any:
    with one_blas_thread(), config_context(**config):
        return function(*arguments)


def count_threads(n_jobs: int | None) -> int:
    """Return how many threads `n_jobs` allows on this machine."""
    with joblib.parallel_config(backend="threading", n_jobs=(workers := count_workers(n_jobs))):
        return joblib.effective_n_jobs(workers)


def count_workers(n_jobs: int | None) -> int:
    """Return the `n_jobs` to hand to joblib."""
    backend, configured = joblib.parallel.get_active_backend()
    n_jobs = n_jobs or configured or 1
    if n_jobs < 0 and backend.nesting_level:
        # Inside another parallel loop, "all cores" means the share that joblib gave this worker.
        return int(os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0])
    return n_jobs
