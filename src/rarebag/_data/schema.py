"""What a model remembers of its training table, in order to read later tables the same way."""

import warnings
from collections.abc import Callable, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, Self, TypeVar

import numpy as np
from scipy.sparse import issparse

from rarebag._data.amounts import AmountSpelling
from rarebag._data.column import DATE, MISSING, NUMBER, TEXT, TIME, ZONED_DATE, blank
from rarebag._data.dates import DateSpelling
from rarebag._data.encoding import Encoder
from rarebag._data.matrix import ColumnMatrix, Matrix
from rarebag._data.readers import NUMBER_TYPES, Reader
from rarebag._data.records import as_records, check_keys, columns_of
from rarebag._data.sources import (
    Source,
    as_matrix,
    cells_of,
    listed,
    match_headers,
    open_table,
    take_columns,
)
from rarebag._data.text import Spelling

T = TypeVar("T")
_ROWS_FOR_THREADS = 50_000  # below this, a text column takes about as long as starting them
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
    gaps_apart : list of int
        The category columns that keep missing values apart. An unseen or one-off value then gets
        the code after the last category; elsewhere it counts as missing.
    lenient : bool
        Whether categories match in other spellings too.
    counts : dict of int to ndarray
        How often each category occurred, then the number of one-off rows. They are not saved.
    unread : list of int
        The columns that the model ignores. Later tables may lack them, or hold anything there.
    spellings : dict of int to Spelling
        How the columns of numbers or dates that came as text were written.
    synonyms : bool
        Whether category columns take "true" for 1, and a word such as "NA" for a missing value.
    repeated_numbers : dict of int to tuple of ndarray
        For whole numbers that came as text and repeat, their sorted values and their counts, laid
        out as in `counts`. They are not saved.
    free_text : list of int
        The columns of mostly one-off texts of several words. They are not saved.
    """

    names: list[str] | None
    n_features: int
    kinds: list[str]
    categories: dict[int, np.ndarray] = field(default_factory=dict)
    headers: list[str] | None = None
    gaps_apart: list[int] = field(default_factory=list)
    lenient: bool = True
    counts: dict[int, np.ndarray] = field(default_factory=dict, repr=False)
    unread: list[int] = field(default_factory=list)
    spellings: dict[int, Spelling] = field(default_factory=dict)
    synonyms: bool = True
    repeated_numbers: dict[int, tuple[np.ndarray, np.ndarray]] = field(
        default_factory=dict, repr=False
    )
    free_text: list[int] = field(default_factory=list)

    @classmethod
    def of_columns(cls, X: Any) -> Self:
        """Note the names and width of a table, for `align`, without reading its values."""
        return cls.outline(open_table(X))

    @classmethod
    def outline(cls, source: Source) -> Self:
        """Return the schema of a table with these columns, all holding numbers."""
        headers, width = source.headers(), source.shape[1]
        named = all(isinstance(label, str) for label in source.labels or ())
        return cls(headers if named else None, width, [NUMBER] * width, headers=headers)

    def read(self, X: Any, owner: str = _MODEL, *, threads: int = 1) -> Matrix:
        """Read a table as the training table was read. Messages call the model `owner`."""
        if (
            type(X) is np.ndarray
            and X.shape[1:] == self._plain_row_shape
            and X.dtype in _FLOATS
            and len(X)
        ):
            return X
        if records := as_records(X):
            check_keys(records, self.headers, self._needed)
            if len(records) == 1:
                return self._read_row(records[0])
            n_rows = len(records)
            columns = columns_of(records, [str(self.label(j)) for j in self.readers])
            data = dict(zip(self.readers, columns, strict=True))
        else:
            source = open_table(X)
            n_rows, order = source.shape[0], self._match(source, owner, self._optional)
            columns = source.data
            if not isinstance(columns, list):
                if self._all_numbers:
                    return as_matrix(columns if order is None else columns[:, order])
                self._refuse_codes(columns)
                columns = list(columns.T)
            data = {j: columns[j if order is None else order[j]] for j in self.readers}

        def read_column(j: int) -> np.ndarray:
            return self.readers[j].read(data[j]) if j in data else blank(n_rows).values

        threads = 1 if self._all_numbers and not self.spellings else threads
        return ColumnMatrix(self.map_columns(read_column, n_rows, threads))

    def _read_row(self, row: Mapping) -> np.ndarray:
        """Read one dict without building columns."""
        values: list[Any] = [np.nan] * self.n_features
        for j, name, is_number, read_one in self._row_plan:
            value = row.get(name)
            try:
                values[j] = value if is_number and type(value) in NUMBER_TYPES else read_one(value)
            except (TypeError, ValueError) as error:
                raise self._blame({j: error}) from None
        return np.array([values], np.float64)

    def map_columns(
        self, function: Callable[[int], T], n_rows: int = 0, threads: int = 1
    ) -> list[T]:
        """Call a function with each column's position. One error names every column that fails."""
        errors: dict[int, Exception] = {}

        def attempt(j: int) -> Any:
            try:
                return function(j)
            except (TypeError, ValueError) as error:
                errors[j] = error

        if threads > 1 and n_rows >= _ROWS_FOR_THREADS:
            with ThreadPoolExecutor(threads) as pool:
                results = list(pool.map(attempt, range(self.n_features)))
        else:
            results = list(map(attempt, range(self.n_features)))
        if errors:
            raise self._blame(errors)
        return results

    def align(self, X: Any, owner: str = _MODEL) -> Any:
        """Return the user's own table, with its columns checked and in the training order."""
        if records := as_records(X):
            import pandas as pd

            names = self.headers or []
            check_keys(records, self.headers, set(names))
            columns = zip(names, columns_of(records, names), strict=True)
            filled = {name: [np.nan if v is None else v for v in own] for name, own in columns}
            return pd.DataFrame(filled)
        return take_columns(X, self._match(open_table(X), owner))

    def original_values(self, X: Any, rows: np.ndarray, columns: np.ndarray) -> list:
        """Return some cells of a table as the user gave them, in Python's types."""
        if records := as_records(X):
            names = self.headers or []
            return [
                records[i].get(names[j])
                for i, j in zip(rows.tolist(), columns.tolist(), strict=True)
            ]
        source = open_table(X)
        headers = source.headers()
        if headers is not None and self.headers is not None:
            columns = np.array(match_headers(self.headers, headers, self._optional))[columns]
        return cells_of(source, rows, columns)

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
            "gaps_apart": self.gaps_apart,
            "lenient": self.lenient,
            "unread": self.unread,
            "synonyms": self.synonyms,
            "spellings": [[j, asdict(spelling)] for j, spelling in self.spellings.items()],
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
            j: np.array(levels, object if kinds[j] == TEXT else None)
            for j, levels in state["categories"]
        }
        return cls(
            state["names"],
            len(kinds),
            kinds,
            categories,
            headers=state["headers"],
            gaps_apart=state["gaps_apart"],
            lenient=state["lenient"],
            unread=state.get("unread", []),
            synonyms=state.get("synonyms", False),
            spellings={j: _spelling(**fields) for j, fields in state.get("spellings", [])},
        )

    @cached_property
    def readers(self) -> dict[int, Reader]:
        """The reader of each column that is not ignored."""
        return {j: self._reader(j) for j in range(self.n_features) if j not in self.ignored}

    def _reader(self, j: int) -> Reader:
        kind, encoder = self.kinds[j], None
        if (levels := self.categories.get(j)) is not None:
            unseen = len(levels) if j in self.gaps_apart else np.nan
            encoder = Encoder(levels, unseen, lenient=self.lenient, synonyms=self.synonyms)
        is_parsed = kind in (DATE, ZONED_DATE, TIME) or (kind == NUMBER and encoder is None)
        spelling = self.spellings.get(j) or (_spelling(kind) if is_parsed else None)
        return Reader(kind, spelling, encoder)

    @cached_property
    def ignored(self) -> frozenset[int]:
        """The columns whose values are never looked at."""
        return frozenset(self.unread) | {j for j, kind in enumerate(self.kinds) if kind == MISSING}

    @cached_property
    def _optional(self) -> frozenset[str]:
        return frozenset(self.headers[j] for j in self.ignored) if self.headers else frozenset()

    @cached_property
    def _all_numbers(self) -> bool:
        return not self.categories and set(self.kinds) <= {NUMBER, MISSING}

    @cached_property
    def _plain_row_shape(self) -> tuple[int] | None:
        """The shape of a row, if a float array needs neither conversion nor warning."""
        return (self.n_features,) if self._all_numbers and self.names is None else None

    @cached_property
    def _needed(self) -> frozenset[str]:
        return frozenset(self.headers or ()) - self._optional

    @cached_property
    def _row_plan(self) -> list[tuple[int, str | int, bool, Callable]]:
        return [
            (j, self.label(j), reader.holds_numbers, reader.read_one)
            for j, reader in self.readers.items()
        ]

    def _refuse_codes(self, array: Any) -> None:
        """Raise where the numbers in an array could be either categories or their codes."""
        if (
            issparse(array)
            or not np.isnan(array[:, list(self.categories.keys() - self.ignored)]).all()
        ):
            special = [
                self.label(j)
                for j, kind in enumerate(self.kinds)
                if j in self.categories or kind not in (NUMBER, MISSING)
            ]
            raise ValueError(
                f"X is a numeric array, but columns {listed(special)} held categories or dates in "
                "fit. Pass a data frame with the original values, not their codes."
            )

    def _match(
        self, source: Source, owner: str, optional: Set[str] = frozenset()
    ) -> list[int] | None:
        """Check the columns, and return their positions unless they are already in order."""
        headers = source.headers()
        if headers is not None and self.headers is not None:
            return (
                None if headers == self.headers else match_headers(self.headers, headers, optional)
            )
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

    def label(self, j: int) -> str | int:
        """Return a column's name, or else its position."""
        return j if self.headers is None else self.headers[j]

    def describe(self, j: int) -> str:
        """Say how a column is read."""
        kind = self.kinds[j]
        return f"{kind} as categories" if j in self.categories and kind != TEXT else kind

    def _blame(self, errors: dict[int, Exception]) -> Exception:
        """Return one error, with a line for each column."""
        lines = [f"Column {self.label(j)!r} {errors[j]}" for j in sorted(errors)]
        is_type_error = all(isinstance(error, TypeError) for error in errors.values())
        return (TypeError if is_type_error else ValueError)("\n".join(lines))

    def position(self, column: Any, parameter: str) -> int:
        """Return the position of a column that a parameter gives by name or by position."""
        if isinstance(column, str) and column in (self.headers or ()):
            return (self.headers or []).index(column)
        is_whole = isinstance(column, Integral) and not isinstance(column, bool)
        if is_whole and -self.n_features <= column < self.n_features:
            return int(column) % self.n_features
        names = f": {listed(self.headers)}" if self.headers else ", which have no names"
        raise ValueError(
            f"{parameter} has {column!r}, which is neither the name nor the position of one of "
            f"X's {self.n_features} columns{names}."
        )


def _spelling(kind: str, **fields: Any) -> Spelling:
    if kind == NUMBER:
        return AmountSpelling(kind, **fields)
    return DateSpelling(kind, tuple(fields.get("formats", ())))
