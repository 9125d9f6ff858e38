"""Estimate the level of risk over time, from observed over expected events by period.

With an event counted as 1 - p, and a majority row as p, their ratio estimates by how much the
odds p / (1 - p) are too low (the Mantel-Haenszel estimator). Time is measured in shares of the
rows, so that a quiet season and an outlying date take no room.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from scipy.special import xlogy

_WIDTHS = np.geomspace(0.001, 0.3, 10)  # of the smoothing kernel
_PRIORS = np.array([1.0, 4.0, 16.0])  # in events, which pull towards the overall level
_LEAST_GAIN = 3.0  # in log-likelihood; the best of so many tries gains about this much on noise
_LEAST_STEP_GAIN = 5.0  # more, since a step that is only noise would set the whole future
_HALF_LIVES = np.geomspace(0.02, 1.28, 7)
_HORIZON = 0.2  # a model serves for a fraction of the time that it was trained on
_SHORTEST_LEVEL = 0.08  # of the time; a shorter change may be a burst
_BLOCKS = 10
_RECENT = 0.6  # the part of the time in which late labels are looked for
_DELAYS, _STEEPNESS = np.geomspace(0.01, 0.3, 14), np.array([1.0, 2.0, 8.0])
_COMPLETE = 0.9  # the share of events reported, from which a period counts
_DEEPEST_STEP = 0.15  # a fall to less of the earlier rate is taken for missing labels


@dataclass(frozen=True, eq=False)
class PeriodCounts:
    """Observed and expected events in consecutive periods, in units of one independent event."""

    observed: NDArray
    expected: NDArray
    shares: NDArray  # of the rows

    @property
    def centres(self) -> NDArray:
        """The middle of each period."""
        return np.cumsum(self.shares) - self.shares / 2

    def part(self, periods: slice) -> Self:
        """Return some of the periods."""
        shares = self.shares[periods]
        return type(self)(self.observed[periods], self.expected[periods], shares / shares.sum())

    def dispersion(self) -> float:
        """Return how much more neighbouring periods differ than Poisson counts would."""
        both = (self.expected[:-1] + self.expected[1:]).clip(1e-300)
        total, share = self.observed[:-1] + self.observed[1:], self.expected[:-1] / both
        squares = (self.observed[:-1] - total * share) ** 2
        return max(1.0, squares.sum() / max(total @ (share * (1 - share)), 1e-300))


def smoothed(counts: PeriodCounts) -> NDArray:
    """Return each period's odds ratio, at the smoothness that best predicts a left-out event."""
    observed, expected = counts.observed, counts.expected
    level = observed.sum() / expected.sum()
    best = np.full(len(observed), level)
    best_score = _log_likelihood(observed, expected * best) + _LEAST_GAIN - 1
    distance = np.abs(counts.centres - counts.centres[:, None])
    for width in _WIDTHS:
        kernel = np.exp(-(np.minimum(distance / width, 30) ** 2) / 2)
        near, exposure = kernel @ observed, kernel @ expected
        for prior in _PRIORS:
            ratio = (near + prior) / (exposure + prior / level)
            left_out = ratio * (1 - np.minimum(observed, 1) / (near + prior))
            score = xlogy(observed, expected * left_out).sum() - expected @ ratio
            if score > best_score:
                best, best_score = ratio, score
    return best


def lasting_part(counts: PeriodCounts) -> PeriodCounts:
    """Return the periods that speak for the future: after a step, and before a last burst.

    Only a short half-life catches up with either, and it would then follow noise.
    """
    start, stop = 0, len(counts.shares)
    for _ in range(3):  # a step may hide a burst, and a burst a step
        if (change := _find_step(counts.part(slice(start, stop)))) is None:
            break
        if counts.shares[start + change : stop].sum() < _SHORTEST_LEVEL:
            stop = start + change
        else:
            start += change
    return counts.part(slice(start, stop))


def _find_step(counts: PeriodCounts) -> int | None:
    """Return the first period after a step, if one explains the counts better than a trend."""
    observed, expected, centres = counts.observed, counts.expected, counts.centres
    if len(starts := np.flatnonzero(centres > _SHORTEST_LEVEL)) < _BLOCKS:
        return None
    after = np.arange(len(centres)) >= starts[:, None]
    early, late = ((side @ observed + 0.5) / (side @ expected + 0.5) for side in (~after, after))
    steps = np.where(after, late[:, None], early[:, None])
    fits = _fits(counts, steps)
    trend = _fits(counts, np.exp(np.outer(np.linspace(-4, 4, 33), centres))).max()
    # Seasons and bursts leave much unexplained on either side, and then a step must gain more.
    block, fitted = (centres * _BLOCKS).astype(np.intp), steps[fits.argmax()] * expected
    misses = np.bincount(block, observed - fitted) ** 2 / np.bincount(block, fitted).clip(1)
    dispersion = max(misses.mean(), 1.0)
    is_step = fits.max() - trend > _LEAST_STEP_GAIN * dispersion**2
    return int(starts[fits.argmax()]) if is_step else None


def _fits(counts: PeriodCounts, shapes: NDArray) -> NDArray:
    """Return the log-likelihood of each shape of the odds ratio over time, at its best level."""
    means = shapes * counts.expected
    return xlogy(counts.observed, means / means.sum(axis=1, keepdims=True)).sum(axis=1)


def forecast(counts: PeriodCounts) -> float:
    """Return the odds ratio after the last period.

    It is an exponential mean of the past. Half-lives are weighed by how well they predicted what
    followed each period, so a lasting change is followed and a burst is not.
    """
    observed, expected, centres = counts.observed, counts.expected, counts.centres
    age = centres[:, None] - centres
    ahead = (age < 0) & (age >= -_HORIZON)
    ahead |= np.eye(len(age), k=1, dtype=bool)
    later_observed, later_expected = ahead @ observed, ahead @ expected
    is_origin = centres > _HORIZON
    # Each period is predicted from many origins, and must count once.
    overlap = max(later_expected[is_origin].sum() / expected[is_origin].sum(), 1)
    overall = (np.cumsum(observed) + 1) / (np.cumsum(expected) + 1)
    scores, finals = [], []
    for half_life in [*_HALF_LIVES, np.inf]:
        weights = np.exp2(-np.abs(age) / half_life) * (age >= 0)
        ratio = (weights @ observed + 1) / (weights @ expected + 1 / overall)
        predicted = (ratio * later_expected)[is_origin]
        scores.append(_log_likelihood(later_observed[is_origin], predicted) / overlap)
        finals.append(ratio[-1])
    evidence = (np.array(scores) - max(scores)) / counts.dispersion()
    return float(np.exp(np.average(np.log(finals), weights=np.exp(evidence))))


def count_complete(counts: PeriodCounts) -> int:
    """Return how many periods come before a fall that looks like events not yet reported.

    Such a fall steepens towards zero on the last day. It must fit about as well as the best step
    or steady decline, since those last.
    """
    age = 1 - counts.centres
    recent = age < _RECENT
    if np.count_nonzero(recent) < _BLOCKS or not counts.observed[recent].any():
        return len(age)
    fits = partial(_fits, counts.part(slice(int(recent.argmax()), None)))
    reported = 1 - np.exp(-((age / _DELAYS[:, None]) ** _STEEPNESS[:, None, None]))
    reported = reported.reshape(-1, len(age)).clip(0.01)
    after = np.triu(np.ones((np.count_nonzero(recent),) * 2, bool))
    steps = [np.where(after, depth, 1) for depth in np.geomspace(_DEEPEST_STEP, 1, 6)]
    declines = np.exp(np.outer(np.linspace(0, 6, 13), age[recent]))
    late, lasting = fits(reported[:, recent]), fits(np.vstack([*steps, declines]))
    dispersion = counts.dispersion()
    is_fall = late.max() - fits(declines[:1])[0] > 2 * _LEAST_GAIN * dispersion
    if not is_fall or late.max() < lasting.max() - dispersion / 2:
        return len(age)
    return int(np.count_nonzero(reported[late.argmax()] >= _COMPLETE))


def log_odds_ratios(counts: PeriodCounts, n_complete: int, direction: int) -> NDArray:
    """Return the term for each period and then for later rows. It may have to keep a direction."""
    complete = counts.part(slice(n_complete))
    ratios = smoothed(complete)
    later = forecast(lasting_part(complete)) if np.ptp(ratios) else ratios[0]
    values = np.log(np.append(ratios, np.full(len(counts.shares) - n_complete + 1, later)))
    if direction:
        # Later rows outweigh all periods, or a last burst would be carried forward after all.
        weights = np.append(counts.expected, counts.expected.sum()) + 1e-9
        values = np.log(
            isotonic_regression(np.exp(values), weights=weights, increasing=direction > 0).x
        )
    return values


def _log_likelihood(observed: NDArray, means: NDArray) -> float:
    return float(xlogy(observed, means).sum() - means.sum())
