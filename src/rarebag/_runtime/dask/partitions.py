"""A Dask collection as a graph of row partitions, on which further tasks can be run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from operator import itemgetter
from typing import Any
from uuid import uuid4
from warnings import catch_warnings, filterwarnings

import dask
import numpy as np
from dask.array import Array
from dask.base import get_scheduler
from dask.optimization import cull
from dask.sizeof import sizeof

from rarebag._runtime.dask.graphs import Graph

STORE_IT = (
    "Persist the frame, or write it with to_parquet and read it back, and then take its columns."
)
_SHARE_OF_CLUSTER = 0.2  # stacking the rows copies them, and so does the learner
_BYTES_WITHOUT_CLUSTER = 2**30


def by_rows(collection: Any, name: str) -> Any:
    """Return the collection with each partition holding whole rows."""
    if not isinstance(getattr(collection, "ndim", None), int):  # a Delayed has every attribute
        raise TypeError(
            f"{name} is a Dask {type(collection).__name__}. Pass a Dask DataFrame or array."
        )
    if isinstance(collection, Array) and collection.ndim == 2:
        return collection.rechunk({1: -1})
    return collection


def as_row_partitions(X: Any) -> Any:
    """Return a Dask table in partitions of whole rows, or raise if it is not a table."""
    if (X := by_rows(X, "X")).ndim != 2:
        raise ValueError(f"X must have two dimensions, rows and columns, but it has {X.ndim}.")
    return X


class Partitions:
    """The tasks that make a table's partitions, and those of the vectors that go with it."""

    def __init__(self, table: Graph, vectors: Sequence[Graph] = ()) -> None:
        graphs = [table, *vectors]
        if all(graph.is_partitionwise for graph in graphs):
            graphs = _reading_least(graphs)
        self.tasks = {key: task for graph in graphs for key, task in graph.tasks.items()}
        self.keys, *self.vector_keys = (list(graph.keys) for graph in graphs)
        self._get = get_scheduler(collections=[table.collection])

    def sort_by_content(self) -> None:
        """Give shuffled partitions, and their vectors, an order that is the same in every pass."""
        ordered, columns = new_name("ordered"), [self.keys, *self.vector_keys]
        for i, inputs in enumerate(zip(*columns, strict=True)):
            self.tasks[ordered, i] = (_by_content, *inputs)
        for place, keys in enumerate(columns):
            name = new_name("column")
            for i in range(len(keys)):
                keys[i] = (name, i)
                self.tasks[name, i] = (itemgetter(place), (ordered, i))

    def compute(self, tasks: dict, keys: list, **options: Any) -> list:
        """Run tasks that depend on the partitions, on the user's scheduler."""
        needed, _ = cull(self.tasks | tasks, keys)
        with catch_warnings():
            # Per-row vectors travel in the graph on purpose: scattered data dies with its worker.
            filterwarnings("ignore", "Sending large graph")
            return list(self._get(needed, keys, **options))

    def map(self, function: Callable) -> list:
        """Return ``function(partition)`` for each partition."""
        tasks = self._each(function)
        return self.compute(tasks, list(tasks))

    def in_order(self) -> Iterator:
        """Yield the partitions that have rows, computing each when it is asked for."""
        for key in self.keys:
            if (partition := self.compute({}, [key])[0]).shape[0]:
                yield partition

    def first_pass(self, function: Callable, keep: bool) -> tuple[list, list]:
        """Return ``function(partition)`` for each, and the vectors' pieces, from one computation.

        With `keep`, partitions that fit in their share of the memory stay there for later passes.
        """
        limit = self.batch_bytes() / len(self.keys) if keep else 0
        results, fits = self._each(function), self._each(partial(_fits, limit))
        name = new_name("kept")
        copies = {(name, i): (_if_true, fit, self.keys[i]) for i, fit in enumerate(fits)}
        tasks = results | fits | copies
        keys = [list(results), list(fits), self.vector_keys, list(copies)]
        if (client := self._client) is None:
            *found, kept = self.compute(tasks, keys)
            kept = map(constant, kept)
        else:  # the scheduler remembers how to make again what a dead worker held
            *futures, kept = self.compute(tasks, keys, sync=False)
            found = client.gather(futures)
        outputs, is_kept, pieces = found
        for i, (key, task) in enumerate(zip(copies, kept, strict=True)):
            if is_kept[i]:
                self.keys[i], self.tasks[key] = key, task
        return list(outputs), list(map(list, pieces))

    def batch_bytes(self) -> int:
        """Return how many bytes of rows may be gathered for members, and how many may be kept."""
        if chosen := dask.config.get("rarebag.batch-bytes", None):
            return dask.utils.parse_bytes(chosen)
        if (client := self._client) is None:
            return _BYTES_WITHOUT_CLUSTER
        # This lists the first few workers only.
        limits = [worker["memory_limit"] for worker in client.scheduler_info()["workers"].values()]
        if not (limits and all(limits)):
            return _BYTES_WITHOUT_CLUSTER
        return int(_SHARE_OF_CLUSTER * min(limits) * len(client.nthreads()))

    @property
    def _client(self) -> Any:
        owner = getattr(self._get, "__self__", None)
        return owner if hasattr(owner, "scheduler_info") else None

    def _each(self, function: Callable) -> dict:
        name = new_name("read")
        return {(name, i): (function, key) for i, key in enumerate(self.keys)}


def _reading_least(graphs: list[Graph]) -> list[Graph]:
    """Push selections into the reading of files, if that leaves out a column or a partition.

    Otherwise it would only make the table and each vector read the same files by themselves.
    """
    if any(graph.is_array for graph in graphs):
        return [g if g.is_array else Graph(g.collection.simplify()) for g in graphs]
    simple = [Graph(graph.collection.simplify()) for graph in graphs]
    is_less = _columns_read(simple) < _columns_read(graphs)
    return simple if is_less or len(simple[0].keys) < len(graphs[0].keys) else graphs


def _columns_read(graphs: list[Graph]) -> int:
    names: set = set()
    for graph in graphs:
        for step in graph.collection.expr.walk():
            with suppress(NotImplementedError):  # delayed objects have no columns to leave out
                names.update([] if step.dependencies() else step.columns)
    return len(names)


def as_vector(values: Any, name: str) -> Any:
    """Return a Dask vector in partitions of whole rows, or raise if it has several columns."""
    if (values := by_rows(values, name)).shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} should be a 1d array, but it has {values.shape[1]} columns.")
    return values


def join_vector(parts: Any) -> Any:
    """Join the partitions of a vector."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if not hasattr(parts[0], "iloc"):
        return np.ma.concatenate(parts) if np.ma.isMaskedArray(parts[0]) else np.concatenate(parts)
    import pandas as pd

    return pd.concat(parts)


def _by_content(partition: Any, *vectors: Any) -> list:
    from pandas.util import hash_pandas_object

    if not all(vector.index.equals(partition.index) for vector in vectors):
        raise ValueError(f"X and its labels come from one shuffle, but hold other rows. {STORE_IT}")
    keys = [hash_pandas_object(part, index=False).to_numpy() for part in (*vectors, partition)]
    order = np.lexsort(keys)
    return [part.iloc[order] for part in (partition, *vectors)]


def _fits(limit: float, partition: Any) -> bool:
    return sizeof(partition) <= limit


def _if_true(condition: bool, value: Any) -> Any:
    return value if condition else None


def constant(value: Any) -> tuple:
    """Return a task for a value, which then reaches each worker once and not with every task."""
    return (partial(itemgetter(0), [value]),)


def new_name(purpose: str) -> str:
    """Return a name for a group of tasks that no other fit uses."""
    return f"rarebag-{purpose}-{uuid4().hex}"
