"""Numbers that arrive as text: plain, or with a currency, a unit or separators."""

import re
from dataclasses import dataclass
from math import nan

import numpy as np

from rarebag._data.column import NUMBER
from rarebag._data.text import (
    TRUTH_VALUES,
    Spelling,
    Texts,
    as_numpy,
    only_matching,
    try_cast,
)

_PLAIN = re.compile(r"(?i)[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.ASCII)
SYMBOL = r"[$£¥¢\u20a0-\u20bf]"
_SPACES = " '\u2019\xa0\u202f"  # these only ever separate thousands
# Letters in front are a currency only if a code is unlikely, as it is not in "V57.1" or "Lot 5".
_CURRENCY = (
    rf"(?:[A-Z]{{0,3}}{SYMBOL}|Rs\.?|Rp|kr\.?)\s?|[A-Z]{{3}}\s"
    r"|(?:[A-Z]{3}|[A-Z][A-Za-z]?\s)(?=\d+[.,]\d)"
)
_UNIT = (
    rf"\s?(?:[%‰°\"]|{SYMBOL}|/?[^\W\d_])(?:[^\W\d_]|/\d*|\.){{0,11}}[23]?"
    r"| [a-z]{1,4} [a-z]{1,4}"  # such as "sq ft"
)
_EXPONENT = r"(?:[eE][+-][0-9]{1,2})?"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+(\u2212]?)(?P<before>{_CURRENCY}|)(?P<inner>[-(\u2212]?)"
    rf"(?P<digits>[.,]?[0-9]+(?:[.,][0-9]+|[{_SPACES}][0-9]{{3}})*{_EXPONENT})"
    rf"(?P<close>[-)]?)(?P<after>{_UNIT}|)(?P<end>[-)]?)"
)
_ACCOUNTING_ZERO = re.compile(rf"{SYMBOL}\s*-|-\s*{SYMBOL}")  # as spreadsheets write it
_SIGNS = {"": 1, "+": 1, "-": -1, "\u2212": -1, "()": -1}
_THOUSANDS = {".": ",", ",": "."}


def _digits_pattern(decimal: str, others: str = "") -> str:
    """Match digits in groups of three (or of two, as in India), or in none, then decimals."""
    marks, point = re.escape(_THOUSANDS[decimal] + others), re.escape(decimal)
    grouped = rf"[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+"
    if decimal == ".":
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}"
    return rf"(?:{grouped}|\d+)(?:{point}\d+{_EXPONENT})?|{point}\d+"


_DIGITS = {mark: re.compile(_digits_pattern(mark, _SPACES)) for mark in _THOUSANDS}
_TO_PLAIN = {mark: str.maketrans(mark, ".", other + _SPACES) for mark, other in _THOUSANDS.items()}


@dataclass(frozen=True)
class AmountSpelling(Spelling):
    """Plain numbers, and those written as in the training column.

    Attributes
    ----------
    before, after : str
        The currency or unit. It may be left out, and it never scales the number.
    decimal : str
        The decimal mark. It is empty if training showed none, and then nothing may separate
        thousands with a comma or a point.
    may_be_codes : bool
        Whether training held repeated whole numbers and no money. A word such as "V57" is then
        missing.
    """

    kind: str = NUMBER
    before: str = ""
    after: str = ""
    decimal: str = ""
    may_be_codes: bool = False

    def parse(self, text: str) -> float | None:
        """Return the number that a text spells."""
        if self.decimal != "," and _PLAIN.fullmatch(text):
            return float(text)
        if (truth := TRUTH_VALUES.get(text.lower())) is not None:
            return float(truth)
        if _ACCOUNTING_ZERO.fullmatch(text):
            return 0.0
        parts = _AMOUNT.fullmatch(text)
        units = ("", ""), _same_unit(self.before, self.after)
        if parts and _same_unit(parts["before"], parts["after"]) in units:
            sign = _SIGNS.get("".join(parts.group("sign", "inner", "close", "end")))
            digits, mark = parts["digits"], self.decimal or "."
            if sign and _DIGITS[mark].fullmatch(digits) and (self.decimal or "," not in digits):
                return sign * float(digits.translate(_TO_PLAIN[mark]))
        return nan if self.may_be_codes and not is_amount(text) else None

    def parse_many(self, texts: Texts) -> np.ndarray:
        """Parse the texts that are written just as most were in training."""
        import pyarrow as pa
        import pyarrow.compute as pc

        is_plain = self.decimal != "," and not (self.before or self.after)
        if is_plain and (clean := try_cast(texts, pa.float64())) is not None:
            return as_numpy(clean)
        digits = _digits_pattern(self.decimal) if self.decimal else r"\d+"
        before, after = (rf"\Q{unit}\E" for unit in (self.before, self.after))
        texts = only_matching(texts, f"-?{before}(?:{digits}){after}")
        for part in filter(None, (self.before, self.after, _THOUSANDS.get(self.decimal))):
            texts = pc.replace_substring(texts, part, "")
        if self.decimal == ",":
            texts = pc.replace_substring(texts, ",", ".")
        return as_numpy(texts.cast(pa.float64()))

    def remedy(self) -> str:
        """Return the pandas call that converts such a column."""
        column = "column.astype(str)"
        for part in filter(None, (self.before, self.after, _THOUSANDS.get(self.decimal))):
            column += f".str.replace({part!r}, '')"
        column += ".str.replace(',', '.')" * (self.decimal == ",")
        return f"pandas.to_numeric({column}, errors='coerce')"


def written_unit(text: str) -> tuple[str, str] | None:
    """Return what stands before and after an amount's digits, or None if the text is no amount."""
    if _PLAIN.fullmatch(text):
        return "", ""
    parts = _AMOUNT.fullmatch(text)
    if parts and any(digits.fullmatch(parts["digits"]) for digits in _DIGITS.values()):
        return parts["before"], parts["after"]
    return None


def is_amount(text: str) -> bool:
    """Tell "12 kg" and "1,5" from words, and from codes such as "V57" and "12B"."""
    unit = written_unit(text)
    return unit is not None and not re.fullmatch(" ?[A-Z]{1,2}", unit[1])


def _same_unit(before: str, after: str) -> tuple[str, str]:
    after = after.strip()
    return before.strip(), after.removesuffix("s") if len(after) > 3 else after  # not "ms"
