"""Say whether any model's probabilities are right."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rarebag._data.vectors import read_segments
from rarebag._decisions import ExpectedCount, uncertain_count
from rarebag._display import Printable, Table, number, percent
from rarebag._evaluation.binning import Reliability
from rarebag._evaluation.report.causes import COMMON_EVENT, likely_cause
from rarebag._evaluation.report.checks import Check, Checker, Status, around_threshold
from rarebag._evaluation.report.clusters import Evidence
from rarebag._evaluation.scored import Scored
from rarebag._prior import check_rate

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
        "mean", "curve", "events" and, with `by`, "segments".
    cause : str or None
        After a failure, its cause where the evidence singles one out, and else the candidates.
    threshold : float or None
        The cut-off around which the curve was checked.
    segments : list of dict or None
        With `by`, one row a segment: its counts, rates and ``status``. The intervals hold together.
    zone : tuple of float or None
        The lowest and highest risk in the decision zone.
    failed_ranges : list of tuple
        The lowest and highest risk of each range that failed.
    level_error : float
        The relative standard error of the observed rate.
    group_spread : float
        With `groups`, the relative standard deviation of a group's rate, beyond its risks.
    """

    pos_label: Any
    n_rows: int
    n_events: int
    mean_predicted: float
    observed_rate: float
    slope: float
    bins: Table
    checks: tuple[Check, ...]
    cause: str | None
    threshold: float | None
    segments: Table | None
    zone: tuple[float, float] | None
    failed_ranges: list[tuple[float, float]]
    level_error: float
    group_spread: float

    @property
    def status(self) -> Status:
        """The worst result among the checks: "fail", "inconclusive" or "pass"."""
        found = {check.status for check in self.checks}
        return "fail" if "fail" in found else "inconclusive" if "inconclusive" in found else "pass"

    @property
    def ok(self) -> bool:
        """Whether all checks pass. Too little evidence is not ok."""
        return self.status == "pass"

    def expected_count(
        self, p: ArrayLike, level: float = 0.95, groups: ArrayLike | None = None
    ) -> ExpectedCount:
        """Return how many events to expect among new rows, allowing for what this report found.

        The risks are scaled to the observed level. The interval covers the outcomes' noise, the
        error of that level and, if the report had groups, the spread between them.

        Parameters
        ----------
        p : array-like of shape (n_rows,)
            The same model's risks for the new rows.
        level : float, default=0.95
            The interval's coverage.
        groups : array-like of shape (n_rows,), optional
            The new rows' groups. By default they are all one, such as one day.

        Returns
        -------
        ExpectedCount
        """
        if not (self.n_events and self.mean_predicted):
            raise ValueError("This report has no events or no risk, so it measures no level.")
        factor = self.observed_rate / self.mean_predicted
        return uncertain_count(p, level, groups, factor, self.level_error, self.group_spread)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the reliability diagram, with each bin's interval, events and rows.

        With segments it draws those too, or on a given `ax` those alone, and returns their axes.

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
        return plot_report(self, title, ax)

    def _blocks(self) -> list[str | Table]:
        summary = (
            f"Calibration: {self.status}\n"
            f"{self.n_rows:,} rows, {self.n_events:,} events (label {self.pos_label!r}). Mean risk "
            f"{percent(self.mean_predicted)}, observed rate {percent(self.observed_rate)}, "
            f"slope {number(self.slope)}."
        )
        checks = "\n".join(f"[{c.status}] {c.name}: {c.message}" for c in self.checks)
        advice = [f"Cause. {self.cause}"] if self.cause else []
        if not self.cause and 0.4 < self.observed_rate < 0.6:
            advice = [
                "About half of these rows are events. If they were balanced, the checks say "
                "nothing about the natural rate: uncorrected scores pass on such rows."
            ]
        elif not self.cause and self.observed_rate > 0.8:
            advice = [COMMON_EVENT]
        return [summary, checks, *advice, *filter(None, (self.bins, self.segments))]


def calibration_report(
    y: ArrayLike,
    p: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    threshold: float | None = None,
    groups: ArrayLike | None = None,
    by: ArrayLike | None = None,
) -> CalibrationReport:
    """Check probabilities against outcomes, on held-out rows at the natural rate.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The outcomes.
    p : array-like of shape (n_rows,) or (n_rows, n_classes)
        Each row's probability of the event, or all the columns of ``predict_proba``.
    pos_label : object, optional
        The event's label. By default 1 or True. Other labels need it, unless `p` has all
        the columns: the event is then the rarest class.
    sample_weight : array-like of shape (n_rows,), optional
        Weights of the rows. Their scale does not matter: a row is one observation.
    threshold : float, optional
        The cut-off in use. The whole range must show no error; the zone around this, or else the
        top bins, must also have enough events to rule one out.
    groups : array-like of shape (n_rows,), optional
        Rows whose outcomes go together, such as one day's. They widen the intervals.
    by : array-like of shape (n_rows,), optional
        Each row's segment, such as its month. Each is checked, allowing for their number.

    Returns
    -------
    CalibrationReport

    Examples
    --------
    >>> import numpy as np
    >>> risk = np.random.default_rng(0).beta(0.5, 50, size=50_000)
    >>> happened = np.random.default_rng(1).random(50_000) < risk
    >>> calibration_report(happened, risk).status, calibration_report(happened, risk / 2).status
    ('pass', 'fail')
    """
    threshold = None if threshold is None else check_rate(threshold, "threshold")
    rows, segments = Scored.read(y, p, pos_label, sample_weight, groups), None
    if rows.groups is not None and rows.groups.min() == rows.groups.max():
        raise ValueError(
            "groups holds one group only, which says nothing of the spread between them."
        )
    if by is not None:
        names, segments = read_segments(by, np.shape(p)[0], rows.kept)
    reliability = Reliability.of(rows.y, rows.p, rows.weight)
    evidence = Evidence(rows, reliability.bins.merge(), segments)
    if threshold is None:
        zone = reliability.bins[-reliability.n_top :]
        where = f"in the top bins (risk from {percent(zone.lowest[0])})"
    else:
        zone = around_threshold(rows, threshold)
        where = f"around the threshold of {percent(threshold)}"
    checker, by_segment = Checker(evidence, reliability), None
    checks = [
        checker.mean(),
        checker.curve(zone, where, threshold is not None),
        checker.events(zone, where),
    ]
    if by is not None:
        check, by_segment = checker.segments(names)
        checks.append(check)
    failed, whole = {check.name for check in checks if check.status == "fail"}, evidence.whole
    return CalibrationReport(
        pos_label=rows.event,
        n_rows=len(rows.y),
        n_events=int(rows.y.sum()),
        mean_predicted=float(whole.predicted[0]),
        observed_rate=float(whole.observed[0]),
        slope=reliability.slope,
        bins=reliability.table(evidence.interval(reliability.bins, 0.95)),
        checks=tuple(checks),
        cause=likely_cause(reliability, failed) if failed else None,
        threshold=threshold,
        segments=by_segment,
        zone=(float(zone.lowest[0]), float(zone.highest[-1])) if len(zone) else None,
        failed_ranges=[(float(low), float(high)) for low, high in checker.failed_ranges],
        level_error=_level_error(*evidence.interval(whole, 0.68), whole.observed[0]),
        group_spread=float(np.sqrt(evidence.spread[0])),
    )


def _level_error(low: NDArray, high: NDArray, rate: float) -> float:
    return float((high[0] - low[0]) / 2 / rate) if rate else float("nan")
