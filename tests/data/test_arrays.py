"""Arrays and sparse matrices pass through without needless copies."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from rarebag._data import learn_schema


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_read_only_memory_map_is_not_copied(tmp_path, dtype):
    np.save(tmp_path / "X.npy", np.eye(3, dtype=dtype))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    schema, learned = learn_schema(X)
    for matrix in (learned, schema.read(X)):
        assert type(matrix) is np.ndarray
        assert np.shares_memory(matrix, X)


def test_the_numeric_columns_of_a_frame_are_not_copied(frame):
    X = frame({"a": np.arange(5.0), "b": np.arange(5)})
    first, second = learn_schema(X)[1], learn_schema(X)[1]
    assert all(map(np.shares_memory, first.columns, second.columns))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, ">f8", object])
def test_other_arrays_give_float_blocks(dtype):
    block = learn_schema(np.eye(3).astype(dtype))[1][np.array([0, 2])]
    assert block.dtype in (np.float32, np.float64)
    assert_array_equal(block, np.eye(3)[[0, 2]])


def test_lists_keep_numbers_beside_text():
    schema, matrix = learn_schema([[10, "b"], [np.nan, "a"], [9, np.nan]])
    assert_array_equal(matrix[:], [[10, 1], [np.nan, 0], [9, np.nan]])
    assert_array_equal(schema.read([[1, np.nan]])[:], [[1, np.nan]])


def test_masked_and_structured_arrays():
    assert_array_equal(learn_schema(np.ma.masked_equal([[1, -9]], -9))[1][:], [[1, np.nan]])
    schema, matrix = learn_schema(np.array([(5, "b"), (6, "a")], [("n", int), ("t", "U1")]))
    assert schema.names == ["n", "t"]
    assert_array_equal(matrix[:], [[5, 1], [6, 0]])


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_a_huge_sparse_matrix_stays_sparse(form):
    X = sparse.coo_array(([1, 2], ([0, 199_999], [49_999, 0])), shape=(200_000, 50_000))
    schema, learned = learn_schema(X.asformat(form))
    for matrix in (learned, schema.read(X), schema.align(X)):
        assert (matrix.format, matrix.dtype, matrix.nnz) == ("csr", np.float64, 2)
        assert matrix[199_999, 0] == 2


def test_repeated_sparse_entries_are_summed_in_a_copy():
    X = sparse.csr_matrix(([1.0, 2.0, 3.0], [1, 0, 1], [0, 3]))
    assert_array_equal(learn_schema(X)[1].data, [2, 4])
    assert_array_equal(X.data, [1, 2, 3])


def test_a_sparse_frame_stays_sparse_and_matches_by_name():
    X = pd.get_dummies(pd.Series(["a", "b", "b"]), sparse=True)
    schema, matrix = learn_schema(X)
    assert_array_equal(matrix.toarray(), [[1, 0], [0, 1], [0, 1]])
    assert_array_equal(schema.read(X[["b", "a"]]).toarray(), matrix.toarray())


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(4), "Reshape your data"),
        (pd.Series(np.ones(4)), "Reshape your data"),
        (np.ones((2, 4, 2)), "dim 3"),
        (np.ones((0, 4)), r"0 sample\(s\)"),
        (np.ones((3, 0)), r"0 feature\(s\) \(shape=\(3, 0\)\) while a minimum of 1"),
        (np.ones((2, 4), complex), "Complex data not supported"),
        (np.ones((2, 1)), "X has 1 features, but BalancedBaggingCorrected is expecting 4 features"),
    ],
)
def test_errors_use_scikit_learns_words(X, message):
    schema = learn_schema(np.ones((2, 4)))[0]
    for method in (schema.read, schema.align):
        with pytest.raises(ValueError, match=message):
            method(X)
