"""Turn a category column's values into their codes."""

import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from math import nan

import numpy as np

from rarebag._data.column import NUMBER, Column, from_objects, spell, spelled
from rarebag._data.text import (
    NULL_WORDS,
    NUMERAL,
    TRUTH_VALUES,
    Texts,
    as_numpy,
    encodable,
    encode,
    in_one_chunk,
    is_null,
    to_texts,
)

_NULL_WORDS = frozenset(NULL_WORDS)
# For all other texts, `_loose_key` comes down to trimming spaces and lowering ASCII letters.
_UNUSUAL = r"[^ -~]|  |^(?:true|false)$|^[-+.0][-+.\de]*$|^\d+[.e][-+.\de]*$"
# Arrow hashes the categories anew for each call, which so few texts would not repay.
_FEW_TEXTS, _CATEGORIES_PER_TEXT = 64, 20


class Encoder:
    """Map values to their position among sorted categories, and missing values to NaN.

    Parameters
    ----------
    categories : ndarray
        Sorted strings or numbers.
    unseen : float
        The code of any other value.
    lenient : bool
        Whether a value also matches the one category that differs from it only in case, in
        spaces, or in how a number is written.
    synonyms : bool
        Whether "true" and "false" are also ways to write 1 and 0, accents match however they are
        encoded, and a word such as "NA" that is no category is missing.
    """

    def __init__(
        self,
        categories: np.ndarray,
        unseen: float = nan,
        *,
        lenient: bool = True,
        synonyms: bool = True,
    ) -> None:
        self.categories, self.unseen = categories, unseen
        self.lenient, self.synonyms = lenient, synonyms

    def __call__(self, column: Column) -> np.ndarray:
        """Return the code of each row."""
        if self.categories.dtype == object and column.kind == NUMBER:
            if self.synonyms and column.values.dtype == bool:  # as it would be beside a null
                column = Column(NUMBER, column.values.astype(np.int8))
            column = spelled(column)
        if column.levels is None:
            return self._match_numbers(column.values)
        if column.levels.dtype != object:
            return by_position(self._match_numbers(column.levels), column.values)
        texts = column.levels.tolist()
        codes = self._each(texts) if self._are_few(len(texts)) else self.read(to_texts(texts))
        return by_position(codes, column.values)

    def read_one(self, text: str) -> float:
        """Return the code of one text."""
        if (code := self._codes.get(text)) is not None:
            return code
        if self.synonyms and text in _NULL_WORDS:
            return nan
        if not self.lenient:
            return self.unseen
        return self._loose_codes.get(self._loose_key(text), self.unseen)

    def read_number(self, number: int) -> float:
        """Return the code of one whole number."""
        if (code := self._codes.get(str(number))) is not None:
            return code
        return float(self(from_objects([number]))[0])

    def read(self, texts: Texts) -> np.ndarray:
        """Return what `read_one` would for each text, and NaN for a null."""
        import pyarrow.compute as pc

        if self._are_few(len(texts)):
            return self._each(texts.to_pylist())
        found = pc.index_in(texts, self._texts)
        codes = as_numpy(found.fill_null(-1)).astype(np.float32)
        if found.null_count:
            absent = codes < 0
            codes[absent] = nan
            if len(rows := np.flatnonzero(absent & ~is_null(texts))):
                codes[rows] = self._read_unmatched(texts.take(rows))
        return codes

    def _read_unmatched(self, texts: Texts) -> np.ndarray:
        import pyarrow.compute as pc

        codes = np.full(len(texts), self.unseen, np.float32)
        if self.lenient:
            keys, key_codes = self._loose_table
            found = pc.index_in(self._loose_keys(texts), keys).fill_null(-1)
            codes = np.append(key_codes, self.unseen)[as_numpy(found)]
        if self.synonyms:
            codes[as_numpy(pc.is_in(texts, to_texts(NULL_WORDS)))] = nan
        return codes

    def _are_few(self, n_texts: int) -> bool:
        return n_texts <= max(_FEW_TEXTS, len(self.categories) // _CATEGORIES_PER_TEXT)

    def _each(self, texts: Iterable[str | None]) -> np.ndarray:
        return np.array([nan if t is None else self.read_one(t) for t in texts], np.float32)

    @cached_property
    def _spelled(self) -> list[str]:
        is_text = self.categories.dtype == object
        return self.categories.tolist() if is_text else list(map(spell, self.categories))

    @cached_property
    def _codes(self) -> dict[str, float]:
        return dict(zip(self._spelled, map(float, range(len(self.categories))), strict=True))

    @cached_property
    def _texts(self) -> Texts:
        return to_texts(self._spelled)

    @cached_property
    def _loose_table(self) -> tuple[Texts, np.ndarray]:
        """The categories' loose keys and their codes. A key that several share is unseen."""
        positions, keys = encode(self._loose_keys(self._texts))
        codes = np.empty(len(keys))
        codes[positions] = np.arange(len(positions))
        return keys, np.where(np.bincount(positions) > 1, self.unseen, codes)

    @cached_property
    def _loose_codes(self) -> dict[str, float]:
        keys, codes = self._loose_table
        return dict(zip(keys.to_pylist(), codes.tolist(), strict=True))

    def _loose_key(self, text: str) -> str:
        text = " ".join(encodable(text).split()).casefold()
        if self.synonyms:
            text = str(TRUTH_VALUES.get(text, unicodedata.normalize("NFC", text)))
        if not NUMERAL.fullmatch(text):
            return text
        digits = format(Decimal(text) or Decimal(0), "f")
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits

    def _loose_keys(self, texts: Texts) -> Texts:
        import pyarrow.compute as pc

        keys = in_one_chunk(pc.ascii_lower(pc.ascii_trim(texts, " ")))
        is_unusual = pc.match_substring_regex(keys, _UNUSUAL)
        positions, unusual = encode(keys.filter(is_unusual))
        mended = to_texts(list(map(self._loose_key, unusual.to_pylist()))).take(positions)
        return pc.replace_with_mask(keys, is_unusual, mended) if len(mended) else keys

    def _match_numbers(self, values: np.ndarray) -> np.ndarray:
        levels = self.categories
        if levels.dtype.kind == values.dtype.kind == "f":  # 0.1 is one category in both widths
            narrow = min(levels.dtype, values.dtype, key=lambda dtype: dtype.itemsize)
            levels, values = levels.astype(narrow, copy=False), values.astype(narrow, copy=False)
        elif levels.dtype.kind in "iu" and values.dtype.kind == "f":
            exact_below = 2 ** (np.finfo(values.dtype).nmant + 1)
            if max(-int(levels[0]), int(levels[-1])) > exact_below and not np.isnan(values).all():
                raise ValueError(
                    f"has integer categories too large to match as {values.dtype}, which is how "
                    "integers with missing values are read. Give it a category type."
                )
        # NumPy would search int64 among uint64 as floats, which merges large values.
        integers = levels.dtype.kind in "iu" and values.dtype.kind in "iu"
        codes = np.searchsorted(levels[:-1], values.astype(levels.dtype) if integers else values)
        others = np.where(np.isnan(values), np.nan, self.unseen)
        return np.where(levels[codes] == values, codes, others).astype(np.float32)


def by_position(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Give each row the value of its level, and NaN where its position is -1."""
    return np.append(values, values.dtype.type("nan")).take(positions)
