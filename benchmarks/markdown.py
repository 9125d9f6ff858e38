"""Numbers and tables as Markdown, and their place in a page."""

import re

import numpy as np
import pandas as pd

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


def fill(page, name, content):
    """Replace what stands between the markers `<!-- name -->` and `<!-- /name -->`."""
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    pattern = f"{re.escape(start)}.*?{re.escape(end)}"
    page, found = re.subn(pattern, lambda _: f"{start}\n\n{content}\n\n{end}", page, flags=re.S)
    if not found:
        raise ValueError(f"The page lacks the markers {start} and {end}.")
    return page


def _cell(value):
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, str):
        return " ".join(value.split()).replace("|", r"\|").replace("<", "&lt;")
    return number(value)
