"""Turn a user's table into times, values and keys, in the order of time."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import Any, NamedTuple, Self

import numpy as np

from rarebag._data import Matrix, Schema, column_of
from rarebag._data.column import NUMBER
from rarebag._data.labels import read_labels
from rarebag._data.matrix import CastMatrix, ColumnMatrix
from rarebag._data.records import as_records, check_keys
from rarebag._data.vectors import open_vector, read_vector
from rarebag._features.frames import raw_columns
from rarebag._features.history.keys import Keys, keys_of_columns, keys_of_row

OWNER = "History"


class Rows(NamedTuple):
    """A table's rows, oldest first."""

    times: np.ndarray
    values: np.ndarray
    keys: list[Keys]
    order: np.ndarray | slice  # their positions in the table

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return some of the rows. `order` is left as it is."""
        keys = [each.take(rows) for each in self.keys]
        return self._replace(times=self.times[rows], values=self.values[rows], keys=keys)


@dataclass(frozen=True, eq=False)
class Columns:
    """The positions of the columns that a History uses. The schema reads the time and values."""

    schema: Schema
    time: int
    keys: list[list[int]]
    values: list[int]

    @property
    def is_date(self) -> bool:
        """Whether times are dates in seconds, as opposed to plain numbers."""
        return self.schema.kinds[self.time] != NUMBER

    @cached_property
    def without_values(self) -> Self:
        """The columns that say which row a label belongs to."""
        unread = [j for j in range(self.schema.n_features) if j != self.time]
        return replace(self, schema=replace(self.schema, unread=unread), values=[])

    @cached_property
    def _key_names(self) -> list[list]:
        return [list(map(self.schema.label, key)) for key in self.keys]

    def read(self, X: Any) -> Rows:
        """Read a later table, or dicts."""
        records = as_records(X)
        if not records or len(records) > 1:
            return self.rows_of(X, self.schema.read(X, OWNER))
        numbers, row = self.schema.read(X, OWNER)[:][0], records[0]
        if not isfinite(numbers[self.time]):
            self._refuse_times(numbers[[self.time]])
        keys = []
        for names in self._key_names:
            keys.append(key := keys_of_row(map(row.get, names)))
            if not key.names:
                check_keys(records, self.schema.headers, set(names))
        times = numbers[self.time : self.time + 1]
        return Rows(times, numbers.take(self.values)[None], keys, slice(None))

    def rows_of(self, X: Any, matrix: Matrix) -> Rows:
        """Return the rows of a table whose time and values the schema has read into `matrix`."""
        times = np.array(numbers_in(matrix, self.time), np.float64)
        if not np.isfinite(times).all():
            self._refuse_times(times)
        values = np.empty((len(times), len(self.values)))
        for i, j in enumerate(self.values):
            values[:, i] = numbers_in(matrix, j)
        keys = [keys_of_columns(raw_columns(X, self.schema, key)) for key in self.keys]
        if (times[1:] >= times[:-1]).all():
            return Rows(times, values, keys, slice(None))
        order = np.argsort(times, kind="stable")
        return Rows(times, values, keys, order).take(order)

    def _refuse_times(self, times: np.ndarray) -> None:
        missing = np.flatnonzero(~np.isfinite(times))
        raise ValueError(
            f"The time column {self.schema.label(self.time)!r} is missing in {len(missing):,} "
            f"row(s), first at position {missing[0]}. Drop those rows or fill it in."
        )


def numbers_in(matrix: Matrix, j: int) -> np.ndarray:
    """Return one column of what a schema has read."""
    if isinstance(matrix, ColumnMatrix):
        return matrix.columns[j]
    return column_of(matrix.array if isinstance(matrix, CastMatrix) else matrix, j)


def known_labels(y: Any, n_rows: int) -> tuple[np.ndarray, list, np.ndarray]:
    """Mark the rows that have a label, and return the labels' classes and their codes."""
    if y is None:
        raise ValueError(
            "History with a label_delay requires y to be passed, but the target y is None. Use "
            "NaN or None for each label that is not known yet."
        )
    column = read_vector(open_vector(y, "y", n_rows), "y")
    is_known = ~column.missing()
    if not is_known.any():
        return is_known, [], np.zeros(0, np.uint8)
    labels = column.values[is_known]
    classes, codes = read_labels(labels if column.levels is None else column.levels[labels])
    return is_known, classes.tolist(), codes
