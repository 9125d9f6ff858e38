"""A category's code depends on its value alone: not on the library, batch or file reader."""

import csv
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rarebag._data import Schema, learn_schema

nan = np.nan


@pytest.mark.parametrize("word", ["", "NA", "None", "null"])
def test_every_reader_of_a_file_gives_one_model_and_one_reading(word):
    text = "n,a\n" + f"1,pin\n1,{word}\n1,chip\n" * 30
    rows = list(csv.DictReader(io.StringIO(text)))
    tables = [pd.read_csv(io.StringIO(text)), pl.read_csv(text.encode()), pd.DataFrame(rows)]
    expected = [1, nan, 0] * 30
    for training in tables:
        schema, matrix = learn_schema(training)
        assert_array_equal(matrix[:][:, 1], expected)
        for later in [*tables, rows]:
            assert_array_equal(schema.read(later)[:][:, 1], expected)
        assert np.isnan(schema.read(rows[1])[0, 1])


def test_a_word_beside_real_nulls_stays_a_category():
    schema, matrix = learn_schema(pd.DataFrame({"region": ["EU", "NA", None]}))
    assert_array_equal(matrix[:][:, 0], [0, 1, nan])
    assert schema.read({"region": "NA"}) == 1


@pytest.mark.parametrize(
    "training",
    [["false", "true"], ["False", "True", "maybe"], pd.Categorical([False, True])],
    ids=str,
)
def test_true_is_one_value_however_it_arrives(frame, training):
    schema, _ = learn_schema(pd.DataFrame({"a": training}))
    for pair in ([False, True], ["FALSE", "true"], [0, 1]):
        for batch in (pair, [*pair, None], [*pair, None] * 30):
            assert_array_equal(schema.read(frame({"a": batch}))[:2][:, 0], [0, 1])
            assert_array_equal(schema.read([{"a": value} for value in batch])[:2][:, 0], [0, 1])


TEXTS = st.text("aAß01.e- \xa0\t", max_size=4) | st.sampled_from(["NA", "true", "False", "\udcff"])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(TEXTS, min_size=1, unique=True), st.lists(TEXTS | st.none(), min_size=1), st.booleans()
)
def test_a_text_has_one_code_alone_and_in_a_batch(levels, later, apart):
    categories = {0: np.array(sorted(levels), object)}
    schema = Schema(["a"], 1, ["text"], categories, ["a"], gaps_apart=[0] * apart)
    alone = [schema.read({"a": text})[0, 0] for text in later]
    assert_array_equal(schema.read([{"a": text} for text in later * 70])[:][:, 0], alone * 70)


def test_a_long_key_is_not_rounded_by_a_missing_one_beside_it():
    keys = [10**17, 10**17 + 1]
    schema, _ = learn_schema(pd.DataFrame({"a": list(map(str, keys))}))
    rows = [{"a": key} for key in [*keys, None] * 30]
    assert_array_equal(schema.read(rows)[:3][:, 0], [0, 1, nan])


def test_a_schema_from_before_synonyms_matches_as_it_did():
    state = learn_schema(pd.DataFrame({"a": ["true", "no", None]}))[0].to_state()
    state = {k: v for k, v in state.items() if k not in ("synonyms", "spellings", "unread")}
    schema = Schema.from_state(state | {"gaps_apart": [0]})
    assert [schema.read({"a": value})[0, 0] for value in ("NA", 1, True)] == [2, 2, 1]


@pytest.mark.parametrize("missing", [None, ""])
def test_a_unique_key_is_read_as_present_or_missing(frame, missing):
    schema, matrix = learn_schema(frame({"a": [missing, *(f"k{i}" for i in range(1500))]}))
    assert_array_equal(matrix[:2][:, 0], [0, 1])
    later = [None, "", "new"]
    assert [schema.read({"a": value})[0, 0] for value in later] == [0, 0, 1]
    for repeats in (1, 30):
        assert_array_equal(schema.read(frame({"a": later * repeats}))[:3][:, 0], [0, 0, 1])


def test_free_text_is_told_from_names_and_from_long_labels():
    columns = {
        "note": [f"parcel {i} came late" for i in range(200)],
        "name": [f"Ann Lee{i}" for i in range(200)],
        "label": [f"paid by card type {i % 3}" for i in range(200)],
    }
    assert learn_schema(pd.DataFrame(columns))[0].free_text == [0]


def test_threads_change_nothing():
    codes = pd.Series(np.random.default_rng(0).integers(0, 30_000, 60_000)).astype(str)
    X = pd.DataFrame({"key": "k" + codes, "amount": "$" + codes, "few": codes.str[0] + "xy" + "1x"})
    (schema, one), (_, two) = learn_schema(X), learn_schema(X, threads=2)
    assert_array_equal(one[:], two[:])
    assert_array_equal(schema.read(X, threads=2)[:], one[:])


@pytest.mark.parametrize("repeated", [None, "", "é", "eight ch", "nine char", "long " * 20 + "key"])
def test_one_repeat_among_many_keys_is_found(repeated):
    keys = pc.binary_join_element_wise("key", pa.array(range(101_000)).cast(pa.string()), "-")
    ends = pa.array(["neighbour", repeated, None, "other", repeated], pa.string())
    whole = pa.chunked_array([keys[7:20_000], ends[:3], keys[20_000:], ends[3:]])
    schema, matrix = learn_schema(pa.table({"a": whole}))
    assert [list(levels) for levels in schema.categories.values()] == [[repeated]] * (
        repeated is not None
    )
    assert_array_equal(matrix[:], schema.read(pa.table({"a": whole}))[:])


def test_accents_match_however_they_are_encoded():
    schema, _ = learn_schema(pd.DataFrame({"a": ["Bern", "Z\u00fcrich"]}))
    assert schema.read({"a": "Zu\u0308rich"}) == 1
