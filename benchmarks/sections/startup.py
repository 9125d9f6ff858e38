"""A whole script in a new process: import, fit and predict the reference example."""

import os
import subprocess
import sys
from functools import partial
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
COLD, WARM = "rarebag, empty Numba cache", "rarebag, second run"


def measure(workload):
    for _ in workload.seeds:
        with TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            for method, script in {"tuned": _TUNED, COLD: _RAREBAG, WARM: _RAREBAG}.items():
                command = [sys.executable, "-W", "ignore", "-c", _DATA + script]
                run = partial(
                    subprocess.run, command, env=environment, check=True, stdout=subprocess.DEVNULL
                )
                yield {"method": method, "seconds": timed(run)[1]}


def render(results):
    medians = results.groupby("method", sort=False).seconds.median()
    return {"startup": markdown.table(medians.reset_index())}
