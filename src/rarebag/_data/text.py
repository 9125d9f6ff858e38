"""Tell numbers and dates that arrive as text from categories, and parse them.

Only spellings that mean the same in every locale are parsed. Others get an error.
"""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from rarebag._data.column import DATE, NUMBER, TEXT, TIME, ZONED_DATE, Column, from_numpy

NUMERAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
# What files write for a missing number or date, in lower case.
_GAP_WORDS = frozenset(
    {"", "?", "??", "-", "--", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "\\n"}
    | {"null", "none", "nil", "missing", "unknown", "0000-00-00", "0000-00-00 00:00:00"}
)
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
_DAY = r"\d{4}-[01]\d-[0-3]\d"
_SPELLINGS = {
    NUMBER: re.compile(rf"{NUMERAL.pattern}|[+-]?(?i:inf(inity)?)", re.ASCII),
    DATE: re.compile(rf"{_DAY}([T ]{_CLOCK})?|(19|20)\d\d-(0[1-9]|1[0-2])", re.ASCII),
    ZONED_DATE: re.compile(rf"{_DAY}[T ]{_CLOCK} ?(Z|UTC|[+-]\d\d(:?\d\d)?)", re.ASCII),
    TIME: re.compile(_CLOCK, re.ASCII),
}
_LOCAL_NUMBER = re.compile(
    r"[-+(<>~\u2212]?(?P<before>[$€£¥₹] ?|R\$ ?|[A-Z]{3} )?-?"
    r"(\d{1,3}((,\d\d)*[,.'\s\u2019]\d{3})+|\d+)([.,]\d+)?(?P<after>\s?([%$€£¥₹]|[^\W\d]{1,6}))?[-+)]?"
)
_LOCAL_DATE = re.compile(r"(?:[A-Za-z]+day,? |[A-Za-z]{3}, )?(\w+)([-/. ])(\w+),?[-/. ](\d{1,4})\b")
_LOCAL_ORDERS = ("%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_LETTERS_AND_DIGITS = re.compile(r"(?=.*\d).*[^\W\d]")
_CLEAR_SHARE = 0.8  # of the distinct values
_FEW_LEVELS = 20  # as categories these lose nothing
_MOST_CODES = 1000
_PROBES = 100


def date_kind(levels: np.ndarray) -> str | None:
    """Return the kind of date that these distinct texts plainly are, if any."""
    probes = _probes(levels)
    for kind in (DATE, ZONED_DATE):
        if _mostly(_SPELLINGS[kind].fullmatch, probes):
            return kind
    return None


def text_kind(levels: np.ndarray, counts: np.ndarray) -> str:
    """Return what a column holds, from its distinct texts and their counts.

    Raise for dates in a local spelling. Numbers in one are left for `parse_text` to refuse.
    """
    probes = _probes(levels)
    kind = date_kind(levels)
    if kind is None and _mostly(_is_local_date, probes):
        raise _unreadable(DATE, next(t for t in probes if not _SPELLINGS[DATE].fullmatch(t)))
    if kind is None and _mostly(_SPELLINGS[TIME].fullmatch, probes):
        return TIME if _offender(_stripped(levels), TIME) is None else TEXT
    if kind is None and _mostly(_is_numeric, probes) and _are_amounts(levels, counts):
        kind = NUMBER
    return kind or TEXT


def parse_text(column: Column, kind: str) -> Column:
    """Read a column of text as numbers, dates or times, or raise for the first that is none."""
    assert column.levels is not None
    used = np.zeros(len(column.levels) + 1, bool)
    used[column.values] = True
    values = np.full(len(used), np.nan)
    values[:-1][used[:-1]] = _parsed(column.levels[used[:-1]], kind)
    return Column(kind, values[column.values])


def _stripped(levels: np.ndarray) -> list[str]:
    """Strip the texts, and empty those that stand for a missing value."""
    texts = map(str.strip, levels.tolist())
    return ["" if text.lower() in _GAP_WORDS else text for text in texts]


def _probes(levels: np.ndarray) -> list[str]:
    return list(filter(None, _stripped(levels[:: len(levels) // _PROBES + 1])))


def _mostly(test: Callable, texts: list[str]) -> bool:
    misses = (1 - _CLEAR_SHARE) * len(texts)
    for text in texts:
        misses -= not test(text)
        if misses < 0:
            return False
    return bool(texts)


def _offender(texts: list[str], kind: str) -> str | None:
    fits = _SPELLINGS[kind].fullmatch
    return next((text for text in texts if text and not fits(text)), None)


def _parsed(levels: np.ndarray, kind: str) -> np.ndarray:
    texts = _stripped(levels)
    if (offender := _offender(texts, kind)) is not None:
        raise _unreadable(kind, offender)
    if kind == NUMBER:
        return np.array([text or "nan" for text in texts], np.float64)
    try:
        if kind == DATE:
            return from_numpy(np.array(texts, "datetime64[us]")).values
        if kind == TIME:
            texts = [text and f"1970-01-01T{text}Z" for text in texts]
        instants = (t and dt.datetime.fromisoformat(t.replace("UTC", "Z")) for t in texts)
        return np.array([instant.timestamp() if instant else np.nan for instant in instants])
    except ValueError as error:
        raise ValueError(f"holds a date that does not exist: {error}. Mend it.") from None


def _unreadable(kind: str, text: str) -> ValueError:
    if kind == NUMBER:
        remedy = "read_csv(thousands=, decimal=, na_values=) or pandas.to_numeric"
    else:
        remedy = "pandas.to_datetime(format=)"
    return ValueError(
        f"holds {kind} as text, and {text!r} cannot be read as one without guessing. Convert the "
        f"column, as with {remedy}. If its values are codes, give it a category type in fit."
    )


def _is_numeric(text: str) -> bool:
    return bool(NUMERAL.fullmatch(text) or _LOCAL_NUMBER.fullmatch(text))


def _is_local_date(text: str) -> bool:
    if not (found := _LOCAL_DATE.match(text)):
        return False
    first, separator, second, last = found.groups()
    # With dots or spaces, a two-digit year could as well be a version or a telephone number.
    short_year = len(first) < 4 and len(last) == 2 and separator in "-/"
    for order in _LOCAL_ORDERS:
        with suppress(ValueError):
            dt.datetime.strptime(f"{first} {second} {'20' * short_year}{last}", order)
            return True
    return False


def _are_amounts(levels: np.ndarray, counts: np.ndarray) -> bool:
    """Tell quantities from codes, such as postcodes and diagnoses, among mostly numeric texts."""
    stripped = np.array(_stripped(levels), object)
    texts, counts = stripped[stripped != ""].tolist(), counts[stripped != ""]
    digits = [text for text in texts if text.isdigit()]
    if len(digits) == len(texts):
        return max(len(text.lstrip("0")) for text in digits) <= 15
    if any(len(text) > 1 and text[0] == "0" for text in digits):
        return False
    alike = [text for text in texts if "." not in text and "," not in text and text[0].isdigit()]
    if len(alike) >= _CLEAR_SHARE * len(texts) and _have_one_width(alike):
        return False
    if others := [text for text in texts if not _SPELLINGS[NUMBER].fullmatch(text)]:
        return len(texts) > _FEW_LEVELS and not _are_lettered_codes(others, len(texts))
    if len(texts) < len(levels):  # only a word for gaps kept these from being numbers
        return True
    values = np.array(texts, np.float64)
    if len(texts) <= _FEW_LEVELS:
        return all("." in text for text in texts) and bool((values != values.round()).any())
    return bool((values != values.round()).any()) or _thin_out(values, counts)


def _have_one_width(texts: list[str]) -> bool:
    """Tell whether nearly all are as long as each other, and longer than scores or years are."""
    widths = np.bincount([len(text) for text in texts])
    are_years = widths.argmax() == 4 and all("1800" <= text < "2200" for text in texts)
    return bool(widths.argmax() >= 4 and widths.max() >= 0.98 * len(texts) and not are_years)


def _are_lettered_codes(others: list[str], n_levels: int) -> bool:
    """Tell codes such as V57 or 12B from slips of the pen and from amounts with a unit."""
    lettered = [text for text in others if _LETTERS_AND_DIGITS.match(text)]
    found = list(filter(None, map(_LOCAL_NUMBER.fullmatch, lettered)))
    units = {match.group("before", "after") for match in found}
    if len(found) >= _CLEAR_SHARE * n_levels and len(units) <= 2:
        return False
    return len(lettered) > (0 if n_levels <= _MOST_CODES else 0.01 * n_levels)


def _thin_out(values: np.ndarray, counts: np.ndarray) -> bool:
    """Tell whether whole numbers have tails, as amounts do. Codes fill their range evenly."""
    low, high = np.quantile(values, [0.1, 0.9], weights=counts, method="inverted_cdf")
    span = np.ptp(values)
    return len(values) > _PROBES and len(values) < span / 2 and high - low < span / 2
