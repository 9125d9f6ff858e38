"""What History adds on the future of logs, and how fast it is in bulk and for one request."""

from functools import partial
from statistics import median

import numpy as np
import pandas as pd
import polars as pl

from benchmarks import logs, markdown, ratios
from benchmarks.measure import timed
from benchmarks.methods import METHODS
from benchmarks.workload import FLIGHTS
from rarebag import History
from rarebag._features.history.ledger import kernels
from rarebag._metrics import probability_metrics

BOOK = "handbook_payments, the book's split"
CALLS = 1000
KEYS = ["card", "terminal"]
WINDOWS = ["1d", "7d", "30d"]


def measure(workload):
    kernels.wait()
    yield from _bulk(workload)
    yield from _requests(workload)
    yield from _accuracy(workload)


def _accuracy(workload):
    tables = {name: partial(logs.load, path) for name, path in logs.find(workload.folder).items()}
    if not tables:
        tables = {FLIGHTS: lambda: logs.flights(*workload.binary[FLIGHTS](raw=True))}
    for name, load in tables.items():
        X, y = load()
        splits = {name: logs.past_and_future(name, X)}
        if name == logs.HANDBOOK:
            splits[BOOK] = logs.handbook_split(X, y)
        for table, (is_train, is_test) in splits.items():
            inputs = {
                "raw": (X[is_train], X[is_test]),
                "History": logs.with_history(name, X, y, is_train, is_test),
            }
            is_large = is_train.sum() > 2 * ratios.LARGE_TABLE
            for seed in workload.seeds[: 1 if is_large else None]:
                for method, (train, test) in inputs.items():
                    risk = METHODS["rarebag"](seed).fit(train, y[is_train]).predict_risk(test)
                    run = {"part": "accuracy", "table": table, "seed": seed, "method": method}
                    yield run | probability_metrics(y[is_test] == 1, risk)


def payments(n_rows, n_cards):
    """Return half a year of payments, in which every card occurs, and labels that are noise."""
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(0, 182 * 86400, n_rows))
    X = pd.DataFrame(
        {
            "time": np.datetime64("2026-01-01", "ms") + seconds.astype("m8[s]"),
            "card": 7919 * rng.permutation(np.arange(n_rows) % n_cards),
            "terminal": rng.integers(0, 10_000, n_rows),
            "amount": rng.lognormal(3, 1, n_rows),
        }
    )
    return X, rng.random(n_rows) < 0.01


def _rolling(table):
    """Return the count and the mean amount of each key's earlier rows, in each window."""
    table = table.with_columns(one=1.0)
    for_key = [
        rolling("time", window, closed="left").name.suffix(f" over {window}")
        for window in WINDOWS
        for rolling in (pl.col("one").rolling_sum_by, pl.col("amount").rolling_mean_by)
    ]
    return table.select(each.over(key).name.prefix(key) for key in KEYS for each in for_key)


def _bulk(workload):
    for n_cards in (5000, 200_000):
        n_rows, n_cards = workload.rows(2_000_000), workload.rows(n_cards)
        X, y = payments(n_rows, n_cards)
        table = pl.from_pandas(X)
        ours = partial(History("time", KEYS, label_delay="7D").fit_transform, table, y)
        for method, call in {"History": ours, "polars": partial(_rolling, table)}.items():
            columns = len(set(call().columns) - set(X))
            seconds = median(timed(call)[1] for _ in range(3))
            run = {"part": "bulk", "rows": n_rows, "cards": n_cards, "method": method}
            yield run | {"columns": columns, "seconds": seconds}


def _requests(workload):
    n_cards = workload.rows(1_000_000)
    X, y = payments(2 * n_cards + CALLS, n_cards)
    history = History("time", KEYS, label_delay="7D")
    features = history.fit_transform(X[:-CALLS], y[:-CALLS])[-100_000:]
    # Labels that the features can tell, so that the trees are of an ordinary size.
    ratio = features.filter(like="amount relative to terminal").iloc[:, -1]
    events = np.random.default_rng(0).random(len(ratio)) < 0.01 * ratio.fillna(1)
    model = METHODS["rarebag"](0).fit(features, events)
    model.predict_risk(features)
    calls = {
        "transform": history.transform,
        "transform and predict_risk": lambda row: model.predict_risk(history.transform(row)),
        "update": history.update,
        "add_labels": partial(history.add_labels, y=0),
    }
    rows = X[-CALLS:].astype({"time": str}).to_dict("records")
    seconds = [[timed(partial(call, row))[1] for call in calls.values()] for row in rows]
    for name, own in zip(calls, np.transpose(seconds), strict=True):
        run = {"part": "request", "cards": history.n_keys_["card"], "method": name}
        yield run | {"us": 1e6 * np.median(own), "slow_us": 1e6 * np.quantile(own, 0.99)}


def render(results):
    parts = dict(list(results.groupby("part")))
    requests = parts["request"][["method", "us", "slow_us"]]
    return {
        "history": markdown.table(_accuracy_table(parts["accuracy"])),
        "history_speed": markdown.table(_speed_table(parts["bulk"])),
        "history_latency": markdown.table(
            requests.set_axis(["call", "median, µs", "99th percentile, µs"], axis=1)
        ),
    }


def _accuracy_table(results):
    scores = results.groupby(["method", "table"], sort=False)[markdown.SCORES].mean()
    raw, ours = scores.loc["raw"], scores.loc["History"]
    gains = (ours / raw)[["average_precision", "log_loss"]]
    futures = gains.drop(BOOK, errors="ignore")
    gains.loc["**mean**"] = futures.mean()
    gains.loc["**geometric mean**"] = ratios.geometric_mean(futures)
    columns = {
        "average precision: raw": raw.average_precision,
        "average precision: History": ours.average_precision,
        "ratio": gains.average_precision,
        "log loss, ratio": gains.log_loss,
        "predicted / observed: raw": raw.predicted_observed,
        "predicted / observed: History": ours.predicted_observed,
    }
    return pd.DataFrame(columns, index=gains.index).rename_axis("log").reset_index()


def _speed_table(results):
    results = results.astype(dict.fromkeys(["rows", "cards", "columns"], int))
    results["ns a value"] = 1e9 * results.seconds / results.rows / results["columns"]
    return results[["rows", "cards", "method", "columns", "seconds", "ns a value"]]
