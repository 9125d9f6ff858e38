"""Every public function and method, through each kind of input, small and large."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

import rarebag
from benchmarks import markdown, tables
from benchmarks.measure import steadily_timed, timed
from benchmarks.methods import METHODS
from benchmarks.workload import as_frame
from rarebag._features.history.ledger import kernels as history_kernels

BACKENDS = {"lightgbm": "rarebag", "logistic": "rarebag logistic"}
SIZES = [1_000, 1_000_000]
SLOW_CALL_ROWS = 10_000  # for the calls that would take minutes on a million
ROW_CALLS = ["predict_risk", "predict_proba", "decision_function", "predict", "predict_members"]


def measure(workload):
    X, y, _ = _table(workload, SLOW_CALL_ROWS, rate=0.03)
    METHODS["rarebag"](0).fit(X, y).explain(X)  # loads the compiled explainer
    history_kernels.wait()
    for n_rows in SIZES:
        X, y, risk = _table(workload, n_rows, rate=0.002)
        X_few, y_few = _table(workload, min(n_rows, SLOW_CALL_ROWS), rate=0.03)[:2]
        for kind, (table, vector) in _kinds().items():
            calls = _calls(table(X), y, table(X_few), y_few, vector and vector(risk))
            yield from _time_calls(kind, len(y), calls)
        yield from _time_calls("dicts", len(y), _calls_on_records(as_frame(X), y))
        log = _log(len(y))
        for kind, table in _frame_kinds().items():
            yield from _time_calls(kind, len(y), _transformer_calls(log, y, table))


def _time_calls(kind, size, calls):
    for name, rows, call in calls:
        # A fit runs once, as the calls after it use its model.
        seconds = (timed if "fit" in name else steadily_timed)(call)[1]
        if rows != size:
            name += f" ({rows:,} rows)"
        yield {"size": size, "input": kind, "call": name, "ms": 1e3 * seconds}


def _table(workload, n_rows, rate):
    X, y, risk = workload.synthetic(n_rows, rate, n_features=tables.SIGNAL_COLUMNS)
    X[np.abs(X) < 1] = 0  # every kind of input holds the same values, so make them sparse
    return X, y, risk


def _kinds():
    """Return, for each kind of input, how to make a table and a vector of it."""
    import polars as pl
    import pyarrow as pa

    frames = _frame_kinds()

    def array(dtype):
        return (partial(np.asarray, dtype=dtype),) * 2

    return {
        "float32": array(np.float32),
        "float64": array(np.float64),
        "pandas": (as_frame, pd.Series),
        "polars": (lambda X: frames["polars"](as_frame(X)), pl.Series),
        "Arrow": (lambda X: frames["Arrow"](as_frame(X)), pa.array),
        "sparse": (sparse.csr_matrix, None),
    }


def _frame_kinds():
    import polars as pl
    import pyarrow as pa

    return {"pandas": pd.DataFrame, "polars": pl.from_pandas, "Arrow": pa.Table.from_pandas}


def _log(n_rows):
    """Return twice so many payments: those to fit on, and later ones."""
    rng, size = np.random.default_rng(0), 2 * n_rows
    words = pd.Series(rng.zipf(1.3, (3, size)).clip(max=5000).ravel()).astype(str).radd(" w")
    first, second, third = np.split(words.to_numpy(object), 3)
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2025") + pd.to_timedelta(np.arange(size) * 30, "s"),
            "card": rng.integers(n_rows // 20, size=size),
            "amount": rng.lognormal(size=size),
            "note": first + second + third,
        }
    )


def _transformer_calls(log, y, table):
    n = len(y)
    past, later = table(log[:n]), table(log[n:].reset_index(drop=True))
    history = rarebag.History("time", ["card"], label_delay="1h")
    yield "`History.fit_transform`", n, partial(history.fit_transform, past, y)
    yield "`History.transform`", n, partial(history.add_labels(later, y).transform, later)
    words = rarebag.WordRisk(["note"])
    yield "`WordRisk.fit_transform`", n, partial(words.fit_transform, past, y)
    yield "`WordRisk.transform`", n, partial(words.transform, later)


def _calls(X, y, X_few, y_few, p):
    """Yield (name, rows, call); a fit must be called before the next is asked for."""
    n, n_few = len(y), len(y_few)
    for backend, method in BACKENDS.items():
        model = METHODS[method](0)
        yield f"{backend}: `fit`", n, partial(model.fit, X, y)
        for name in [*ROW_CALLS, "encode", "drift_report"]:
            yield f"{backend}: `{name}`", n, partial(getattr(model, name), X)
        rows, explained = (n_few, X_few) if backend == "lightgbm" else (n, X)
        explain = partial(model.predict_contributions, explained)
        yield f"{backend}: `predict_contributions`", rows, explain
        yield f"{backend}: `explain`", n_few, partial(model.explain, X_few)
        yield f"{backend}: `with_threshold`", n, partial(model.with_threshold, 0.1)
        yield f"{backend}: `recalibrate`", n, partial(model.recalibrate, X, y)
        yield f"{backend}: `with_prevalence`", n, partial(model.with_prevalence, 0.01)
        yield f"{backend}: `to_{backend}`", n, getattr(model, f"to_{backend}")
    yield "logistic: `summary`", n, model.summary

    yield "`fit` with `oob_score`", n, partial(METHODS["rarebag"](0, oob_score=True).fit, X, y)
    derived = METHODS["rarebag derived"](0)
    yield "derived: `fit`", n, partial(derived.fit, X, y)
    yield "derived: `predict_risk`", n, partial(derived.predict_risk, X)
    yield "derived: `explain`", n_few, partial(derived.explain, X_few)

    draw = METHODS["one corrected draw"](0)
    yield "`ResampledClassifier.fit`", n, partial(draw.fit, X, y)
    yield "`ResampledClassifier.predict_proba`", n_few, partial(draw.predict_proba, X_few)
    yield "`compare`", n_few, partial(rarebag.compare, X_few, y_few, random_state=0, verbose=False)
    if p is not None:
        yield "`correct_prior`", n, partial(rarebag.correct_prior, p, 0.5, 0.01)
        yield "`expected_count`", n, partial(rarebag.expected_count, p)
        yield "`calibration_report`", n, partial(rarebag.calibration_report, y, p)
        months, days = np.arange(n) * 12 // n, np.arange(n) * 365 // n
        by_month = partial(rarebag.calibration_report, y, p, by=months, groups=days)
        yield "`calibration_report`, segments and groups", n, by_month
        yield "`choose_threshold`", n, partial(rarebag.choose_threshold, y, p, recall=0.5)
    yield "`prior_offset`", n, partial(rarebag.prior_offset, 0.5, 0.01)
    yield "`cost_threshold`", n, partial(rarebag.cost_threshold, 1, 20)


def _calls_on_records(X, y):
    records, few = X.to_dict("records"), min(len(y), SLOW_CALL_ROWS)
    for backend, method in BACKENDS.items():
        model = METHODS[method](0).fit(X, y)
        for name in ("predict_risk", "drift_report"):
            yield f"{backend}: `{name}`", len(y), partial(getattr(model, name), records)
        yield f"{backend}: `explain`", few, partial(model.explain, records[:few])


def render(results):
    parts = []
    for size, runs in results.groupby("size", sort=False):
        cells = runs.pivot_table("ms", "call", "input", sort=False)
        parts += [f"**{size:,} rows,** in milliseconds:", markdown.table(cells.reset_index())]
    return {"calls": "\n\n".join(parts)}
