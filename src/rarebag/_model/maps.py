"""Increasing maps from scores to log-odds, and how they are fitted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from scipy.special import logit

from rarebag._metrics import as_counts
from rarebag._newton import fit_on_scores
from rarebag._prior import Sigmoid, shift_to_rate

_SLOPE_PRIOR_SD = 0.5
_MIN_SLOPE = 1e-3  # a slope of zero or less would lose the ranking
_MOST_LOG_ODDS, _NEARLY_CERTAIN = 700.0, 36.0  # beyond these, floats round to 0 and to 1
_LEAST_MARGIN = 5.0


@dataclass(frozen=True, eq=False)
class Isotonic:
    """An increasing piecewise-linear map to log-odds, level beyond its first and last knots."""

    knots: NDArray
    log_odds: NDArray

    def __call__(self, scores: NDArray) -> NDArray:
        return np.interp(scores, self.knots, self.log_odds)


def probability(log_odds: NDArray) -> NDArray:
    """Return the probability, which is precise when tiny and never exactly 0 or 1."""
    return 1 / (1 + np.exp(np.minimum(np.maximum(-log_odds, -_NEARLY_CERTAIN), _MOST_LOG_ODDS)))


def probabilities(log_odds: NDArray) -> NDArray:
    """Return both classes' probabilities."""
    both = np.empty((len(log_odds), 2))
    both[:, 0], both[:, 1] = probability(-log_odds), probability(log_odds)
    return both


def fit_sigmoid(
    scores: NDArray, y: NDArray, weight: NDArray | None = None, offset: NDArray | float = 0.0
) -> Sigmoid:
    """Fit Platt scaling, with a slope that is positive, and stays near 1 where events are few."""
    weight = as_counts(y, weight)
    scores = _fenced(scores, y, weight)
    stretch = _evident_stretch(scores, y, weight)
    fitted = fit_on_scores(
        stretch * scores, y, weight, offset=offset, slope_precision=_SLOPE_PRIOR_SD**-2
    )
    if fitted.slope >= _MIN_SLOPE:
        return Sigmoid(stretch * fitted.slope, fitted.intercept)
    return sigmoid_with_mean(_MIN_SLOPE, scores, weight, np.average(y, weights=weight), offset)


def sigmoid_with_mean(
    slope: float,
    scores: NDArray,
    weight: NDArray | None,
    rate: float,
    offset: NDArray | float = 0.0,
) -> Sigmoid:
    """Return the sigmoid of the given slope under which the mean probability is `rate`."""
    return Sigmoid(float(slope), shift_to_rate(slope * scores + offset, weight, rate))


def fit_isotonic(scores: NDArray, y: NDArray, weight: NDArray | None = None) -> Isotonic:
    """Fit an increasing map through the centres of the isotonic regression's steps."""
    weight = as_counts(y, weight)
    used = weight > 0
    levels, level_of = np.unique(scores[used], return_inverse=True)
    rows = np.bincount(level_of, weight[used])
    hits = np.bincount(level_of, (weight * y)[used])
    # Half a row of the other class at each end keeps every step away from 0 and 1.
    rows[0] += 0.5
    hits[0] += 0.5
    rows[-1] += 0.5
    steps = isotonic_regression(hits / rows, weights=rows)
    starts = steps.blocks[:-1]
    knots = np.add.reduceat(levels * rows, starts) / np.add.reduceat(rows, starts)
    return Isotonic(knots, logit(steps.x[starts]))


CALIBRATORS: dict[str, Callable] = {"sigmoid": fit_sigmoid, "isotonic": fit_isotonic}


def _fenced(scores: NDArray, y: NDArray, weight: NDArray) -> NDArray:
    """Pull in scores far beyond the bulk of both classes: one wrong one would flatten the slope."""
    used = weight > 0
    bulk = np.array(
        [np.quantile(scores[side & used], [0.1, 0.9], method="nearest") for side in (y, ~y)]
    )
    margin = max(np.ptp(bulk), _LEAST_MARGIN)
    return np.clip(scores, bulk.min() - margin, bulk.max() + margin)


def _evident_stretch(scores: NDArray, y: NDArray, weight: NDArray) -> float:
    """Return a slope that the scores need beyond doubt, or else 1, as the centre of the prior.

    Right log-odds have a standard deviation of about the classes' distance in standard deviations.
    A heavily penalised learner's are far tighter, and a prior around 1 would keep them so.
    """
    centred = scores - np.average(scores, weights=weight)
    spread = np.sqrt(np.average(centred**2, weights=weight)) + 1e-9
    second, first = (np.average(centred[side], weights=weight[side]) for side in (y, ~y))
    doubt = 4 * np.sqrt(1 / weight[y].sum() + 1 / weight[~y].sum())
    return float(max(1, min((second - first) / spread - doubt, 1) / spread))
