"""What only a fresh interpreter can show."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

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
assert sys.modules["rarebag._learners.trees.compiled"].run.stats.cache_path is None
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
        assert (model.predict_contributions(X[:16]) == expected).all()
finally:
    done.set()
    thread.join()
""",
        OMP_WAIT_POLICY="passive",
    )
