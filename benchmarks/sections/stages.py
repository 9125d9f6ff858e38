"""What the rows outside the members' first sample add, on the large tables."""

from contextlib import nullcontext
from unittest.mock import patch

from benchmarks import markdown, ratios, tables
from benchmarks.measure import evaluate
from benchmarks.methods import METHODS

BASELINE = "first stage only"
VARIANTS = {
    BASELINE: patch("rarebag._fit.pool._LEAST_MISS", float("inf")),
    "default": nullcontext(),
    "whole subsets": patch("rarebag._plan.assignment.Assignment.is_sampled", False),
}


def measure(workload):
    for name, load in workload.binary.items():
        X, y = load()
        for seed in workload.seeds if len(y) > workload.rows(ratios.LARGE_TABLE) else []:
            data = tables.split(X, y, seed=seed)
            for method, variant in VARIANTS.items():
                with variant:
                    scores = evaluate(METHODS["rarebag"](seed), *data)
                yield {"table": name, "seed": seed, "method": method} | scores


def render(results):
    metrics = ["average_precision", "log_loss", "fit_s"]
    return {"stages": markdown.ratio_table(results, metrics, list(VARIANTS)[1:], BASELINE)}
