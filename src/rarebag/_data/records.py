"""Read rows that come as dicts, as JSON gives them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from math import nan
from typing import Any

import numpy as np

from rarebag._data.sources import listed

_NUMBER_TYPES = frozenset({float, int, bool})


def as_records(X: Any) -> Sequence[Mapping] | None:
    """Return X as a list of rows, if it is one dict or a list of them."""
    if type(X) is dict or (isinstance(X, Mapping) and not hasattr(X, "shape")):
        return [X]
    if not (isinstance(X, (list, tuple)) and X and isinstance(X[0], Mapping)):
        return None
    if not all(issubclass(held, Mapping) for held in set(map(type, X))):
        raise TypeError("X mixes dicts with other rows. Pass a dict for every row.")
    return X


def columns_of(records: Sequence[Mapping], headers: list[str] | None) -> list[np.ndarray]:
    """Return the rows' values by column, with None for a key that is left out."""
    _check_keys(records, headers)
    cells = chain.from_iterable(map(row.get, headers or ()) for row in records)
    return list(np.fromiter(cells, object).reshape(len(records), -1).T)


def read_one(row: Mapping, headers: list[str] | None, quick: list, convert: Callable) -> np.ndarray:
    """Return one row's values without building columns for the usual ones.

    By column, `quick` has True for numbers, the codes of a category's texts, or None.
    """
    _check_keys([row], headers)
    values: list[Any] = list(map(row.get, headers or ()))
    for j, (value, way) in enumerate(zip(values, quick, strict=True)):
        if way is True and type(value) in _NUMBER_TYPES:
            continue
        if value is None:
            values[j] = way if type(way) is float else nan
        elif type(way) is dict and type(value) is str and value in way:
            values[j] = way[value]
        else:
            values[j] = convert(j, np.fromiter([value], object))[0]
    return np.array([values], np.float64)


def _check_keys(records: Sequence[Mapping], headers: list[str] | None) -> None:
    if headers is None:
        raise ValueError("The model was fitted without column names, so it cannot read a dict.")
    expected, checked = set(headers), set()
    for number, row in enumerate(records):
        if row.keys() >= expected or (keys := tuple(row)) in checked:
            continue
        checked.add(keys)
        absent = {name.casefold(): name for name in expected - row.keys()}
        for key in row.keys() - expected:
            if name := absent.get(str(key).strip().casefold()):
                raise ValueError(f"Row {number} has the key {key!r}, but the column is {name!r}.")
        if expected.isdisjoint(row):
            raise ValueError(f"Row {number} has none of the model's columns, {listed(headers)}.")
