"""Find the one way in which a column of text can be read as numbers."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rarebag._data.amounts import SYMBOL, AmountSpelling, is_amount, written_unit
from rarebag._data.text import TRUTH_VALUES, Texts, as_numpy, is_most

_FEW_LEVELS = 20  # as categories, so few values lose next to nothing
_MOST_UNITS = 3  # more endings than these are ordinals, or the letters of seats or postcodes
_RARE = 0.01
_EXACT_BELOW = 2.0**53
_CODE = re.compile(r"(?=.*\d).*[^\W\d]")  # letters and digits, as in V57
_POINT_CURRENCY = re.compile(r"(?!R\$)[A-Z]*[$£¥₹]")  # no price in these has three decimals
_ENOUGH_VALUES = 10


class Reading(NamedTuple):
    """A spelling, the value it gives each distinct text, and the positions of the strays."""

    spelling: AmountSpelling
    values: np.ndarray
    strays: np.ndarray


def learn_amounts(levels: Texts, counts: np.ndarray, probes: list[str]) -> Reading | None:
    """Return the reading of a column's distinct texts, None if they are categories, or raise."""
    if probes and all(text.lower() in TRUTH_VALUES for text in probes):
        flags = _read(AmountSpelling(), levels)
        return None if len(flags.strays) else flags
    if (unit := _common_unit(probes)) is None:
        return None
    reading = _with_decimal_mark(AmountSpelling(before=unit[0], after=unit[1]), levels, probes)
    if reading is None:
        return None
    spelling, values, strays = reading
    numbers = values[np.isfinite(values)]
    is_money = re.search(SYMBOL, "".join(unit)) is not None
    is_whole = not is_money and bool((numbers == numbers.round()).all())
    if is_whole and (np.abs(numbers) >= _EXACT_BELOW).any():
        return None  # as floats, such keys would merge
    may_be_codes = is_whole and bool((counts[~np.isnan(values)] > 1).any())
    reading = reading._replace(spelling=replace(spelling, may_be_codes=may_be_codes))
    if not len(strays):
        return reading
    if len(levels) <= _FEW_LEVELS:
        return None

    texts = [text.strip() for text in levels.take(strays).to_pylist()]
    if other := next(filter(is_amount, texts), None):
        raise spelling.refusal(other)
    mostly_repeats = 2 * np.count_nonzero(counts == 1) < counts.sum()
    if may_be_codes and mostly_repeats:
        # Amounts or codes. Either reading is right for both, unless it merges many strays.
        return reading if len(strays) == 1 or counts[strays].sum() <= _RARE * counts.sum() else None
    n_codes = sum(map(bool, map(_CODE.match, texts)))
    if n_codes and (is_whole or mostly_repeats) and n_codes >= int(_RARE * len(levels)):
        return None
    raise spelling.refusal(texts[0])


def _common_unit(probes: list[str]) -> tuple[str, str] | None:
    """Return the column's currency or unit, which may be empty, or None if it has no amounts."""
    units = Counter(filter(None, map(written_unit, probes)))
    if not is_most(units.total(), probes):
        return None
    del units["", ""]
    if len(units) > _MOST_UNITS:
        return None
    before, after = max(units, key=units.__getitem__, default=("", ""))
    # "950" beside "12k", or "0.5" beside "12%", is on another scale. A currency may be left out.
    has_bare = any(written_unit(text) == ("", "") and text.strip("0.,") for text in probes)
    return ("", "") if has_bare and re.search(r"[\w%]", after) else (before, after)


def _read(spelling: AmountSpelling, levels: Texts) -> Reading:
    return Reading(spelling, *spelling.try_all(levels))


def _with_decimal_mark(plain: AmountSpelling, levels: Texts, probes: list[str]) -> Reading | None:
    """Return the reading with the decimal mark that fits most texts."""
    import pyarrow.compute as pc

    has_point, has_comma = (as_numpy(pc.match_substring(levels, mark)) for mark in ".,")
    if not (has_point.any() or has_comma.any()):
        return _read(plain, levels)
    spellings = [replace(plain, decimal=mark) for mark in ".,"]
    misfits = [sum(spelling.parse(text) is None for text in probes) for spelling in spellings]
    if misfits[0] != misfits[1]:
        return _read(spellings[np.argmin(misfits)], levels)
    point, comma = (_read(spelling, levels) for spelling in spellings)
    differs = np.abs(point.values - comma.values) > 0
    if len(point.strays) != len(comma.strays) or not differs.any():
        return min(point, comma, key=lambda reading: len(reading.strays))

    # Every mark is followed by three digits. As decimals, some would have two, or all would.
    is_comma = bool(has_comma[differs].any())
    n_bare = np.count_nonzero(~(has_point | has_comma))
    if min(n_bare, np.count_nonzero(differs)) >= _ENOUGH_VALUES:
        return point if is_comma else comma
    unit = (plain.before + plain.after).strip()
    if _POINT_CURRENCY.match(unit) or not (is_comma or unit in ("€", "EUR", "R$", "Rp")):
        return point
    if len(levels) <= _FEW_LEVELS:
        return None
    raise ValueError(
        f"holds numbers as text, such as {levels[int(differs.argmax())].as_py()!r}, that can be "
        f"read in more than one way. Convert it with {point.spelling.remedy()} or with "
        f"{comma.spelling.remedy()}."
    )
