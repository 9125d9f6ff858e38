"""Every method on every binary table."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks import markdown, ratios, tables
from benchmarks.measure import evaluate
from benchmarks.methods import METHODS
from rarebag._plan.layout import MAX_MEMBERS

TEXTBOOK_MEMBERS = 600
EVERY_SEED_ON_SYNTHETIC = {"rarebag", "tuned", "quick", "one corrected draw", "rarebag logistic"}
RANKED = ["average_precision", "log_loss", "brier", "fit_s", "predict_us"]


def measure(workload):
    for name, load in workload.binary.items():
        yield from _measure_table(workload, name, partial(tables.split, *load()))
    yield from _measure_table(workload, ratios.SYNTHETIC, workload.large_split)


def _measure_table(workload, name, split):
    for seed in workload.seeds:
        data = X_train, _, y_train, y_test = split(seed=seed)
        facts = {
            "table": name,
            "rows": len(y_train) + len(y_test),
            "columns": X_train.shape[1],
            "events": int(y_train.sum() + y_test.sum()),
            "seed": seed,
        }
        for method in workload.methods:
            if seed == 0 or not _runs_once(method, name, facts["rows"]):
                yield facts | {"method": method} | _outcome(method, name, seed, data)


def _runs_once(method, table, rows):
    if table == ratios.SYNTHETIC:
        return method not in EVERY_SEED_ON_SYNTHETIC
    is_large = rows > ratios.LARGE_TABLE
    return method == "rarebag textbook" or (method == "imbalanced-learn" and is_large)


def _outcome(method, table, seed, data):
    if method == "rarebag textbook":
        others, events = np.bincount(data[2])
        members = -(-others // events)
        # Past its own limit it is run, since it refuses at once.
        if TEXTBOOK_MEMBERS < members <= MAX_MEMBERS or table == ratios.SYNTHETIC:
            return {"note": f"skipped for time: {members:,} members"}
    try:
        return evaluate(METHODS[method](seed), *data)
    except ValueError as error:
        return {"note": f"refused: {str(error).partition('. ')[0]}"}


def render(results):
    parts = ratios.groups(results)
    return {
        "summary": _summary(parts),
        "halves": _halves(parts),
        "winners": _winners(results),
        "tables": "\n\n".join(_details(*item) for item in results.groupby("table", sort=False)),
    }


def _means(results, metric):
    return ratios.geometric_mean(ratios.by_table(results, metric))


def _by_method(columns):
    frame = pd.DataFrame(columns)
    frame = frame.loc[[method for method in METHODS if method in frame.index]]
    return markdown.table(frame.rename_axis("method").reset_index())


def _summary(parts):
    real = parts["real"]
    return _by_method(
        {
            "tables": ratios.by_table(real, "log_loss").count(),
            **{metric: _means(real, metric) for metric in RANKED[:3]},
            "fit time, large tables": _means(parts["large"], "fit_s"),
            "fit time, small tables": _means(parts["small"], "fit_s"),
            "predict time": _means(real, "predict_us"),
            "added memory, large tables": _means(parts["large"], "added_mb"),
        }
    )


def _halves(parts):
    metrics = {
        "average_precision": "average precision",
        "log_loss": "log loss",
        "fit_s": "fit time",
    }
    return _by_method(
        {
            f"{label}, {half}": _means(parts[half], metric)
            for metric, label in metrics.items()
            for half in ("tuning", "confirming")
        }
    )


def _best(results, metric):
    """Return the winner of each table, comparing methods through their ratios to tuned."""
    relative = ratios.by_table(results, metric).dropna(how="all")
    return (-relative if metric == "average_precision" else relative).idxmin(axis=1)


def _winners(results):
    columns = {}
    for metric in ("average_precision", "log_loss", "fit_s", "predict_us"):
        label = markdown.LABELS[metric].partition(",")[0]
        relative = ratios.by_table(results, metric)
        columns[f"{label}: rarebag"] = relative.get("rarebag")
        columns[f"{label}: best"] = pd.Series(
            {
                table: f"{method} {markdown.number(relative.loc[table, method])}"
                for table, method in _best(results, metric).items()
            }
        )
    frame = pd.DataFrame(columns, index=results.table.unique())
    return markdown.table(frame.rename_axis("table").reset_index())


def _details(name, results):
    best = {metric: _best(results, metric).get(name) for metric in RANKED}
    rows = []
    for method in filter(set(results.method).__contains__, METHODS):
        runs = results[results.method == method]
        scored = runs.dropna(subset="log_loss")
        row = {"method": method, "seeds": str(len(scored))}
        if scored.empty:
            row["seeds"] = runs.note.iloc[0]
        for metric in markdown.LABELS:
            values = scored[metric]
            has_spread = metric in markdown.SCORES
            text = markdown.with_spread(values) if has_spread else markdown.number(values.mean())
            row[metric] = f"**{text}**" if best.get(metric) == method else text
        rows.append(row)
    n_rows, n_columns, events = results[["rows", "columns", "events"]].iloc[0]
    facts = f"{n_rows:,} rows, {n_columns} columns, {events:,} events ({events / n_rows:.2%})."
    return f"### {name}\n\n{facts}\n\n{markdown.table(pd.DataFrame(rows))}"
