import os
import warnings

import cloudpickle
import dask
import dask.dataframe as dd
import joblib
import numpy as np
import pytest
import sklearn
from joblib.externals.loky import get_reusable_executor
from numpy.testing import assert_array_equal
from sklearn.naive_bayes import GaussianNB

from rarebag import BalancedBaggingCorrected
from rarebag._runtime import fetch
from rarebag._runtime.dask import open_for_fit


@pytest.fixture(params=["dask", "loky"], scope="module")
def backend(request, cluster):
    yield {"backend": request.param} | ({"client": cluster} if request.param == "dask" else {})
    if request.param == "loky":
        get_reusable_executor().shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ["lightgbm", "logistic"])
def test_joblib_backends_give_the_model_of_threads(backend, table, estimator):
    X, y = table
    model = BalancedBaggingCorrected(estimator, random_state=0, n_jobs=2)
    expected = model.fit(X, y).predict_members(X), model.predict_proba(X)
    with joblib.parallel_config(**backend):
        model.fit(X, y)
    assert_array_equal(model.predict_members(X), expected[0])
    assert_array_equal(model.predict_proba(X), expected[1])


def test_a_joblib_worker_is_sent_only_its_members_rows(backend, table):
    class Witness(GaussianNB):
        def fit(self, X, y):
            self.rows_, self.process_ = X[:, 0].astype(int), os.getpid()
            return super().fit(X, y)

    X = np.column_stack([np.arange(len(table[1])), table[0]["a"]])
    with joblib.parallel_config(**backend):
        model = BalancedBaggingCorrected(Witness(), n_jobs=2).fit(X, table[1])
    for member, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        assert member.process_ != os.getpid()
        assert_array_equal(member.rows_, rows)


@pytest.mark.parametrize("estimator", ["lightgbm", "logistic"])
def test_a_members_task_holds_nothing_else_of_the_table(estimator):
    sizes = []

    class Weighing(joblib.parallel.ThreadingBackend):
        def submit(self, func, callback=None):
            sizes.append(len(cloudpickle.dumps(func)))
            return super().submit(func, callback)

    rng = np.random.default_rng(0)
    X = rng.standard_normal((40_000, 50))
    model = BalancedBaggingCorrected(estimator, 8, hard_negatives=0, calibration=None, n_jobs=2)
    with joblib.parallel_config(backend=Weighing()):
        model.set_params(early_stopping=False).fit(X, np.arange(len(X)) < 30)
    for size, rows in zip(sorted(sizes), model.estimators_samples_, strict=True):
        assert X[rows].nbytes < size < 1.05 * X[rows].nbytes


@pytest.mark.slow
def test_a_worker_that_dies_changes_nothing(client, table, tmp_path):
    X, y = table

    def read(start):
        if start == 25_000:
            count = len(list(tmp_path.iterdir())) + 1
            (tmp_path / str(count)).write_text(str(os.getpid()))
            if count == 4:  # the pass that gathers the members' rows
                os._exit(1)
        return X[start : start + 5000]

    model = BalancedBaggingCorrected(random_state=0)
    expected = model.fit(dd.from_pandas(X, chunksize=5000), y).predict_proba(X)
    frame = dd.from_map(read, range(0, len(X), 5000), meta=X)
    with dask.config.set({"rarebag.batch-bytes": "100kB"}):  # too little to keep a partition
        assert_array_equal(model.fit(frame, y).predict_proba(X), expected)
    assert (tmp_path / "4").read_text() != (tmp_path / "5").read_text()
    client.wait_for_workers(2, timeout=60)


@pytest.mark.slow
def test_kept_partitions_are_read_again_when_their_workers_are_gone(client, table, tmp_path):
    X, y = table[0][["a", "b"]], table[1]

    def read(start):
        (tmp_path / f"{start} {os.getpid()}").touch()
        return X[start : start + 15_000]

    store = open_for_fit(dd.from_map(read, [0, 15_000], meta=X), (y, None, None), 0)[1]
    assert_array_equal(fetch(store, np.arange(len(X))), X)
    assert len(list(tmp_path.iterdir())) == 2
    client.restart_workers(list(client.nthreads()))
    assert_array_equal(fetch(store, np.arange(len(X))), X)
    assert len(list(tmp_path.iterdir())) == 4


def test_members_in_threads_get_the_settings_and_leave_warning_filters_alone(table):
    class Witness(GaussianNB):
        def fit(self, X, y):
            self.seen_ = sklearn.get_config()["working_memory"], warnings.filters is filters
            return super().fit(X, y)

    filters = warnings.filters
    model = BalancedBaggingCorrected(Witness(), 20, n_jobs=2)
    with sklearn.config_context(working_memory=77):
        model.fit(table[0][["a"]].to_numpy(), table[1])
    assert {member.seen_[0] for member in model.estimators_} == {77}
    assert any(member.seen_[1] for member in model.estimators_)
