"""Read and write durations: seconds where the time is a date, and else the time's own numbers."""

import datetime as dt
import re
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

# The symbol, the name and the seconds of each unit, longest first.
_UNITS = [("D", "days", 86400), ("h", "hours", 3600), ("min", "minutes", 60), ("s", "seconds", 1)]
_SECONDS = {
    spelling: seconds
    for symbol, name, seconds in [("W", "weeks", 7 * 86400), *_UNITS]
    for spelling in (symbol.lower(), name, name[:-1])
}
_SPELLING = re.compile(rf"(\d+\.?\d*) ?({'|'.join(_SECONDS)})")


def read_duration(value: Any, parameter: str, *, is_date: bool) -> float:
    """Return a duration that is not negative, or raise."""
    length: Any = None
    if isinstance(value, np.timedelta64):
        value = value.astype("m8[us]").item()
    if isinstance(value, dt.timedelta):
        length = value.total_seconds()
    elif isinstance(value, str) and (found := _SPELLING.fullmatch(value.strip().lower())):
        length = float(found[1]) * _SECONDS[found[2]]
    if isinstance(value, Real) and not isinstance(value, bool):
        length = float(value) if value == 0 or not is_date else None
    elif length and not is_date:
        raise ValueError(
            f"{parameter} has the duration {value!r}, but the time column holds plain numbers. "
            "Give a number in the column's own unit, or convert the column to dates."
        )
    if length is None or not (isfinite(length) and length >= 0):
        examples = '"7D", "12h", "30min", "10s" or a timedelta' if is_date else "7 or 0.5"
        raise ValueError(
            f"{parameter} has {value!r}, but needs a duration of zero or more, such as {examples}."
        )
    return length


def unit_of(length: float, *, is_date: bool) -> tuple[str, str, float]:
    """Return the symbol, name and length of the longest unit that fits into a duration."""
    if not is_date:
        return "", "time", 1.0
    return next((unit for unit in _UNITS if unit[2] <= length), _UNITS[-1])


def spell_duration(length: float, *, is_date: bool, digits: int = 6) -> str:
    """Write a duration as `read_duration` reads it."""
    symbol, _, unit = unit_of(length, is_date=is_date)
    number = np.format_float_positional(length / unit, digits, fractional=False, trim="-")
    return number + symbol


def rounded(length: float, *, is_date: bool) -> float:
    """Round a duration to one digit in its unit."""
    unit = unit_of(length, is_date=is_date)[2]
    return float(f"{length / unit:.0e}") * unit
