"""Choose a column's categories, and turn its values into their codes."""

from itertools import repeat

import numpy as np

from rarebag._data.column import Column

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


def choose(levels: np.ndarray, counts: np.ndarray, keep_rare: bool) -> tuple[np.ndarray, ...]:
    """Return the levels that get a code, in sorted order, and their counts."""
    if not keep_rare:
        if len(levels) > IDENTIFIER_LEVELS:
            levels, counts = levels[counts > 1], counts[counts > 1]
        if len(levels) > MAX_CATEGORIES:
            raise ValueError(
                f"has {len(levels):,} categories, and the limit is {MAX_CATEGORIES:,}. Leave it "
                "out or merge its rare values. If it identifies customers or the like, pass it "
                "as groups."
            )
    if levels.dtype == object:  # Python sorts strings several times faster than NumPy does
        order = np.array(sorted(range(len(levels)), key=levels.tolist().__getitem__), np.intp)
    else:
        order = np.argsort(levels)
    return levels[order], counts[order]


class Encoder:
    """Map values to their position among sorted categories, and all others to NaN."""

    def __init__(self, categories: np.ndarray) -> None:
        self.categories = categories
        text = categories.tolist() if categories.dtype == object else []
        self.text_codes = {level: float(code) for code, level in enumerate(text)}

    def __call__(self, column: Column) -> np.ndarray:
        if column.levels is None:
            return self._match_numbers(column.values)
        if self.text_codes:
            found = map(self.text_codes.get, [*column.levels.tolist(), None], repeat(np.nan))
            lookup = np.fromiter(found, np.float32, len(column.levels) + 1)
        else:
            lookup = np.append(self._match_numbers(column.levels), np.float32("nan"))
        return lookup.take(column.values)  # the position -1 lands on the NaN at the end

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
        return np.where(known[codes] == values, codes.astype(np.float32), np.float32("nan"))
