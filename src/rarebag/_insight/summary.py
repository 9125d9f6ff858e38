"""A logistic model as a table of coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from rarebag._display import Printable, Table, number
from rarebag._model import Model
from rarebag._prior import check_rate


@dataclass(frozen=True, repr=False)
class Summary(Printable):
    """What `summary` found. It prints as text, and as HTML in a notebook.

    Attributes
    ----------
    table : list of dict
        One row a term, the intercept first: ``term``, ``coefficient``, ``standard_error``, the
        interval's ``low`` and ``high``, ``p_value``, ``odds_ratio``, ``odds_ratio_low``,
        ``odds_ratio_high`` and ``reference``. A reference level has a coefficient of 0 and no
        error. ``DataFrame(summary.table)`` converts it.
    event : object
        The label whose log-odds these are.
    level : float
        The intervals' coverage.
    errors : {"model-based", "robust", "cluster-robust"}
        How the standard errors were found: the latter two for weights and for groups.
    penalty : float
        The ridge penalty, 1 / C, on standardised columns.
    offset : str, int or None
        The column that enters with a coefficient of 1.
    """

    table: Table
    event: Any
    level: float
    errors: str
    penalty: float
    offset: Any

    def _blocks(self) -> list[str | Table]:
        head = (
            f"Log-odds of {self.event!r}, with {self.errors} standard errors and {self.level:.0%} "
            f"intervals. The ridge penalty is {number(self.penalty)}."
        )
        if self.offset is not None:
            head += f" The offset {self.offset!r} is added with a coefficient of 1."
        hidden = ("low", "high", "reference")
        shown = Table(
            {name: value for name, value in row.items() if name not in hidden}
            | {"term": row["term"] + " (reference)" * row["reference"]}
            for row in self.table
        )
        return [head, shown]


def summarise(model: Model, level: float) -> Summary:
    """Return the summary of the model that predicts, its calibration and prevalence included."""
    reach = ndtri((1 + check_rate(level, "level")) / 2)
    if not model.is_binary:
        raise ValueError("summary describes one event against the rest. Fit on y == event for it.")
    found = model.pools[0].estimates(model.schema)
    [[slope]], [intercept] = model.calibration.linear_form("A summary")
    coef = slope * found.coefficients
    coef[0] += intercept
    coef, error = model.toward_event * coef + 0.0, slope * found.errors
    low, high = coef - reach * error, coef + reach * error
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        columns = {
            "coefficient": coef,
            "standard_error": error,
            "low": low,
            "high": high,
            "p_value": 2 * ndtr(-np.abs(coef / error)),
            "odds_ratio": np.exp(coef),
            "odds_ratio_low": np.exp(low),
            "odds_ratio_high": np.exp(high),
            "reference": np.isnan(error),
        }
    table = Table(
        {"term": term} | {name: values[i].item() for name, values in columns.items()}
        for i, term in enumerate(found.terms)
    )
    event, offset = model.classes.tolist()[model.event], model.offset and model.offset.label
    return Summary(table, event, level, found.error_kind, found.penalty, offset)
