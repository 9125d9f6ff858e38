"""Prove that a column of keys has no repeats, without the hash table that counting them takes.

Sorting a 64-bit fingerprint of each text is several times faster, and needs far less memory.
"""

import numpy as np

from rarebag._data.text import Texts

_SAMPLE_ROWS = 10_000
_WORD = 8
_MOST_BYTES = 64  # enough for a SHA-256 in hexadecimal
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, as in Fibonacci hashing
_BLOCK_ROWS = 1 << 16  # so that the work stays in the cache


def are_surely_distinct(texts: Texts) -> bool:
    """Tell whether no text repeats. A false answer proves nothing."""
    if len(texts) < 10 * _SAMPLE_ROWS:
        return False
    sample = texts[:_SAMPLE_ROWS].drop_null()
    if len(sample.unique()) < len(sample):
        return False
    blocks = (
        chunk[start : start + _BLOCK_ROWS].drop_null()
        for chunk in getattr(texts, "chunks", [texts])
        for start in range(0, len(chunk), _BLOCK_ROWS)
    )
    prints = np.concatenate([_fingerprints(block) for block in blocks if len(block)])
    prints.sort()
    return not (prints[1:] == prints[:-1]).any()


def _fingerprints(block: Texts) -> np.ndarray:
    """Return numbers that are equal wherever the texts are."""
    _, offsets, data = block.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(block) + 1, offset=8 * block.offset)
    padded = np.pad(np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]], (_WORD, 0))
    word_before = np.ndarray(len(padded) - _WORD + 1, "<u8", padded, strides=(1,))
    starts, lengths = offsets[:-1] - offsets[0], np.diff(offsets)
    # A word that ends in a short text begins with its neighbour's bytes, which are shifted out.
    foreign_bits = (8 * (_WORD - lengths).clip(0)).astype(np.uint64)
    prints = lengths.astype(np.uint64)
    for end in range(_WORD, min(lengths.max(), _MOST_BYTES) + _WORD, _WORD):
        mixed = (prints ^ (word_before[starts + lengths.clip(max=end)] >> foreign_bits)) * _MIXER
        prints = np.where(lengths > end - _WORD, mixed ^ (mixed >> np.uint64(32)), prints)
    return prints
