"""What only a fresh interpreter can show."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rarebag

FIT = """
import sys
import lightgbm
import numpy as np
import rarebag

rng = np.random.default_rng(0)
X = rng.normal(size=(2000, 5))
y = rng.logistic(size=2000) < 2 * X[:, 0] - 4
model = rarebag.BalancedBaggingCorrected(random_state=0).fit(X, y)
scores = model.decision_function(X)
"""


def run(script, **variables):
    result = subprocess.run(
        [sys.executable, "-c", FIT + script],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr


def test_a_small_job_never_imports_numba():
    run("assert 'numba' not in sys.modules")


def test_a_large_job_compiles_where_no_cache_can_be_written(tmp_path):
    # Permissions do not hold root back, so a file stands where each folder would have to be.
    package = tmp_path / "rarebag"
    shutil.copytree(
        Path(rarebag.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (blocked := package / "_learners" / "trees" / "__pycache__").touch()
    run(
        f"""
assert rarebag.__file__.startswith({str(package)!r})
for _ in range(5000):
    if "numba" not in sys.modules:
        model.decision_function(X)
assert sys.modules["rarebag._learners.trees.scoring.compiled"].run.stats.cache_path is None
assert (model.decision_function(X) == scores).all()
""",
        PYTHONPATH=str(tmp_path),
        **dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked)),
    )


def test_contributions_survive_a_thread_that_changes_lightgbms_thread_count():
    run(
        """
import threading

other, done = lightgbm.train({"verbosity": -1}, lightgbm.Dataset(X, y), 1), threading.Event()

def disturb():
    while not done.is_set():
        other.predict(X[:2], num_threads=4)

expected = model.predict_contributions(X[:16])
(thread := threading.Thread(target=disturb)).start()
try:
    for _ in range(500):
        assert np.abs(model.predict_contributions(X[:16]) - expected).max() < 1e-12
finally:
    done.set()
    thread.join()
""",
        OMP_WAIT_POLICY="passive",
    )


def test_requests_go_on_while_the_compiler_works_and_a_damaged_cache_is_rebuilt(tmp_path):
    serve = """
import threading

served_meanwhile = 0
while "rarebag._learners.trees.scoring.compiled" not in sys.modules or threading.active_count() > 1:
    assert model.decision_function(X[:1]) == scores[0]
    served_meanwhile += threading.active_count() > 1
assert served_meanwhile > 10
assert (model.decision_function(X) == scores).all()
"""
    run(serve, NUMBA_CACHE_DIR=str(tmp_path))
    for path in (files := list(tmp_path.rglob("*.nb[ic]"))):
        path.write_bytes(path.read_bytes()[:100])
    run(serve, NUMBA_CACHE_DIR=str(tmp_path))
    assert files
    assert all(path.stat().st_size > 100 for path in files)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_fits_after_its_parent_has_used_openmp():
    run(
        """
import os

lightgbm.train({"verbosity": -1, "num_threads": 4}, lightgbm.Dataset(X, y), 3)
if not (child := os.fork()):
    again = rarebag.BalancedBaggingCorrected(random_state=0).fit(X, y)
    again.to_lightgbm(), again.predict_contributions(X[:3])
    rarebag.compare(X, y, cv=2, n_draws=1, verbose=False)
    os._exit(int((again.decision_function(X) != scores).any()))
assert os.waitpid(child, 0)[1] == 0
"""
    )


def test_memory_does_not_grow_with_members_times_rows():
    run(
        """
import tracemalloc
from sklearn.naive_bayes import GaussianNB

X = rng.normal(size=(100_000, 2))
y = rng.logistic(size=len(X)) < 2 * X[:, 0] - 6
for member in ("logistic", GaussianNB()):
    peaks = []
    for count in (30, 300):
        tracemalloc.start()
        rarebag.BalancedBaggingCorrected(member, count, n_jobs=1).fit(X, y).predict_proba(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0], (member, peaks)
"""
    )
