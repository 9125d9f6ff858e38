"""A Dask collection as a graph of row partitions, on which further tasks can be run."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, Self
from uuid import uuid4
from warnings import catch_warnings, filterwarnings

import dask
import numpy as np
from dask.array import Array
from dask.base import get_scheduler

from rarebag._runtime.dask.alignment import STORE_IT
from rarebag._runtime.store import is_dask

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
    """The tasks that make a collection's partitions, optimised once for all passes over them."""

    def __init__(self, collection: Any, optimise: bool = True) -> None:
        parts = collection.to_delayed(optimize_graph=optimise)
        parts = parts.ravel() if isinstance(collection, Array) else parts
        self.graph = dict(parts[0].__dask_graph__())  # they all share it
        self.keys = [part.key for part in parts]
        self._get = get_scheduler(collections=[collection])
        self._vector_keys: list | None = None

    @classmethod
    def in_fixed_order(cls, X: Any, vectors: list) -> Self:
        """Return a shuffled frame's partitions, each sorted by content along with its vectors.

        Unoptimised, their graphs share the one shuffle.
        """
        table, *others = (cls(collection, optimise=False) for collection in (X, *vectors))
        ordered, rows, beside = map(new_name, ("ordered", "rows", "beside"))
        for other in others:
            table.graph |= other.graph
        for i, keys in enumerate(zip(table.keys, *(other.keys for other in others), strict=True)):
            table.graph[ordered, i] = (_by_content, *keys)
            table.graph[rows, i] = (itemgetter(0), (ordered, i))
            table.graph[beside, i] = (itemgetter(1), (ordered, i))
        table.keys, table._vector_keys = (
            [(name, i) for i in range(len(table.keys))] for name in (rows, beside)
        )
        return table

    def compute(self, tasks: dict, keys: list) -> list:
        """Run tasks that depend on the partitions, on the user's scheduler."""
        with catch_warnings():
            # Per-row vectors travel in the graph on purpose: scattered data dies with its worker.
            filterwarnings("ignore", "Sending large graph")
            return list(self._get(self.graph | tasks, keys))

    def map(self, function: Callable, with_vectors: bool = False) -> list:
        """Return ``function(partition)`` for each; `with_vectors` adds any sorted along."""
        name, inputs = new_name("read"), [self.keys]
        if with_vectors and self._vector_keys:
            inputs.append(self._vector_keys)
        tasks = {(name, i): (function, *keys) for i, keys in enumerate(zip(*inputs, strict=True))}
        return self.compute(tasks, list(tasks))

    def batch_bytes(self) -> int:
        """Return how many bytes of rows may be gathered for members at one time."""
        if chosen := dask.config.get("rarebag.batch-bytes", None):
            return dask.utils.parse_bytes(chosen)
        client: Any = getattr(self._get, "__self__", None)
        if not hasattr(client, "scheduler_info"):
            return _BYTES_WITHOUT_CLUSTER
        # This lists the first few workers only.
        limits = [worker["memory_limit"] for worker in client.scheduler_info()["workers"].values()]
        if not (limits and all(limits)):
            return _BYTES_WITHOUT_CLUSTER
        return int(_SHARE_OF_CLUSTER * min(limits) * len(client.nthreads()))


def gather_vector(values: Any, name: str) -> Any:
    """Return a Dask vector in this process's memory, and anything else as it is."""
    if not is_dask(values):
        return values
    if (values := by_rows(values, name)).shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} should be a 1d array, but it has {values.shape[1]} columns.")
    # `compute` would join the partitions on one worker.
    partitions = Partitions(values)
    return join_vector(partitions.compute({}, partitions.keys))


def join_vector(parts: Any) -> Any:
    """Join the partitions of a vector."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if not hasattr(parts[0], "iloc"):
        return np.ma.concatenate(parts) if np.ma.isMaskedArray(parts[0]) else np.concatenate(parts)
    import pandas as pd

    return pd.concat(parts)


def _by_content(partition: Any, *vectors: Any) -> tuple[Any, list]:
    from pandas.util import hash_pandas_object

    if not all(vector.index.equals(partition.index) for vector in vectors):
        raise ValueError(f"X and its labels come from one shuffle, but hold other rows. {STORE_IT}")
    keys = [hash_pandas_object(part, index=False).to_numpy() for part in (*vectors, partition)]
    order = np.lexsort(keys)
    return partition.iloc[order], [vector.iloc[order] for vector in vectors]


def new_name(purpose: str) -> str:
    """Return a name for a group of tasks that no other fit uses."""
    return f"rarebag-{purpose}-{uuid4().hex}"
