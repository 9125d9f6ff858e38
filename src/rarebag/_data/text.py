"""Text as Arrow arrays, the words for a missing value, and what all spellings have in common.

pyarrow is imported on first use, so that numeric tables never load it.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import nan
from typing import Any, TypeAlias

import numpy as np

Texts: TypeAlias = Any  # an Arrow array of large strings, in one chunk or many

NUMERAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?", re.ASCII)
TRUTH_VALUES = {"true": 1, "false": 0}
# What some readers of CSV files turn into a missing value, while others leave it as text.
NULL_WORDS = ("", "NA", "N/A", "NULL", "null", "None", "NaN", "nan", "n/a", "#N/A", "<NA>")
# Among numbers or dates, these too can mean nothing else. They are compared in lower case.
MISSING_WORDS = frozenset(
    {word.lower() for word in NULL_WORDS}
    | {"?", "??", "-", "--", ".", "n.a.", "nat", "\\n", "nil", "missing", "unknown"}
    | {"0000-00-00", "0000-00-00 00:00:00"}
)
# A column is taken for amounts or dates if this share of its distinct texts look like them. The
# rest are then strays to be accounted for, rather than a sign that the column holds categories.
CLEAR_SHARE = 0.8
_PROBES = 100
_SORTED_UP_TO = 5000


class StrayTextError(ValueError):
    """Some texts do not fit their column's spelling."""


@dataclass(frozen=True)
class Spelling(ABC):
    """How a column writes its numbers or dates. The fields are saved with the model.

    `parse` defines what a text means. `parse_many` is a shortcut for the usual texts, so a value
    is the same alone and in any batch.
    """

    kind: str

    @abstractmethod
    def parse(self, text: str) -> float | None:
        """Return the value of a stripped text, or None if it does not fit."""

    @abstractmethod
    def parse_many(self, texts: Texts) -> np.ndarray:
        """Return the values that Arrow's kernels can find, and NaN for the rest."""

    @abstractmethod
    def remedy(self) -> str:
        """Return the pandas call that converts such a column, whatever else it holds."""

    def read_one(self, text: str) -> float:
        """Return the value of one text, or raise."""
        value = self.try_one(text)
        if value is None:
            raise self.refusal(text)
        return value

    def read(self, texts: Texts) -> np.ndarray:
        """Return the value of each text, or raise."""
        values, strays = self.try_all(texts)
        if len(strays):
            raise self.refusal(texts[int(strays[0])].as_py())
        return values

    def try_one(self, text: str) -> float | None:
        """Return the value of one text, NaN if it is a word for none, or None if it is a stray."""
        text = text.strip()
        return nan if text.lower() in MISSING_WORDS else self.parse(text)

    def try_all(self, texts: Texts) -> tuple[np.ndarray, np.ndarray]:
        """Return the values, and the positions of the strays, whose values are NaN."""
        values = self.parse_many(texts)
        left = np.flatnonzero(np.isnan(values) & ~is_null(texts))
        if not len(left):
            return values, left
        positions, distinct = encode(texts.take(left))
        found = list(map(self.try_one, distinct.to_pylist()))
        values = values.copy()  # Arrow's memory is read-only
        values[left] = np.array(found, np.float64)[positions]
        return values, left[np.array([value is None for value in found])[positions]]

    def refusal(self, text: str) -> StrayTextError:
        """Return the error for a stray."""
        return StrayTextError(
            f"holds {self.kind} as text, and {text!r} cannot be read as one without guessing. "
            f"Mend such values, or make them missing with {self.remedy()}."
        )


def to_texts(strings: Any) -> Texts:
    """Return Python strings as an Arrow array."""
    import pyarrow as pa

    try:
        return pa.array(strings, pa.large_string())
    except UnicodeEncodeError:
        return pa.array([text and encodable(text) for text in strings], pa.large_string())


def encodable(text: str) -> str:
    """Escape the lone surrogates that undecodable bytes leave, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


def as_numpy(array: Any) -> np.ndarray:
    """Return an Arrow array's values, with NaN or None for nulls."""
    return array.to_numpy(zero_copy_only=False)


def is_null(array: Any) -> np.ndarray:
    """Mark the nulls of an Arrow array."""
    return as_numpy(array.is_null()) if array.null_count else np.zeros(len(array), bool)


def in_one_chunk(array: Any) -> Any:
    """Return an Arrow array that is not chunked, with a copy only if it takes one."""
    if not hasattr(array, "chunks"):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def encode(texts: Texts) -> tuple[np.ndarray, Texts]:
    """Return each text's position among the distinct ones (-1 for a null), and those."""
    encoded = in_one_chunk(texts.dictionary_encode())
    indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return indices.to_numpy(), encoded.dictionary


def only_matching(texts: Texts, pattern: str) -> Texts:
    """Return the texts, with nulls for those that do not match the pattern in full."""
    import pyarrow.compute as pc

    return pc.if_else(pc.match_substring_regex(texts, f"^(?:{pattern})$"), texts, None)


def try_cast(texts: Texts, dtype: Any) -> Any:
    """Return the texts as another Arrow type, or None unless all of them can be."""
    import pyarrow as pa

    try:
        texts[:_PROBES].cast(dtype)  # a cast goes on past a failure, and each one is slow
        return texts.cast(dtype)
    except pa.ArrowInvalid:
        return None


def probes_of(levels: Texts) -> list[str]:
    """Return a few of a column's distinct texts, stripped, without the words for missing values."""
    if len(levels) <= _SORTED_UP_TO:  # so that the order of the rows cannot tip a close verdict
        levels = levels.sort()
    if len(levels) > _PROBES:
        levels = levels.take(np.linspace(0, len(levels) - 1, _PROBES).astype(np.intp))
    texts = map(str.strip, levels.to_pylist())
    return [text for text in texts if text.lower() not in MISSING_WORDS]


def is_most(count: int, probes: list[str]) -> bool:
    """Tell whether this many of the probes settle what their column holds."""
    return count > 0 and count >= CLEAR_SHARE * len(probes)
