"""Later tables are read as the training table was, or refused with the column's name."""

import datetime as dt
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rarebag._data import Schema, learn_schema, take_rows
from rarebag._data.categories import MAX_CATEGORIES
from rarebag._data.learning import look_at_partition, merge_partitions

nan = np.nan
NAMES = ["amount [€], net", "城市", "a b"]
TRAIN = dict(zip(NAMES, [[1.0, 2.0, 3.0], ["c", "a", "b"], [7, 8, 9]], strict=True))
EXPECTED = np.array([[1, 2, 7], [2, 0, 8], [3, 1, 9]])


def fitted(**columns):
    return learn_schema(pd.DataFrame(columns))[0]


def test_columns_match_by_name(frame):
    schema = fitted(**TRAIN)
    assert schema.names == NAMES
    assert_array_equal(schema.read(frame(dict(reversed(TRAIN.items()))))[:], EXPECTED)


def test_missing_and_extra_columns_are_named(frame):
    with pytest.raises(ValueError, match=r"unseen at fit time:\n- c\n.*now missing:\n- b\n"):
        fitted(a=[1], b=[2]).read(frame({"a": [1], "c": [2]}))


def test_labels_that_are_not_strings_still_match():
    X = pd.DataFrame([[1, 2]])
    schema, _ = learn_schema(X)
    assert schema.names is None
    assert_array_equal(schema.read(X[[1, 0]])[:], [[1, 2]])
    assert_array_equal(schema.read(X.to_numpy())[:], [[1, 2]])


def test_repeated_names_are_refused():
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        learn_schema(pd.DataFrame([[1, 2, 3]], columns=["a", "b", "a"]))


@pytest.mark.parametrize("as_category", [False, True])
def test_categories_match_by_value_and_unseen_ones_are_missing(frame, as_category):
    schema = fitted(a=pd.Categorical(["c", "a"], categories=["c", "b", "a"]))
    later = pa.array(["b", "c", None, "a", "new"] * 20)
    X = frame({"a": later.dictionary_encode() if as_category else later})
    expected = [nan, 1, nan, 0, nan] * 20
    assert_array_equal(schema.read(X)[:][:, 0], expected)
    alone = [schema.read(take_rows(X, slice(i, i + 1)))[:][0, 0] for i in range(5)]
    assert_array_equal(alone, expected[:5])


def test_a_change_of_category_order_between_calls_is_seen():
    schema = fitted(a=["a", "b"])
    for order in (["a", "b"], ["b", "a"], ["b", "x", "a"]) * 20:
        X = pd.DataFrame({"a": pd.Categorical(["b", "a"], categories=order)})
        assert_array_equal(schema.read(X)[:], [[1], [0]])


@pytest.mark.parametrize(
    ("later", "expected"),
    [([30, 10, 20, 99], [1, 0, nan, nan]), ([30.0, None, 10.5], [1, nan, nan])],
)
def test_integer_categories_match_plain_numbers(frame, later, expected):
    schema = fitted(a=pd.Categorical([30, 10]))
    assert_array_equal(schema.read(frame({"a": later}))[:][:, 0], expected)


def test_a_number_column_retyped_as_category_gives_values_not_codes():
    X = pd.DataFrame({"a": pd.Categorical([30, None, 10])})
    assert_array_equal(fitted(a=[1, 2]).read(X)[:][:, 0], [30, nan, 10])


def test_float_categories_match_in_either_width(frame):
    schema = fitted(a=pd.Categorical([0.1, 0.2]))
    assert_array_equal(schema.read(frame({"a": np.float32([0.2, 0.1])}))[:], [[1], [0]])


def test_large_integer_categories_stay_apart():
    big = np.array([2**60, 2**60 + 1])
    schema = fitted(a=pd.Categorical(big))
    assert_array_equal(schema.read(pd.DataFrame({"a": big.astype(np.uint64)}))[:], [[0], [1]])
    with pytest.raises(ValueError, match="'a' has integer categories too large"):
        schema.read(pd.DataFrame({"a": big.astype(float)}))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["a"], [dt.date(2020, 1, 1)]),
        ([dt.datetime(2020, 1, 1)], [1577836800]),
        ([dt.datetime(2020, 1, 1)], [dt.datetime(2020, 1, 1, tzinfo=dt.UTC)]),
        ([dt.timedelta(1)], [dt.date(2020, 1, 1)]),
    ],
)
def test_retyped_columns_are_named(frame, before, after):
    with pytest.raises(ValueError, match=r"Column 'a' holds .* but held .* in fit"):
        fitted(a=before).read(frame({"a": after}))


@pytest.mark.parametrize("dtype", [pa.float64(), pa.string(), pa.timestamp("s"), pa.null()])
@pytest.mark.parametrize("other", [[1.0], ["x"], [dt.date(2020, 1, 1)]])
def test_an_empty_column_goes_with_any_type(frame, dtype, other):
    empty, filled = frame({"a": pa.array([None], dtype)}), frame({"a": other})
    assert_array_equal(learn_schema(filled)[0].read(empty)[:], [[nan]])
    assert_array_equal(learn_schema(empty)[0].read(filled)[:], [[nan]])


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_array_of_codes_is_refused_and_one_of_values_is_read():
    schema = fitted(**TRAIN)
    assert_array_equal(schema.read(pd.DataFrame(TRAIN).to_numpy())[:], EXPECTED)
    with pytest.raises(ValueError, match="城市"):
        schema.read(EXPECTED.astype(float))
    with pytest.raises(ValueError, match=r"'a'.*not their codes"):
        fitted(a=pd.Categorical([1, 2])).read(np.array([[0.0], [1.0]]))


def test_matching_by_position_warns_as_scikit_learn_does():
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        fitted(a=[1.0]).read(np.ones((1, 1)))
    with pytest.warns(UserWarning, match="X has feature names"):
        learn_schema(np.ones((1, 1)))[0].read(pd.DataFrame({"a": [1.0]}))


def test_identifiers_seen_once_are_not_kept(frame):
    ids = [f"id{i}" for i in range(100_000)]
    X = frame({"some": [*ids, "id7"], "all": [*ids, None]})
    schema, matrix = learn_schema(X)
    assert {j: list(levels) for j, levels in schema.categories.items()} == {0: ["id7"]}
    assert schema.gaps_apart == [0]
    assert_array_equal(matrix[np.array([6, 7, 100_000])], [[1, 1], [0, 1], [0, 0]])
    assert_array_equal(schema.read(X)[:], matrix[:])
    assert len(pickle.dumps(schema.to_state())) < 500


def test_too_many_categories_are_refused():
    codes = np.arange(MAX_CATEGORIES + 1)
    X = pd.DataFrame({"a": pd.Categorical.from_codes(np.tile(codes, 2), codes)})
    with pytest.raises(ValueError, match="'a' has 1,000,001 categories, and the limit"):
        learn_schema(X)


def merged(parts):
    return merge_partitions([look_at_partition(part) for part in parts])


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.lists(st.none() | st.text("abc", max_size=2), min_size=1), min_size=1))
def test_merging_partitions_equals_learning_the_whole(parts):
    whole = pa.table({"a": [cell for part in parts for cell in part]})
    schema = merged([pa.table({"a": part}) for part in parts])
    assert schema.to_state() == learn_schema(whole)[0].to_state()


def test_merge_counts_identifiers_across_partitions():
    parts = [pd.DataFrame({"a": [f"{p}{i}" for i in range(600)] + ["both"]}) for p in "xy"]
    assert list(merged([*parts, pd.DataFrame({"a": [nan]})]).categories[0]) == ["both"]


def test_merge_refuses_partitions_that_disagree():
    with pytest.raises(ValueError, match="'a' holds numbers in some partitions and text"):
        merged([pd.DataFrame({"a": [1]}), pd.DataFrame({"a": ["x"]})])
    with pytest.raises(ValueError, match="same columns"):
        merged([pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})])


@pytest.mark.parametrize("saver", [pickle, skops.io])
def test_state_round_trip(saver):
    levels = [["b", "a"], [2, 1], [0.5, 0.25], [True, False], pd.to_datetime(["2021", "2020"])]
    X = pd.DataFrame({f"c{j}": pd.Categorical(column) for j, column in enumerate(levels)})
    X["objects"] = pd.Series([np.str_("b"), np.str_("a")], dtype=object)
    state = saver.loads(saver.dumps(learn_schema(X)[0].to_state()))
    assert_array_equal(Schema.from_state(state).read(X)[:], [[1] * 6, [0] * 6])
    assert type(state["categories"][-1][1][0]) is str


def test_align_returns_the_users_own_table_in_order(frame):
    columns = {**TRAIN, "nested": [[1], [2], [3]]}
    X = frame(dict(reversed(columns.items())))
    aligned = Schema.of_columns(frame(columns)).align(X)
    assert type(aligned) is type(X)
    assert aligned.equals(frame(columns))


@pytest.mark.parametrize("rows", [slice(1, 3), np.array([0, 2]), np.array([], int)])
def test_rows_are_taken_by_position(frame, rows):
    schema, matrix = learn_schema(frame(TRAIN))
    block = take_rows(matrix, rows)
    assert block.flags.f_contiguous
    assert_array_equal(block, EXPECTED[rows])
    if len(block):
        assert_array_equal(schema.read(take_rows(frame(TRAIN), rows))[:], block)


def test_the_index_plays_no_part():
    X = pd.DataFrame(TRAIN, index=[2, 0, 0])
    assert_array_equal(learn_schema(take_rows(X, np.array([0, 2])))[1][:][:, 0], [1, 3])


def test_lazy_and_empty_frames_are_refused(frame):
    with pytest.raises(TypeError, match=r"lazy.*collect"):
        learn_schema(pl.LazyFrame(TRAIN))
    with pytest.raises(ValueError, match="0 sample"):
        learn_schema(take_rows(frame(TRAIN), slice(0, 0)))


@pytest.mark.parametrize("levels", [list(range(500)), [f"v{i:03}" for i in range(500)]])
@pytest.mark.parametrize("n_rows", [1, 3, 99])
def test_few_rows_with_a_long_dictionary(levels, n_rows):
    positions = ([300, None, 7] * 33)[:n_rows]
    X = pa.table({"a": pa.DictionaryArray.from_arrays(pa.array(positions, pa.int16()), levels)})
    schema = fitted(a=pd.Categorical(levels))
    for table in (X, X.to_pandas()):
        assert_array_equal(schema.read(table)[:][:, 0], np.array(positions, float))


def test_an_unread_column_may_be_absent_or_hold_anything(frame):
    schema = replace(fitted(a=[1.0], b=[2.0], c=["x"], d=[None]), unread=[1, 2])
    schema = Schema.from_state(schema.to_state())
    for later in ({"a": [5]}, {"c": [[1]], "a": [5], "b": ["lots"], "d": [b"?"]}):
        assert_array_equal(schema.read(frame(later))[:], [[5, nan, nan, nan]])
        row = {name: values[0] for name, values in later.items()}
        assert_array_equal(schema.read(row), [[5, nan, nan, nan]])
        assert_array_equal(schema.read([row, row])[:], [[5, nan, nan, nan]] * 2)


@pytest.mark.filterwarnings("error")
def test_an_unknown_key_beside_an_absent_column_is_reported():
    schema = replace(fitted(amount=[1.0], items=[2], note=["x"]), unread=[2])
    for rows in ({"amuont": 1, "items": 2}, [{"amount": 1}, {"amuont": 1, "items": 2}]):
        with pytest.warns(UserWarning, match="'amuont' a misspelling of 'amount'"):
            schema.read(rows)
    for quiet in ({"items": 2}, {"amount": None, "items": 2, "id": 7, "Note": ""}):
        assert_array_equal(schema.read(quiet), [[nan, 2, nan]])
