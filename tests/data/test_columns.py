"""Each type of column is read as the numbers it stands for, in every library."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rarebag._data import learn_schema

nan = np.nan
NOON = dt.datetime(2024, 3, 1, 12, 0, 1)
NOON_SECONDS = 1709294401


def values(X):
    return learn_schema(X)[1][:][:, 0]


@pytest.mark.parametrize("repeats", [1, 50])
@pytest.mark.parametrize(
    ("cells", "dtype", "expected"),
    [
        ([1.5, None, np.inf], pa.float32(), [1.5, nan, np.inf]),
        ([2**40 + 1, None], pa.int64(), [2**40 + 1, nan]),
        ([2**24 + 1, None], pa.int32(), [2**24 + 1, nan]),
        ([255, 0], pa.uint8(), [255, 0]),
        ([True, False], pa.bool_(), [1, 0]),
        ([True, None, False], pa.bool_(), [1, nan, 0]),
        ([Decimal("1.15"), None], pa.decimal128(20, 2), [1.15, nan]),
        (["b", None, "", "é"], pa.string(), [1, nan, 0, 2]),
        (["b", None, "a"], pa.dictionary(pa.int8(), pa.string()), [1, nan, 0]),
        ([dt.date(1970, 1, 3), None], pa.date32(), [2 * 86400, nan]),
        ([dt.date(9999, 12, 31)], pa.date32(), [253402214400]),
        *[([NOON, None], pa.timestamp(u), [NOON_SECONDS, nan]) for u in ("s", "ms", "us", "ns")],
        ([NOON, None], pa.timestamp("us", "Asia/Tokyo"), [NOON_SECONDS, nan]),
        ([dt.timedelta(seconds=-1.5), None], pa.duration("ms"), [-1.5, nan]),
        ([dt.time(1, 0, 1), None], pa.time32("s"), [3601, nan]),
        ([None, None], pa.null(), [nan, nan]),
        ([None, None], pa.string(), [nan, nan]),
    ],
    ids=str,
)
def test_column_types(frame, cells, dtype, expected, repeats):
    X = frame({"a": pa.array(cells * repeats, dtype)})
    schema, matrix = learn_schema(X)
    assert_array_equal(matrix[:][:, 0], expected * repeats)
    assert_array_equal(schema.read(X)[:][:, 0], expected * repeats)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.array([2**24 + 1, None], "Int32"), [2**24 + 1, nan]),
        (pd.array([0.5, None], "Float32"), [0.5, nan]),
        (pd.array([True, None], "boolean"), [1, nan]),
        (pd.array(["b", None, "a"], "string[python]"), [1, nan, 0]),
        (
            pd.Series([1, 2.5, None, pd.NA, Decimal(3), True], dtype=object),
            [1, 2.5, nan, nan, 3, 1],
        ),
        (pd.Series([nan, "b", pd.NA, pd.NaT, "a"], dtype=object), [nan, 1, nan, nan, 0]),
        (pd.Series([pd.Timestamp(NOON), NOON, pd.NaT], dtype=object), [NOON_SECONDS] * 2 + [nan]),
        (pd.Series([10**30, 1], dtype=object), [1e30, 1]),
        (pd.Categorical([30, None, 10], categories=[30, 20, 10]), [1, nan, 0]),
        (pd.Categorical([True, False]), [1, 0]),
        (pd.Categorical([NOON, None, NOON.replace(year=2000)]), [1, nan, 0]),
        (pd.Categorical([None, None], categories=["a", "b", "c"]), [nan, nan]),
        (pd.Categorical([None, None]), [nan, nan]),
        (pd.cut([1, 7, 99], [0, 5, 9]), [0, 1, nan]),
        (pd.PeriodIndex(["1970-02", None], freq="M"), [31 * 86400, nan]),
    ],
)
def test_pandas_types(column, expected):
    assert_array_equal(values(pd.DataFrame({"a": column})), expected)


def test_polars_categories_ignore_the_shared_dictionary_and_the_declared_order():
    other = pl.Series(["z", "y", "b"], dtype=pl.Categorical)
    for dtype in (other.dtype, pl.Enum(["z", "b", "a"])):
        X = pl.DataFrame({"a": pl.Series(["b", None, "a"] * 50, dtype=dtype)})
        assert_array_equal(values(X), [1, nan, 0] * 50)


def test_arrow_chunks_with_their_own_dictionaries():
    words = [f"w{i:03}" for i in range(200)]
    narrow = pa.dictionary(pa.int8(), pa.string())
    chunks = [pa.array(words[100:], narrow), pa.array(words[:100], narrow)]
    assert_array_equal(values(pa.table({"a": pa.chunked_array(chunks)})), np.r_[100:200, :100])


@pytest.mark.parametrize("chunks", [1, 2])
def test_arrow_dictionary_with_repeats_and_nulls(chunks):
    column = pa.DictionaryArray.from_arrays([0, 1, 2, 3, None], ["b", None, "b", "a"])
    other = pa.DictionaryArray.from_arrays([0], ["a"])
    X = pa.table({"a": pa.chunked_array([column, other][:chunks])})
    assert_array_equal(values(X), [1, nan, 1, 0, nan, 0][: 4 + chunks])


def test_float32_only_where_it_is_exact(frame):
    narrow = {"a": np.float32([1]), "b": [True], "c": np.int16([3]), "d": ["x"]}
    assert learn_schema(frame(narrow))[1][:].dtype == np.float32
    block = learn_schema(frame({**narrow, "e": np.int32([2**24 + 1])}))[1][:]
    assert block[0, -1].item() == 2**24 + 1


def test_nested_values_are_refused_by_name(frame):
    with pytest.raises(TypeError, match=r"Column 'tags' holds .* must be a string, a number"):
        learn_schema(frame({"tags": [[1], [2, 3]]}))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([NOON, "soon"], "mixes dates without a time zone and text, such as .* 'soon'"),
        ([NOON, NOON.replace(tzinfo=dt.UTC)], "mixes dates with a time zone and dates without"),
    ],
)
def test_mixed_objects_are_refused_by_name(cells, message):
    with pytest.raises(ValueError, match=f"Column 'a' {message}"):
        learn_schema(pd.DataFrame({"a": pd.Series(cells, dtype=object)}))


CELLS = [
    st.floats(),
    st.integers(-(2**62), 2**62),
    st.booleans(),
    st.text(max_size=2),
    st.decimals(-(10**12), 10**12, places=6),
    st.dates(),
    st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2200, 1, 1)),
    st.timedeltas(dt.timedelta(-9999), dt.timedelta(9999)),
    st.times(),
]
COLUMNS = st.one_of([st.lists(st.none() | cell, min_size=1, max_size=8) for cell in CELLS])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(cells=COLUMNS, repeats=st.sampled_from([1, 70]))
def test_every_library_agrees_with_plain_python_values(frame, cells, repeats):
    cells = cells * repeats
    plain = pd.DataFrame({"a": pd.Series(cells, dtype=object)})
    schema, expected = learn_schema(plain)
    learned, matrix = learn_schema(frame({"a": cells}))
    assert learned.kinds == schema.kinds
    assert_array_equal(matrix[:], expected[:])
    assert_array_equal(schema.read(frame({"a": cells}))[:], expected[:])


def test_arrow_string_views_as_polars_exports_them():
    cells = ["b", None, "a"] * 30
    long = pl.Enum(["b", "a", *map(str, range(200))])
    for dtype in (pl.String, long):
        X = pl.DataFrame({"a": pl.Series(cells, dtype=dtype)})
        assert_array_equal(
            values(X.to_arrow(compat_level=pl.CompatLevel.newest())), [1, nan, 0] * 30
        )
