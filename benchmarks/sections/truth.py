"""Predicted risk against the simulated truth."""

import numpy as np

from benchmarks import markdown, ratios
from benchmarks.methods import METHODS
from benchmarks.workload import as_frame
from rarebag._evaluation.metrics import probability_metrics

SIZES = [(20_000, 0.005), (40_000, 0.05), (100_000, 0.01), (500_000, 0.002)]
COMPARED = ["rarebag", "rarebag logistic", "tuned", "one corrected draw"]
TEST_ROWS = 100_000


def measure(workload):
    for n_rows, rate in SIZES:
        for seed in workload.seeds:
            X, y, risk = workload.synthetic(n_rows + TEST_ROWS, rate, seed)
            cut = len(y) * n_rows // (n_rows + TEST_ROWS)
            facts = {"rows": cut, "expected events": round(cut * rate), "seed": seed}
            for method in COMPARED:
                model = METHODS[method](seed).fit(as_frame(X[:cut]), y[:cut])
                p = model.predict_proba(as_frame(X[cut:]))[:, 1]
                yield facts | {"method": method} | against_truth(p, risk[cut:])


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
        mean, low, high = map(
            markdown.number, (ratios.geometric_mean(values), values.min(), values.max())
        )
        return f"{mean} ({low} to {high})"

    cells = results.groupby(["rows", "expected events", "method"], sort=False).agg(
        **{
            "mean risk / true mean": ("level", with_range),
            "slope": ("slope", with_range),
            "log loss / the truth's": ("excess", "mean"),
        }
    )
    return {"truth": markdown.table(cells.reset_index())}
