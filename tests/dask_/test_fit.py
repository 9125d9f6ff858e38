import pickle
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from rarebag import BalancedBaggingCorrected
from rarebag._runtime import Data
from rarebag._runtime.dask import open_for_fit

TEXTBOOK = {"sampling_strategy": 0.1, "calibration": None, "early_stopping": False}


def model(*args, **options):
    return BalancedBaggingCorrected(*args, **{"random_state": 0, "n_jobs": 1} | options)


def assert_same_model(found, expected, X):
    for name in ("subsets_", "estimators_samples_"):
        for mine, theirs in zip(getattr(found, name), getattr(expected, name), strict=True):
            assert_array_equal(mine, theirs)
    assert_array_equal(found.classes_, expected.classes_)
    assert_allclose(found.decision_function(X), expected.decision_function(X), atol=1e-6)


def in_parts(frame, *cuts):
    edges = [0, *cuts, len(frame)]
    return dd.from_map(lambda i: frame.iloc[edges[i] : edges[i + 1]], range(len(cuts) + 1))


def unreadable(X):
    def fail(part):
        raise AssertionError("the table was read")

    return dd.from_pandas(X, 3).map_partitions(fail, meta=X[:0])


@pytest.mark.parametrize("estimator", ["lightgbm", "logistic"])
def test_sorted_parquet_files_on_a_cluster_give_the_model_of_one_machine(
    client, table, tmp_path, estimator
):
    X, y = table
    in_parts(X.assign(label=y), 50, 50, 9000, 21_000, 29_500).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    found = model(estimator).fit(frame[list(X)], frame["label"])
    assert_same_model(found, model(estimator).fit(X, y), X)
    assert_array_equal(np.sort(np.concatenate(found.subsets_)), np.flatnonzero(y == "ok"))
    for subset in found.subsets_:  # each draws evenly on the first and second half of the files
        assert np.mean(subset < 15_000) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    "options",
    [
        TEXTBOOK,
        {"hard_negatives": 0, "estimator": "logistic"},
        {"n_estimators": 1},
        {"estimator": LGBMClassifier(n_estimators=5)},
        {"estimator": LogisticRegression()},
    ],
    ids=["textbook", "no hard rows", "one member", "LGBMClassifier", "LogisticRegression"],
)
def test_arrays_in_any_chunks_give_the_model_of_one_machine(table, options):
    X, y = table[0][["a", "b", "c"]].to_numpy(), (table[1] == "fraud").to_numpy()
    with dask.config.set({"rarebag.batch-bytes": "300kB"}):
        found = model(**options).fit(da.from_array(X, (7000, 2)), da.from_array(y, 4321))
    assert_same_model(found, model(**options).fit(X, y), X)


@pytest.mark.parametrize("lazy", [False, True])
def test_weights_and_groups_may_be_lazy_or_in_memory(table, lazy):
    X, y = table
    rng = np.random.default_rng(0)
    vectors = [y.astype("category"), rng.integers(0, 3, len(y)), rng.integers(0, 900, len(y))]
    expected = model().fit(X, *vectors)
    if lazy:
        unknown_chunks = dd.from_pandas(pd.Series(vectors[1]), 2).to_dask_array()
        vectors = [in_parts(vectors[0], 0, 20), unknown_chunks, in_parts(pd.Series(vectors[2]), 7)]
    assert_same_model(model().fit(dd.from_pandas(X, 4), *vectors), expected, X)


def test_arrays_that_are_indexed_alike_stay_together(table):
    X, y = table[0][["a", "b"]].to_numpy(float), (table[1] == "fraud").to_numpy()
    lazy, labels = da.from_array(X, 7000), da.from_array(y, 7000)
    lazy, X = lazy - lazy.mean(axis=0), X - X.mean(axis=0)
    order = np.random.default_rng(0).permutation(len(y))
    for rows, same in ((order, order), (lazy[:, 1] < 1, X[:, 1] < 1)):
        found = model("logistic").fit(lazy[rows][:, [1, 0]], labels[rows])
        assert_same_model(found, model("logistic").fit(X[same][:, [1, 0]], y[same]), X)


def test_categories_agree_where_each_partition_numbers_its_own(table):
    X, y = table
    frame = dd.from_pandas(X, 60).astype({"shop": "category"}).repartition(npartitions=3)
    found = model("logistic").fit(frame, y)
    assert {"shop=airport", "shop=west"} <= set(found.coef_names_)
    assert_same_model(found, model("logistic").fit(X, y), X)


def test_sparse_chunks(table):
    X, y = sparse.csr_matrix(table[0][["a", "b", "c"]].clip(lower=0)), table[1]
    lazy = da.from_array(X.toarray(), 8000).map_blocks(sparse.csr_matrix)
    found = model().fit(lazy, y)
    assert_same_model(found, model().fit(X, y), X)
    parts = found.predict_contributions(lazy[:50]).compute()
    assert_allclose(parts.toarray(), found.predict_contributions(X[:50]).toarray())


def test_validation_rows_in_memory(table):
    X, y = table
    held = {"X_val": X[::2], "y_val": y[::2]}
    found = model().fit(dd.from_pandas(X[1::2], 3), y[1::2], **held)
    assert_same_model(found, model().fit(X[1::2], y[1::2], **held), X)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    sizes=st.lists(st.integers(0, 300), min_size=1, max_size=5).filter(lambda s: sum(s) > 1),
    seed=st.integers(0, 99),
    limit=st.sampled_from([1, 5000, 10**9]),
)
def test_tasks_get_exactly_the_rows_asked_for(sizes, seed, limit):
    n, rng = sum(sizes), np.random.default_rng(seed)
    X = da.from_array(np.arange(n, dtype=float)[:, None], (tuple(sizes), 1))
    table = open_for_fit(X, (np.arange(n) % 2, None, None), 0)[1]
    asked = [np.unique(rng.integers(0, n, rng.integers(1, n))) for _ in range(4)]
    jobs = [(Data(table.take(rows), None, None), table.take(rows[:1])) for rows in asked]
    with dask.config.set({"rarebag.batch-bytes": limit}):
        results = table.run(lambda data, first: (data.X[:, 0], first[:, 0]), jobs, len(jobs))
    for rows, (found, first) in zip(asked, results, strict=True):
        assert_array_equal(found, rows)
        assert_array_equal(first, rows[:1])
    for rows, numbers in ((None, np.arange(n)), (asked[0], asked[0])):
        pairs = table.scan(lambda block, own: np.c_[block, own], numbers, rows=rows)
        assert_array_equal(np.vstack(pairs), np.c_[numbers, numbers])


def test_members_share_passes_unless_their_rows_do_not_fit_together(table):
    X, y = table[0][["a", "b"]], table[1]

    def passes(**options):
        reads = []
        frame = dd.from_map(
            lambda i: reads.append(i) or X[i : i + 10_000], [0, 10_000, 20_000], meta=X
        )
        model(**options).fit(frame, y)
        return reads.count(0)

    assert passes() == 1  # the partitions are kept
    with dask.config.set({"rarebag.batch-bytes": "2MB"}):
        X = X.assign(note="long " * 50)  # which makes them too large to keep, but not their rows
        assert 1 < passes() == passes(n_estimators=8) <= 7
        X = X[["a", "b"]]
    with dask.config.set({"rarebag.batch-bytes": 1}):
        assert passes(n_estimators=5, hard_negatives=0, calibration=None) == 2 + 5


def test_partitions_that_change_between_passes_are_refused(table):
    X, y = table
    shuffled = dd.from_pandas(X, 3).map_partitions(
        lambda part: part.sample(frac=1).reset_index(drop=True)
    )
    too_large_to_keep = dask.config.set({"rarebag.batch-bytes": 1})
    with too_large_to_keep, pytest.raises(ValueError, match="no longer match their labels"):
        model().fit(shuffled, y.to_numpy())


def test_what_cannot_be_done_is_refused_before_the_table_is_read(table):
    X, y = table
    lazy = unreadable(X)
    with pytest.raises(ValueError, match='needs estimator="lightgbm"'):
        model(GaussianNB()).fit(lazy, y)
    with pytest.raises(ValueError, match="X_val must be in memory"):
        model().fit(lazy, y, X_val=lazy, y_val=y)
    with pytest.raises(ValueError, match="two dimensions"):
        model().fit(lazy["a"], y)
    with pytest.raises(TypeError, match="Pass a Dask DataFrame or array"):
        model().fit(dask.delayed(X), y)
    with pytest.raises(ValueError, match="y should be a 1d array"):
        model().fit(lazy, lazy)
    with pytest.raises(ValueError, match="only one class"):
        model().fit(lazy, np.zeros(len(y)))


def test_labels_of_another_length_are_refused(table):
    X, y = table
    with pytest.raises(ValueError, match="X has 30000 rows and y has 29999"):
        model().fit(dd.from_pandas(X, 3), y[1:])


@pytest.mark.slow
def test_the_model_loads_and_predicts_without_dask(table, tmp_path):
    X, y = table
    fitted = model().fit(dd.from_pandas(X, 3), y)
    (tmp_path / "saved").write_bytes(pickle.dumps((fitted, X[::500])))
    script = (
        "import sys, pickle; sys.modules['dask'] = sys.modules['distributed'] = None;"
        "model, X = pickle.load(open('saved', 'rb')); print(model.decision_function(X).sum())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert float(printed) == pytest.approx(fitted.decision_function(X[::500]).sum())
