"""Train on the past, adjust on the recent past and predict the future."""

import numpy as np

from benchmarks import markdown, timeline
from benchmarks.methods import METHODS
from benchmarks.workload import FLIGHTS
from rarebag._metrics import probability_metrics

TABLES = [FLIGHTS, "creditcard_fraud"]


def measure(workload):
    for name in filter(workload.binary.__contains__, TABLES):
        yield from _measure_table(workload, name)


def _measure_table(workload, name):
    X, y = timeline.in_order(name, *workload.binary[name](raw=True))
    past, recent, future = np.split(np.arange(len(y)), [len(y) * 60 // 100, len(y) * 80 // 100])
    rates = ", ".join(f"{y[rows].mean():.3%}" for rows in (past, recent, future))
    for seed in workload.seeds:
        model = METHODS["rarebag"](seed).fit(X.iloc[past], y[past])
        models = {
            "as fitted": model,
            "`recalibrate` on the recent rows": model.recalibrate(X.iloc[recent], y[recent]),
            "`with_prevalence`, recent rate": model.with_prevalence(y[recent].mean()),
            "`with_prevalence`, future rate": model.with_prevalence(y[future].mean()),
        }
        for method, fitted in models.items():
            scores = probability_metrics(y[future] == 1, fitted.predict_proba(X.iloc[future])[:, 1])
            yield {"table": name, "rates": rates, "seed": seed, "method": method} | scores


def render(results):
    parts = []
    for (name, rates), runs in results.groupby(["table", "rates"], sort=False):
        means = runs.groupby("method", sort=False)[markdown.SCORES].mean()
        parts.append(f"**{name}.** Event rate in the past, recent and future rows: {rates}.")
        parts.append(markdown.table(means.reset_index()))
    return {"adjusting": "\n\n".join(parts)}
