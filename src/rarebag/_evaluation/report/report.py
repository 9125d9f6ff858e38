"""Say whether any model's probabilities are right."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rarebag._data.vectors import read_segments
from rarebag._decisions import ExpectedCount
from rarebag._display import Block, Checklist, Headline, Printable, Table, number, percent
from rarebag._evaluation.binning import Reliability
from rarebag._evaluation.holdout import Holdout
from rarebag._evaluation.report.causes import COMMON_EVENT, late_shortfall, likely_cause
from rarebag._evaluation.report.checks import Check, Checker, Status, around_threshold
from rarebag._evaluation.report.counts import Level
from rarebag._evaluation.report.evidence import Evidence
from rarebag._evaluation.report.ranking import ranking_measures
from rarebag._prior import check_rate
from rarebag._runtime.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class CalibrationReport(Printable):
    """What `calibration_report` found. It prints as text, and as HTML in a notebook.

    Attributes
    ----------
    status : {"pass", "fail", "inconclusive"}
        The worst result among the checks.
    ok : bool
        Whether every check passed.
    pos_label : object
        The label that was scored as the event.
    n_rows, n_events : int
        Counts, leaving out rows of weight zero.
    mean_predicted, observed_rate : float
        The mean risk and the share of events, both weighted.
    slope : float
        Slope of the outcomes on the log-odds. 1 is right; below 1 the scores are too extreme.
        NaN where the scores or the outcomes are all alike.
    average_precision, auroc : float
        How well the risks rank the rows. NaN unless there are events and other rows.
    average_precision_interval, auroc_interval : tuple of float
        Their 95% intervals, which allow for weights and `groups`.
    bins : Table
        One row a bin, with an exact 95% interval. ``DataFrame(report.bins)`` converts it.
    checks : tuple of Check
        "mean", "curve", "events" and, with `by`, "segments".
    cause : str or None
        After a failure, its cause where the evidence singles one out, and else the candidates.
    threshold : float or None
        The cut-off around which the curve was checked.
    segments : Table or None
        With `by`, one row a segment: its counts, rates and ``status``. The intervals hold together.
    zone : tuple of float or None
        The lowest and highest risk in the decision zone.
    failed_ranges : list of tuple
        The lowest and highest risk of each range that failed.
    level_error : float
        The relative standard error of the observed rate over the mean risk.
    group_spread : float
        With `groups`, the relative standard deviation of a group's rate, beyond its risks.
    """

    pos_label: Any
    n_rows: int
    n_events: int
    mean_predicted: float
    observed_rate: float
    slope: float
    average_precision: float
    average_precision_interval: tuple[float, float]
    auroc: float
    auroc_interval: tuple[float, float]
    bins: Table
    checks: tuple[Check, ...]
    cause: str | None
    threshold: float | None
    segments: Table | None
    zone: tuple[float, float] | None
    failed_ranges: list[tuple[float, float]]
    level_error: float
    group_spread: float
    _level: Level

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
        return self._level.count(p, level=level, groups=groups)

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

    def _blocks(self) -> list[Block]:
        summary = (
            f"{self.n_rows:,} rows, {self.n_events:,} events (label {self.pos_label!r}). Mean risk "
            f"{percent(self.mean_predicted)}, observed rate {percent(self.observed_rate)}, "
            f"slope {number(self.slope)}."
        )
        if not np.isnan(self.auroc):
            precision = _with_interval(self.average_precision, self.average_precision_interval)
            auroc = _with_interval(self.auroc, self.auroc_interval)
            summary += f"\nAverage precision {precision}, AUROC {auroc}."
        checks = Checklist((c.status, f"{c.name}: {c.message}") for c in self.checks)
        advice = [f"Cause. {self.cause}"] if self.cause else []
        if not self.cause and 0.4 < self.observed_rate < 0.6:
            advice = [
                "About half of these rows are events. If they were balanced, the checks say "
                "nothing about the natural rate: uncorrected scores pass on such rows."
            ]
        elif not self.cause and self.observed_rate > 0.8:
            advice = [COMMON_EVENT]
        headline = Headline(f"Calibration: {self.status}", status=self.status)
        return [headline, summary, checks, *advice, *filter(None, (self.bins, self.segments))]


def _with_interval(value: float, interval: tuple[float, float]) -> str:
    return f"{number(value)} ({number(interval[0])} to {number(interval[1])})"


@one_blas_thread()  # waking threads for each dot product costs more than they save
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
        Periods should sort by time, so that a lack of events in the latest can be noticed.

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
    rows = Holdout.read(
        y, p, pos_label=pos_label, sample_weight=sample_weight, groups=groups, may_guess_event=False
    )
    if rows.groups is not None and rows.groups.min() == rows.groups.max():
        raise ValueError(
            "groups holds one group only, which says nothing of the spread between them."
        )
    names, segments = ([], None) if by is None else read_segments(by, np.shape(p)[0], rows.kept)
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
        checker.curve(zone, where, has_own_parts=threshold is not None),
        checker.events(zone, where),
    ]
    if by is not None:
        check, by_segment = checker.segments(names)
        checks.append(check)
    failed, whole = {check.name for check in checks if check.status == "fail"}, evidence.whole
    cause = likely_cause(reliability, failed, late_shortfall(evidence, names)) if failed else None
    average_precision, auroc = ranking_measures(rows)
    level = Level.of(rows)
    return CalibrationReport(
        pos_label=rows.pos_label,
        n_rows=len(rows.y),
        n_events=int(rows.y.sum()),
        mean_predicted=float(whole.predicted[0]),
        observed_rate=float(whole.observed[0]),
        slope=reliability.slope,
        average_precision=average_precision.value,
        average_precision_interval=average_precision.interval,
        auroc=auroc.value,
        auroc_interval=auroc.interval,
        bins=reliability.table(evidence.interval(reliability.bins, 0.95)),
        checks=tuple(checks),
        cause=cause,
        threshold=threshold,
        segments=by_segment,
        zone=(float(zone.lowest[0]), float(zone.highest[-1])) if len(zone) else None,
        failed_ranges=[(float(low), float(high)) for low, high in checker.failed_ranges],
        level_error=level.error,
        group_spread=level.group_spread,
        _level=level,
    )
