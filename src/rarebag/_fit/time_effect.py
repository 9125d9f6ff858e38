"""Give a pool the level of risk over time, from its scores for every row."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rarebag._data import Block, Target
from rarebag._fit.time_levels import PeriodCounts, count_complete, log_odds_ratios
from rarebag._learners import Offset, Pool, SubsetScores, Task, Training, offsets_of
from rarebag._learners.time_effect import TimeEffect
from rarebag._prior import Sigmoid
from rarebag._survey import Periods, Survey
from rarebag._survey.warnings import warn_of_late_labels

_ROUNDING = 0.01  # of log-odds; periods that then agree share a leaf


def with_time_effect(
    pool: Pool,
    platt: Sigmoid,
    task: Task,
    training: Training,
    subset_scores: SubsetScores | None,
    survey: Survey,
) -> Pool:
    """Return the pool with a term for the level of risk over time, if that level changes."""
    periods, time = survey.periods, survey.roles.time
    assert periods is not None and time is not None
    risk = expit(_log_odds(pool, platt, task.offset, training, subset_scores))
    counts, unit = _count_by_period(risk, training.assignment.target, periods)
    if len(periods.ends) < 2 or not (counts.observed.any() and counts.expected.any()):
        return pool
    n_complete = count_complete(counts)
    if n_complete < len(periods.ends) and (not task.one_of_many or task.sign > 0):
        warn_of_late_labels(task.schema, time, periods.ends[n_complete - 1])
    values = log_odds_ratios(counts, n_complete, task.monotone.get(time, 0))
    values = (values / _ROUNDING).round() * _ROUNDING
    if not values.any():
        return pool
    fitted = counts.observed @ values[:-1] - counts.expected @ np.expm1(values[:-1])
    changes = np.append(np.diff(values) != 0, True)
    changes[-2] = True  # a tree needs one split
    effect = TimeEffect(
        column=time,
        ends=periods.ends[changes[:-1]],
        values=values[changes] / platt.slope,
        shares=np.diff(np.cumsum(np.append(counts.shares, 0))[changes], prepend=0),
        gain=max(2 * float(fitted) * unit / task.unit, 1.0),
    )
    return pool.with_time_effect(effect)


def _log_odds(
    pool: Pool,
    platt: Sigmoid,
    offset: Offset | None,
    training: Training,
    subset_scores: SubsetScores | None,
) -> NDArray:
    """Return every row's log-odds, sparing those that their own member has already scored."""
    assignment, score = training.assignment, partial(_calibrated, pool, platt, offset)
    if subset_scores is None:
        return np.concatenate(training.store.scan(score))
    log_odds = subset_scores.log_odds(platt)
    events = np.flatnonzero(assignment.target.events)
    log_odds[events] = np.concatenate(training.store.scan(score, rows=events))
    return log_odds


def _calibrated(pool: Pool, platt: Sigmoid, offset: Offset | None, block: Block) -> NDArray:
    return platt(pool.score(block)) + offsets_of(offset, block)


def _count_by_period(risk: NDArray, target: Target, periods: Periods) -> tuple[PeriodCounts, float]:
    """Return the counts, scaled to agree overall, and the weight of one independent event."""
    size = len(periods.ends)
    events = np.flatnonzero(target.events)
    surprise = target.weight_of(events) * (1 - risk[events])
    others = target.majority if target.weight is None else target.majority * target.weight
    observed = np.bincount(periods.of_row[events], surprise, size)[:size]
    expected = np.bincount(periods.of_row, others * risk, size)[:size]
    rows = np.bincount(periods.of_row, target.majority | target.events, size)[:size]
    clusters, groups = surprise, None if target.groups is None else target.groups[events]
    # A group's events in one period count as one, unless the groups are the periods themselves.
    if groups is not None and not np.array_equal(groups, periods.of_row[events]):
        cells = groups * (size + 1) + periods.of_row[events]
        clusters = np.bincount(np.unique(cells, return_inverse=True)[1], surprise)
    unit = float(clusters @ clusters / max(clusters.sum(), 1e-300)) or 1.0
    expected = (expected + 1e-6 * expected.mean()) * observed.sum() / max(expected.sum(), 1e-300)
    return PeriodCounts(observed / unit, expected / unit, rows / rows.sum()), unit
