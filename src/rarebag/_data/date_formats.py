"""Find the one way in which a column of text can be read as dates, by trying each."""

import calendar
import datetime as dt
import re
from collections import Counter

import numpy as np

from rarebag._data.column import DATE, TIME, ZONED_DATE
from rarebag._data.dates import FRACTION, DateSpelling, iso_spelling
from rarebag._data.text import Texts, is_most

_ORDERS = ("ymd", "dmy", "mdy", "ym", "my", "")  # the last is a time of day alone
_TOKEN = re.compile(
    r"(?P<clock>\d\d?:\d\d(?::\d\d)?(?!\d|:)(?: ?[AP]M)?)"
    r"(?P<lead> ?(?:GMT(?=[+-]))?)(?P<zone>Z|[+-]\d\d:?\d\d)?|\d+|[^\W\d]+|.",
    re.IGNORECASE,
)
_NAMES = {
    name.lower(): directive
    for directive, names in (
        ("%B", calendar.month_name[1:]),
        ("%b", calendar.month_abbr[1:]),
        ("%A", calendar.day_name[:]),
        ("%a", calendar.day_abbr[:]),
    )
    for name in names
}
_COMPACT = re.compile(r"\d{8}(?:T(?P<clock>\d{6})(?P<zone>Z|[+-]\d{4})?|[T ]\d\d:\d\d.*)")
_YEAR = re.compile(r"(1[89]|2[01])\d\d")
_FILLER = re.compile(r"[-/.,: T年月日]|at|st|nd|rd|th|UTC|GMT|%\w.*")
# With dots or spaces, a short year could as well end a version or a telephone number.
_SHORT_YEAR = re.compile(r"\d[-/]\d\d?[-/]\d|\d\d\.\d\d\.\d\d|[A-Za-z]{3}\W*\d+\W*\d")
# Dates that no format here fits: with a zone's or a foreign month's name, or without a year.
_UNKNOWN_FORMAT = re.compile(
    r"(\w{3},? )?(\d{1,4}[-/. ]\w{1,3}[-/. ]\d{1,4}|[A-Z][a-z]{2} +\d\d?(,? \d{4})?),?[- T]"
    r"\d\d?(:\d\d|\.\d\d\.\d\d)[\d:.]*( \w{2,5}){0,2}"
    r"|[0-3]?\d\.?[ -][^\W\d]{3,9}\.?[ -](19|20)\d\d"
)
# strptime puts the years 69 to 99 in the 1900s. From 2050 on, births would be in the future.
_DOUBTFUL_CENTURY = dt.datetime(2050, 1, 1, tzinfo=dt.UTC).timestamp()


def learn_dates(levels: Texts, probes: list[str]) -> tuple[DateSpelling, np.ndarray] | None:
    """Return the spelling and values of distinct texts, None if they are no dates, or raise."""
    readings = _readings(probes)
    if not readings:
        if is_most(sum(map(bool, map(_UNKNOWN_FORMAT.fullmatch, probes))), probes):
            raise ValueError(
                f"holds dates as text, such as {probes[0]!r}, in no known format. Convert it with "
                "pandas.to_datetime(column, format=...), after replacing the name of any time "
                "zone by its offset, and of any month by its English one."
            )
        return None
    tried = {order: spelling.try_all(levels) for order, spelling in readings.items()}
    fewest = min(len(strays) for _, strays in tried.values())
    orders = [order for order, (_, strays) in tried.items() if len(strays) == fewest]
    if len(orders) > 1 and "ymd" in orders and not _has_more_days_than_years(tried["ymd"][0]):
        orders.remove("ymd")
    spelling, (seconds, strays) = readings[orders[0]], tried[orders[0]]
    if len(orders) > 1:
        choices = " or ".join(readings[order].remedy() for order in orders)
        raise ValueError(
            f"holds dates as text, such as {probes[0]!r}, that can be read in more than one way. "
            f"Convert it with {choices}."
        )
    if len(strays):
        if spelling.kind == TIME:  # such as scores, or minutes and seconds
            return None
        raise spelling.refusal(levels[int(strays[0])].as_py())
    if "%y" in "".join(spelling.formats) and np.nanmax(seconds) >= _DOUBTFUL_CENTURY:
        raise ValueError(
            f"holds dates as text, such as {levels[int(np.nanargmax(seconds))].as_py()!r}, whose "
            f"century is not clear. Convert it with {spelling.remedy()}, and take 100 years from "
            "the dates that come out too late."
        )
    return spelling, seconds


def _readings(probes: list[str]) -> dict[str, DateSpelling]:
    """Return a spelling for each order of day, month and year in which most probes are dates."""
    iso, count = iso_spelling(probes)
    if count and count == len(probes):
        return {"iso": iso}
    dated = [text for text in probes if _could_be_date(text)]
    if not is_most(len(dated), probes):
        return {}
    layouts = list(map(_tokens, dated))
    readings = {}
    for order in _ORDERS:
        formats = Counter(_format(tokens, order) for tokens in layouts)
        if found := [form for form, _ in formats.most_common() if form]:
            spelling = _spelling(found)
            if is_most(sum(spelling.parse(text) is not None for text in probes), probes):
                readings[order] = spelling
    return readings or ({"iso": iso} if is_most(count, probes) else {})


def _could_be_date(text: str) -> bool:
    return len(text) < 50 and re.search(r"\d\D+\d|\D\d{4}$", text) is not None


def _tokens(text: str) -> list[str]:
    """Split a text into directives for the parts that can only be one thing, and the rest."""
    if parts := FRACTION.match(text):
        text = parts["before"] + parts["after"]
    tokens = []
    if compact := _COMPACT.fullmatch(text):
        tokens, text = [text[:4], text[4:6], text[6:8], text[8]], text[9:]
        if compact["clock"]:
            return [*tokens, "%H%M%S" + "%z" * bool(compact["zone"])]
    for found in _TOKEN.finditer(text):
        token = found[0]
        if clock := found["clock"]:
            token = ":".join(["%H", "%M", "%S"][: clock.count(":") + 1])
            if clock[-1].isalpha():
                token = token.replace("%H", "%I") + " " * (" " in clock) + "%p"
            token += found["lead"] + "%z" * bool(found["zone"])
        tokens.append(_NAMES.get(token.lower(), token))
    return tokens


def _format(tokens: list[str], order: str) -> str | None:
    """Return the `strptime` format of these tokens if their date comes in this order."""
    fields = [i for i, token in enumerate(tokens) if token.isdigit() or token in ("%b", "%B")]
    others = [token for i, token in enumerate(tokens) if i not in fields]
    if len(fields) != len(order) or not all(map(_FILLER.fullmatch, others)):
        return None
    written = "".join(token.replace("%b", "Jan").replace("%B", "Jan") for token in tokens)
    has_name = "Jan" in written
    directives = list(tokens)
    for i, role in zip(fields, order, strict=True):
        token = tokens[i]
        if role == "y" and _YEAR.fullmatch(token):
            directives[i] = "%Y"
        elif role == "y":
            is_usual = order in ("dmy", "mdy") or (order == "ymd" and not has_name)
            if not (
                is_usual and token.isdigit() and len(token) == 2 and _SHORT_YEAR.search(written)
            ):
                return None
            directives[i] = "%y"
        elif token.isdigit() and len(token) <= 2:
            directives[i] = f"%{role}"
        elif token.isdigit() or role != "m":
            return None
    form = re.sub(" +", " ", "".join(directives))
    repeats = max(Counter(re.findall("%.", form)).values(), default=2) > 1
    return None if repeats else form


def _spelling(formats: list[str]) -> DateSpelling:
    """Return the spelling of the commonest format's kind, with the forms it may take later."""
    kind = _kind(formats[0])
    shorter = [re.sub(part, "", formats[0]) for part in (":%S", r"[ ,T:]*%[HI].*%[MSp]")]
    formats = [*formats, *shorter, formats[0].replace("%b", "%B"), formats[0].replace("%B", "%b")]
    return DateSpelling(kind, tuple(dict.fromkeys(f for f in formats if f and _kind(f) == kind)))


def _kind(form: str) -> str:
    if "%y" not in form.lower():
        return TIME
    return ZONED_DATE if re.search("%z|UTC|GMT", form) else DATE


def _has_more_days_than_years(seconds: np.ndarray) -> bool:
    """Tell a real "24/03/15" from "15/03/24" read backwards, which has 31 years and few days."""
    days = seconds[~np.isnan(seconds)].astype("M8[s]").astype("M8[D]")
    return len(np.unique(days - days.astype("M8[M]"))) > len(np.unique(days.astype("M8[Y]")))
