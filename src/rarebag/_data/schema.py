"""What a model remembers of its training table, in order to read later tables the same way."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from rarebag._data.categories import Encoder, choose, count_levels, pool_levels
from rarebag._data.column import MISSING, NUMBER, TEXT, Column, blank
from rarebag._data.libraries import read_column
from rarebag._data.matrix import ColumnMatrix, Matrix
from rarebag._data.sources import (
    Source,
    as_matrix,
    listed,
    match_headers,
    open_table,
    take_columns,
)

_MODEL = "BalancedBaggingCorrected"
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns of a training table.

    Attributes
    ----------
    names : list of str or None
        The column names, if all of them are strings.
    n_features : int
        The number of columns.
    kinds : list of str
        What each column holds: numbers, text, dates and so on.
    categories : dict of int to ndarray
        For each category column, its sorted values (at least one). A code is a position in them.
    headers : list of str or None
        A frame's column labels as text, whatever their type. Later frames are matched on these.
    counts : dict of int to ndarray
        How often each category occurred. `merge` needs these, and they are not saved.
    """

    names: list[str] | None
    n_features: int
    kinds: list[str]
    categories: dict[int, np.ndarray] = field(default_factory=dict)
    headers: list[str] | None = None
    counts: dict[int, np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def of_columns(cls, X: Any) -> Self:
        """Note the names and width of a table, for `align`, without reading its values."""
        return cls._outline(open_table(X))

    @classmethod
    def _outline(cls, source: Source) -> Self:
        headers, width = source.headers(), source.shape[1]
        named = all(isinstance(label, str) for label in source.labels or ())
        return cls(headers if named else None, width, [NUMBER] * width, headers=headers)

    @classmethod
    def learn(cls, X: Any, *, keep_rare: bool = False) -> tuple[Self, Matrix]:
        """Read a training table, and return its schema and its values.

        `keep_rare` gives every value of an identifier column a code and lifts the limit on
        categories. It is for the partitions of one table: `merge` then applies both rules.
        """
        source = open_table(X)
        schema = cls._outline(source)
        if not isinstance(source.data, list):
            return schema, as_matrix(source.data)
        columns = []
        for j, native in enumerate(source.data):
            try:
                column = read_column(native)
                schema.kinds[j] = MISSING if column.is_blank() else column.kind
                if column.levels is not None:
                    schema._set_categories(j, *count_levels(column), keep_rare)
                if j in schema.categories:
                    columns.append(Encoder(schema.categories[j])(column))
                else:
                    columns.append(schema._numbers(j, column))
            except (TypeError, ValueError) as error:
                raise schema._blame(j, error) from None
        return schema, ColumnMatrix(columns)

    @classmethod
    def merge(cls, schemas: Sequence[Self], *, keep_rare: bool = False) -> Self:
        """Combine the schemas of one table's partitions, each learned with `keep_rare=True`."""
        first = schemas[0]
        if any((s.headers, s.n_features) != (first.headers, first.n_features) for s in schemas):
            raise ValueError("The partitions of X must have the same columns, in the same order.")
        merged = replace(first, kinds=[MISSING] * first.n_features, categories={}, counts={})
        for j in range(first.n_features):
            filled = [s for s in schemas if s.kinds[j] != MISSING]
            try:
                if len(types := {s._describe(j) for s in filled}) > 1:
                    raise ValueError(
                        f"holds {' in some partitions and '.join(sorted(types))} in others. "
                        "Convert it to one type."
                    )
                if filled:
                    merged.kinds[j] = filled[0].kinds[j]
                if filled and j in filled[0].categories:
                    parts = [(s.categories[j], s.counts[j]) for s in filled]
                    merged._set_categories(j, *pool_levels(parts), keep_rare)
            except ValueError as error:
                raise merged._blame(j, error) from None
        return merged

    def read(self, X: Any, owner: str = _MODEL) -> Matrix:
        """Read a table as the training table was read. Messages call the model `owner`."""
        if (
            type(X) is np.ndarray
            and X.shape[1:] == self._plain_row_shape
            and X.dtype in _FLOATS
            and len(X)
        ):
            return X
        source = open_table(X)
        data, order = source.data, self._match(source, owner)
        if not isinstance(data, list):
            if self._all_numbers:
                return as_matrix(data if order is None else data[:, order])
            self._refuse_codes(data)
            data = list(data.T)
        columns = []
        for j, native in enumerate(data if order is None else [data[i] for i in order]):
            try:
                columns.append(self._convert(j, native))
            except (TypeError, ValueError) as error:
                raise self._blame(j, error) from None
        return ColumnMatrix(columns)

    def align(self, X: Any, owner: str = _MODEL) -> Any:
        """Return the user's own table, with its columns checked and in the training order."""
        return take_columns(X, self._match(open_table(X), owner))

    def feature_names(self) -> np.ndarray:
        """Return the names as scikit-learn's ``feature_names_in_``, which is absent without any."""
        if self.names is None:
            raise AttributeError("The model was fitted without column names.")
        return np.asarray(self.names, dtype=object)

    def to_state(self) -> dict[str, Any]:
        """Return the saved form, made of builtins and numeric arrays."""
        return {
            "names": self.names,
            "headers": self.headers,
            "kinds": self.kinds,
            "categories": [
                [j, levels.tolist() if levels.dtype == object else levels]
                for j, levels in self.categories.items()
            ],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a schema from `to_state`."""
        kinds = state["kinds"]
        categories = {
            j: np.asarray(levels, object if kinds[j] == TEXT else None)
            for j, levels in state["categories"]
        }
        return cls(state["names"], len(kinds), kinds, categories, state["headers"])

    @cached_property
    def _encoders(self) -> dict[int, Encoder]:
        return {j: Encoder(levels) for j, levels in self.categories.items()}

    @cached_property
    def _all_numbers(self) -> bool:
        return not self.categories and set(self.kinds) <= {NUMBER, MISSING}

    @cached_property
    def _plain_row_shape(self) -> tuple[int] | None:
        """The shape of a row, if a float array needs neither conversion nor warning."""
        return (self.n_features,) if self._all_numbers and self.names is None else None

    def _set_categories(
        self, j: int, levels: np.ndarray, counts: np.ndarray, keep_rare: bool
    ) -> None:
        levels, counts = choose(levels, counts, keep_rare)
        if len(levels):
            self.categories[j], self.counts[j] = levels, counts
        else:
            self.kinds[j] = MISSING

    def _convert(self, j: int, native: Any) -> np.ndarray:
        column, kind = read_column(native), self.kinds[j]
        if column.kind != kind and kind != MISSING:
            if column.is_blank():
                return blank(len(native)).values
            raise ValueError(
                f"holds {column.kind}, but held {self._describe(j)} in fit. "
                "Convert it to the type that it had then."
            )
        return self._encoders[j](column) if j in self.categories else self._numbers(j, column)

    def _numbers(self, j: int, column: Column) -> np.ndarray:
        return (blank(len(column.values)) if self.kinds[j] == MISSING else column).numbers()

    def _refuse_codes(self, array: Any) -> None:
        """Raise where the numbers in an array could be either categories or their codes."""
        if issparse(array) or NUMBER in (self.kinds[j] for j in self.categories):
            special = [
                self._label(j)
                for j, kind in enumerate(self.kinds)
                if j in self.categories or kind not in (NUMBER, MISSING)
            ]
            raise ValueError(
                f"X is a numeric array, but columns {listed(special)} held categories or dates in "
                "fit. Pass a data frame with the original values, not their codes."
            )

    def _match(self, source: Source, owner: str) -> list[int] | None:
        """Check the columns, and return their positions unless they are already in order."""
        headers = source.headers()
        if headers is not None and self.headers is not None:
            return None if headers == self.headers else match_headers(self.headers, headers)
        if source.shape[1] != self.n_features:
            raise ValueError(
                f"X has {source.shape[1]} features, but {owner} is expecting {self.n_features} "
                "features as input."
            )
        if self.names is not None:
            message = f"X does not have valid feature names, but {owner} was fitted with"
            warnings.warn(f"{message} feature names", UserWarning, stacklevel=4)
        elif source.labels is not None and isinstance(source.labels[0], str):
            message = f"X has feature names, but {owner} was fitted without"
            warnings.warn(f"{message} feature names", UserWarning, stacklevel=4)
        return None

    def _label(self, j: int) -> str | int:
        return j if self.headers is None else self.headers[j]

    def _describe(self, j: int) -> str:
        kind = self.kinds[j]
        return f"{kind} as categories" if j in self.categories and kind != TEXT else kind

    def _blame(self, j: int, error: Exception) -> Exception:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        return kind(f"Column {self._label(j)!r} {error}")
