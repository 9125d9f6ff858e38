"""Put new columns into the kind of table that the user gave."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, get_polars, get_pyarrow, is_pandas_dataframe
from numpy.lib.recfunctions import append_fields, drop_fields
from scipy import sparse

from rarebag._data import Schema, column_of
from rarebag._data.records import as_records, check_keys, columns_of
from rarebag._data.sources import listed, open_table


def training_table(X: Any) -> Any:
    """Return dicts as a table with a column for each of their keys, and any other table as is."""
    if not (records := as_records(X)):
        return X
    names = list({name: None for row in records for name in row})
    rows = zip(*columns_of(records, names), strict=True)
    return np.array(list(rows), [(name, object) for name in names])


def as_list(value: Any) -> list:
    """Return a parameter that may hold one item or several as a list."""
    return list(value) if np.iterable(value) and not isinstance(value, str) else [value]


def raw_columns(X: Any, schema: Schema, positions: list[int]) -> list[Any]:
    """Return some of the training table's columns from this one, as its library holds them."""
    names: list = list(map(schema.label, positions))
    if records := as_records(X):
        check_keys(records, schema.headers, set(names))
        return columns_of(records, names)
    source = open_table(X)
    if schema.headers and (given := source.headers()):
        if absent := [name for name in names if name not in given]:
            raise ValueError(f"X lacks the column {listed(absent)}.")
        positions = list(map(given.index, map(str, names)))
    is_list = isinstance(source.data, list)
    return [source.data[j] if is_list else column_of(source.data, j) for j in positions]


def with_columns(table: Any, names: list[str], columns: np.ndarray, drop: Sequence = ()) -> Any:
    """Return the table with `columns`, which has one row for each name, at its right.

    `drop` has the columns to take out first: positions for a plain array, and else names.
    """
    if records := as_records(table):
        rows = [
            {**row, **dict(zip(names, values, strict=True))}
            for row, values in zip(records, columns.T.tolist(), strict=True)
        ]
        for name in drop:
            for row in rows:
                row.pop(name, None)
        return rows if records is table else rows[0]
    if is_pandas_dataframe(table):
        pd = get_pandas()
        kept = table.loc[:, ~table.columns.astype(str).isin(drop)] if drop else table
        added = pd.DataFrame(columns.T, index=table.index, columns=names, copy=False)
        return pd.concat([kept.rename(columns=str), added], axis=1)
    if sparse.issparse(table):
        return sparse.hstack([table, columns.T], format="csr")
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = append_fields(table, names, list(columns), usemask=False) if names else table
        return drop_fields(table, drop, usemask=False)
    if isinstance(table, np.ndarray):
        kept = np.delete(table, list(drop), axis=1)
        return np.hstack([kept if kept.dtype.kind in "fiub" else kept.astype(object), columns.T])
    if hasattr(table, "append_column"):  # Arrow's tables and record batches
        for name, column in zip(names, columns, strict=True):
            table = table.append_column(name, get_pyarrow().array(column))
        return table.drop_columns(list(drop))
    # A polars NaN is a number, and null is the missing value.
    pl = get_polars()
    added = [pl.Series(*each, nan_to_null=True) for each in zip(names, columns, strict=True)]
    return table.with_columns(added).drop(drop)


def input_names(schema: Schema, input_features: Any = None) -> list[str]:
    """Return the names of the training columns, checked against those that a pipeline passes."""
    if input_features is None:
        return schema.headers or [f"x{j}" for j in range(schema.n_features)]
    names = list(input_features)
    if schema.names is not None and names != schema.names:
        raise ValueError("input_features is not equal to feature_names_in_")
    if len(names) != schema.n_features:
        raise ValueError(
            f"input_features should have length equal to number of features "
            f"({schema.n_features}), got {len(names)}"
        )
    return names


def refuse_repeats(names: list[str]) -> None:
    """Raise if a new column would take the name of another."""
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(
            f"The result would have two columns named {repeated!r}. Pass the raw table, and name "
            "each column once."
        )
