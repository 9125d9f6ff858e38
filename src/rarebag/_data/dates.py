"""Dates and times of day that arrive as text. `strptime` and Arrow do the parsing."""

import datetime as dt
import re
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rarebag._data.column import DATE, TIME, ZONED_DATE, from_numpy
from rarebag._data.text import Spelling, Texts, as_numpy, is_null, only_matching, try_cast

_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
_STAMP = rf"\d{{4}}-[01]\d-[0-3]\d[T ](?:{_CLOCK}|[01]\d|2[0-3])"
_ISO = {
    DATE: re.compile(rf"{_STAMP}|\d{{4}}-[01]\d-[0-3]\d|(?:19|20)\d\d-(?:0[1-9]|1[0-2])", re.ASCII),
    ZONED_DATE: re.compile(rf"{_STAMP} ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)", re.ASCII),
    TIME: re.compile(_CLOCK, re.ASCII),
}
# strptime knows no optional parts, so a fraction of a second is read apart from the rest.
FRACTION = re.compile(r"^(?P<before>.*:\d\d:\d\d)[.,](?P<digits>\d{1,6})\d*(?P<after>.*)$")
# C's strptime takes more than Python's, such as "24" for a full year. These patterns rule that out.
_DIRECTIVES = {
    "%Y": r"[1-9]\d{3}",
    "%y": r"\d\d",
    "%S": r"[0-5]\d",
    "%z": r"(?:Z|[+-][01]\d:?[0-5]\d)",
    "%p": "(?i:[AP]M)",
    "%a": r"\pL{3}",
    "%A": r"\pL{4,}",
    "%b": r"\pL{3}",
    "%B": r"\pL+",
    " ": " +",
    ".": r"\.",
}
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)
_DAY = 86_400


@dataclass(frozen=True)
class DateSpelling(Spelling):
    """ISO 8601, and the `strptime` formats that the training column used, commonest first."""

    formats: tuple[str, ...] = ()

    def parse(self, text: str) -> float | None:
        """Return the seconds since 1970, or since midnight."""
        if _ISO[self.kind].fullmatch(text):
            try:
                return self._parse_iso(text)
            except ValueError:  # such as 30 February
                return None
        microseconds = 0
        if parts := FRACTION.match(text):
            text = parts["before"] + parts["after"]
            microseconds = int(parts["digits"].ljust(6, "0"))
        for form in self.formats:
            with suppress(ValueError):
                seconds = _seconds(dt.datetime.strptime(text, form))
                return (seconds % _DAY if self.kind == TIME else seconds) + microseconds / 1e6
        return None

    def _parse_iso(self, text: str) -> float:
        if self.kind == DATE:
            whole, rest = divmod(int(np.datetime64(text, "us").view(np.int64)), 10**6)
            return whole + rest / 1e6
        if self.kind == TIME:
            return dt.datetime.fromisoformat(f"1970-01-01T{text}Z").timestamp()
        plain = text[:11] + text[11:].replace(" ", "").replace("UTC", "Z")
        return _seconds(dt.datetime.fromisoformat(plain))

    def parse_many(self, texts: Texts) -> np.ndarray:
        """Parse the texts that have the commonest format."""
        import pyarrow as pa

        # Times of day are few, and on Windows Arrow's strptime knows no offsets.
        if self.kind != TIME and not (sys.platform == "win32" and "%z" in "".join(self.formats)):
            with suppress(pa.ArrowInvalid):  # a date that does not exist; `parse` will find it
                return self._parse_format(texts) if self.formats else self._cast_iso(texts)
        return np.full(len(texts), np.nan)

    def _cast_iso(self, texts: Texts) -> np.ndarray:
        import pyarrow as pa
        import pyarrow.compute as pc

        dtype = pa.timestamp("us", "UTC" if self.kind == ZONED_DATE else None)
        if (clean := try_cast(texts, dtype)) is not None:
            return _arrow_seconds(clean)
        texts = only_matching(texts, _ISO[self.kind].pattern)
        # Arrow takes six decimals at most, and no space or name in front of the zone.
        pattern = r"^(?P<stamp>.{10}(?:.[\d:]+(?:\.\d{1,6})?)?)\d* ?(?P<zone>.*)$"
        parts = pc.extract_regex(texts, pattern)
        zone = pc.replace_substring(pc.struct_field(parts, "zone"), "UTC", "Z")
        return _arrow_seconds(_joined(pc.struct_field(parts, "stamp"), zone).cast(dtype))

    def _parse_format(self, texts: Texts) -> np.ndarray:
        import pyarrow as pa
        import pyarrow.compute as pc

        seconds = _strptime(texts, self.formats[0])
        if 2 * np.count_nonzero(np.isnan(seconds)) > len(texts) + texts.null_count:
            parts = pc.extract_regex(texts, FRACTION.pattern)
            before, digits, after = (pc.struct_field(parts, i) for i in range(3))
            microseconds = as_numpy(pc.utf8_rpad(digits, 6, "0").cast(pa.float64()))
            whole = _strptime(_joined(before, after), self.formats[0])
            seconds = np.fmin(seconds, whole + microseconds / 1e6)
        return seconds

    def remedy(self) -> str:
        """Return the pandas call that converts such a column."""
        form = self.formats[0] if self.formats else "ISO8601"
        call = f"pandas.to_datetime(column, format={form!r}, utc=True, errors='coerce')"
        return call if self.kind == ZONED_DATE else f"{call}.dt.tz_localize(None)"


def iso_spelling(probes: list[str]) -> tuple[DateSpelling, int]:
    """Return the kind of ISO 8601 that most probes have, and how many have it."""
    counts = Counter({kind: sum(map(bool, map(_ISO[kind].fullmatch, probes))) for kind in _ISO})
    [(kind, count)] = counts.most_common(1)
    return DateSpelling(kind), count


def _strptime(texts: Texts, form: str) -> np.ndarray:
    """Return the seconds of the texts that have this format, and NaN for the rest."""
    import pyarrow.compute as pc

    def pattern(directives: dict[str, str]) -> str:
        return re.sub(r"%.|[ .]", lambda part: directives.get(part[0], r"\d\d?"), form)

    stamps = pc.strptime(only_matching(texts, pattern(_DIRECTIVES)), form, "s", error_is_null=True)
    seconds = _arrow_seconds(stamps)
    # Older versions of Arrow take 30 February for 2 March.
    if "%d" in form and len(early := np.flatnonzero(as_numpy(pc.day(stamps)) <= 3)):
        late = only_matching(texts.take(early), pattern(_DIRECTIVES | {"%d": "(?:29|30|31)"}))
        seconds[early[~is_null(late)]] = np.nan
    return seconds


def _seconds(instant: dt.datetime) -> float:
    if instant.tzinfo is None:
        instant = instant.replace(tzinfo=dt.UTC)
    whole, rest = divmod((instant - _EPOCH) // _MICROSECOND, 10**6)
    return whole + rest / 1e6


def _arrow_seconds(stamps: object) -> np.ndarray:
    return from_numpy(as_numpy(stamps)).values


def _joined(first: Texts, second: Texts) -> Texts:
    import pyarrow as pa
    import pyarrow.compute as pc

    return pc.binary_join_element_wise(first, second, pa.scalar("", pa.large_string()))
