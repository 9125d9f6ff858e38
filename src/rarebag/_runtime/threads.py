"""How many threads work may use, and the limits that keep native libraries safe in them."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from threading import Lock
from typing import Any

import joblib
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

_blas_lock = Lock()
_blas_limits: list = []  # the one limit, once for each fit or job that needs it


def count_workers(n_jobs: int | None) -> int:
    """Return the `n_jobs` to hand to joblib."""
    backend, configured = joblib.parallel.get_active_backend()
    n_jobs = n_jobs or configured or 1
    if n_jobs < 0 and backend.nesting_level:
        # Inside another parallel loop, "all cores" means the share that joblib gave this worker.
        return int(os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0])
    return n_jobs


def count_threads(n_jobs: int | None) -> int:
    """Return how many threads `n_jobs` allows on this machine."""
    workers = count_workers(n_jobs)
    return workers if workers > 0 else max(_count_cores() + 1 + workers, 1)


def runs_in_threads() -> bool:
    """Tell whether joblib would use threads, as it does unless the user has said otherwise."""
    backend = joblib.parallel.get_active_backend(prefer="threads")[0]
    return type(backend) is joblib.parallel.ThreadingBackend


def for_worker(function: Callable) -> Callable:
    """Bind what a worker does not inherit: the BLAS limit and scikit-learn's settings."""
    return partial(_with_settings, get_config(), function)


def _with_settings(config: dict[str, Any], function: Callable, *arguments: Any) -> Any:
    with one_blas_thread(), config_context(**config):
        return function(*arguments)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS, which rounds differently with each thread count.

    Where the limit is the whole process's, the last of the fits that overlap lifts it.
    """
    shared, own = _blas_pools()
    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else shared.limit(limits=1))
        _let_go(shared)
    try:
        with own.limit(limits=1):
            yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()
                _let_go(shared)


def _let_go(pools: ThreadpoolController) -> None:
    """Let other threads change the limit: threadpoolctl reserves it until a context ends."""
    with pools.select(user_api=[]).limit():
        pass


@contextmanager
def openmp_threads(count: int) -> Iterator[None]:
    """With a count of 1, keep OpenMP to the calling thread, whatever a library asks for.

    LightGBM sizes buffers by a thread count that any thread can raise meanwhile, and OpenMP hangs
    in a forked child that wakes its parent's threads. Neither can happen to a team of one.
    """
    with ExitStack() as undo:
        for get, put, value in _openmp_settings() if count == 1 else ():
            undo.callback(put, get())
            put(value)
        yield


_count_cores = cache(joblib.cpu_count)  # it reads files, which takes longer than a small job
_pools = cache(ThreadpoolController)


@cache
def _blas_pools() -> tuple[ThreadpoolController, ThreadpoolController]:
    """Return the libraries whose limit is the process's, and those with one for each thread."""
    blas = _pools().select(user_api="blas")
    shared = blas.select(threading_layer="pthreads")
    own = [lib.filepath for lib in blas.lib_controllers if lib not in shared.lib_controllers]
    return shared, blas.select(filepath=own)


@cache
def _openmp_settings() -> list[tuple[Callable, Callable, int]]:
    """Return the getter, setter and value of each per-thread setting that forbids a team."""
    settings: list = []
    for pool in _pools().select(user_api="openmp").lib_controllers:
        library = ctypes.PyDLL(pool.filepath)  # these calls are too short to give up the GIL for
        settings.append((library.omp_get_max_threads, library.omp_set_num_threads, 1))
        if pool.prefix in ("libomp", "libiomp"):
            get, put = library.omp_get_max_active_levels, library.omp_set_max_active_levels
            settings.append((get, put, 0))
        else:  # GNU's runtime then caps a team at the count above
            settings.append((library.omp_get_dynamic, library.omp_set_dynamic, 1))
    return settings


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_blas_lock.acquire,
        after_in_parent=_blas_lock.release,
        after_in_child=_blas_lock.release,
    )
