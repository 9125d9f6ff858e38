"""Say whether any model's probabilities are right."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rarebag._data import read_outcomes
from rarebag._evaluation.binning import Reliability
from rarebag._evaluation.display import Printable, Table, number, percent
from rarebag._evaluation.report.checks import (
    COMMON_EVENT,
    Check,
    Status,
    around_threshold,
    likely_cause,
    run_checks,
)
from rarebag._prior import check_probabilities, check_rate

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class CalibrationReport(Printable):
    """What `calibration_report` found. It prints as text, and as HTML in a notebook.

    Attributes
    ----------
    pos_label : object
        The label that was scored as the event.
    n_rows, n_events : int
        Counts, leaving out rows of weight zero.
    mean_predicted, observed_rate : float
        The mean risk and the share of events, both weighted.
    slope : float
        Slope of the outcomes on the log-odds. 1 is right; below 1 the scores are too extreme.
        NaN where the scores or the outcomes are all alike.
    bins : list of dict
        One row a bin, with an exact 95% interval. ``DataFrame(report.bins)`` converts it.
    checks : tuple of Check
        "mean", "curve" and "events", each with a ``status`` and a ``message``.
    cause : str or None
        After a failure, its likely cause and the remedy.
    threshold : float or None
        The cut-off around which the curve was checked.
    """

    pos_label: Any
    n_rows: int
    n_events: int
    mean_predicted: float
    observed_rate: float
    slope: float
    bins: Table
    checks: tuple[Check, Check, Check]
    cause: str | None
    threshold: float | None

    @property
    def status(self) -> Status:
        """The worst result among the checks: "fail", "inconclusive" or "pass"."""
        found = {check.status for check in self.checks}
        return "fail" if "fail" in found else "inconclusive" if "inconclusive" in found else "pass"

    @property
    def ok(self) -> bool:
        """Whether all three checks pass. Too little evidence is not ok."""
        return self.status == "pass"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the reliability diagram, with each bin's interval, events and rows.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib Axes
        """
        from rarebag._evaluation.report.plot import plot_report

        title = (
            f"Mean risk {percent(self.mean_predicted)}, observed {percent(self.observed_rate)}: "
            f"{self.status}"
        )
        return plot_report(self.bins, self.threshold, title, ax)

    def _blocks(self) -> list[str | Table]:
        summary = (
            f"Calibration: {self.status}\n"
            f"{self.n_rows:,} rows, {self.n_events:,} events (label {self.pos_label!r}). Mean risk "
            f"{percent(self.mean_predicted)}, observed rate {percent(self.observed_rate)}, "
            f"slope {number(self.slope)}."
        )
        checks = "\n".join(f"[{c.status}] {c.name}: {c.message}" for c in self.checks)
        advice = [f"Likely cause. {self.cause}"] if self.cause else []
        if not self.cause and 0.4 < self.observed_rate < 0.6:
            advice = [
                "About half of these rows are events. If they were balanced, the checks say "
                "nothing about the natural rate: uncorrected scores pass on such rows."
            ]
        elif not self.cause and self.observed_rate > 0.8:
            advice = [COMMON_EVENT]
        return [summary, checks, *advice, self.bins]


def calibration_report(
    y: ArrayLike,
    p: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    threshold: float | None = None,
) -> CalibrationReport:
    """Check probabilities against outcomes, on held-out rows at the natural rate.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The outcomes.
    p : array-like of shape (n_rows,) or (n_rows, 2)
        Each row's probability of the event, or both columns of ``predict_proba``.
    pos_label : object, optional
        The event's label. By default 1 or True. Other labels need it, unless `p` has both
        columns: the event is then the rarer class.
    sample_weight : array-like of shape (n_rows,), optional
        Weights of the rows. Their scale does not matter: a row is one observation.
    threshold : float, optional
        The cut-off in use. The curve is checked around it, or else in the top bins.

    Returns
    -------
    CalibrationReport

    Examples
    --------
    >>> risk = np.random.default_rng(0).beta(0.5, 50, size=50_000)
    >>> happened = np.random.default_rng(1).random(50_000) < risk
    >>> calibration_report(happened, risk).status, calibration_report(happened, risk / 2).status
    ('pass', 'fail')
    """
    threshold = None if threshold is None else check_rate(threshold, "threshold")
    pos_label, is_event, risk, weight = _read_scored_rows(y, p, pos_label, sample_weight)
    if weight is not None:
        present = weight > 0
        is_event, risk, weight = is_event[present], risk[present], weight[present] / weight.max()

    reliability = Reliability.of(is_event, risk, weight)
    if threshold is None:
        zone = reliability.bins[-reliability.n_top :]
        where = f"in the top bins (risk from {percent(zone.lowest[0])})"
    else:
        zone = around_threshold(is_event, risk, weight, threshold)
        where = f"around the threshold of {percent(threshold)}"
    checks = run_checks(reliability.bins, zone, where)
    failed = [check.status == "fail" for check in checks]
    whole = reliability.bins.merge()
    return CalibrationReport(
        pos_label=pos_label,
        n_rows=len(risk),
        n_events=int(is_event.sum()),
        mean_predicted=float(whole.predicted[0]),
        observed_rate=float(whole.observed[0]),
        slope=reliability.slope,
        bins=reliability.table(),
        checks=checks,
        cause=likely_cause(reliability, mean_failed=failed[0]) if any(failed) else None,
        threshold=threshold,
    )


def _read_scored_rows(
    y: ArrayLike, p: ArrayLike, pos_label: Any, weight: Any
) -> tuple[Any, NDArray, NDArray, NDArray | None]:
    """Return the event's label, which rows are events, and each row's risk of being one."""
    shape = np.shape(p)
    has_both_columns = shape[1:] == (2,)
    if not shape or not shape[0] or shape[1:] not in ((), (1,), (2,)):
        raise ValueError(f"p must hold one probability a row, but has shape {shape}.")
    if np.shape(y)[:1] != shape[:1]:
        raise ValueError(f"p has {shape[0]:,} rows, but y has shape {np.shape(y)}.")
    outcomes = read_outcomes(None, y, weight)
    classes, weight = outcomes.classes.tolist(), outcomes.weight
    is_second = outcomes.codes == len(classes) - 1
    if pos_label is None:
        if set(classes) <= {0, 1} or set(classes) <= {-1, 1}:
            pos_label = classes[-1] if classes[-1] == 1 else 1
        elif has_both_columns and len(classes) == 2:
            pos_label = classes[int(is_second.mean() <= 0.5)]
        else:
            raise ValueError(
                f"y has the labels {classes}. Say which one p is the probability of, as in "
                f"pos_label={classes[0]!r}. predict_proba's columns follow model.classes_."
            )
    if len(classes) == 2 and pos_label not in classes:
        raise ValueError(f"pos_label={pos_label!r} is not among the labels of y, {classes}.")
    is_event = is_second if pos_label == classes[-1] else ~is_second
    if not has_both_columns:
        return pos_label, is_event, check_probabilities(p).ravel(), weight
    known = sorted({*classes, pos_label})
    if len(known) == 1 and pos_label != 1:
        raise ValueError("y has one label, so p's columns are unknown. Pass the event's alone.")
    columns = np.asarray(p, dtype=np.float64)
    if not np.allclose(columns[:, 0] + columns[:, 1], 1, atol=1e-3, equal_nan=True):
        raise ValueError("p has two columns, but they do not add up to 1 as probabilities do.")
    return pos_label, is_event, check_probabilities(columns[:, int(pos_label == known[-1])]), weight
