"""A logistic model as a table of coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, stdtr, stdtrit

from rarebag._display import Printable, Table, number
from rarebag._learners.forms import Estimates, SumOfTerms
from rarebag._model import Model
from rarebag._prior import check_rate

_REMARKS = ("reference", "fixed", "aliased")


@dataclass(frozen=True, repr=False)
class Summary(Printable):
    """What `summary` found. It prints as text, and as HTML in a notebook.

    Attributes
    ----------
    table : Table
        One row a term, the intercept first. ``DataFrame(summary.table)`` converts it.

        - ``term``, the estimated ``coefficient``, its ``standard_error``, the interval's ``low``
          and ``high``, and ``p_value``.
        - ``odds_ratio``, ``odds_ratio_low`` and ``odds_ratio_high``.
        - ``model_coefficient``, with which the model predicts.
        - ``reference`` for a category's commonest level, with which the others are compared;
          ``fixed`` for a term that `monotonic_cst` holds at 0; and ``aliased`` for one that is
          constant, or that earlier terms imply. These have a coefficient of 0, and no error.
    event : object
        The label whose log-odds these are.
    level : float
        The intervals' coverage.
    method : {"maximum likelihood", "Firth", "ridge"}
        How the coefficients were estimated. "ridge" means that the events were too few for
        estimates of their own: the coefficients are the model's, and there are no intervals.
    is_the_model : bool
        Whether the estimates are the coefficients with which the model predicts.
    errors : {"model-based", "robust", "cluster-robust"}
        How the standard errors were found: the latter two for weights and for groups.
    penalty : float
        The model's ridge penalty, 1 / C, on standardised columns.
    offset : str, int or None
        The column that enters with a coefficient of 1.
    time : str or None
        The column whose effect the model adds to these terms.
    """

    table: Table
    event: Any
    level: float
    method: str
    is_the_model: bool
    errors: str
    penalty: float
    offset: Any
    time: str | None

    def _blocks(self) -> list[str | Table]:
        hidden = {"low", "high", *_REMARKS, *["model_coefficient"] * self.is_the_model}
        shown = Table(
            {name: value for name, value in row.items() if name not in hidden}
            | {"term": row["term"] + "".join(f" ({name})" for name in _REMARKS if row[name])}
            for row in self.table
        )
        return [" ".join(self._sentences()), shown]

    def _sentences(self) -> Iterator[str]:
        penalty = f"a ridge penalty of {number(self.penalty)}"
        if self.method == "ridge":
            yield f"Log-odds of {self.event!r}, as the model predicts them, shrunk by {penalty}."
            yield "There are no intervals, which need more events for so many terms."
        else:
            method = "Firth's method" if self.method == "Firth" else self.method
            yield f"Log-odds of {self.event!r} by {method}, with {self.errors} standard errors"
            yield f"and {100 * self.level:g}% intervals."
            if self.is_the_model:
                yield "The model predicts with these coefficients."
            else:
                yield "The model does not predict with these estimates, but with the last column,"
                yield f"which has {penalty} and any link."
        if any(row["fixed"] for row in self.table):
            yield "A fixed term is held at 0 by monotonic_cst."
        if any(row["aliased"] for row in self.table):
            yield "An aliased term is constant or implied by others, which carry its effect."
        if self.offset is not None:
            yield f"The offset {self.offset!r} is added with a coefficient of 1."
        if self.time is not None:
            yield f"The model also adds an effect of {self.time!r}, which this table leaves out."


def summarise(model: Model, level: float) -> Summary:
    """Return the estimates beside the model's own coefficients, both at the rate in use."""
    level = check_rate(level, "level")
    if len(model.pools) > 1:
        raise ValueError("summary describes one event against the rest. Fit on y == event for it.")
    if not isinstance(pool := model.pools[0], SumOfTerms):
        raise ValueError('summary needs logistic members: use estimator="logistic".')
    found = pool.estimates(model.features)
    [[slope]], [intercept] = model.link.linear_form("A summary")
    predicting = slope * found.fitted
    predicting[0] += intercept
    coef = predicting if found.estimated is None else _at_rate_in_use(found, model)
    is_the_model = (np.abs(coef - predicting) <= 1e-4 * np.nan_to_num(found.errors)).all()
    [sign] = model.link.toward(model.event)
    coef, predicting = (sign * own + 0.0 for own in (coef, predicting))  # no -0.0

    freedom = max(found.n_clusters - 1, 1) if found.n_clusters else np.inf
    reach = stdtrit(freedom, (1 + level) / 2) * found.errors
    with np.errstate(over="ignore"):
        columns = {
            "coefficient": coef,
            "standard_error": found.errors,
            "low": coef - reach,
            "high": coef + reach,
            "p_value": 2 * stdtr(freedom, -np.abs(coef / found.errors)),
            "odds_ratio": np.exp(coef),
            "odds_ratio_low": np.exp(coef - reach),
            "odds_ratio_high": np.exp(coef + reach),
            "model_coefficient": predicting,
            **{name: np.array(found.remarks) == name for name in _REMARKS},
        }
    return Summary(
        table=Table(
            {"term": term} | {name: values[i].item() for name, values in columns.items()}
            for i, term in enumerate(found.terms)
        ),
        event=model.classes.tolist()[model.event],
        level=level,
        method=found.method,
        is_the_model=bool(is_the_model),
        errors=found.error_kind,
        penalty=found.penalty,
        offset=model.offset and model.offset.label,
        time=found.time,
    )


def _at_rate_in_use(found: Estimates, model: Model) -> NDArray:
    """Return the estimates, with the prior correction from the training rate in the intercept."""
    link: Any = model.link
    coef = np.array(found.estimated)
    coef[0] += link.shift
    if found.training_rate is not None:  # recalibrating moves the rate that the shift starts from
        coef[0] += logit(link.rate) - logit(found.training_rate)
    return coef
