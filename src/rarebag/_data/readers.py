"""Read one column of a later table as the training column was read."""

import datetime as dt
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from math import nan
from typing import Any

import numpy as np

from rarebag._data.column import (
    MIXED,
    NUMBER,
    PRESENCE,
    TEXT,
    Column,
    blank,
    from_objects,
    is_null,
    kind_of,
    to_seconds,
)
from rarebag._data.encoding import Encoder, by_position
from rarebag._data.libraries import FEW_ROWS, plain_text, read_column
from rarebag._data.text import NULL_WORDS, Spelling, Texts, as_numpy, to_texts

NUMBER_TYPES = frozenset({float, int, bool})


@dataclass(frozen=True)
class Reader:
    """Turn a column's values into floats. A value gives the same float alone and in any batch.

    Attributes
    ----------
    kind : str
        What the training column held.
    spelling : Spelling or None
        How to parse text, in a column of numbers, dates or times.
    encoder : Encoder or None
        The codes of a category column.
    """

    kind: str
    spelling: Spelling | None = None
    encoder: Encoder | None = None

    @property
    def holds_numbers(self) -> bool:
        """Whether a number is read as itself."""
        return self.kind == NUMBER and self.encoder is None

    def read(self, native: Any) -> np.ndarray:
        """Read anything that `read_column` takes."""
        if type(native) is np.ndarray and native.dtype.kind in "fiub" and self.holds_numbers:
            return native
        if (texts := plain_text(native)) is not None:
            return self._read_texts(texts)
        if isinstance(native, np.ndarray) and native.dtype == object:
            return self.read_objects(native.tolist())
        return self._read_column(read_column(native))

    def read_objects(self, values: list[Any]) -> np.ndarray:
        """Read Python objects, each by its own type."""
        types = set(map(type, values)) - {type(None)}
        if self.holds_numbers and types <= NUMBER_TYPES:
            return np.array(values, np.float64)
        if len(values) > FEW_ROWS and types == {str}:
            return self._read_texts(to_texts(values))
        has_text = any(issubclass(held, str) for held in types)
        # As one array, integers and booleans beside a None become floats, which match other
        # categories. Models saved before `synonyms` were read that way.
        if not has_text and (not self.encoder.synonyms if self.encoder else len(values) > FEW_ROWS):
            return self._read_column(from_objects(values))
        dtype = np.float32 if self.encoder else np.float64
        is_cached = len(values) > FEW_ROWS and all(issubclass(held, Hashable) for held in types)
        read_one = lru_cache(None, typed=True)(self.read_one) if is_cached else self.read_one
        return np.fromiter(map(read_one, values), dtype, len(values))

    def read_one(self, value: Any) -> float:
        """Read one Python object."""
        if self.kind == PRESENCE:
            return float(value not in NULL_WORDS if isinstance(value, str) else not is_null(value))
        if value is None:
            return nan
        if type(value) is str and not (self.spelling and self.encoder):
            return self._text_reader().read_one(value)
        if type(value) is int and self.encoder and self.kind in (TEXT, NUMBER):
            return self.encoder.read_number(value)
        is_date = isinstance(value, dt.date) and not is_null(value)
        if is_date and self.encoder is None and kind_of(value) == self.kind:
            return to_seconds(value)
        return float(self._read_column(from_objects([value]))[0])

    def _read_texts(self, texts: Texts) -> np.ndarray:
        if self.kind == PRESENCE:
            import pyarrow.compute as pc

            return ~as_numpy(pc.is_in(texts, to_texts([None, *NULL_WORDS])))
        if texts.null_count == len(texts):
            return blank(len(texts)).values
        values = self._text_reader().read(texts)
        return self.encoder(Column(self.kind, values)) if self.spelling and self.encoder else values

    def _read_column(self, column: Column) -> np.ndarray:
        if column.kind in (TEXT, MIXED) and (self.spelling or not self.encoder):
            return self._read_levels(column)
        if self.kind == PRESENCE:
            return ~column.missing()
        if column.kind != self.kind:
            if column.is_blank():
                return blank(len(column.values)).values
            if not (self.encoder and {column.kind, self.kind} <= {TEXT, MIXED, NUMBER}):
                raise self._wrong_kind(column.kind)
        return self.encoder(column) if self.encoder else column.numbers()

    def _read_levels(self, column: Column) -> np.ndarray:
        """Parse the levels of a text column, but not those of its dictionary that no row has."""
        assert column.levels is not None
        used = np.zeros(len(column.levels) + 1, bool)
        used[column.values] = True
        texts = column.levels[used[:-1]].tolist()
        values = np.full(len(column.levels), nan)
        if len(texts) > FEW_ROWS or (self.spelling and self.encoder):
            values[used[:-1]] = self._read_texts(to_texts(texts))
        else:
            values[used[:-1]] = list(map(self.read_one, texts))
        rows = by_position(values, column.values)
        return rows == 1 if self.kind == PRESENCE else rows

    def _text_reader(self) -> Spelling | Encoder:
        if (reader := self.spelling or self.encoder) is None:
            raise self._wrong_kind(TEXT)
        return reader

    def _wrong_kind(self, held: str) -> ValueError:
        return ValueError(
            f"holds {held}, but held {self.describe()} in fit. "
            "Convert it to the type that it had then."
        )

    def describe(self) -> str:
        """Say how the column is read."""
        return f"{self.kind} as categories" if self.encoder and self.kind != TEXT else self.kind
