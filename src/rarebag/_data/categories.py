"""Count a column's distinct values, and choose those that become categories."""

from typing import Any, NamedTuple

import numpy as np

from rarebag._data.text import (
    NULL_WORDS,
    NUMERAL,
    Texts,
    as_numpy,
    encode,
    in_one_chunk,
    is_null,
    to_texts,
)
from rarebag._data.uniqueness import are_surely_distinct

MAX_CATEGORIES = 1_000_000
# Past this many distinct values a column is taken for an identifier. A value seen once then
# teaches nothing, and saving it would put a training row into the model.
IDENTIFIER_LEVELS = 1_000


class Tally(NamedTuple):
    """A column's distinct values, as Arrow text or NumPy numbers, and how often each occurs."""

    levels: Any
    counts: np.ndarray

    @property
    def is_text(self) -> bool:
        """Whether the levels are text."""
        return not isinstance(self.levels, np.ndarray)

    def where(self, kept: np.ndarray) -> "Tally":
        """Return the levels that are marked."""
        return Tally(self.levels.take(np.flatnonzero(kept)), self.counts[kept])


def count_levels(positions: np.ndarray, levels: Any) -> Tally:
    """Count the rows at each level, used or not. A position of -1 is a missing value."""
    counts = np.bincount(np.add(positions, 1, dtype=np.intp), minlength=len(levels) + 1)
    return Tally(levels, counts[1:])


def count_texts(texts: Texts) -> tuple[Tally, np.ndarray]:
    """Return the tally of a column of text, and each row's position in it."""
    if not are_surely_distinct(texts):
        positions, levels = encode(texts)
        return count_levels(positions, levels), positions
    levels, is_present = in_one_chunk(texts.drop_null()), ~is_null(texts)
    positions = np.full(len(texts), -1, np.int32)
    positions[is_present] = np.arange(len(levels), dtype=np.int32)
    return Tally(levels, np.ones(len(levels), np.intp)), positions


def pool_levels(parts: list[Tally]) -> Tally:
    """Add up the counts of equal levels, in one or several parts of a column."""
    if parts[0].is_text:
        import pyarrow as pa

        positions, distinct = encode(pa.concat_arrays([part.levels for part in parts]))
    else:
        levels = np.concatenate([part.levels for part in parts])
        distinct, positions = np.unique(levels, return_inverse=True)
    counts = np.concatenate([part.counts for part in parts])
    return Tally(distinct, np.bincount(positions, counts).astype(np.int64))


def null_word_at(levels: Texts) -> int | None:
    """Return the level that stands for a missing value in a column of text that has no nulls.

    One reader of a file gives "" or "NA" where another gives a null, and both should give one
    model. Any further such words stay categories, since the column tells them apart.
    """
    import pyarrow.compute as pc

    found = pc.indices_nonzero(pc.is_in(levels, to_texts(NULL_WORDS))).to_pylist()
    return min(found, key=lambda i: NULL_WORDS.index(levels[i].as_py()), default=None)


def choose(tally: Tally, most: int | None = MAX_CATEGORIES) -> tuple[Tally, np.ndarray | None]:
    """Return the levels that get a code, sorted, and their positions unless some were merged."""
    merged = _merge_whole_numbers(tally) if tally.is_text else tally
    least = 2 if np.count_nonzero(merged.counts) > IDENTIFIER_LEVELS else 1
    kept = np.flatnonzero(merged.counts >= least)
    if most is not None and len(kept) > most:
        raise ValueError(
            f"has {len(kept):,} categories, and the limit is {most:,}. Leave it "
            "out or merge its rare values. If it identifies customers or the like, pass it "
            "as groups."
        )
    kept = kept[_argsort(merged.levels.take(kept))]
    return Tally(merged.levels.take(kept), merged.counts[kept]), kept if merged is tally else None


def _argsort(levels: Any) -> np.ndarray:
    if isinstance(levels, np.ndarray):
        return np.argsort(levels)
    import pyarrow.compute as pc

    return as_numpy(pc.array_sort_indices(levels))


def _merge_whole_numbers(tally: Tally) -> Tally:
    """Count "250.0" as "250" where a column has both, as one read in parts does."""
    import pyarrow.compute as pc

    levels: Texts = tally.levels
    if not pc.any(pc.ends_with(levels, ".0")).as_py():
        return tally
    short = pc.utf8_slice_codeunits(levels, 0, -2)
    is_whole = pc.match_substring_regex(levels, rf"^(?:{NUMERAL.pattern})\.0$")
    merged = pc.if_else(pc.and_(is_whole, pc.is_in(short, levels)), short, levels)
    return pool_levels([Tally(merged, tally.counts)])
