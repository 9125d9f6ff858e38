"""Where the work on a table's rows is done, and its form for rows in memory."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse, vstack

from rarebag._data import take_rows
from rarebag._runtime.threads import count_threads, count_workers, for_worker

_FEWEST_ROWS, _MOST_VALUES = 2048, 2**20  # in a block


class Data(NamedTuple):
    """Rows to learn from. `y` is True for the second class."""

    X: Any
    y: NDArray
    weight: NDArray


class RowStore(Protocol):
    """All that a fit may do with the rows of X, wherever they are kept."""

    @property
    def n_threads(self) -> int:
        """The threads that the tasks of one `run` may share out."""

    @property
    def row_values(self) -> float:
        """The values that a row holds, on average."""

    def take(self, rows: NDArray) -> Any:
        """Return the given sorted rows, or a handle that stands for them in `run`."""

    def run(self, function: Callable, jobs: Iterable[tuple], count: int = 1) -> list:
        """Return ``function(*job)`` for each of `count` jobs, in order."""

    def scan(self, function: Callable, *vectors: NDArray, rows: NDArray | None = None) -> list:
        """Return ``function(block, *its part of each vector)`` for consecutive blocks.

        The blocks cover the sorted `rows`, or else the whole table.
        """


@dataclass
class MemoryStore:
    """A table in this process's memory."""

    X: Any
    n_jobs: int | None
    verbose: int = 0

    @property
    def n_threads(self) -> int:
        return count_threads(self.n_jobs)

    @property
    def row_values(self) -> float:
        n_rows, n_columns = self.X.shape
        return 1 + 2 * self.X.nnz / n_rows if issparse(self.X) else n_columns

    def take(self, rows: NDArray) -> Any:
        return take_rows(self.X, rows)

    def run(self, function: Callable, jobs: Iterable[tuple], count: int = 1) -> list:
        if count == 1:
            return [function(*job) for job in jobs]
        # scikit-learn's Parallel resets the warning filters in each task, and threads then race.
        parallel = joblib.Parallel(
            count_workers(self.n_jobs),
            prefer="threads",
            batch_size=1,
            pre_dispatch="n_jobs",  # each waiting job holds a copy of its rows
            return_as="generator" if self.verbose else "list",
        )
        task = joblib.delayed(for_worker(function))
        results = parallel(task(*job) for job in jobs)
        if self.verbose:
            from tqdm.auto import tqdm

            results = tqdm(results, total=count, desc="Fitting", unit="member")
        return list(results)

    def scan(self, function: Callable, *vectors: NDArray, rows: NDArray | None = None) -> list:
        n_rows = self.X.shape[0] if rows is None else len(rows)
        # The blocks depend on the table alone, so that sums over them are the same on any machine.
        count = math.ceil(
            max(min(n_rows / _FEWEST_ROWS, 8), n_rows * self.row_values / _MOST_VALUES)
        )
        step = math.ceil(n_rows / (count + count % 2)) if count > 1 else n_rows

        def on_block(start: int) -> Any:
            part = slice(start, min(start + step, n_rows))
            block = take_rows(self.X, part if rows is None else rows[part])
            return function(block, *(vector[part] for vector in vectors))

        if n_rows <= step:
            return [on_block(0)]
        # joblib polls for results every 10 ms, which is longer than most predictions take.
        with ThreadPoolExecutor(self.n_threads) as threads:
            return list(threads.map(for_worker(on_block), range(0, n_rows, step)))


def is_dask(X: Any) -> bool:
    """Return whether X is a Dask collection, without importing Dask."""
    return hasattr(type(X), "__dask_graph__")


def in_memory(vector: Any) -> Any:
    """Return a Dask vector's values, and anything else as it is."""
    return vector.compute() if is_dask(vector) else vector


def stack_rows(blocks: Sequence) -> Any:
    """Join dense or sparse blocks of rows."""
    if len(blocks) == 1:
        return blocks[0]
    return vstack(blocks, "csr") if issparse(blocks[0]) else np.concatenate(blocks)
