"""Measures of how well probabilities rank rows and how right they are."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logit

from rarebag._newton import fit_on_scores

# Scores of exactly 0 or 1 would make the log loss and the log-odds infinite.
_CLIP = 1e-15


def probability_metrics(
    y: ArrayLike, p: ArrayLike, sample_weight: ArrayLike | None = None
) -> dict[str, float]:
    """Score the event probabilities `p` against the boolean outcomes `y`."""
    y, p = np.asarray(y, dtype=bool), np.asarray(p, dtype=np.float64)
    weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, np.float64)
    ranking = Ranking(y, p)
    return {
        "average_precision": ranking.average_precision(weight),
        "auroc": ranking.auroc(weight),
        "log_loss": float(np.average(log_losses(y, p), weights=weight)),
        "brier": float(np.average((p - y) ** 2, weights=weight)),
        "predicted_observed": float(weight @ p / weight[y].sum()),
        "slope": calibration_slope(y, p, weight),
    }


def log_losses(y: NDArray[np.bool_], p: NDArray) -> NDArray:
    """Return each row's log loss."""
    return -np.log(np.maximum(np.where(y, p, 1 - p), _CLIP))


def finite_log_odds(p: NDArray) -> NDArray:
    """Return the log-odds, with 0 and 1 moved just inside."""
    return logit(np.clip(p, _CLIP, 1 - _CLIP))


def calibration_slope(y: NDArray[np.bool_], p: NDArray, weight: NDArray | None) -> float:
    """Return the slope of the outcomes on the log-odds: 1 is right, below 1 is overconfident."""
    if y.all() or not y.any() or np.ptp(p) == 0:
        return float("nan")
    return fit_on_scores(finite_log_odds(p), y, as_counts(y, weight)).slope


def as_counts(y: NDArray, weight: NDArray | None) -> NDArray:
    """Scale weights so that the rarer class sums to its effective number of rows."""
    if weight is None:
        return np.ones(len(y))
    weight = weight / weight.max()  # so that squares neither overflow nor vanish
    rare = min(weight[y], weight[~y], key=np.sum)
    return weight * (rare.sum() / (rare @ rare))


class Ranking:
    """Rows placed among the events' scores once, so that any weighting is scored in one pass."""

    def __init__(self, y: NDArray[np.bool_], p: NDArray) -> None:
        self._y = y
        cutoffs = np.unique(p[y])
        self._n_cutoffs = len(cutoffs)
        passed = np.searchsorted(cutoffs, p, side="right")
        # The first cut-off, from the top, that flags the row; one past the last where none does.
        self._step = len(cutoffs) - passed
        self._tied = np.flatnonzero(~y & (p == np.append(np.nan, cutoffs)[passed]))

    def _per_step(self, weight: NDArray, rows: NDArray | slice) -> NDArray:
        return np.bincount(self._step[rows], weight[rows], self._n_cutoffs + 1)[:-1]

    def curve(self, weight: NDArray) -> tuple[NDArray, NDArray]:
        """Return recall and precision at each event's score, from the highest down."""
        found = self._per_step(weight, self._y).cumsum()
        flagged = self._per_step(weight, slice(None)).cumsum()
        return found / found[-1], found / np.where(flagged > 0, flagged, 1)

    def average_precision(self, weight: NDArray) -> float:
        """Return the mean over events of the precision at their score."""
        recall, precision = self.curve(weight)
        return float(np.diff(recall, prepend=0) @ precision)

    def average_precision_influence(self, weight: NDArray) -> NDArray:
        """Return the derivative of average precision with respect to each row's log weight."""
        events = self._per_step(weight, self._y)
        flagged = self._per_step(weight, slice(None)).cumsum()
        precision, lever = events.cumsum() / flagged, events / flagged

        def from_step_on(values: NDArray) -> NDArray:
            return np.append(values[::-1].cumsum()[::-1], 0)

        as_flagged = -from_step_on(lever * precision)
        as_event = from_step_on(lever) + np.append(precision, 0) - self.average_precision(weight)
        return weight * (as_flagged[self._step] + self._y * as_event[self._step]) / events.sum()

    def auroc(self, weight: NDArray) -> float:
        """Return the chance that an event outranks another row, a tie counting half."""
        events = self._per_step(weight, self._y)
        above = self._per_step(weight, ~self._y).cumsum() - self._per_step(weight, self._tied) / 2
        return float(1 - events @ above / (events.sum() * weight[~self._y].sum()))

    def auroc_influence(self, weight: NDArray) -> NDArray:
        """Return the derivative of AUROC with respect to each row's log weight."""
        events, n_others = self._per_step(weight, self._y), weight[~self._y].sum()
        above = self._per_step(weight, ~self._y).cumsum() - self._per_step(weight, self._tied) / 2
        # Each row's placement: the share of the other class that it is ranked rightly against.
        placement = np.append(0, events.cumsum())[self._step] / events.sum()
        placement[self._tied] += events[self._step[self._tied]] / (2 * events.sum())
        placement[self._y] = 1 - above[self._step[self._y]] / n_others
        return weight * (placement - self.auroc(weight)) / np.where(self._y, events.sum(), n_others)
