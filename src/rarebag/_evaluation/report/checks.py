"""The checks of a calibration report."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, logsumexp

from rarebag._display import Table, name_of, percent
from rarebag._evaluation.binning import Reliability, Tally
from rarebag._evaluation.holdout import Holdout
from rarebag._evaluation.report.evidence import Evidence
from rarebag._metrics import finite_log_odds
from rarebag._prior import shift_to_rate

Status = Literal["pass", "fail", "inconclusive"]

# True risks can fail on the mean, the decision zone or the slope, with a share of the error rate
# each, or on one of the parts of the range, with two shares together. Segments take as many again.
_ERROR_RATE, _SHARES, _SHARES_OF_SEGMENTS = 0.05, 5, 4
# A miss smaller than this factor is no failure, however many rows prove it.
_NEGLIGIBLE = 1.05
# A pass rules out a miss by this factor.
_MEAN_FACTOR, _CURVE_FACTOR = 1.5, 2.0
# "Around the threshold" is within this factor of its odds.
_ZONE_FACTOR = 3.0
_TAIL_EVENTS = (0.03, 0.3, 3.0)  # expected among the lowest risks, which a bin would dilute
_OTHER_SLOPES = (0.0, 0.3, 0.6, 1.7)  # from no signal to too timid; any fixed set keeps the rate


@dataclass(frozen=True)
class Check:
    """One check of a calibration report.

    Attributes
    ----------
    name : {"mean", "curve", "events", "segments"}
        Which check this is.
    status : {"pass", "fail", "inconclusive"}
        Its result.
    message : str
        The figures behind the result.
    """

    name: str
    status: Status
    message: str


def around_threshold(rows: Holdout, threshold: float) -> Tally:
    """Tally the rows just below the threshold, and those at or just above it."""
    low, high = expit(logit(threshold) + np.log(_ZONE_FACTOR) * np.array([-1, 1]))
    near = (rows.p >= low) & (rows.p <= high)
    side = (rows.p[near] >= threshold).astype(np.intp)
    return Tally.of_rows(rows.y[near], rows.p[near], rows.weight[near], sets=side, n=2).occupied()


class Checker:
    """Runs the checks within one error rate, and notes the ranges of risk that failed."""

    def __init__(self, evidence: Evidence, reliability: Reliability) -> None:
        self.evidence, self.reliability = evidence, reliability
        self.share = _ERROR_RATE / (_SHARES + _SHARES_OF_SEGMENTS * (evidence.segments is not None))
        self.failed_ranges: list[tuple[float, float]] = []

    def mean(self) -> Check:
        """Check the mean risk over all rows."""
        [(status, figures)] = self._judge(self.evidence.whole, 1 - self.share, _MEAN_FACTOR)
        return Check("mean", status, f"Over all rows, {figures}.")

    def curve(self, zone: Tally, where: str, *, has_own_parts: bool) -> Check:
        """Check the decision zone, every part of the range of risks, and the slope."""
        cells, bins = self.reliability.cells, self.reliability.bins
        scale = self.evidence.whole.weight[0, 1] / max(self.evidence.whole.count[0, 1], 1) or 1.0
        ends = np.unique(np.searchsorted(cells.expected.cumsum() / scale, _TAIL_EVENTS))
        parts = Tally.join(
            [bins, *[zone] * has_own_parts, *(cells[:end].merge() for end in ends if end)]
        )
        verdicts = self._judge(parts, 1 - 2 * self.share / len(parts), _CURVE_FACTOR)
        failed = [i for i, (status, _) in enumerate(verdicts) if status == "fail"]
        self.failed_ranges = [(parts.lowest[i], parts.highest[i]) for i in failed]
        status: Status = "inconclusive"
        message = f"No row lies {where}."
        if len(zone):
            [(status, figures)] = self._judge(zone.merge(), 1 - self.share, _CURVE_FACTOR)
            message = f"{where[0].upper()}{where[1:]}, {figures}."
        if status == "fail":
            self.failed_ranges.append((zone.lowest[0], zone.highest[-1]))
            return Check("curve", "fail", message)
        if failed:
            worst = max(failed, key=lambda i: abs(parts.weight[i, 1] - parts.expected[i]))
            span = f"{percent(parts.lowest[worst])} to {percent(parts.highest[worst])}"
            return Check("curve", "fail", f"At risks from {span}, {verdicts[worst][1]}.")
        if self._another_slope_fits_better():
            slope = self.reliability.slope
            return Check(
                "curve", "fail", f"Over all rows the slope is {slope:.2f}, and 1 is right."
            )
        return Check("curve", status, f"{message} No other range of risks is clearly off.")

    def events(self, zone: Tally, where: str) -> Check:
        """Check that the decision zone holds enough events to judge it by."""
        if not len(zone):
            return Check("events", "inconclusive", f"No row lies {where}.")
        (low,), (high,) = self.evidence.interval(zone := zone.merge(), 1 - self.share)
        found = f"{zone.count[0, 1]:,} of the {zone.count.sum():,} rows {where} are events"
        if high / _CURVE_FACTOR <= zone.observed[0] <= low * _CURVE_FACTOR:
            return Check(
                "events", "pass", f"{found}: enough to tell a factor of {_CURVE_FACTOR:g}."
            )
        if zone.predicted[0] > high * _CURVE_FACTOR:
            return Check(
                "events", "fail", f"{found}: too few, and far fewer than the scores promise."
            )
        return Check(
            "events",
            "inconclusive",
            f"{found}: too few to tell. About 20 independent ones are needed.",
        )

    def segments(self, names: list) -> tuple[Check, Table]:
        """Check each segment's mean risk, with intervals that hold for all of them together."""
        rows, codes = self.evidence.rows, self.evidence.segments
        assert codes is not None
        sets = Tally.of_rows(rows.y, rows.p, rows.weight, codes, len(names))
        level = 1 - _SHARES_OF_SEGMENTS * self.share / len(names)
        order = np.argsort(codes.astype(np.uint16), kind="stable")  # a radix sort, for this type
        members = np.split(order, sets.count.sum(axis=1).cumsum()[:-1])
        low, high = self.evidence.interval(sets, level, members)
        statuses = [status for status, _ in self._verdicts(sets, low, high, _MEAN_FACTOR)]
        table = Table(
            {"segment": name} | row | {"status": status}
            for name, row, status in zip(names, sets.rates(low, high), statuses, strict=True)
        )
        wrong = [row["segment"] for row in table if row["status"] == "fail"]
        if wrong:
            named = ", ".join(map(name_of, wrong[:10])) + " and more" * (len(wrong) > 10)
            return Check(
                "segments",
                "fail",
                f"The mean risk is off in {len(wrong):,} of {len(names):,}: {named}.",
            ), table
        vague = statuses.count("inconclusive")
        message = f"None of {len(names):,} is clearly off"
        if not vague:
            return Check("segments", "pass", f"{message}."), table
        # A few small segments must not stop a pass, or no table with a long tail would get one.
        share = sets.expected[
            np.array(statuses) == "inconclusive"
        ].sum() / sets.expected.sum().clip(1e-300)
        message += f"; {vague:,}, with {share:.0%} of the expected events, have too few to tell."
        is_enough = share < 0.5 and vague < len(names)
        return Check("segments", "pass" if is_enough else "inconclusive", message), table

    def _judge(self, sets: Tally, level: float, factor: float) -> list[tuple[Status, str]]:
        low, high = self.evidence.interval(sets, level)
        return self._verdicts(sets, low, high, factor)

    def _verdicts(
        self, sets: Tally, lows: NDArray, highs: NDArray, factor: float
    ) -> list[tuple[Status, str]]:
        verdicts: list[tuple[Status, str]] = []
        for predicted, observed, low, high in zip(
            sets.predicted, sets.observed, lows, highs, strict=True
        ):
            figures = (
                f"the mean risk is {percent(predicted)} and the observed rate {percent(observed)} "
                f"({percent(low)} to {percent(high)})"
            )
            # Factors mean something on the rarer side alone.
            if self.evidence.whole.observed[0] > 0.5:
                low, predicted, high = 1 - high, 1 - predicted, 1 - low
            if not low / _NEGLIGIBLE <= predicted <= high * _NEGLIGIBLE:
                verdicts.append(("fail", figures))
            elif high / factor <= predicted <= low * factor:
                verdicts.append(("pass", figures))
            else:
                room = f"{figures}, which leaves room for a miss by a factor of {factor:g}"
                verdicts.append(("inconclusive", room))
        return verdicts

    def _another_slope_fits_better(self) -> bool:
        """Compare likelihoods with a few fixed rivals. True risks lose to them that seldom."""
        cells, rows = self.reliability.cells, self.evidence.rows
        scores, weight = finite_log_odds(cells.predicted), cells.weight.sum(axis=1)
        if not 0 < (rate := self.evidence.whole.predicted[0]) < 1 or len(cells) < 2:
            return False

        def log_likelihood(z: NDArray) -> float:
            return cells.weight[:, 1] @ z - weight @ np.logaddexp(0, z)

        rivals = (s * scores + shift_to_rate(s * scores, weight, rate) for s in _OTHER_SLOPES)
        gains = np.array([log_likelihood(z) for z in rivals]) - log_likelihood(scores)
        if rows.is_weighted or rows.groups is not None:
            # Weights and groups make the likelihood overstate the evidence by this factor.
            lever = finite_log_odds(rows.p) - np.average(scores, weights=cells.expected)
            pull, information = lever * (rows.y - rows.p), rows.p * (1 - rows.p) * lever**2
            noise = rows.weight**2 @ information
            if rows.is_weighted:
                noise = max(noise, rows.weight**2 @ pull**2)
            terms = rows.weight * (pull - np.average(pull, weights=rows.weight))
            noise *= rows.design_effect(slice(None), terms, level=1 - self.share)
            gains *= (rows.weight @ information) / max(noise, 1e-300)
        return bool(logsumexp(gains) - np.log(len(gains)) > -np.log(self.share))
