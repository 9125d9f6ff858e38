"""Train on the past, adjust on the recent past and predict the future."""

import numpy as np

from benchmarks import markdown
from benchmarks.methods import METHODS
from benchmarks.workload import FLIGHTS
from rarebag._metrics import probability_metrics

CLOCKS = {FLIGHTS: ["month", "day"], "creditcard_fraud": ["Time"]}


def measure(workload):
    for name, clock in CLOCKS.items():
        if name in workload.binary:
            yield from _measure_table(workload, name, clock)


def _measure_table(workload, name, clock):
    X, y = workload.binary[name]()
    order = np.lexsort([X[column] for column in reversed(clock)])
    past, recent, future = np.split(order, [len(y) * 60 // 100, len(y) * 80 // 100])
    X = X.drop(columns=clock)
    rates = ", ".join(f"{y[rows].mean():.3%}" for rows in (past, recent, future))
    for seed in workload.seeds:
        model = METHODS["rarebag"](seed).fit(X.iloc[past], y[past])
        models = {
            "tuned": METHODS["tuned"](seed).fit(X.iloc[past], y[past]),
            "rarebag": model,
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
    return {"drift": "\n\n".join(parts)}
