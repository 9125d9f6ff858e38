"""Fit time, added memory and the share of serial work, as a float32 array grows."""

from functools import partial
from unittest.mock import patch

from benchmarks import markdown
from benchmarks.measure import fit_cost, timed
from benchmarks.methods import METHODS
from rarebag._runtime import MemoryStore

SIZES = [1_000_000, 3_000_000, 10_000_000]


def measure(workload):
    for method in ("rarebag", "rarebag logistic"):
        for n_rows in SIZES:
            X, y, _ = workload.synthetic(n_rows)
            facts = {"method": method, "rows": len(y), "input, MB": X.nbytes / 1e6}
            facts |= fit_cost(METHODS[method](0), X, y)
            yield facts | {
                "on one core, %": 100 * _serial_share(METHODS[method](0, n_jobs=1), X, y)
            }


def _serial_share(model, X, y):
    """Return the share of a fit's work that lies outside the loops that threads can share."""
    in_threads, shared = MemoryStore._in_threads, []

    def clocked(*arguments):
        result, seconds = timed(partial(in_threads, *arguments))
        shared.append(seconds)
        return result

    with patch.object(MemoryStore, "_in_threads", clocked):
        total = timed(partial(model.fit, X, y))[1]
    return 1 - sum(shared) / total


def render(results):
    return {"scaling": markdown.table(results)}
