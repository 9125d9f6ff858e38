"""Decide from a column's distinct values how it is read."""

from typing import NamedTuple

import numpy as np

from rarebag._data.amount_formats import learn_amounts
from rarebag._data.categories import Tally, choose, null_word_at, pool_levels
from rarebag._data.column import MISSING, NUMBER, PRESENCE, TEXT
from rarebag._data.date_formats import learn_dates
from rarebag._data.text import Spelling, as_numpy, probes_of

_WORDS_IN_FREE_TEXT = 3  # a name has two


class Seen(NamedTuple):
    """What a column held, in the whole table or in one partition of it."""

    kind: str
    tally: Tally | None = None
    declared: bool = False  # it has a category type
    has_missing: bool = False


class Verdict(NamedTuple):
    """How a column is read. `Schema` has the meaning of the fields."""

    kind: str
    spelling: Spelling | None = None
    categories: np.ndarray | None = None
    counts: np.ndarray | None = None
    repeated_numbers: tuple[np.ndarray, np.ndarray] | None = None
    is_free_text: bool = False
    level_values: np.ndarray | None = None  # what each level of the tally is read as, if at hand


def decide_reading(seen: Seen) -> Verdict:
    """Return how a column is read, or raise if that would take a guess."""
    if seen.tally is None:
        return Verdict(seen.kind)
    if seen.kind != TEXT or seen.declared:
        return _as_categories(seen.kind, seen.tally, has_missing=seen.has_missing)
    probes = probes_of(seen.tally.levels)
    try:
        if verdict := _as_amounts(seen.tally, probes) or _as_dates(seen.tally, probes):
            return verdict
    except ValueError as error:
        raise ValueError(f"{error} If its values are codes, give it a category type.") from None

    levels, counts = seen.tally
    null_word = None if seen.has_missing else null_word_at(levels)
    if null_word is not None:
        counts = np.where(np.arange(len(counts)) == null_word, 0, counts)
    has_missing = seen.has_missing or null_word is not None
    verdict = _as_categories(TEXT, Tally(levels, counts), has_missing=has_missing)
    return verdict._replace(is_free_text=_is_free_text(counts, probes))


def _as_amounts(tally: Tally, probes: list[str]) -> Verdict | None:
    if (reading := learn_amounts(tally.levels, tally.counts, probes)) is None:
        return None
    repeated = None
    if reading.spelling.may_be_codes:
        numbers = pool_levels(
            [Tally(reading.values, tally.counts).where(~np.isnan(reading.values))]
        )
        kept, _ = choose(numbers, most=None)
        repeated = kept.levels, _with_one_offs(kept, numbers)
    return Verdict(NUMBER, reading.spelling, repeated_numbers=repeated, level_values=reading.values)


def _as_dates(tally: Tally, probes: list[str]) -> Verdict | None:
    if (found := learn_dates(tally.levels, probes)) is None:
        return None
    spelling, seconds = found
    # Plain ISO 8601 needs no entry, just as when a column is not gathered into a tally.
    return Verdict(spelling.kind, spelling if spelling.formats else None, level_values=seconds)


def _as_categories(kind: str, tally: Tally, *, has_missing: bool) -> Verdict:
    kept, positions = choose(tally)
    if not len(kept.levels):
        return Verdict(PRESENCE if has_missing and tally.counts.any() else MISSING)
    codes = None
    if positions is not None:
        codes = np.where(tally.counts > 0, np.float32(len(positions)), np.float32("nan"))
        codes[positions] = np.arange(len(positions))
    categories = as_numpy(kept.levels) if kept.is_text else kept.levels
    return Verdict(
        kind, categories=categories, counts=_with_one_offs(kept, tally), level_values=codes
    )


def _with_one_offs(kept: Tally, whole: Tally) -> np.ndarray:
    return np.append(kept.counts, whole.counts.sum() - kept.counts.sum())


def _is_free_text(counts: np.ndarray, probes: list[str]) -> bool:
    wordy = sum(len(text.split()) >= _WORDS_IN_FREE_TEXT for text in probes)
    return 3 * wordy > len(probes) and 2 * np.count_nonzero(counts == 1) > counts.sum()
