"""Read key columns, so that a key is the same from every table library and in a dict."""

from collections.abc import Iterable
from numbers import Number
from typing import Any, NamedTuple, Self

import numpy as np

from rarebag._data.column import is_null
from rarebag._data.libraries import is_arrow_column, read_column
from rarebag._data.sources import Source, cells_of
from rarebag._data.vectors import group_codes

_PRESENT, _ABSENT = np.zeros(1, np.int64), np.full(1, -1, np.int64)
_NO_KEY = "A key must be text or a number, but one is a list, a dict or the like."
_SEPARATOR = "\x1f"  # ASCII's unit separator


class Keys(NamedTuple):
    """Distinct keys, and each row's position among them, which is -1 for a row without one."""

    names: list[Any]
    codes: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return the keys of some of the rows."""
        return self._replace(codes=self.codes[rows])


def name_of(value: Any) -> int | str | None:
    """Return the one form of a key that may come as 17, 17.0 or "17", or None if it is missing."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        text = str.strip(value)
        # Python refuses to convert thousands of digits, and 007 is not 7.
        is_whole = text.removeprefix("-").isdecimal() and len(text) < 40
        return int(text) if is_whole and str(int(text)) == text else text or None
    if is_null(value):
        return None
    if issubclass(type(value), (Number, np.bool_)) and value % 1 == 0:
        return int(value)
    if type(value).__hash__ is None:
        raise TypeError(_NO_KEY)
    return str(value)


def keys_of_row(values: Iterable[Any]) -> Keys:
    """Return one row's key from its values in the key's columns."""
    names = list(map(name_of, values))
    if None in names:
        return Keys([], _ABSENT)
    return Keys(names if len(names) == 1 else [_SEPARATOR.join(map(str, names))], _PRESENT)


def keys_of_columns(columns: list[Any]) -> Keys:
    """Return the key that one column gives, or several together."""
    keys = _read(columns[0])
    for column in columns[1:]:
        other = _read(column)
        is_whole = (keys.codes >= 0) & (other.codes >= 0)
        codes = np.full(len(is_whole), -1)
        pairs = keys.codes[is_whole] * len(other.names) + other.codes[is_whole]
        pairs, codes[is_whole] = np.unique(pairs, return_inverse=True)
        left, right = (part.tolist() for part in np.divmod(pairs, len(other.names)))
        names = [
            f"{keys.names[i]}{_SEPARATOR}{other.names[j]}" for i, j in zip(left, right, strict=True)
        ]
        keys = Keys(names, codes)
    return keys


def _read(column: Any) -> Keys:
    try:
        codes = group_codes(column)
    except ValueError:
        raise TypeError(_NO_KEY) from None
    example = np.full(int(codes.max()) + 2, -1)  # the last place is for missing values
    example[codes] = np.arange(len(codes))
    used = np.flatnonzero(example[:-1] >= 0)
    renumbered = np.full(len(example), -1, np.int64)
    if (numbers := _integers(column)) is not None:  # each is its own name
        renumbered[used] = np.arange(len(used))
        return Keys(numbers[example[used]].tolist(), renumbered[codes])
    source = Source(None, (len(codes), 1), [column])
    positions: dict[Any, int] = {None: -1}
    renumbered[used] = [
        positions.setdefault(name_of(cell), len(positions) - 1)
        for cell in cells_of(source, example[used], np.zeros(len(used), np.intp))
    ]
    return Keys(list(positions)[1:], renumbered[codes])


def _integers(column: Any) -> np.ndarray | None:
    """Return a column's values if it has an integer type and none is missing."""
    held = str(column.type if is_arrow_column(column) else column.dtype).lower()
    if not held.startswith(("int", "uint")) or held.startswith("interval"):
        return None
    values = read_column(column).values
    return values if values.dtype.kind in "iu" else None
