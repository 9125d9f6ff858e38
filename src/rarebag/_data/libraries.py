"""Read a pandas, polars or Arrow column with that library's own vectorised operations."""

from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, get_polars, get_pyarrow

from rarebag._data.column import (
    NUMBER,
    TEXT,
    TIME,
    ZONED_DATE,
    Column,
    blank,
    categorical,
    from_numpy,
    from_objects,
    unsupported,
)
from rarebag._data.matrix import float_type
from rarebag._data.text import Texts, encode

# Up to this many rows, hashing text in Python costs less than starting a library's kernels.
FEW_ROWS = 64


def read_column(native: Any) -> Column:
    """Read a 1-D NumPy array, pandas extension array, polars Series or Arrow array.

    Error messages lack their subject, which the caller knows: "holds list values, ...".
    """
    if isinstance(native, np.ndarray):
        return from_numpy(native)
    if (pl := get_polars()) and isinstance(native, pl.Series):
        return _from_polars(native, pl)
    if is_arrow_column(native):
        return _from_arrow(native, get_pyarrow())
    return _from_pandas(native, get_pandas())


def plain_text(native: Any) -> Texts | None:
    """Return a column as Arrow strings, if it has more than a few rows and only text or nulls."""
    if len(native) <= FEW_ROWS:
        return None
    if (pl := get_polars()) and isinstance(native, pl.Series):
        native = native.to_arrow() if isinstance(native.dtype, pl.String) else None
    elif (pd := get_pandas()) and isinstance(native, pd.arrays.ArrowExtensionArray):
        native = native.__arrow_array__()
    elif not is_arrow_column(native):
        is_strings = type(native.dtype).__name__ == "StringDtype" or native.dtype == object
        return _strings_to_arrow(np.asarray(native)) if is_strings else None
    if native is None or not _is_arrow_text(native.type, pa := get_pyarrow()):
        return None
    return native.cast(pa.large_string())


def _strings_to_arrow(values: np.ndarray) -> Texts | None:
    if not any(isinstance(value, str) for value in values[:: len(values) // FEW_ROWS]):
        return None
    import pyarrow as pa

    try:
        return pa.array(values, pa.large_string(), from_pandas=True)
    except (pa.ArrowException, UnicodeEncodeError):  # it holds other things too
        return None


def _is_arrow_text(dtype: Any, pa: Any) -> bool:
    return dtype in (pa.string(), pa.large_string(), pa.string_view())


def is_arrow_column(native: Any) -> bool:
    """Tell whether this is an Arrow array, in one chunk or many."""
    pa = get_pyarrow()
    return pa is not None and isinstance(native, (pa.Array, pa.ChunkedArray))


def has_category_type(native: Any) -> bool:
    """Tell whether the user has declared a column to hold categories."""
    dtype = native.type if is_arrow_column(native) else getattr(native.dtype, "pyarrow_dtype", None)
    if dtype is not None:
        return get_pyarrow().types.is_dictionary(dtype)
    return type(native.dtype).__name__ in ("CategoricalDtype", "Categorical", "Enum")


def _from_pandas(array: Any, pd: Any) -> Column:
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_pandas_categorical(array, pd)
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _from_arrow(array.__arrow_array__(), get_pyarrow())
    if isinstance(array, (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)):
        if array.isna().any():
            return Column(NUMBER, array.to_numpy(float_type(dtype.numpy_dtype), na_value=np.nan))
        return Column(NUMBER, array.to_numpy(dtype.numpy_dtype))
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Column(ZONED_DATE, from_numpy(np.asarray(array.tz_convert(None))).values)
    if isinstance(dtype, pd.PeriodDtype):
        array = array.to_timestamp()
    return from_numpy(np.asarray(array))


def _from_pandas_categorical(array: Any, pd: Any) -> Column:
    positions, levels = array.codes, array.dtype.categories
    if len(positions) == 1:  # scoring one row, where every microsecond counts
        if positions[0] < 0:
            return blank(1)
        if isinstance(level := levels[positions[0]], str):
            return from_objects([level])
        if isinstance(level, (np.integer, int)):
            return Column(NUMBER, np.zeros(1, np.intp), np.array([level]))
    positions, dictionary = _shorten(positions, levels.array)
    if isinstance(dictionary.dtype, pd.IntervalDtype):  # the bins of pandas.cut
        return categorical(positions, from_objects(list(map(str, dictionary))))
    return categorical(positions, _from_pandas(dictionary, pd))


def _shorten(positions: np.ndarray, dictionary: Any) -> tuple[np.ndarray, Any]:
    """Spare a few rows the cost of reading a long dictionary."""
    if len(dictionary) <= max(len(positions), FEW_ROWS):
        return positions, dictionary
    own_entry = np.where(positions < 0, -1, np.arange(len(positions)))
    return own_entry, dictionary.take(positions.clip(0))


def _from_polars(series: Any, pl: Any) -> Column:
    dtype = series.dtype
    if dtype.is_float() or dtype.is_integer():
        wide = str(dtype).endswith("128")  # NumPy has no such integers
        return Column(NUMBER, (series.cast(pl.Float64) if wide else series).to_numpy())
    if series.null_count() == len(series):
        return blank(len(series))
    if isinstance(dtype, (pl.String, pl.Categorical, pl.Enum)):
        if len(series) <= FEW_ROWS:
            return from_objects(series.to_list())
        if isinstance(dtype, pl.String):
            return _from_arrow(series.to_arrow(), get_pyarrow())
        # The codes may point into a dictionary that other columns share.
        levels = series.unique().drop_nulls()
        codes = _polars_codes(levels, pl)
        lookup = np.full(codes.max() + 2, -1, np.int32)
        lookup[codes] = np.arange(len(codes))
        positions = lookup[_polars_codes(series, pl)]
        return Column(TEXT, positions, levels.cast(pl.String).to_numpy())
    if isinstance(dtype, pl.Boolean):
        return Column(
            NUMBER, (series.cast(pl.Float32) if series.has_nulls() else series).to_numpy()
        )
    if dtype.is_decimal():  # through text, since the direct cast does not round to nearest
        return Column(NUMBER, series.cast(pl.String).cast(pl.Float64).to_numpy())
    if isinstance(dtype, pl.Time):
        since_midnight = series.to_physical().cast(pl.Duration("ns"))
        return Column(TIME, from_numpy(since_midnight.to_numpy()).values)
    if dtype.is_temporal():
        column = from_numpy(series.to_numpy())
        return Column(ZONED_DATE, column.values) if getattr(dtype, "time_zone", None) else column
    if isinstance(dtype, pl.Object):
        return from_objects(series.to_list())
    raise unsupported(dtype)


def _polars_codes(series: Any, pl: Any) -> np.ndarray:
    return series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _from_arrow(array: Any, pa: Any) -> Column:
    dtype, types = array.type, pa.types
    if types.is_floating(dtype) or types.is_integer(dtype):
        return Column(NUMBER, array.to_numpy(zero_copy_only=False))
    if array.null_count == len(array):
        return blank(len(array))
    held = dtype.value_type if types.is_dictionary(dtype) else dtype
    is_text = _is_arrow_text(held, pa)
    if is_text and len(array) <= FEW_ROWS:
        return from_objects(array.to_pylist())
    if types.is_dictionary(dtype):
        positions, dictionary = _split_arrow(array, pa)
        if types.is_string_view(held):  # Arrow cannot take from these
            dictionary = dictionary.cast(pa.large_string())
        positions, dictionary = _shorten(positions, dictionary)
        return categorical(positions, _from_arrow(dictionary, pa))
    if is_text:
        positions, dictionary = encode(array.cast(pa.large_string()))
        return Column(TEXT, positions, dictionary.to_numpy(zero_copy_only=False))
    if types.is_boolean(dtype):
        array = array.cast(pa.float32()) if array.null_count else array
        return Column(NUMBER, array.to_numpy(zero_copy_only=False))
    if types.is_decimal(dtype):  # through text, since the direct cast does not round to nearest
        return _from_arrow(array.cast(pa.large_string()).cast(pa.float64()), pa)
    if types.is_time(dtype):
        since_midnight = array.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
        return Column(TIME, _from_arrow(since_midnight, pa).values)
    if types.is_timestamp(dtype) or types.is_date(dtype) or types.is_duration(dtype):
        column = from_numpy(array.to_numpy(zero_copy_only=False))
        return Column(ZONED_DATE, column.values) if getattr(dtype, "tz", None) else column
    raise unsupported(dtype)


def _split_arrow(array: Any, pa: Any) -> tuple[np.ndarray, Any]:
    if isinstance(array, pa.ChunkedArray) and any(c.dictionary.null_count for c in array.chunks):
        array = array.cast(array.type.value_type).dictionary_encode()  # else they cannot be joined
    # Chunks may have dictionaries of their own, which together can outgrow a narrow index.
    return encode(array.cast(pa.dictionary(pa.int32(), array.type.value_type)))
