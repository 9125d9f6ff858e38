"""One column in a form that no longer depends on its library, read from NumPy or Python values."""

import datetime as dt
from collections import defaultdict
from decimal import Decimal
from itertools import count
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

# Kinds of column. They are saved with a model, and appear in error messages.
NUMBER = "numbers"
TEXT = "text"
DATE = "dates without a time zone"
ZONED_DATE = "dates with a time zone"
DURATION = "durations"
TIME = "times of day"
MISSING = "missing values"
PRESENCE = "present or missing"  # unique keys, some of them missing; read as 1 or 0
MIXED = "numbers and text"  # such a column is read as text, and never saved as this

_NULL_TYPE_NAMES = ("NoneType", "NAType", "NaTType")  # by name, to avoid importing pandas
_NUMBER_TYPES = (Real, Decimal, np.bool_)
_NAN_BYTES = np.float32("nan").tobytes()
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Column(NamedTuple):
    """Numbers with NaN for missing or, given `levels`, positions in those with -1 for missing.

    Levels are distinct and never missing, but may be unused and come in any order.
    """

    kind: str
    values: np.ndarray
    levels: np.ndarray | None = None

    def missing(self) -> np.ndarray:
        """Mark the rows that have no value."""
        return np.isnan(self.values) if self.levels is None else self.values < 0

    def is_blank(self) -> bool:
        """Tell whether no row has a value, which the first row usually settles."""
        head = self._replace(values=self.values[:1])
        return bool(head.missing().all() and self.missing().all())

    def numbers(self) -> np.ndarray:
        """Return each row's value, for any kind but text."""
        if self.levels is None:
            return self.values
        levels = np.append(self.levels, np.nan) if self.missing().any() else self.levels
        return levels[self.values]


def blank(n_rows: int) -> Column:
    """Return a column without values, which takes no memory."""
    return Column(MISSING, np.ndarray(n_rows, np.float32, _NAN_BYTES, strides=(0,)))


def categorical(positions: np.ndarray, dictionary: Column) -> Column:
    """Return the column of a dictionary's entries, which may repeat or be missing."""
    if dictionary.levels is None:
        present = ~dictionary.missing()
        entries = np.full(len(present), -1)
        levels, entries[present] = np.unique(dictionary.values[present], return_inverse=True)
    else:
        levels, entries = dictionary.levels, dictionary.values
    if not np.array_equal(entries, np.arange(len(entries))):
        positions = np.append(entries, -1)[positions]
    return Column(dictionary.kind, positions, levels)


def spell(number: Any) -> str:
    """Write a number as a file would, with no decimals for a whole one."""
    return str(number).removesuffix(".0")


def spelled(column: Column) -> Column:
    """Return a column of numbers as one of text."""
    if column.levels is None:
        column = categorical(np.arange(len(column.values)), column)
    assert column.levels is not None
    return Column(TEXT, column.values, np.array(list(map(spell, column.levels)), object))


def unsupported(what: object) -> TypeError:
    """Return the error for a type that has no reading as a feature."""
    return TypeError(
        f"holds {what} values, but each value of this argument must be a string, a number, "
        "a date or a time. Convert it or leave it out."
    )


def from_numpy(values: np.ndarray) -> Column:
    """Read a 1-D array of any type. Numbers are not copied."""
    code = values.dtype.kind
    if code in "fiub":
        return Column(NUMBER, values)
    if code in "Mm":
        return Column(DATE if code == "M" else DURATION, _ticks_to_seconds(values))
    if code in "OUT":
        return from_objects(values.tolist())
    if code == "c":
        raise ValueError("holds complex numbers. Complex data not supported.")
    raise unsupported(values.dtype)


def from_objects(values: list[Any]) -> Column:
    """Read Python objects by what they hold."""
    if len(values) == 1 and type(values[0]) is str:
        return Column(TEXT, np.zeros(1, np.intp), np.array(values, object))
    if values and not isinstance(values[0], str):
        types = set(map(type, values))
        if (held := types - {type(None)}) and all(map(_is_number, held)):
            return Column(NUMBER, _to_numbers(values, types))
    positions, levels = factorize(values)
    kinds = {TEXT} if set(map(type, levels)) == {str} else set(map(kind_of, levels))
    if not kinds:
        return blank(len(values))
    if kinds == {NUMBER, TEXT}:  # as read_csv leaves a long file, which it types part by part
        texts = [level if isinstance(level, str) else spell(level) for level in levels]
        return categorical(positions, from_objects(texts))._replace(kind=MIXED)
    if len(kinds) > 1:
        examples = " and ".join(map(repr, {kind_of(v): v for v in levels}.values()))
        raise ValueError(
            f"mixes {' and '.join(sorted(kinds))}, such as {examples}. Convert it to one type."
        )
    kind = kinds.pop()
    if kind == TEXT:  # subclasses of str, such as enums, would tie a saved model to their code
        return Column(TEXT, positions, np.fromiter(map(str.__str__, levels), object, len(levels)))
    numbers = levels if kind == NUMBER else list(map(to_seconds, levels))
    distinct = Column(kind, positions, _to_numbers(numbers, set(map(type, numbers))))
    return Column(kind, distinct.numbers())


def factorize(values: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """Return each value's position (-1 if missing) among the distinct values, and those."""
    seen: dict[Any, int] = defaultdict(count().__next__)
    try:
        positions = np.fromiter(map(seen.__getitem__, values), np.intp, len(values))
    except TypeError:
        culprit = next((value for value in values if type(value).__hash__ is None), values[0])
        raise unsupported(type(culprit).__name__) from None
    present = [type(level) is str or not is_null(level) for level in seen]
    if all(present):
        return positions, list(seen)
    renumbered = np.where(present, np.cumsum(present) - 1, -1)
    return renumbered[positions], [level for level, keep in zip(seen, present, strict=True) if keep]


def is_null(value: Any) -> bool:
    """Tell whether a Python value stands for a missing one."""
    return type(value).__name__ in _NULL_TYPE_NAMES or value != value


def _is_number(held: type) -> bool:
    return issubclass(held, _NUMBER_TYPES) and held is not np.timedelta64


def _to_numbers(values: list[Any], types: set[type]) -> np.ndarray:
    if all(issubclass(held, (Integral, np.bool_)) for held in types):
        exact = np.array(values)
        if exact.dtype != object:
            return exact
    return np.array(values, np.float64)


def kind_of(value: Any) -> str:
    """Return the kind of column that a Python value belongs in."""
    if isinstance(value, str):
        return TEXT
    if _is_number(type(value)):
        return NUMBER
    if isinstance(value, (dt.date, np.datetime64)):
        return DATE if getattr(value, "tzinfo", None) is None else ZONED_DATE
    if isinstance(value, (dt.timedelta, np.timedelta64)):
        return DURATION
    if isinstance(value, dt.time) and value.tzinfo is None:
        return TIME
    raise unsupported(type(value).__name__)


def to_seconds(value: Any) -> float:
    """Return a date, a time of day or a duration in seconds."""
    if isinstance(value, np.generic):
        return _ticks_to_seconds(np.array([value]))[0]
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date(1970, 1, 1), value)
    if isinstance(value, dt.datetime):
        value = value - dt.datetime(1970, 1, 1, tzinfo=value.tzinfo and dt.UTC)
    elif isinstance(value, dt.date):
        value = value - dt.date(1970, 1, 1)
    nanoseconds = 1000 * value.microseconds + getattr(value, "nanoseconds", 0)
    return 86400 * value.days + value.seconds + nanoseconds / 10**9


def _ticks_to_seconds(values: np.ndarray) -> np.ndarray:
    unit, step = np.datetime_data(values.dtype)
    if unit not in _TICKS_PER_SECOND or step != 1:
        unit = "ns" if unit in ("ms", "us", "ns", "ps", "fs", "as") else "s"
        values = values.astype(f"{values.dtype.kind}8[{unit}]")
    ticks, per_second = values.astype(np.int64), _TICKS_PER_SECOND[unit]
    # Whole seconds are split off so that an instant rounds to the same float in every unit.
    whole = ticks // per_second
    seconds = (ticks - whole * per_second) / per_second + whole
    seconds[np.isnat(values)] = np.nan
    return seconds
