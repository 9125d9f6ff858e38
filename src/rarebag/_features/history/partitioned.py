"""A log in a Dask frame.

Its partitions pass through this process one at a time. For each, the records of its keys are set
aside as they were before it, and from those a worker can make its features without the others.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
from dask.dataframe import DataFrame, from_delayed
from dask.dataframe.utils import make_meta
from dask.delayed import Delayed

from rarebag._data.vectors import open_vector
from rarebag._features.frames import with_columns
from rarebag._features.history.logbook import Logbook
from rarebag._features.history.reading import OWNER, Columns, Rows
from rarebag._runtime.dask import score_labelled
from rarebag._runtime.dask.graphs import Graph
from rarebag._runtime.dask.partitions import STORE_IT, Partitions, constant, new_name


class PartitionedLog:
    """A Dask frame and its labels, if they are needed."""

    def __init__(self, X: Any, y: Any = None) -> None:
        if not isinstance(X, DataFrame):
            raise TypeError(f"History takes a Dask DataFrame, but X is a {type(X).__name__}.")
        graph = Graph(X)
        if graph.shuffles:
            raise ValueError(
                "X comes from a sort, merge or other shuffle, which History would repeat for "
                f"each partition. {STORE_IT}"
            )
        self._frame, self._partitions = X, Partitions(graph)
        self._labels = None
        if y is not None:
            sizes, (labels,) = score_labelled(lambda part: np.array([len(part)]), X, (y,))
            self._labels = open_vector(labels, "y", int(sizes.sum()))
        self._number = 0  # of the partition that was yielded last
        self._tasks: dict[int, tuple] = {}

    def first_table(self) -> Any:
        """Return the first partition that has rows."""
        if (table := next(self._partitions.in_order(), None)) is None:
            raise ValueError("X has no rows.")
        return table

    def parts(self, columns: Columns, *, in_order: bool = True) -> Iterator[tuple[Rows, Any]]:
        """Yield the rows and the labels of each partition that has any."""
        end, latest = 0, -inf
        for number, key in enumerate(self._partitions.keys):
            if not len(table := self._partitions.compute({}, [key])[0]):
                continue
            rows, start, end = columns.read(table), end, end + len(table)
            if in_order and rows.times[0] < latest:
                raise ValueError(
                    f"The partitions of X must be in the order of time, but partition "
                    f"{number} starts before an earlier one ends. Sort X, and persist it."
                )
            self._number, latest = number, rows.times[-1]
            yield rows, None if self._labels is None else self._labels[start:end]

    def set_aside(self, logbook: Logbook, rows: Rows, y: Any) -> None:
        """Keep what the partition that was yielded last needs, before it is recorded."""
        # Any warning is given here, when the partition is recorded, and not on a worker.
        before = replace(logbook.copy(rows.keys), longest_row_gap=inf, longest_label_gap=inf)
        self._tasks[self._number] = constant((before, y))

    def with_features(self, logbook: Logbook) -> DataFrame:
        """Return the lazy frame with the features of the partitions that were set aside."""
        headers, names = logbook.schema.headers or [], logbook.new_names
        meta = make_meta(self._frame).rename(columns=str)[headers]
        meta = with_columns(meta, names, np.empty((len(names), 0), np.float32))
        name, state = new_name("history"), new_name("past")
        tasks = dict(self._partitions.tasks)
        for i, key in enumerate(self._partitions.keys):
            if i in self._tasks:
                tasks[state, i], tasks[name, i] = self._tasks[i], (_described, key, (state, i))
            else:
                tasks[name, i] = constant(meta)
        parts = [Delayed((name, i), tasks) for i in range(len(self._partitions.keys))]
        is_kept = self._frame.known_divisions and len(parts) == self._frame.npartitions
        divisions = self._frame.divisions if is_kept else None
        return from_delayed(parts, meta, divisions, verify_meta=False)


def _described(table: Any, state: tuple[Logbook, Any]) -> Any:
    before, y = state
    logbook = before.copy()  # the task may run again
    table = logbook.schema.align(table, OWNER)
    rows = logbook.columns.read(table)
    if y is not None:
        logbook.add_labels(*logbook.read_labels(rows, y))
    return with_columns(table, logbook.new_names, logbook.features(rows))
