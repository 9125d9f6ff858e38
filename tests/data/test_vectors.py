"""Labels, weights, groups and prevalence."""

import datetime as dt
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning

from rarebag._data import class_rates, read_outcomes
from rarebag._data.labels import read_labels
from rarebag._data.vectors import read_groups, read_weights

PAIRS = [(0, 1), (-1, 1), (False, True), (0.0, 1.0), ("fraud", "ok"), (2**60, 2**60 + 1)]


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("pattern", [[1, 0, 0], [0, 1, 1] * 30])
def test_labels(frame, pair, pattern):
    y = [pair[i] for i in pattern]
    forms = [y, np.array(y), np.array(y, object), pd.array(y), frame({"y": y})["y"]]
    for form in [*forms, pd.Series(pd.Categorical(y, categories=pair[::-1]))]:
        classes, codes = read_labels(form, len(y))
        assert [(type(c), c) for c in classes.tolist()] == [(type(c), c) for c in pair]
        assert_array_equal(codes, pattern)


def test_a_column_of_labels_warns(frame):
    for y in (np.array([["b"], ["a"]]), [[1], [0]], frame({"y": [1, 0]})):
        with pytest.warns(DataConversionWarning, match="A column-vector y was passed"):
            assert_array_equal(read_labels(y)[1], [True, False])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed, but the target y is None"),
        ([0, 1, np.nan], "missing values in 1 of its rows, first at position 2"),
        ([np.nan, 1, 1], "missing"),
        (["a", np.nan, "a"], "missing"),
        ([None] * 3, "missing"),
        (pd.array([True, None, False]), "missing"),
        (pd.Categorical(["a", None, "b"]), "missing"),
        ([0, np.inf, 0], "infinity"),
        ([0.1, 0.2, 0.3], "Unknown label type: continuous"),
        ([1, 1, 1], "only one class"),
        ([0, "1", 0], "y mixes numbers and text"),
        ([dt.date(2020, 1, 1)] * 3, "Unknown label type"),
        ([0, 1], "X has 3 rows and y has 2"),
        (np.eye(3), "y should be a 1d array"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        read_outcomes(3, y).require_every_class()


def test_labels_onto_known_classes():
    classes = np.array(["fraud", "ok"])
    assert_array_equal(read_labels(["ok", "fraud"], classes=classes)[1], [True, False])
    assert_array_equal(read_labels(["ok"], classes=classes)[1], [True])
    assert_array_equal(read_labels(["fraud"], classes=classes)[1], [False])
    assert_array_equal(read_labels([True, False], classes=np.array([0, 1]))[1], [True, False])
    with pytest.raises(ValueError, match="not seen in fit: 0, 1"):
        read_labels([0, 1], classes=classes)


def test_weights(frame):
    assert read_weights(None, 2) is None
    for form in ([0, 2], [Decimal(0), Decimal(2)], frame({"w": [0, 2]})["w"]):
        weights = read_weights(form, 2)
        assert (weights.dtype, weights.tolist()) == (np.float64, [0, 2])
    assert_array_equal(read_weights(3, 2), [3, 3])


def test_the_users_weights_cannot_be_changed():
    given = np.ones(2)
    assert not read_weights(given, 2).flags.writeable
    assert given.flags.writeable


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "Negative values"),
        ([1, None], "missing"),
        ([1, np.inf], "infinity"),
        ([0, 0], "weight.*zero"),
        (["1", "2"], "must hold numbers"),
        ([1, 2, 3], "X has 2 rows and sample_weight has 3"),
        (np.ones((2, 2)), "1d array"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        read_weights(weights, 2)


RENAMINGS = [
    lambda g: g,
    lambda g: -g,
    lambda g: 2**62 + g,
    lambda g: g / 3,
    lambda g: f"customer {g}",
    lambda g: bytes([g]),
    lambda g: Decimal(10**20 + g),
    lambda g: dt.date(2020, 1, 1 + g),
]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(0, 9), min_size=1), st.sampled_from([1, 70]))
def test_groups_are_numbered_by_first_appearance_whatever_their_names(frame, groups, repeats):
    groups = groups * repeats
    expected = pd.factorize(np.array(groups))[0]
    for rename in RENAMINGS:
        keys = list(map(rename, groups))
        for form in (keys, frame({"g": keys})["g"]):
            assert_array_equal(read_groups(form, len(keys)), expected)


def test_groups_of_any_hashable_type():
    keys = [("a", 1), UUID(int=1), 1, "1", ("a", 1)]
    assert_array_equal(read_groups(keys, 5), [0, 1, 2, 3, 0])
    assert_array_equal(read_groups(pd.MultiIndex.from_arrays([[1, 1, 1], [2, 3, 2]]), 3), [0, 1, 0])
    instants = np.array([2**60, 2**60 + 1, 2**60], "M8[ns]")
    assert_array_equal(read_groups(instants, 3), [0, 1, 0])


@pytest.mark.parametrize("key", [1, 0.5, "a", dt.datetime(2020, 1, 1)])
def test_missing_groups_are_refused(frame, key):
    with pytest.raises(ValueError, match="groups contains NaN or missing"):
        read_groups(frame({"g": [key, None]})["g"], 2)


@pytest.mark.parametrize(
    ("prevalence", "classes", "expected"),
    [
        (0.1, [0, 1], 0.1),
        (0.1, [-1.0, 1.0], 0.1),
        (0.1, [False, True], 0.1),
        ({0: 0.1}, [0, 1], 0.9),
        ({"fraud": 0.1}, ["fraud", "ok"], 0.9),
        ({"fraud": 0.1, "ok": 0.9}, ["fraud", "ok"], 0.9),
    ],
)
def test_class_rates(prevalence, classes, expected):
    assert class_rates(prevalence, np.array(classes), np.full(2, 0.5))[1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("prevalence", "classes", "message"),
    [
        (0.1, ["fraud", "ok"], "Pass a dict"),
        (0.1, [1, 2], "Pass a dict"),
        (5, [0, 1], "between 0 and 1"),
        ({"fraud": 0}, ["fraud", "ok"], "between 0 and 1"),
        ({"Fraud": 0.1}, ["fraud", "ok"], "must be among the labels"),
        ({}, [0, 1], "must be among the labels"),
        ({0: 0.5, 1: 0.1}, [0, 1], "must sum to 1"),
    ],
)
def test_bad_prevalence(prevalence, classes, message):
    with pytest.raises(ValueError, match=message):
        class_rates(prevalence, np.array(classes), np.full(2, 0.5))
