"""Fit time and added memory as a float32 array grows."""

from benchmarks import markdown
from benchmarks.measure import fit_cost
from benchmarks.methods import METHODS

SIZES = [1_000_000, 3_000_000, 10_000_000]


def measure(workload):
    for method in ("rarebag", "rarebag logistic"):
        for n_rows in SIZES:
            X, y, _ = workload.synthetic(n_rows)
            facts = {"method": method, "rows": len(y), "input, MB": X.nbytes / 1e6}
            yield facts | fit_cost(METHODS[method](0), X, y)


def render(results):
    return {"scaling": markdown.table(results)}
