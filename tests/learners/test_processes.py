"""What only a fresh interpreter can show."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import rarebag
from rarebag._runtime import MemoryStore
from rarebag._runtime.engines import Kernels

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
SLOW_MODULE = """
import os, pathlib, time
import numba
from rarebag._runtime.compiling import kernel

@kernel(numba.float64[::1])
def double(values):
    values *= 2

if os.environ["PARENT"] != str(os.getpid()):
    folder = pathlib.Path(os.environ["FOLDER"])
    (folder / "compiling").touch()
    for _ in range(1200):
        if not (folder / "go").exists():
            time.sleep(0.1)
    (folder / "compiled").touch()
"""
SLOW = """
import os, pathlib, time
from rarebag._runtime.engines import Kernels

os.environ["PARENT"], folder = str(os.getpid()), pathlib.Path(os.environ["FOLDER"])
kernels = Kernels("slow", patience=0)
"""
LARGE_JOB = """
from rarebag._learners.trees.scoring.scorer import kernels

def work():
    while kernels.patience >= 0 and not kernels.ready:
        assert (model.decision_function(X) == scores).all()
    assert (model.decision_function(X) == scores).all()
"""


def run(script, start=FIT, **variables):
    result = subprocess.run(
        [sys.executable, "-c", start + script],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture
def slow_kernels(tmp_path):
    """Return the environment for a module whose compiler waits for a file named go."""
    (tmp_path / "slow.py").write_text(SLOW_MODULE)
    folders = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    yield {"PYTHONPATH": folders, "NUMBA_CACHE_DIR": str(tmp_path), "FOLDER": str(tmp_path)}
    (tmp_path / "go").touch()


@pytest.mark.parametrize(("seconds", "n_without"), [(0.1, 8), (0.2, 0)])
def test_a_scan_loads_kernels_at_its_start_or_not_at_all(seconds, n_without):
    kernels = Kernels("json", patience=1.0)
    blocks = MemoryStore(np.zeros((80_000, 10)), n_jobs=1)
    found = blocks.scan(lambda block: kernels.get(seconds, can_wait=True))
    assert (len(found), found.count(None)) == (8, n_without)


@pytest.mark.slow
def test_a_small_job_never_imports_numba():
    run("assert 'numba' not in sys.modules")


@pytest.mark.slow
def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    # Permissions do not hold root back, so a file stands where each folder would have to be.
    package = tmp_path / "rarebag"
    shutil.copytree(
        Path(rarebag.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "slow.py").write_text(SLOW_MODULE.partition("if os.environ")[0])
    (blocked := package / "__pycache__").touch()
    run(
        """
from rarebag._runtime.engines import Kernels

double, values = Kernels("rarebag.slow", patience=0).wait().double, np.ones(2)
double(values)
assert double.stats.cache_path is None and values.tolist() == [2, 2]
""",
        PYTHONPATH=str(tmp_path),
        **dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked)),
    )


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_no_job_fork_or_exit_waits_for_the_compiler(slow_kernels, tmp_path):
    script = """
assert kernels.get(100.0, can_wait=True) is None
while not (folder / "compiling").exists():
    time.sleep(0.05)
if not (child := os.fork()):
    os.environ["PARENT"] = str(os.getpid())
    os._exit(int(kernels.wait() is None))  # the child loads for itself
assert os.waitpid(child, 0)[1] == 0
assert kernels.get(100.0, can_wait=True) is None
"""
    run(script, SLOW, **slow_kernels)
    assert not (tmp_path / "compiled").exists()
    (tmp_path / "go").touch()
    for _ in range(600):
        if not (tmp_path / "compiled").exists():
            time.sleep(0.1)
    assert (tmp_path / "compiled").exists()


@pytest.mark.slow
def test_a_cache_is_read_at_once_and_a_damaged_one_is_rebuilt(slow_kernels, tmp_path):
    (tmp_path / "go").touch()
    cold = "assert kernels.get(1.0, can_wait=True) is None and kernels.wait()"
    run(cold, SLOW, **slow_kernels)
    for path in (files := list(tmp_path.rglob("*.nb[ic]"))):
        path.write_bytes(path.read_bytes()[:100])
    run(cold, SLOW, **slow_kernels)
    assert files
    run("assert kernels.get(1.0, can_wait=True)", SLOW, **slow_kernels)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")
def test_ctrl_c_or_a_fork_while_numba_is_imported_leaves_scoring_working():
    script = """
import os, signal, threading

interrupted, forked = threading.Event(), threading.Event()

class Pause:
    def find_spec(self, name, *args):
        if name == "llvmlite" and not interrupted.is_set():
            interrupted.set()
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

def pause(event, arguments):
    if event == "import" and arguments[0] == "numba.core.types":
        forked.wait()

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Pause())
sys.addaudithook(pause)
try:
    work()
    sys.exit("the job was not interrupted")
except KeyboardInterrupt:
    pass
if not (child := os.fork()):
    work()
    os._exit(int(kernels.wait() is not None))
assert os.waitpid(child, 0)[1] == 0
forked.set()
work()
assert kernels.wait()
work()
"""
    run(LARGE_JOB + script)


@pytest.mark.slow
def test_scoring_works_with_numbas_compiler_switched_off():
    done = run(LARGE_JOB + "work(); assert kernels.wait() is None", NUMBA_DISABLE_JIT="1")
    assert "without Numba" in done.stderr


@pytest.mark.slow
def test_requests_go_on_while_the_kernels_load():
    run(
        LARGE_JOB
        + """
served_meanwhile = 0
while not kernels.ready:
    assert model.decision_function(X[:1]) == scores[0]
    served_meanwhile += kernels.patience < 0
assert served_meanwhile > 10
assert model.decision_function(X[:1]) == scores[0]
"""
    )


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_memory_does_not_grow_with_members_times_rows():
    run(
        """
import tracemalloc
from sklearn.naive_bayes import GaussianNB

# A logistic member takes some 15 kB however few the rows are, which must not hide what they take.
for member, n_rows in (("logistic", 400_000), (GaussianNB(), 100_000)):
    X = rng.normal(size=(n_rows, 2))
    y = (rng.logistic(size=n_rows) < 2 * X[:, 0] - 6) & (np.arange(n_rows) < 100_000)
    peaks = []
    for count in (30, 300):
        tracemalloc.start()
        rarebag.BalancedBaggingCorrected(member, count, n_jobs=1).fit(X, y).predict_proba(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0], (member, peaks)
"""
    )
