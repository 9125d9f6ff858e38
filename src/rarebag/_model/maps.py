"""Increasing maps from scores to log-odds, and how they are fitted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit

from rarebag._prior import Sigmoid, shift_to_rate

_SLOPE_PRIOR_SD = 0.5
_MIN_SLOPE = 1e-3  # a slope of zero or less would lose the ranking
_MAX_LOG_ODDS = 700.0  # beyond this, the odds overflow
_NEARLY_ONE = 1 - 2.0**-52
_LEAST_MARGIN = 5.0


@dataclass(frozen=True, eq=False)
class Isotonic:
    """An increasing broken line in log-odds, level beyond its first and last knots."""

    knots: NDArray
    log_odds: NDArray

    def __call__(self, scores: NDArray) -> NDArray:
        return np.interp(scores, self.knots, self.log_odds)


def probabilities(log_odds: NDArray) -> NDArray:
    """Return both classes' probabilities, each precise when tiny and never exactly 0 or 1."""
    odds = np.exp(np.minimum(np.maximum(log_odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS))
    both = np.empty((len(odds), 2))
    both[:, 0], both[:, 1] = 1 / (1 + odds), 1 / (1 + 1 / odds)
    return np.minimum(both, _NEARLY_ONE, out=both)


def fit_logistic_line(
    scores: NDArray, y: NDArray, weight: NDArray | None = None, stiffness: float = 1e-9
) -> tuple[float, float]:
    """Return the slope and intercept of a logistic regression of `y` on `scores`.

    `stiffness` is the precision of a normal prior that holds the slope near 1.
    """
    weight = _as_counts(y, weight)
    centre = np.average(scores, weights=weight)
    x = np.asarray(scores, np.float64) - centre
    signal = np.array([weight[y] @ x[y], weight[y].sum()])

    def loss(line: NDArray) -> float:
        z = line[0] * x + line[1]
        softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
        return weight @ softplus - signal @ line + stiffness * (line[0] - 1) ** 2 / 2

    # Scores that are already about right converge from the identity in a step or two.
    starts = np.array([[1.0, centre], [0.0, logit(signal[1] / weight.sum())]])
    best, line = min(((loss(start), start) for start in starts), key=lambda pair: pair[0])
    for _ in range(100):
        p = expit(line[0] * x + line[1])
        mass = weight * p
        curve = mass * (1 - p)
        gradient = np.array([mass @ x + stiffness * (line[0] - 1), mass.sum()]) - signal
        cross = curve @ x
        hessian = [[(curve * x) @ x + stiffness, cross], [cross, curve.sum() + 1e-12]]
        step = np.linalg.lstsq(hessian, gradient)[0]
        if step @ gradient < 1e-7:
            line = line - step
            break
        while (trial := loss(line - step)) > best and np.abs(step).max() > 1e-12:
            step /= 2
        line, best = line - step, trial
    return float(line[0]), float(line[1] - line[0] * centre)


def fit_sigmoid(scores: NDArray, y: NDArray, weight: NDArray | None = None) -> Sigmoid:
    """Fit a sigmoid whose slope is positive, and stays near 1 where events are few."""
    scores = _fenced(scores, y, weight)
    stretch = _evident_stretch(scores, y, weight)
    slope, intercept = fit_logistic_line(stretch * scores, y, weight, _SLOPE_PRIOR_SD**-2)
    if slope >= _MIN_SLOPE:
        return Sigmoid(stretch * slope, intercept)
    return sigmoid_with_mean(_MIN_SLOPE, scores, weight, np.average(y, weights=weight))


def sigmoid_with_mean(
    slope: float, scores: NDArray, weight: NDArray | None, rate: float
) -> Sigmoid:
    """Return the sigmoid of the given slope under which the mean probability is `rate`."""
    return Sigmoid(float(slope), shift_to_rate(slope * scores, weight, rate))


def fit_isotonic(scores: NDArray, y: NDArray, weight: NDArray | None = None) -> Isotonic:
    """Fit an increasing map through the centres of the isotonic regression's steps."""
    weight = _as_counts(y, weight)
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


def _fenced(scores: NDArray, y: NDArray, weight: NDArray | None) -> NDArray:
    """Pull in scores far beyond the bulk of both classes: one wrong one would flatten the line."""
    used = True if weight is None else weight > 0
    bulk = np.array(
        [np.quantile(scores[side & used], [0.1, 0.9], method="nearest") for side in (y, ~y)]
    )
    margin = max(np.ptp(bulk), _LEAST_MARGIN)
    return np.clip(scores, bulk.min() - margin, bulk.max() + margin)


def _evident_stretch(scores: NDArray, y: NDArray, weight: NDArray | None) -> float:
    """Return a slope that the scores need beyond doubt, or else 1, as the centre of the prior.

    Right log-odds have a standard deviation of about the classes' distance in standard deviations.
    A heavily penalised learner's are far tighter, and a prior around 1 would keep them so.
    """
    weight = _as_counts(y, weight)
    centred = scores - np.average(scores, weights=weight)
    spread = np.sqrt(np.average(centred**2, weights=weight)) + 1e-9
    second, first = (np.average(centred[side], weights=weight[side]) for side in (y, ~y))
    doubt = 4 * np.sqrt(1 / weight[y].sum() + 1 / weight[~y].sum())
    return float(max(1, min((second - first) / spread - doubt, 1) / spread))


def _as_counts(y: NDArray, weight: NDArray | None) -> NDArray:
    """Scale weights so that the rarer class sums to its effective number of rows."""
    if weight is None:
        return np.ones(len(y))
    weight = weight / weight.max()  # so that squares neither overflow nor vanish
    rare = min(weight[y], weight[~y], key=np.sum)
    return weight * (rare.sum() / (rare @ rare))
