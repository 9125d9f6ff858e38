"""Fit and predict on a log with text in it, against a fit on as many rows of 30 numbers."""

from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import markdown
from benchmarks.measure import timed
from benchmarks.methods import METHODS

ROWS = 3_000_000
LIBRARIES = {"pandas": pa.Table.to_pandas, "polars": pl.from_arrow, "Arrow": lambda table: table}


def raw_log(numbers):
    """Ten of the numbers, a timestamp as text, and text with few, many and all distinct values."""
    rng, n_rows = np.random.default_rng(0), len(numbers)
    seconds = np.sort(rng.integers(0, 365 * 86_400, n_rows))
    columns = {f"x{j}": np.ascontiguousarray(numbers[:, j]) for j in range(10)}
    columns["when"] = pa.array(np.datetime64("2024-01-01", "s") + seconds).cast(pa.string())
    codes = {
        "channel": rng.integers(0, 5, n_rows),
        "merchant": rng.integers(0, 5000, n_rows),
        "card": rng.integers(0, n_rows // 15, n_rows),
        "payment": rng.permutation(n_rows),
    }
    for name, own in codes.items():
        columns[name] = pc.binary_join_element_wise(name, pa.array(own).cast(pa.string()), "-")
    return pa.table(columns)


def measure(workload):
    X, y, _ = workload.synthetic(ROWS)
    numeric_s = min(timed(partial(METHODS["rarebag"](0).fit, X, y))[1] for _ in range(2))
    table = raw_log(X)
    for library, convert in LIBRARIES.items():
        log = convert(table)
        model, fit_s = timed(partial(METHODS["rarebag"](0).fit, log, y))
        predict_s = timed(partial(model.predict_risk, log))[1]
        yield {
            "input": library,
            "rows": len(y),
            "fit_s": fit_s,
            "predict, s": predict_s,
            "fit / numeric fit": fit_s / numeric_s,
            "predict / numeric fit": predict_s / numeric_s,
        }


def render(results):
    return {"raw_log": markdown.table(results)}
