import pickle
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

from rarebag import BalancedBaggingCorrected

METHODS = ["predict_proba", "decision_function", "predict", "predict_members"]


@pytest.fixture(scope="module")
def fitted(table):
    return BalancedBaggingCorrected(random_state=0, n_jobs=1).fit(*table)


@pytest.mark.parametrize("method", [*METHODS, "predict_contributions"])
def test_predictions_are_lazy_and_those_of_one_machine(fitted, table, method):
    X, reads = table[0][::100], []
    parts = [X[:100], X[:0], X[100:]]
    frame = dd.from_map(lambda i: reads.append(i) or parts[i], range(3), meta=X)
    lazy, expected = getattr(fitted, method)(frame[list(X)[::-1]]), getattr(fitted, method)(X)
    assert (lazy.dtype, lazy.shape[1:], reads) == (expected.dtype, expected.shape[1:], [])
    # Contributions come from LightGBM until the kernel is loaded, and the two round differently.
    same = (
        partial(assert_allclose, rtol=0, atol=1e-12) if "contrib" in method else assert_array_equal
    )
    same(lazy.blocks[2].compute(), expected[100:])
    assert reads == [2]
    same(lazy.compute(), expected)


@pytest.mark.parametrize("estimator", ["logistic", GaussianNB()], ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_arrays_keep_their_row_chunks(table, estimator, method):
    X = table[0][["a", "b"]].to_numpy()
    predict = getattr(BalancedBaggingCorrected(estimator).fit(X, table[1] == "fraud"), method)
    lazy = predict(da.from_array(X, ((0, 20_000, 10_000), 1)))
    assert (lazy.chunks[0], lazy.shape) == ((0, 20_000, 10_000), predict(X).shape)
    assert_allclose(lazy.compute(), predict(X))


def test_risks_can_be_assigned_to_the_rows_of_a_wider_folder(client, fitted, table, tmp_path):
    X = table[0]
    wider = X.assign(**{f"other{j}": j for j in range(30)})
    dd.from_pandas(wider, 6).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    frame["risk"] = fitted.predict_proba(frame[list(X)])[:, 0]
    for scored in (frame.compute(), frame[["a", "risk"]].compute()):
        assert_allclose(scored["a"], X["a"])
        assert_allclose(scored["risk"], fitted.predict_proba(X)[:, 0])


def test_wrong_columns_are_refused_at_once(fitted, table):
    with pytest.raises(ValueError, match="now missing:\n- shop"):
        fitted.predict_proba(dd.from_pandas(table[0].drop(columns="shop"), 2))


def test_the_graph_does_not_grow_with_the_training_table():
    X = np.random.default_rng(0).standard_normal((200_000, 1))
    model = BalancedBaggingCorrected("logistic").fit(X, np.arange(len(X)) < 100)
    lazy = model.predict_proba(da.ones((10, 1)))
    assert len(pickle.dumps(lazy.dask)) < len(X) / 20


def test_recalibrate(fitted, table):
    X, y = table[0][::2], table[1][::2].astype("category")
    found = fitted.recalibrate(dd.from_pandas(X, 3), dd.from_pandas(y, 2))
    assert_allclose(found.predict_proba(X), fitted.recalibrate(X, y).predict_proba(X))
