"""What may lie behind a failed report. Drift can mimic most mistakes, so few are named outright."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from rarebag._display import name_of, percent
from rarebag._evaluation.binning import Reliability, Tally
from rarebag._evaluation.report.evidence import Evidence

COMMON_EVENT = (
    "The label scored as the event is the common class. To look at the rare one, pass its "
    "probabilities and name it as pos_label."
)
_FAR = np.log(6)  # a shift must be this large, and have a mistake's own size, to be blamed on it
_SHORTFALL_ERROR_RATE = 0.005  # strict, as the start of the shortfall is the best of many


def likely_cause(reliability: Reliability, failed: set[str], shortfall: str | None) -> str:
    """Name the one mistake that gives this pattern of failure, or else list the candidates."""
    whole = reliability.bins.merge()
    predicted, observed = whole.predicted[0], whole.observed[0]
    excess, slope = reliability.excess_log_odds, reliability.slope
    if observed in (0, 1):
        return (
            f"{'Every' if observed else 'No'} row is an event. Check pos_label, and that the rows "
            "were not filtered by outcome or labelled before their outcomes were known. Drift is "
            "possible too."
        )
    if slope < (
        0 if abs(logit(1 - observed) - logit(predicted)) < 1 < abs(logit(observed)) else -0.5
    ):
        return (
            "The scores fall as the risk rises, so they may be the other class's. Use "
            "predict_risk, and pass pos_label=model.event_."
        )
    if observed > 0.8:
        return COMMON_EVENT
    train_rate = expit(logit(observed) + excess)
    if "mean" in failed and excess > _FAR and 0.35 < train_rate < 0.65:
        return (
            f"Uncorrected scores. They look like those of a model trained on {percent(train_rate)} "
            "events, as after balancing. Pass the real training rate and the true rate to "
            "correct_prior. If the model was not rebalanced, the rate has drifted: recalibrate."
        )
    if "mean" in failed and excess < -_FAR and 0.45 < observed < 0.55:
        return (
            f"A balanced holdout: {percent(observed)} of these rows are events. Check on rows "
            "that were never resampled, or pass sample_weight to restore the natural rate."
        )
    if "mean" in failed and excess < -1.3 * _FAR and abs(excess - logit(observed)) < 0.3:
        return (
            f"A correction applied twice: the odds are {np.exp(-excess):,.0f} times too low, just "
            "what undoing a balanced sample takes off. rarebag's models correct their own scores. "
            "If there is no second correction, the rate has drifted: recalibrate."
        )
    return shortfall or _candidates(excess, slope, failed)


def late_shortfall(evidence: Evidence, names: list) -> str | None:
    """Name unreported labels, if the segments are periods and the latest ones lack events."""
    rows, segments = evidence.rows, evidence.segments
    n_periods = sum(name is not None for name in names)  # a missing name comes last
    if segments is None or n_periods < 2 or not all(map(_may_be_a_period, names[:n_periods])):
        return None
    periods = Tally.of_rows(rows.y, rows.p, rows.weight, segments, len(names))[:n_periods]
    # Reports thin out gradually, so look for a milder shortfall before each one that is found.
    start = n_periods
    while (earlier := _start_of_shortfall(evidence, periods[:start])) is not None:
        start = earlier
    if start == n_periods:
        return None
    early, late = (
        t.observed / t.predicted for t in (periods[:start].merge(), periods[start:].merge())
    )
    return (
        f"Unreported labels, if the segments are periods: from {name_of(names[start])} on there "
        f"are {late[0]:.0%} of the expected events, against {early[0]:.0%} before. Leave those "
        "rows out until their labels are complete, and check again. Fitting anything to them "
        "would make the risks too low. If their labels are complete, the rate has fallen."
    )


def _start_of_shortfall(evidence: Evidence, periods: Tally) -> int | None:
    """Return the period from which events fall clearly short of the risks and of earlier ones."""
    if len(periods) < 2 or evidence.segments is None:
        return None
    events, expected = periods.weight[:, 1], periods.expected.clip(1e-300)
    early_events, early_expected = events.cumsum()[:-1], expected.cumsum()[:-1]
    late_events = (events.sum() - early_events).clip(0)
    late_expected = (expected.sum() - early_expected).clip(0)
    early_ratio = np.minimum(early_events / early_expected, 1)
    # Square roots of counts have the same noise at any size.
    deficit = np.sqrt(late_expected * early_ratio) - np.sqrt(late_events)
    evidence_by_start = deficit * np.sqrt(early_expected / expected.sum())
    first = (len(periods) + 1) // 2  # most periods must be early, to show the usual level
    start = first + int(np.argmax(evidence_by_start[first - 1 :]))

    late = periods[start:].merge()
    members = np.flatnonzero((evidence.segments >= start) & (evidence.segments < len(periods)))
    _, high = evidence.interval(late, level=1 - _SHORTFALL_ERROR_RATE, members=[members])
    return start if high[0] < late.predicted[0] * early_ratio[start - 1] else None


def _may_be_a_period(name: Any) -> bool:
    """Tell dates, numbers and text such as "2024-03", whose sorted order can be that of time."""
    return str(name)[:1].isdigit()


def _candidates(excess: float, slope: float, failed: set[str]) -> str:
    if failed == {"segments"}:
        return (
            "Some segments differ in a way that the model does not see. The candidates: drift, "
            "if they are periods; a missing column; or clusters of events, which need groups."
        )
    found, candidates = [], ["drift in the rate or in the rows"]
    if "mean" in failed:
        found.append(
            f"the odds are {np.exp(abs(excess)):.3g} times too {'high' if excess > 0 else 'low'}"
        )
        candidates += (
            ["resampling or class weights that were not undone", "events not yet reported"]
            if excess > 0
            else ["a correction too many", "a holdout that is rich in events"]
        )
    if not 0.8 < slope < 1.25 and not np.isnan(slope):
        found.append(
            f"the scores are too {'extreme' if slope < 1 else 'close together'} (slope {slope:.2f})"
        )
        candidates.append(
            "overfitting or a leak in training" if slope < 1 else "too much shrinkage"
        )
    if not found:
        found.append("a part of the range is off")
        candidates.append("a model that fits loosely, or a sampler that did not draw at random")
    return (
        f"The data single out none: {', and '.join(found)}. The candidates: "
        f"{'; '.join(candidates)}. Recalibrate on recent held-out rows at the natural rate, "
        "whose labels are complete."
    )
