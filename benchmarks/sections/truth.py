"""Predicted risk against the simulated truth."""

import numpy as np

from benchmarks import markdown, tables
from benchmarks.methods import METHODS
from benchmarks.workload import as_frame
from rarebag._metrics import probability_metrics

SIZES = [(20_000, 0.005), (40_000, 0.05), (100_000, 0.01), (500_000, 0.002)]
COMPARED = ["rarebag", "rarebag logistic", "tuned", "one corrected draw"]
TEST_ROWS = 100_000
TEST_SEED = 1_000_000


def measure(workload):
    for n_rows, rate in SIZES:
        rate = workload.rate(n_rows, rate)
        X_test, _, risk = tables.synthetic(workload.rows(TEST_ROWS), rate=rate, seed=TEST_SEED)
        for seed in workload.seeds:
            X, y, _ = workload.synthetic(n_rows, rate, seed)
            facts = {"rows": len(y), "expected events": round(len(y) * rate), "seed": seed}
            for method in COMPARED:
                model = METHODS[method](seed).fit(as_frame(X), y)
                p = model.predict_proba(as_frame(X_test))[:, 1]
                yield facts | {"method": method} | against_truth(p, risk)


def against_truth(p, risk):
    """Score without outcome noise: each row is an event and a non-event, weighted by its risk."""
    outcomes = np.repeat([True, False], len(p))
    weight = np.concatenate([risk, 1 - risk])
    scores = probability_metrics(outcomes, np.tile(p, 2), weight)
    floor = probability_metrics(outcomes, np.tile(risk, 2), weight)["log_loss"]
    return {
        "level": scores["predicted_observed"],
        "slope": scores["slope"],
        "excess": scores["log_loss"] / floor,
    }


def render(results):
    def with_range(values):
        mean, low, high = map(markdown.number, values.agg(["mean", "min", "max"]))
        return f"{mean} ({low} to {high})"

    cells = results.groupby(["rows", "expected events", "method"], sort=False).agg(
        **{
            "mean risk / true mean": ("level", with_range),
            "slope": ("slope", with_range),
            "log loss / the truth's": ("excess", "mean"),
        }
    )
    return {"truth": markdown.table(cells.reset_index())}
