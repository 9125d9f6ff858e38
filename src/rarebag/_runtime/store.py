"""What a fit may do with a table's rows, wherever they are kept."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse, vstack

from rarebag._data.matrix import CastMatrix, ColumnMatrix, Matrix, column_of


class Data(NamedTuple):
    """Rows to learn from. `y` is True for events."""

    X: Any
    y: NDArray
    weight: NDArray
    fold: Any = None
    groups: Any = None
    start: Any = None  # each row's log-odds before training, where they are not zero

    def plus(self, scores: NDArray | float) -> Self:
        """Return the rows with these scores added to their start."""
        return self._replace(start=scores if self.start is None else self.start + scores)

    def where(self, keep: NDArray) -> Self:
        """Return some of the rows."""
        kept: list = [None if values is None else values[keep] for values in self]
        return type(self)(*kept)


class RowStore(Protocol):
    """The only way in which a fit touches the rows of X."""

    @property
    def row_values(self) -> float:
        """The values that a row holds, on average."""

    def mapped(self, function: Callable) -> "RowStore":
        """Return the store of ``function(matrix)``, which has the same rows and other columns."""

    def threads_each(self, n_rows: float, count: int) -> int:
        """Return the threads that each of `count` jobs on so many rows may use."""

    def take(self, rows: NDArray) -> Any:
        """Return the given sorted rows, or a handle that stands for them in `run`."""

    def run(self, function: Callable, jobs: Iterable[tuple], count: int, threads: int = 1) -> list:
        """Return ``function(*job)`` for each of `count` jobs that use so many threads each."""

    def scan(self, function: Callable, *vectors: NDArray, rows: NDArray | None = None) -> list:
        """Return ``function(block, *its part of each vector)`` for consecutive blocks.

        The blocks cover the sorted `rows`, or else the whole table.
        """


@dataclass
class RepeatedStore:
    """A store whose row i is row ``origin[i]`` of another."""

    store: RowStore
    origin: NDArray

    @property
    def row_values(self) -> float:
        return self.store.row_values

    def mapped(self, function: Callable) -> RowStore:
        return RepeatedStore(self.store.mapped(function), self.origin)

    def threads_each(self, n_rows: float, count: int) -> int:
        return self.store.threads_each(n_rows, count)

    def take(self, rows: NDArray) -> Any:
        return self.store.take(self.origin[rows])

    def run(self, function: Callable, jobs: Iterable[tuple], count: int, threads: int = 1) -> list:
        return self.store.run(function, jobs, count, threads)

    def scan(self, function: Callable, *vectors: NDArray, rows: NDArray | None = None) -> list:
        rows = self.origin if rows is None else self.origin[rows]
        return self.store.scan(function, *vectors, rows=rows)


def fetch(store: RowStore, rows: NDArray) -> Any:
    """Return the given sorted rows in this process's memory."""
    return store.run(_unchanged, [(store.take(rows),)], 1)[0]


def with_columns(store: RowStore, columns: list[int]) -> RowStore:
    """Return the store of some columns, whose scans spare the others."""
    return store.mapped(partial(_some_columns, columns))


def fetch_column(store: RowStore, j: int) -> NDArray:
    """Return one whole column in this process's memory."""
    return np.concatenate(with_columns(store, [j]).scan(_unchanged)).ravel()


def _some_columns(columns: list[int], matrix: Matrix) -> Matrix:
    if isinstance(matrix, ColumnMatrix):
        return ColumnMatrix([matrix.columns[j] for j in columns])
    array = matrix.array if isinstance(matrix, CastMatrix) else matrix
    return ColumnMatrix([column_of(array, j) for j in columns])


def _unchanged(block: Any) -> Any:
    return block


def is_dask(X: Any) -> bool:
    """Return whether X is a Dask collection, without importing Dask."""
    # xarray has the method too, also where it wraps NumPy, and converts as any array does.
    return hasattr(type(X), "__dask_graph__") and type(X).__module__.startswith("dask")


def in_memory(vector: Any) -> Any:
    """Return a Dask vector's values, and anything else as it is."""
    return vector.compute() if is_dask(vector) else vector


def stack_rows(blocks: Sequence) -> Any:
    """Join dense or sparse blocks of rows."""
    if len(blocks) == 1:
        return blocks[0]
    return vstack(blocks, "csr") if issparse(blocks[0]) else np.concatenate(blocks)
