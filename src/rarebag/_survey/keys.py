"""Turn rows into numbers that are equal where the rows are."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._data import Block

_MOST_COLUMNS, _SKETCHES = 64, 16
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def comparable(block: Block) -> NDArray:
    """Return a few columns of bits: a dense table's own, or sums over a sparse one's."""
    width = block.shape[1]
    if sparse.issparse(block):
        factors = np.sqrt(np.arange(width) + np.pi), np.arange(width) % _SKETCHES
        block = (block @ sparse.csr_matrix((*factors, np.arange(width + 1)))).toarray()
    else:
        block = block[:, :: -(-width // _MOST_COLUMNS)]
    return _bits(block)


def hash_rows(bits: NDArray) -> NDArray:
    """Return one number for each row of `comparable`."""
    keys = np.zeros(len(bits), np.uint64)
    for column in bits.T:
        keys = (keys ^ column ^ (column >> np.uint64(32))) * _MIXER
        keys ^= keys >> np.uint64(29)
    return keys


def hash_whole_rows(block: Block) -> NDArray:
    """Return one number for each row, from all its columns."""
    return hash_rows(comparable(block) if sparse.issparse(block) else _bits(block))


def _bits(values: NDArray) -> NDArray:
    values = np.add(values, 0.0, dtype=np.float64, order="F")  # -0.0 becomes 0.0
    values[np.isnan(values)] = np.nan
    return values.view(np.uint64)
