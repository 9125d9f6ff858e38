"""The three checks of a calibration report, and the likely cause of a failure."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from rarebag._evaluation.binning import Reliability, Tally
from rarebag._evaluation.display import percent

Status = Literal["pass", "fail", "inconclusive"]

# True risks can fail on the mean (1%), the whole zone (1%) or one of its parts (3% together).
_LEVEL, _PARTS_ERROR = 0.99, 0.03
# A miss smaller than this factor is no failure, however many rows prove it.
_NEGLIGIBLE = 1.05
# A pass rules out a miss by this factor.
_MEAN_FACTOR, _CURVE_FACTOR = 1.5, 2.0
# "Around the threshold" is within this factor of its odds.
_ZONE_FACTOR = 3.0

COMMON_EVENT = (
    "The label scored as the event is the common class. To look at the rare one, pass its "
    "probabilities and name it as pos_label."
)


@dataclass(frozen=True)
class Check:
    """One check of a calibration report.

    Attributes
    ----------
    name : {"mean", "curve", "events"}
        Which check this is.
    status : {"pass", "fail", "inconclusive"}
        Its result.
    message : str
        The figures behind the result.
    """

    name: str
    status: Status
    message: str


def around_threshold(y: NDArray, p: NDArray, weight: NDArray | None, threshold: float) -> Tally:
    """Tally the rows just below the threshold, and those at or just above it."""
    low, high = expit(logit(threshold) + np.log(_ZONE_FACTOR) * np.array([-1, 1]))
    near = (p >= low) & (p <= high)
    side = (p[near] >= threshold).astype(np.intp)
    return Tally.of_rows(
        y[near], p[near], None if weight is None else weight[near], side, 2
    ).occupied()


def run_checks(bins: Tally, zone: Tally, where: str) -> tuple[Check, Check, Check]:
    """Check the mean over all `bins`, then the curve and the events in the decision `zone`."""
    status, figures = _judge(bins.merge(), bins, _LEVEL, _MEAN_FACTOR)
    mean = Check("mean", status, f"Over all rows, {figures}.")
    if not len(zone):
        message = f"No row lies {where}."
        return (
            mean,
            Check("curve", "inconclusive", message),
            Check("events", "inconclusive", message),
        )
    return mean, _check_curve(bins, zone, where), _check_events(bins, zone.merge(), where)


def _judge(rows: Tally, whole: Tally, level: float, factor: float) -> tuple[Status, str]:
    (low,), (high,) = rows.interval(level, whole)
    predicted = rows.predicted[0]
    figures = (
        f"the mean risk is {percent(predicted)} and the observed rate {percent(rows.observed[0])} "
        f"({percent(low)} to {percent(high)})"
    )
    if whole.merge().observed[0] > 0.5:  # factors mean something on the rarer side alone
        low, predicted, high = 1 - high, 1 - predicted, 1 - low
    if not low / _NEGLIGIBLE <= predicted <= high * _NEGLIGIBLE:
        return "fail", figures
    if high / factor <= predicted <= low * factor:
        return "pass", figures
    return "inconclusive", f"{figures}, which leaves room for a miss by a factor of {factor:g}"


def _check_curve(bins: Tally, zone: Tally, where: str) -> Check:
    status, figures = _judge(zone.merge(), bins, _LEVEL, _CURVE_FACTOR)
    if status != "fail":
        # Errors of opposite sign can cancel over the zone.
        for i in reversed(range(len(zone))):
            part, miss = _judge(zone[[i]], bins, 1 - _PARTS_ERROR / len(zone), _CURVE_FACTOR)
            if part == "fail":
                span = f"{percent(zone.lowest[i])} to {percent(zone.highest[i])}"
                return Check("curve", "fail", f"At risks from {span}, {miss}.")
    return Check("curve", status, f"{where[0].upper()}{where[1:]}, {figures}.")


def _check_events(bins: Tally, zone: Tally, where: str) -> Check:
    (low,), (high,) = zone.interval(_LEVEL, bins)
    found = f"{zone.count[0, 1]:,} of the {zone.count.sum():,} rows {where} are events"
    if high / _CURVE_FACTOR <= zone.observed[0] <= low * _CURVE_FACTOR:
        return Check("events", "pass", f"{found}: enough to tell a factor of {_CURVE_FACTOR:g}.")
    if zone.predicted[0] > high * _CURVE_FACTOR:
        return Check("events", "fail", f"{found}: too few, and far fewer than the scores promise.")
    return Check("events", "inconclusive", f"{found}: too few to tell. About 20 are needed.")


def likely_cause(reliability: Reliability, mean_failed: bool) -> str:
    """Name the usual mistake that gives this pattern of failure, and its remedy."""
    whole = reliability.bins.merge()
    predicted, observed = whole.predicted[0], whole.observed[0]
    excess, slope = reliability.excess_log_odds, reliability.slope
    remedy = "Recalibrate on recent held-out rows at the natural rate."
    if observed in (0, 1):
        return (
            f"{'Every' if observed else 'No'} row is an event. Check pos_label, and that the rows "
            "were not filtered by outcome or labelled before their outcomes were known."
        )
    if slope < (0 if abs(logit(1 - observed) - logit(predicted)) < 1 else -0.5):
        return (
            "The scores fall as the risk rises, so they may be the other class's. Take the "
            "column of predict_proba that matches the event in classes_, or set pos_label."
        )
    if observed > 0.8:
        return COMMON_EVENT
    if mean_failed and excess > np.log(2):
        train_rate = expit(logit(observed) + excess)
        return (
            "Uncorrected scores. They look like those of a model trained on "
            f"{percent(train_rate)} events, through resampling or class weights. Pass the real "
            "training rate and the true rate to correct_prior. If the model saw the natural "
            "rate, that rate has fallen: recalibrate."
        )
    if mean_failed and excess < -np.log(2) and observed > 0.2:
        return (
            f"A balanced holdout: {percent(observed)} of these rows are events. Check on rows "
            "that were never resampled, or pass sample_weight to restore the natural rate."
        )
    if mean_failed and excess < -np.log(3):
        return (
            f"A correction applied twice: the odds are {np.exp(-excess):,.0f} times too low. "
            "rarebag's models correct their own scores, and a model trained on all rows needs no "
            "correction. Otherwise this holdout is richer in events than the training data."
        )
    if not 0.8 < slope < 1.25 and not np.isnan(slope):
        fault = "too extreme, as after overfitting" if slope < 1 else "too close together"
        return f"The scores are {fault} (slope {slope:.2f}); no offset repairs that. {remedy}"
    return (
        "The rate has drifted, or the model fits too loosely for a constant offset, or its "
        f"sampler did not draw at random. {remedy}"
    )
