"""New processes: a whole script on the reference example, and a first large fit."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import markdown
from benchmarks.measure import timed

_DATA = """
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
X, y = make_classification(
    n_samples=20000, n_features=8, n_informative=5, weights=[0.98], flip_y=0.01, random_state=0
)
X, X_test, y, _ = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
"""
_RAREBAG = """
from rarebag import BalancedBaggingCorrected
BalancedBaggingCorrected(random_state=0).fit(X, y).predict_proba(X_test)
"""
_TUNED = """
from lightgbm import LGBMClassifier, early_stopping
X, X_val, y, y_val = train_test_split(X, y, test_size=0.15, stratify=y, random_state=0)
model = LGBMClassifier(
    n_estimators=2000, learning_rate=0.05, reg_lambda=5, colsample_bytree=0.7, n_jobs=-1, verbose=-1
)
model.fit(X, y, eval_set=[(X_val, y_val)], callbacks=[early_stopping(50)]).predict_proba(X_test)
"""
_LARGE_FIT = """
import sys, time
from benchmarks import tables
from rarebag import BalancedBaggingCorrected
X, y, _ = tables.synthetic(int(sys.argv[1]), rate=float(sys.argv[2]))
start = time.perf_counter()
BalancedBaggingCorrected(random_state=0).fit(X, y)
print(time.perf_counter() - start)
"""
_FILL_CACHE = "import rarebag._learners.trees.scoring.compiled"
LARGE_ROWS = 1_000_000
COLD, WARM = "empty Numba cache", "full Numba cache"


def measure(workload):
    size = [str(workload.rows(LARGE_ROWS)), str(workload.rate(LARGE_ROWS, 0.002))]
    for _ in workload.seeds:
        # A compiler that a fit has started may still be writing when the folder is removed.
        with TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            run = partial(_run, cache)
            yield {"method": "tuned", "seconds": timed(partial(run, _DATA + _TUNED))[1]}
            for state in (COLD, WARM):
                if state == WARM:
                    run(_FILL_CACHE)
                seconds = timed(partial(run, _DATA + _RAREBAG))[1]
                yield {"method": f"rarebag, {state}", "seconds": seconds}
                seconds = float(run(_LARGE_FIT, *size))
                yield {"method": f"the fit alone of 1M x 30, {state}", "seconds": seconds}


def _run(cache, script, *arguments):
    return subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", script, *arguments],
        env=os.environ | {"NUMBA_CACHE_DIR": cache},
        cwd=Path(__file__).parents[2],
    )


def render(results):
    medians = results.groupby("method", sort=False).seconds.median()
    return {"startup": markdown.table(medians.reset_index())}
