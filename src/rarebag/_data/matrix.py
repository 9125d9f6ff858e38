"""What the core receives in place of the user's table: rows of floats, made on request."""

from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_matrix

Rows: TypeAlias = slice | np.ndarray
Block: TypeAlias = np.ndarray | csr_matrix


def float_type(*dtypes: np.dtype) -> type[np.floating]:
    """Return float32 if it holds every value of the given types exactly, else float64."""
    narrow = all(dtype.itemsize <= (4 if dtype.kind == "f" else 2) for dtype in dtypes)
    return np.float32 if narrow else np.float64


class ColumnMatrix:
    """Separate numeric columns, of which only the requested rows are ever stacked."""

    def __init__(self, columns: list[np.ndarray]) -> None:
        self.columns = columns
        self.shape = (len(columns[0]), len(columns))
        self.dtype = np.dtype(float_type(*{column.dtype for column in columns}))

    def __getitem__(self, rows: Rows) -> np.ndarray:
        if isinstance(rows, slice):
            return np.array([column[rows] for column in self.columns], self.dtype).T
        rows = np.asarray(rows, np.intp)  # else NumPy converts them again for each column
        block = np.empty((self.shape[1], len(rows)), self.dtype)
        for target, column in zip(block, self.columns, strict=True):
            target[:] = column.take(rows) if column.flags.c_contiguous else column[rows]
        return block.T


class CastMatrix:
    """An integer or boolean array, of which only the requested rows ever become floats."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.shape = array.shape
        self.dtype = np.dtype(float_type(array.dtype))

    def __getitem__(self, rows: Rows) -> np.ndarray:
        return self.array[rows].astype(self.dtype)


Matrix: TypeAlias = Block | ColumnMatrix | CastMatrix


def column_of(block: Block, j: int) -> np.ndarray:
    """Return one column of a dense or sparse block."""
    return block[:, j] if isinstance(block, np.ndarray) else block[:, [j]].toarray().ravel()


def dense(block: Block) -> np.ndarray:
    """Return a block as an array."""
    return block if isinstance(block, np.ndarray) else block.toarray(order="F")
