"""Time, memory and accuracy of one call or one model."""

import ctypes
import gc
import re
import sys
from pathlib import Path
from statistics import median
from time import perf_counter, process_time

import pandas as pd

from benchmarks.methods import METHODS
from benchmarks.workload import as_frame
from rarebag._learners.trees.scoring.scorer import kernels
from rarebag._metrics import probability_metrics


def timed(call):
    """Return the result of `call` and its seconds."""
    start = perf_counter()
    return call(), perf_counter() - start


def steadily_timed(call):
    """Like `timed`, but a call too short to time once gets the median of five."""
    result, seconds = timed(call)
    if seconds < 0.05:
        seconds = median([seconds, *(timed(call)[1] for _ in range(4))])
    return result, seconds


def fit_cost(model, X, y):
    """Fit, and return the seconds and the peak of resident memory above its level before."""
    gc.collect()
    if sys.platform != "linux":  # no other kernel lets a process reset its peak
        return {"fit_s": timed(lambda: model.fit(X, y))[1], "added_mb": float("nan")}
    ctypes.CDLL(None).malloc_trim(0)  # or the fit would reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")
    before = _peak_mb()
    seconds = timed(lambda: model.fit(X, y))[1]
    return {"fit_s": seconds, "added_mb": _peak_mb() - before}


def evaluate(model, X_train, X_test, y_train, y_test):
    """Fit and score a model whose event is the label 1."""
    start = process_time()
    cost = fit_cost(model, X_train, y_train) | {"processor_s": process_time() - start}
    proba, seconds = steadily_timed(lambda: model.predict_proba(X_test))
    scores = probability_metrics(y_test == 1, proba[:, 1])
    return scores | cost | {"predict_us": 1e6 * seconds / len(y_test)}


def warm_up(workload):
    """Fit and predict once with each method, so that no timing includes imports or compiling."""
    kernels.wait()  # left alone, rarebag would go on with NumPy while they compile
    X, y, _ = workload.synthetic(300_000, rate=0.02)
    X = as_frame(X).assign(kind=pd.cut(X[:, 0], 5, labels=list("abcde")).as_unordered())
    for name in workload.methods:
        rows = len(y) if name in ("rarebag", "rarebag derived", "rarebag logistic") else 2000
        METHODS[name](0).fit(X[:rows], y[:rows]).predict_proba(X[:rows])


def _peak_mb():
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
