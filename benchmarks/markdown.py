"""Numbers and tables as Markdown, and their place in a page."""

import re

import numpy as np
import pandas as pd

from benchmarks import ratios

LABELS = {
    "average_precision": "average precision",
    "log_loss": "log loss",
    "brier": "Brier",
    "predicted_observed": "predicted / observed",
    "slope": "slope",
    "fit_s": "fit, s",
    "predict_us": "predict, µs a row",
    "added_mb": "added memory, MB",
}
BLOCK = re.compile(r"(<!-- (\w+) -->)(.*?)(<!-- /\2 -->)", re.S)
SCORES = ["average_precision", "log_loss", "brier", "predicted_observed", "slope"]


def number(value, digits=3):
    """Round to significant digits, keeping whole digits and never using an exponent."""
    if pd.isna(value):
        return ""
    if value == 0 or np.isinf(value):
        return f"{value:g}"
    exponent = int(f"{value:.{digits - 1}e}".split("e")[1])
    return f"{value:,.{max(0, digits - 1 - exponent)}f}"


def with_spread(values):
    """Return the mean and, for several values, the standard deviation."""
    mean = number(values.mean())
    if values.count() < 2:
        return mean
    return f"{mean} ± {values.std():,.{len(mean.partition('.')[2])}f}"


def table(frame):
    """Render the columns of a DataFrame, without its index."""
    header = [_cell(LABELS.get(name, name)) for name in frame.columns]
    body = [[_cell(value) for value in row] for row in frame.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def ratio_table(results, metrics, methods, baseline):
    """Render, by table, each method's ratio to the baseline on each metric."""
    columns = {
        f"{ratio_label(metric)}: {method}": ratios.by_table(results, metric, baseline).get(method)
        for metric in metrics
        for method in methods
    }
    frame = pd.DataFrame(columns).dropna(how="all").dropna(axis=1, how="all")
    frame.loc["**geometric mean**"] = ratios.geometric_mean(frame.astype(float))
    return table(frame.rename_axis("table").reset_index())


def ratio_label(metric):
    """Return a metric's name without its unit."""
    times = {"fit_s": "fit time", "processor_s": "processor time", "predict_us": "predict time"}
    return times.get(metric) or LABELS[metric]


def fill(page, blocks):
    """Put each of {name: content} between the markers `<!-- name -->` and `<!-- /name -->`."""

    def filled(match):
        name = match[2]
        return f"{match[1]}\n\n{blocks[name]}\n\n{match[4]}" if name in blocks else match[0]

    return BLOCK.sub(filled, page)


def _cell(value):
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, str):
        return " ".join(value.split()).replace("|", r"\|").replace("<", "&lt;")
    return number(value)
