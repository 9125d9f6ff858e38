"""Every method on every binary table."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks import markdown, ratios, slow, tables
from benchmarks.measure import evaluate
from benchmarks.methods import METHODS

EVERY_SEED_ON_SYNTHETIC = {
    "rarebag",
    "rarebag derived",
    "tuned",
    "quick",
    "one corrected draw",
    "rarebag logistic",
}
OURS = ["rarebag", "rarebag derived"]
RANKED = ["average_precision", "log_loss", "brier", "fit_s", "predict_us"]


def measure(workload):
    for name, load in workload.binary.items():
        yield from _measure_table(workload, name, partial(tables.split, *load()))
    yield from _measure_table(workload, ratios.SYNTHETIC, workload.large_split)


def _measure_table(workload, name, split):
    for seed in workload.seeds:
        data = split(seed=seed)
        facts = tables.facts(name, seed, data)
        for method in workload.methods:
            if seed < _most_seeds(method, name, facts["rows"]):
                yield facts | {"method": method} | _outcome(method, seed, data)


def _most_seeds(method, table, rows):
    """Keep the run short where a method is slow."""
    is_large = rows > ratios.LARGE_TABLE
    if method == "rarebag textbook":
        return 0 if is_large else 1
    if table == ratios.SYNTHETIC:
        return np.inf if method in EVERY_SEED_ON_SYNTHETIC else 1
    return 1 if method == "imbalanced-learn" and is_large else np.inf


def _outcome(method, seed, data):
    try:
        return evaluate(METHODS[method](seed), *data)
    except ValueError as error:
        return {"note": f"refused: {str(error).partition('. ')[0]}"}


def render(results):
    parts = ratios.groups(results)
    return {
        "summary": _summary(parts),
        "groups": _groups(parts),
        **_slow_rivals(parts["real"]),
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


def _groups(parts):
    rows = [
        {"tables": f"{name} ({part.table.nunique()})", "method": method}
        | {
            markdown.ratio_label(metric): ratios.ratio(part, metric, method)
            for metric in ("average_precision", "log_loss", "fit_s")
        }
        for name in ("tuning", "confirming", "raw", "synthetic")
        if not (part := parts[name]).empty
        for method in OURS
    ]
    return markdown.table(pd.DataFrame(rows))


def _slow_rivals(results):
    kept = slow.kept_for(results)
    metrics = ["average_precision", "log_loss", "processor_s"]
    both = pd.concat([results, kept])
    return {
        rival.lower().replace(" ", "_"): markdown.ratio_table(both, metrics, OURS, rival)
        for rival in kept.method.unique()
    }


def _best(results, metric):
    """Return the winner of each table, comparing methods through their ratios to tuned."""
    relative = ratios.by_table(results, metric).dropna(how="all")
    return (-relative if metric == "average_precision" else relative).idxmin(axis=1)


def _winners(results):
    columns = {}
    for metric in ("average_precision", "log_loss", "fit_s", "predict_us"):
        label = markdown.ratio_label(metric)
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
