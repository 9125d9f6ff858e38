"""Choose a column's categories, and turn its values into their codes."""

from decimal import Decimal
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from rarebag._data.column import NUMBER, Column, spell, spelled
from rarebag._data.text import NUMERAL

MAX_CATEGORIES = 1_000_000
# Past this many distinct values a column is taken for an identifier. A value seen once then
# teaches nothing, and saving it would put a training row into the model.
IDENTIFIER_LEVELS = 1_000


def count_levels(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """Return the levels that occur in a category column, and how often each does."""
    assert column.levels is not None
    counts = np.bincount(np.add(column.values, 1, dtype=np.intp), minlength=len(column.levels) + 1)
    present = counts[1:] > 0
    return column.levels[present], counts[1:][present]


def pool_levels(parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Add up the levels and counts of several parts of one column."""
    levels, counts = map(np.concatenate, zip(*parts, strict=True))
    distinct, positions = np.unique(levels, return_inverse=True)
    return distinct, np.bincount(positions, counts).astype(np.int64)


def sort_levels(levels: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the levels in order, and their counts."""
    if levels.dtype == object:  # Python sorts strings several times faster than NumPy does
        order = np.array(sorted(range(len(levels)), key=levels.tolist().__getitem__), np.intp)
    else:
        order = np.argsort(levels)
    return levels[order], counts[order]


def choose(levels: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the levels that get a code, in order, and their counts."""
    if levels.dtype == object and any(text.endswith(".0") for text in levels):
        known = set(levels)
        whole = [
            t[:-2] if t[-2:] == ".0" and t[:-2] in known and NUMERAL.fullmatch(t) else t
            for t in levels
        ]
        levels, counts = pool_levels([(np.array(whole, object), counts)])
    if len(levels) > IDENTIFIER_LEVELS:
        levels, counts = levels[counts > 1], counts[counts > 1]
    if len(levels) > MAX_CATEGORIES:
        raise ValueError(
            f"has {len(levels):,} categories, and the limit is {MAX_CATEGORIES:,}. Leave it "
            "out or merge its rare values. If it identifies customers or the like, pass it "
            "as groups."
        )
    return sort_levels(levels, counts)


class Encoder:
    """Map values to their position among sorted categories, gaps to NaN and others to `unseen`.

    If `lenient`, a value also matches the one category that differs from it only in case, in
    surrounding spaces, or in how a number is written.
    """

    def __init__(
        self, categories: np.ndarray, unseen: float = np.nan, lenient: bool = True
    ) -> None:
        self.categories, self.unseen, self.lenient = categories, unseen, lenient

    def __call__(self, column: Column) -> np.ndarray:
        if self.categories.dtype == object and column.kind == NUMBER:
            column = spelled(column)
        if column.levels is None:
            return self._match_numbers(column.values)
        if column.levels.dtype == object:
            texts = column.levels.tolist()
            lookup = np.fromiter(map(self.codes.get, texts, repeat(-1)), np.float32, len(texts))
            for i in np.flatnonzero(lookup < 0).tolist():
                lookup[i] = self.nearest(texts[i])
        else:
            lookup = self._match_numbers(column.levels)
        return np.append(lookup, np.float32("nan")).take(column.values)  # -1 lands on the NaN

    @cached_property
    def codes(self) -> dict[str, float]:
        """The code of each category, by its text."""
        texts = self.categories if self.categories.dtype == object else map(spell, self.categories)
        return {text: float(code) for code, text in enumerate(texts)}

    def nearest(self, text: str) -> float:
        """Return the code for a text that is not in `codes`."""
        if not self.lenient:
            return self.unseen
        return self._loose_codes.get(_loosely(text), self.unseen)

    @cached_property
    def _loose_codes(self) -> dict[Any, float]:
        found: dict[Any, float] = {}
        for text, code in self.codes.items():
            key = _loosely(text)
            found[key] = self.unseen if key in found else code
        return found

    def _match_numbers(self, values: np.ndarray) -> np.ndarray:
        known = self.categories
        if known.dtype.kind == values.dtype.kind == "f":  # 0.1 is one category in both widths
            narrow = min(known.dtype, values.dtype, key=lambda dtype: dtype.itemsize)
            known, values = known.astype(narrow, copy=False), values.astype(narrow, copy=False)
        elif known.dtype.kind in "iu" and values.dtype.kind == "f":
            exact_below = 2 ** (np.finfo(values.dtype).nmant + 1)
            if max(-int(known[0]), int(known[-1])) > exact_below and not np.isnan(values).all():
                raise ValueError(
                    f"has integer categories too large to match as {values.dtype}, which is how "
                    "integers with missing values are read. Give it a category type."
                )
        # NumPy would search int64 among uint64 as floats, which merges large values.
        integers = known.dtype.kind in "iu" and values.dtype.kind in "iu"
        codes = np.searchsorted(known[:-1], values.astype(known.dtype) if integers else values)
        others = np.where(np.isnan(values), np.nan, self.unseen)
        return np.where(known[codes] == values, codes, others).astype(np.float32)


def _loosely(text: str) -> Any:
    text = " ".join(text.split()).casefold()
    return Decimal(text) if NUMERAL.fullmatch(text) else text
