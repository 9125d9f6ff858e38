"""Columns that members see after the table's own: parts of the time, and numbers as categories."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._data.column import NUMBER
from rarebag._data.matrix import ColumnMatrix, Matrix
from rarebag._data.schema import Schema

HOUR, WEEKDAY, CATEGORY = "hour", "weekday", "category"
DAY = 86400.0
_THURSDAY = 3  # the weekday of 1 January 1970, with Monday as 0


@dataclass(frozen=True, eq=False)
class AddedColumn:
    """A category column that is computed from one of the table's."""

    source: int
    kind: str
    levels: NDArray  # sorted

    def __call__(self, values: NDArray) -> NDArray:
        """Return each value's code: NaN if it is missing, and one past the last if it is unseen."""
        if self.kind == CATEGORY:
            codes = np.searchsorted(self.levels[:-1], values)
            codes = np.where(self.levels[codes] == values, codes, len(self.levels))
            return np.where(np.isnan(values), np.nan, codes).astype(np.float32)
        steps = np.floor(values / 3600) if self.kind == HOUR else np.floor(values / DAY) + _THURSDAY
        # NumPy's own remainder of floats is several times slower.
        return (steps - len(self.levels) * np.floor(steps / len(self.levels))).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Expansion:
    """Appends columns to a table that has been read, and credits them back to their sources."""

    columns: list[AddedColumn] = field(default_factory=list)

    def __call__(self, matrix: Any) -> Matrix:
        if not self.columns:
            return matrix
        own = matrix.columns if isinstance(matrix, ColumnMatrix) else list(matrix[:].T)
        added = [column(own[column.source]) for column in self.columns]
        if isinstance(matrix, np.ndarray):
            return np.column_stack([matrix, *added])
        return ColumnMatrix([*own, *added])

    @cached_property
    def sources(self) -> list[int]:
        """The table's column behind each added one."""
        return [column.source for column in self.columns]

    def widen(self, schema: Schema) -> Schema:
        """Return the schema of the table with the added columns."""
        if not self.columns:
            return schema
        added = dict(enumerate(self.columns, schema.n_features))
        labels = schema.headers or [f"x{j}" for j in range(schema.n_features)]
        headers = [*labels, *(f"{labels[own.source]} ({own.kind})" for own in self.columns)]
        return replace(
            schema,
            names=schema.names and headers,
            headers=schema.headers and headers,
            n_features=len(headers),
            kinds=[*schema.kinds, *[NUMBER] * len(added)],
            categories=schema.categories | {j: own.levels for j, own in added.items()},
            gaps_apart=[*schema.gaps_apart, *(j for j in added if added[j].kind == CATEGORY)],
        )

    def credited(self, amounts: NDArray) -> NDArray:
        """Add the added columns' amounts, which end the last axis, to those of their sources."""
        if not self.columns:
            return amounts
        width = amounts.shape[-1] - len(self.columns)
        totals = amounts[..., :width].copy()
        for position, source in enumerate(self.sources, width):
            totals[..., source] += amounts[..., position]
        return totals
