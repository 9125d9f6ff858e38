"""Take any table apart into its headers and its data, without reading the values."""

from collections import Counter
from collections.abc import Sequence, Set
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas, get_pyarrow, is_pandas_dataframe, is_polars_dataframe
from scipy.sparse import csr_matrix, issparse
from sklearn.utils import check_array

from rarebag._data.column import is_null
from rarebag._data.libraries import is_arrow_column
from rarebag._data.matrix import Block, CastMatrix, Matrix, Rows, float_type


class Source(NamedTuple):
    """A table's column labels, if it has any, and a numeric 2-D array or a list of columns."""

    labels: list[Any] | None
    shape: tuple[int, int]
    data: Any

    def headers(self) -> list[str] | None:
        """Return the labels as text."""
        return None if self.labels is None else list(map(str, self.labels))


def open_table(X: Any) -> Source:
    """Check the outline of a table: two dimensions, not empty, and in memory."""
    labels, data = _open_frame(X) or (None, None)
    if labels is None:
        array = as_array(X)
        numeric = array.dtype.kind in "fiub"
        return Source(None, array.shape, array if numeric else list(array.T))
    shape = (len(X), len(labels))
    if 0 in shape:
        check_array(np.empty(shape))  # raises, in scikit-learn's words
    if len(set(map(str, labels))) < len(labels):
        repeated = [name for name, n in Counter(map(str, labels)).items() if n > 1]
        raise ValueError(f"X has more than one column named {listed(repeated)}. Rename them.")
    return Source(labels, shape, data)


def _open_frame(X: Any) -> tuple[list[Any], Any] | None:
    if isinstance(X, np.ndarray):
        names = X.dtype.names if X.ndim == 1 else None
        return (list(names), [_unmask(X[name]) for name in names]) if names else None
    if is_pandas_dataframe(X):
        columns = _pandas_columns(X)
        sparse = get_pandas().arrays.SparseArray
        if columns and all(isinstance(c, sparse) and c.fill_value == 0 for c in columns):
            # pandas would join booleans and floats as objects, and fill plain floats with NaN.
            narrow = float_type(*{column.dtype.subtype for column in columns})
            floats = X.astype(get_pandas().SparseDtype(narrow, 0))
            return X.columns.tolist(), as_array(floats.sparse.to_coo())
        return X.columns.tolist(), columns
    if is_polars_dataframe(X):
        return X.columns, X.get_columns()
    if _is_arrow_table(X):
        return X.column_names, X.columns
    if isinstance(X, (list, tuple)) or issparse(X):
        return None
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(
            f"X is a lazy table ({type(X).__name__}). Load it first, for example with "
            "X.collect() or X.compute()."
        )
    return _open_frame(frame.to_arrow()) if isinstance(frame, nw.DataFrame) else None


def _pandas_columns(X: Any) -> list[Any]:
    # The public way builds a Series for each column, which takes about 10 µs: for one row of 30
    # columns, longer than the prediction. The private one is used in the versions it was tested on.
    if get_pandas().__version__.startswith(("2.", "3.")):
        return list(X._iter_column_arrays())
    return [c.to_numpy() if isinstance(c.dtype, np.dtype) else c.array for _, c in X.items()]


def _is_arrow_table(X: Any) -> bool:
    pa = get_pyarrow()
    return pa is not None and isinstance(X, (pa.Table, pa.RecordBatch))


def as_array(X: Any) -> Block:
    """Return anything that is not a frame as a plain 2-D array or as canonical float CSR."""
    array = X if issparse(X) else to_numpy(X)
    if array.ndim != 2 or 0 in array.shape or array.dtype.kind == "c":
        # This raises, in the words that scikit-learn's users and estimator checks know.
        check_array(array, dtype=None, accept_sparse=True, ensure_all_finite=False)
    if not issparse(array):
        return array
    # Cast first: the conversion adds up repeated entries, which could overflow small integers.
    matrix = csr_matrix(array.astype(float_type(array.dtype), copy=False))
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def to_numpy(values: Any) -> np.ndarray:
    """Convert like `np.asarray`, but keep masks, and never turn numbers or NaN into text."""
    if isinstance(values, np.ndarray):
        return _unmask(values)
    array = np.asarray(values)
    return np.asarray(values, object) if array.dtype.kind in "US" else array


def _unmask(array: np.ndarray) -> np.ndarray:
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        fill: Any = np.nan if array.dtype.kind in "fiub" else None
        return np.where(np.ma.getmaskarray(array), fill, np.asarray(array))
    return np.asarray(array)


def as_matrix(array: Block) -> Matrix:
    """Return a numeric array in the form that the core reads."""
    return array if array.dtype in (np.float64, np.float32) else CastMatrix(array)


def take_rows(X: Any, rows: Rows) -> Any:
    """Select rows by position from a frame, an array, a CSR matrix or any `Matrix`."""
    if type(X) is np.ndarray and not isinstance(rows, slice) and X.flags.forc:
        # `take` is several times faster than indexing, along the axis that is contiguous.
        return X.take(rows, axis=0) if X.flags.c_contiguous else X.T.take(rows, axis=-1).T
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if _is_arrow_table(X) and not isinstance(rows, slice):
        # Arrow has no kernel to take from string views.
        pa = get_pyarrow()
        return X.cast(
            pa.schema([field.with_type(_plain(field.type, pa)) for field in X.schema])
        ).take(rows)
    return X[rows]


def _plain(dtype: Any, pa: Any) -> Any:
    if pa.types.is_dictionary(dtype):
        return pa.dictionary(dtype.index_type, _plain(dtype.value_type, pa), dtype.ordered)
    return pa.large_string() if pa.types.is_string_view(dtype) else dtype


def take_columns(X: Any, order: list[int] | None) -> Any:
    """Return a table that `take_rows` accepts, with a frame's columns in the given order."""
    if is_pandas_dataframe(X):
        return X if order is None else X.iloc[:, order]
    if is_polars_dataframe(X):
        return X if order is None else X[:, order]
    if _is_arrow_table(X):
        return X if order is None else X.select(order)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return X if order is None else X[[X.dtype.names[j] for j in order]]
    frame = nw.from_native(X, pass_through=True)
    return take_columns(frame.to_arrow(), order) if isinstance(frame, nw.DataFrame) else as_array(X)


def cells_of(source: Source, rows: np.ndarray, columns: np.ndarray) -> list:
    """Return the values at these rows and columns, in Python's types and with None if missing."""
    if not len(rows):
        return []
    cells = np.empty(len(rows), object)
    if not isinstance(source.data, list):
        cells[:] = np.ravel(source.data[rows, columns]).tolist()
    else:
        for j in np.unique(columns[columns >= 0]).tolist():
            native, own = source.data[j], rows[columns == j]
            taken = native.take(own) if is_arrow_column(native) else native[own]
            if isinstance(taken, np.ndarray) and taken.dtype.kind in "Mm":
                # Nanoseconds would become integers.
                taken = taken.astype(f"{taken.dtype.kind}8[us]")
            method = next(m for m in ("to_pylist", "tolist", "to_list") if hasattr(taken, m))
            cells[columns == j] = np.fromiter(getattr(taken, method)(), object, len(own))
    return [None if is_null(cell) else cell for cell in cells.tolist()]


def listed(values: Sequence[Any], most: int = 10) -> str:
    """Quote the first few values for an error message."""
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(repr, values[:most])) + rest


def match_headers(expected: list[str], given: list[str], optional: Set[str]) -> list[int]:
    """Return the position of each expected column, or raise in scikit-learn's words.

    An optional column that is absent gets -1.
    """
    position = {name: j for j, name in enumerate(given)}
    message = ""
    for heading, names in (
        ("unseen at fit time", sorted(position.keys() - expected)),
        ("seen at fit time, yet now missing", sorted(set(expected) - position.keys() - optional)),
    ):
        if names:
            shown = names if len(names) <= 20 else [*names[:20], "..."]
            message += f"Feature names {heading}:\n" + "".join(f"- {name}\n" for name in shown)
    if message:
        raise ValueError(
            f"The feature names should match those that were passed during fit.\n{message}"
        )
    return [position.get(name, -1) for name in expected]
