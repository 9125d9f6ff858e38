import os
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info, threadpool_limits
from truth import draw

from rarebag import BalancedBaggingCorrected
from rarebag._runtime import memory
from rarebag._runtime.threads import count_threads, one_blas_thread


@pytest.fixture
def as_if_large(monkeypatch):
    """Give LightGBM all its threads, which a small table would not get."""
    monkeypatch.setattr(memory, "_VALUES_PER_THREAD", 1)


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize(("n_estimators", "counts"), [(1, [2]), (2, [4]), ("auto", [2, 3, None])])
def test_the_model_does_not_depend_on_n_jobs(make, n_estimators, counts):
    X, y, _ = draw(20_000, 0.005)
    X = pd.DataFrame(X, columns=list("abcd")).assign(e=pd.Categorical((X[:, 0] * 2).round()))
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    first, *others = (
        make(n_estimators=n_estimators, n_jobs=n_jobs).fit(X, y, weight).decision_function(X)
        for n_jobs in (1, *counts)
    )
    for scores in others:
        assert_array_equal(scores, first)


def test_random_members_follow_the_ensemble_s_seed():
    X, y, _ = draw(1500)
    first, same, other = (
        BalancedBaggingCorrected(ExtraTreesClassifier(3), n_jobs=n_jobs, random_state=seed)
        .fit(X, y)
        .predict_members(X)
        for n_jobs, seed in [(1, 0), (3, 0), (1, 1)]
    )
    assert_array_equal(first, same)
    assert not np.allclose(first, other)


def test_members_run_at_the_same_time():
    both_running = threading.Barrier(2, timeout=60)

    class Meeting(GaussianNB):
        def fit(self, X, y):
            both_running.wait()
            self.thread_ = threading.get_ident()
            return super().fit(X, y)

    model = BalancedBaggingCorrected(Meeting(), 2, n_jobs=2).fit(*draw(1000)[:2])
    assert len({member.thread_ for member in model.estimators_}) == 2


@pytest.fixture
def lightgbm_threads(monkeypatch, as_if_large):
    """The thread and the `num_threads` of every Booster that starts training."""
    seen, start = [], lightgbm.Booster.__init__

    def spy(self, params=None, train_set=None, **more):
        if train_set is not None:
            seen.append((threading.get_ident(), params["num_threads"]))
        start(self, params, train_set, **more)

    monkeypatch.setattr(lightgbm.Booster, "__init__", spy)
    return seen


def test_spare_cores_go_to_members_in_processes_of_their_own(monkeypatch):
    monkeypatch.setattr("rarebag._runtime.memory._VALUES_PER_THREAD", 100)
    X, y, _ = draw(2000)
    alone, shared = (
        BalancedBaggingCorrected(n_estimators=2, n_jobs=n_jobs, random_state=0).fit(X, y)
        for n_jobs in (1, 4)
    )
    assert [m.params["num_threads"] for m in alone.estimators_ + shared.estimators_] == [1, 1, 2, 2]
    assert_array_equal(alone.predict_risk(X), shared.predict_risk(X))
    assert count_threads(BalancedBaggingCorrected().n_jobs) == joblib.cpu_count()


def test_a_threaded_search_is_not_oversubscribed(lightgbm_threads, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    grid = {"n_estimators": [1, 3]}
    with joblib.parallel_config(backend="threading"):
        search = GridSearchCV(BalancedBaggingCorrected(), grid, cv=2, n_jobs=2, refit=False)
        search.fit(*draw(1500)[:2])
    threads, counts = map(set, zip(*lightgbm_threads, strict=True))
    assert len(threads) <= 2
    assert counts == {1}


@pytest.mark.slow
def test_a_search_in_processes_gives_each_fit_its_share(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    search = GridSearchCV(
        BalancedBaggingCorrected("logistic"),
        {"n_estimators": [2]},
        scoring=lambda model, X, y: count_threads(model.n_jobs),
        cv=2,
        n_jobs=2,
    )
    assert search.fit(*draw(1000)[:2]).best_score_ == max(1, joblib.cpu_count() // 2)


def test_predicting_and_fitting_from_several_threads(make):
    X, y, _ = draw(5000)
    expected, shared = make().fit(X, y).predict_proba(X), make(n_jobs=2).fit(X, y)
    with ThreadPoolExecutor(4) as threads:
        results = [threads.submit(shared.predict_proba, X) for _ in range(8)]
        results += [threads.submit(lambda: make().fit(X, y).predict_proba(X)) for _ in range(3)]
    for result in results:
        assert_array_equal(result.result(), expected)


# LightGBM crashes if its thread count is raised while it stores a table by row, or as sparse.
@pytest.mark.slow
@pytest.mark.parametrize(("filled", "their_threads"), [(1.0, 4), (0.05, 1)])
def test_fitting_while_other_threads_use_lightgbm(run_script, filled, their_threads):
    output = run_script(f"""
        import threading, lightgbm, numpy as np, rarebag
        rarebag._runtime.memory._VALUES_PER_THREAD = 1000
        rng = np.random.default_rng(0)
        X = rng.normal(size=(6000, 40))
        X[:, 3:] *= rng.random((6000, 37)) < {filled}
        y = X[:, 0] + rng.normal(size=6000) > 2.3
        def fit(n_jobs):
            member = lightgbm.LGBMClassifier(n_estimators=5, subsample=0.4, subsample_freq=1)
            models = (
                rarebag.BalancedBaggingCorrected(kind, 2, n_jobs=n_jobs, random_state=0)
                for kind in ("lightgbm", member)
            )
            return [model.fit(X, y).decision_function(X) for model in models]
        def use_lightgbm():
            params = dict(num_threads={their_threads}, verbose=-1, force_col_wise=True)
            while not stop.wait(0.001):
                theirs = lightgbm.train(params, lightgbm.Dataset(X[:500, :3], y[:500]), 2)
                theirs.predict(X[:50, :3], num_threads={their_threads})
        alone, stop = fit(1), threading.Event()
        threading.Thread(target=use_lightgbm).start()
        try:
            print(all(np.array_equal(fit(n_jobs), alone) for n_jobs in (1, 2, 4)))
        finally:
            stop.set()
    """)
    assert output.split() == ["True"]


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_stops_a_fit_and_its_threads(run_script):
    output = run_script("""
        import itertools, os, signal, threading, lightgbm, numpy as np, rarebag
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).normal(size=(2000, 3))
        update, running = lightgbm.Booster.update, set()
        def counted(booster):
            running.add(threading.current_thread())
            if next(rounds) == 20:
                os.kill(os.getpid(), signal.SIGINT)
            return update(booster)
        lightgbm.Booster.update = counted
        member = lightgbm.LGBMClassifier(n_estimators=10**8, learning_rate=1e-6)
        for n_jobs in (1, 2):
            rounds = itertools.count()
            model = rarebag.BalancedBaggingCorrected(
                member, hard_negatives=0, early_stopping=False, n_jobs=n_jobs
            )
            try:
                model.fit(X, X[:, 0] > 1)
            except KeyboardInterrupt:
                for thread in running - {threading.current_thread()}:
                    thread.join()
                print("stopped", hasattr(model, "classes_"))
    """)
    assert output.split() == ["stopped", "False"] * 2


@pytest.mark.parametrize(("n_estimators", "n_jobs"), [(3, 1), (3, 2)])
def test_verbose_shows_a_progress_bar(make, capfd, n_estimators, n_jobs):
    X, y, _ = draw(1000)
    make(n_estimators=n_estimators, n_jobs=n_jobs).fit(X, y)
    assert capfd.readouterr() == ("", "")
    make(n_estimators=n_estimators, n_jobs=n_jobs, verbose=1).fit(X, y)
    assert f"{n_estimators}/{n_estimators}" in capfd.readouterr().err


def test_overlapping_fits_leave_blas_as_they_found_it():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in blas_threads()
        second.__exit__(None, None, None)
        assert blas_threads() == before
