"""Read rows that come as dicts, as JSON gives them."""

import warnings
from collections.abc import Mapping, Sequence, Set
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from rarebag._data.sources import listed


def as_records(X: Any) -> Sequence[Mapping] | None:
    """Return X as a list of rows, if it is one dict or a list of them."""
    if type(X) is dict or (isinstance(X, Mapping) and not hasattr(X, "shape")):
        return [X]
    if not (isinstance(X, (list, tuple)) and X and isinstance(X[0], Mapping)):
        return None
    if not all(issubclass(held, Mapping) for held in set(map(type, X))):
        raise TypeError("X mixes dicts with other rows. Pass a dict for every row.")
    return X


def columns_of(records: Sequence[Mapping], names: Sequence[str]) -> list[np.ndarray]:
    """Return the rows' values by column, with None for a key that is left out."""
    cells = chain.from_iterable(map(row.get, names) for row in records)
    return list(np.fromiter(cells, object).reshape(len(records), -1).T)


def check_keys(records: Sequence[Mapping], headers: list[str] | None, needed: Set[str]) -> None:
    """Raise or warn where a row lacks a needed column, and has a key that may be meant for it."""
    if headers is None:
        raise ValueError("The model was fitted without column names, so it cannot read a dict.")
    checked, has_warned = set(), False
    for number, row in enumerate(records):
        if row.keys() >= needed or (keys := tuple(row)) in checked:
            continue
        checked.add(keys)
        absent, extra = sorted(needed - row.keys()), sorted(map(str, row.keys() - headers))
        folded = {name.casefold(): name for name in absent}
        for key in extra:
            if name := folded.get(key.strip().casefold()):
                raise ValueError(f"Row {number} has the key {key!r}, but the column is {name!r}.")
        if len(extra) == len(row):
            raise ValueError(f"Row {number} has none of the model's columns, {listed(headers)}.")
        if extra and not has_warned:
            warnings.warn(_misspelling(tuple(absent), tuple(extra)), UserWarning, stacklevel=6)
            has_warned = True


@lru_cache(maxsize=256)  # a service sends the same keys again and again
def _misspelling(absent: tuple[str, ...], extra: tuple[str, ...]) -> str:
    close = ((key, name) for key in extra for name in get_close_matches(key, absent, n=1))
    hint = (
        "Is {!r} a misspelling of {!r}?".format(*pair)
        if (pair := next(close, None))
        else "Is a key misspelled?"
    )
    return (
        f"A row lacks {listed(absent)}, which the model uses, and has {listed(extra)}, which it "
        f"does not know. {hint} If the value is really missing, pass None for it."
    )
