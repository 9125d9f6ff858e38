"""Arguments with one value per row: their common checks, then weights and groups."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_index, is_pandas_series, is_polars_series
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning

from rarebag._data.column import MIXED, NUMBER, Column, factorize
from rarebag._data.libraries import is_arrow_column, read_column
from rarebag._data.sources import Source, cells_of, open_table, to_numpy

MAX_SEGMENTS = 10_000


def open_vector(values: Any, name: str, n_rows: int | None) -> Any:
    """Return one value per row in a form that `read_column` accepts."""
    if is_pandas_series(values) or is_pandas_index(values):
        values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    elif not (is_polars_series(values) or is_arrow_column(values)):
        if issparse(values):
            raise ValueError(f"{name} should be a 1d array, got a sparse matrix instead.")
        if not hasattr(values, "columns"):
            values = to_numpy(values)
        if values.shape[1:] == (1,):
            if name == "y":
                warnings.warn(
                    "A column-vector y was passed when a 1d array was expected. Please change "
                    "the shape of y to (n_samples,), for example using ravel().",
                    DataConversionWarning,
                    stacklevel=4,
                )
            values = values[:, 0] if isinstance(values, np.ndarray) else open_table(values).data[0]
        elif len(values.shape) != 1:
            raise ValueError(
                f"{name} should be a 1d array, got an array of shape {values.shape} instead."
            )
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows "
            f"and {name} has {len(values)}."
        )
    return values


def read_vector(native: Any, name: str) -> Column:
    """Read what `open_vector` returned, naming the argument in any error."""
    try:
        column = read_column(native)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} {error}") from None
    if column.kind == MIXED:
        raise ValueError(f"{name} mixes {MIXED}. Convert it to one type.")
    return column


def refuse_missing(missing: np.ndarray, name: str) -> None:
    """Raise if any row is marked as missing."""
    if missing.any():
        raise ValueError(
            f"Input {name} contains NaN or missing values in {np.count_nonzero(missing):,} of its "
            f"rows, first at position {missing.argmax()}. Drop those rows or fill them in."
        )


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Return finite, non-negative float64 weights. They may share memory, so are read-only."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    column = read_vector(open_vector(sample_weight, "sample_weight", n_rows), "sample_weight")
    if column.kind != NUMBER:
        raise ValueError(f"sample_weight must hold numbers, not {column.kind}.")
    weights = np.ascontiguousarray(column.numbers(), np.float64).view()
    weights.flags.writeable = False
    low, high = weights.min(), weights.max()
    if not np.isfinite([low, high]).all():
        refuse_missing(np.isnan(weights), "sample_weight")
        raise ValueError("Input sample_weight contains infinity. Weights must be finite.")
    if low < 0:
        raise ValueError(f"Negative values in data passed to `sample_weight`, down to {low:g}.")
    if high == 0:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def read_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    """Return each row's group as a code from 0, numbered in order of first appearance."""
    if groups is None:
        return None
    if isinstance(groups, (list, tuple)):  # a tuple in it is one key, not a row
        groups = np.fromiter(groups, object, len(groups))
    codes = group_codes(open_vector(groups, "groups", n_rows))
    refuse_missing(codes < 0, "groups")
    first_row = np.full(int(codes.max()) + 1, n_rows)
    np.minimum.at(first_row, codes, np.arange(n_rows))
    renumbered = np.empty(len(first_row), np.intp)
    in_order = codes[np.sort(first_row[first_row < n_rows])]
    renumbered[in_order] = np.arange(len(in_order))
    return renumbered[codes]


def read_segments(by: Any, n_rows: int, kept: Any) -> tuple[list, np.ndarray]:
    """Return the segments' names, sorted where they can be, and each kept row's segment."""
    native = open_vector(
        np.fromiter(by, object, len(by)) if isinstance(by, (list, tuple)) else by, "by", n_rows
    )
    _, first, codes = np.unique(group_codes(native)[kept], return_index=True, return_inverse=True)
    if len(first) > MAX_SEGMENTS:
        raise ValueError(
            f"by has {len(first):,} segments, and the limit is {MAX_SEGMENTS:,}. Use coarser ones."
        )
    names = cells_of(Source(None, (n_rows, 1), [native]), np.arange(n_rows)[kept][first], 0 * first)
    order = list(range(len(names)))
    with suppress(TypeError):
        order = sorted(order, key=lambda i: (names[i] is None, names[i]))
    return [names[i] for i in order], np.argsort(order)[codes]


def group_codes(native: Any) -> np.ndarray:
    """Return small integers that are equal where the groups are, with -1 for missing."""
    if not (isinstance(native, np.ndarray) and native.dtype == object):
        with suppress(TypeError, ValueError):  # bytes, UUIDs and such can still be hashed below
            kind, values, levels = read_column(native)
            if levels is not None:
                return values
            if values.dtype.kind in "iu" and values.min() >= 0 and values.max() < 4 * len(values):
                return values.astype(np.intp, copy=False)
            # Long decimals and nanoseconds lose digits as floats, which could merge groups.
            if values.dtype.kind != "f" or (kind == NUMBER and not (abs(values) >= 2**53).any()):
                return np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1])
    keys = native.to_pylist() if is_arrow_column(native) else list(native)
    try:
        return factorize(keys)[0]
    except TypeError:
        raise ValueError("groups must hold one hashable value per row.") from None
