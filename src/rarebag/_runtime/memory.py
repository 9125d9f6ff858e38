"""Work on a table in this process's memory."""

import math
import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from threading import Lock, Thread
from typing import Any

import joblib
from joblib.externals.loky import ProcessPoolExecutor
from numpy.typing import NDArray
from scipy.sparse import issparse

from rarebag._data import take_rows
from rarebag._runtime.engines import blocks_to_come
from rarebag._runtime.threads import (
    count_threads,
    count_workers,
    for_worker,
    openmp_threads,
    runs_in_threads,
)

_FEWEST_ROWS, _FEWEST_VALUES, _MOST_VALUES = 2048, 2**15, 2**20  # in a block
_VALUES_PER_THREAD = 2_000_000  # with less work, starting a process costs more than it saves
_IDLE_SECONDS = 60


@dataclass
class MemoryStore:
    """Runs jobs through joblib, and scans in threads.

    LightGBM has one thread count for the whole process, and raising it can crash whoever else is
    using it. So a job that gets several threads runs in a process of its own.
    """

    X: Any
    n_jobs: int | None
    verbose: int = 0

    @property
    def row_values(self) -> float:
        n_rows, n_columns = self.X.shape
        return 1 + 2 * self.X.nnz / n_rows if issparse(self.X) else n_columns

    def mapped(self, function: Callable) -> "MemoryStore":
        return MemoryStore(function(self.X), self.n_jobs, self.verbose)

    def threads_each(self, n_rows: float, count: int) -> int:
        if multiprocessing.current_process().daemon:  # it may start no process
            return 1
        useful = int(n_rows * self.row_values / _VALUES_PER_THREAD)
        return max(1, min(count_threads(self.n_jobs) // count, useful))

    def take(self, rows: NDArray) -> Any:
        return take_rows(self.X, rows)

    def run(self, function: Callable, jobs: Iterable[tuple], count: int, threads: int = 1) -> list:
        if threads > 1:
            return _in_processes(for_worker(function), jobs, count)
        if count == 1:
            return [function(*job) for job in jobs]
        with _progress(count, self.verbose) as advance:
            if runs_in_threads():
                return self._in_threads(lambda job: (function(*job), advance())[0], jobs, count)
            # scikit-learn's Parallel would reset the warning filters in each task.
            parallel = joblib.Parallel(
                count_workers(self.n_jobs), batch_size=1, pre_dispatch="n_jobs"
            )
            task = joblib.delayed(for_worker(function))
            # Not every backend can yield results, so progress is counted as jobs are handed out.
            return parallel((advance(), task(*job))[1] for job in jobs)

    def scan(self, function: Callable, *vectors: NDArray, rows: NDArray | None = None) -> list:
        n_rows = self.X.shape[0] if rows is None else len(rows)
        # The blocks depend on the table alone, so that sums over them are the same on any machine.
        values = n_rows * self.row_values
        count = math.ceil(
            max(min(n_rows / _FEWEST_ROWS, values / _FEWEST_VALUES, 8), values / _MOST_VALUES)
        )
        step = math.ceil(n_rows / (count + count % 2)) if count > 1 else n_rows

        def on_block(start: int) -> Any:
            part = slice(start, min(start + step, n_rows))
            block = take_rows(self.X, part if rows is None else rows[part])
            # The blocks already run in threads.
            with openmp_threads(1), blocks_to_come((n_rows - part.stop) // step):
                return function(block, *(vector[part] for vector in vectors))

        if n_rows <= step:
            return [on_block(0)]
        starts = range(0, n_rows, step)
        return self._in_threads(on_block, starts, len(starts))

    def _in_threads(self, function: Callable, items: Iterable, count: int) -> list:
        """Map a function, drawing each item only when a thread is free, since it may hold rows.

        joblib's own threads are polled every 10 ms, which is longer than many jobs take.
        """
        numbered, lock, results = enumerate(items), Lock(), [None] * count
        failures: list[BaseException] = []

        @for_worker
        def work() -> None:
            try:
                while not failures:
                    with lock:
                        i, item = next(numbered, (None, None))
                    if i is None:
                        return
                    results[i] = function(item)
            except BaseException as error:
                failures.append(error)

        helpers = [Thread(target=work) for _ in range(min(count_threads(self.n_jobs), count) - 1)]
        for helper in helpers:
            helper.start()
        work()
        for helper in helpers:
            if not failures:
                helper.join()
        if failures:
            raise failures[0]
        return results


@contextmanager
def _progress(count: int, verbose: int) -> Iterator[Callable]:
    if not verbose:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=count, desc="Fitting", unit="member") as bar:
        yield bar.update


def _in_processes(function: Callable, jobs: Iterable[tuple], count: int) -> list:
    workers = _processes(os.getpid(), count)
    try:
        return [future.result() for future in [workers.submit(function, *job) for job in jobs]]
    except BaseException:
        _processes.cache_clear()
        workers.shutdown(kill_workers=True)
        raise


@cache
def _processes(parent: int, count: int) -> ProcessPoolExecutor:
    """Return the workers of this parent; a forked child cannot use those that it inherits."""
    return ProcessPoolExecutor(count, timeout=_IDLE_SECONDS)
