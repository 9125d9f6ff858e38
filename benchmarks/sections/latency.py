"""The time to score one row."""

from functools import partial
from statistics import median

from benchmarks import markdown, tables
from benchmarks.measure import timed
from benchmarks.methods import METHODS
from benchmarks.workload import FLIGHTS, as_frame

CALLS = 300


def measure(workload):
    X_train, X_test, y_train, _ = tables.reference_example()
    cases = [
        ("reference example", "array", X_train, X_test, y_train),
        ("reference example", "DataFrame", as_frame(X_train), as_frame(X_test), y_train),
    ]
    if FLIGHTS in workload.binary:
        flights = tables.split(*workload.binary[FLIGHTS]())[:3]
        cases += [(FLIGHTS, kind, *flights) for kind in ("DataFrame", "dict")]
    for table, kind, X_train, X_test, y_train in cases:
        rows = [X_test[i : i + 1] for i in range(min(CALLS, len(X_test)))]
        methods = ["rarebag", "rarebag derived", "rarebag logistic", "tuned"]
        if kind == "dict":  # which LightGBM does not take
            rows, methods = X_test[:CALLS].to_dict("records"), methods[:-1]
        for method in methods:
            model = METHODS[method](0).fit(X_train, y_train)
            model.predict_proba(X_test)
            seconds = median(timed(partial(model.predict_proba, row))[1] for row in rows)
            yield {"table": table, "input": kind, "method": method, "us": 1e6 * seconds}


def render(results):
    cells = results.pivot_table("us", ["table", "input"], "method", sort=False)
    return {"latency": markdown.table(cells.add_suffix(", µs").reset_index())}
