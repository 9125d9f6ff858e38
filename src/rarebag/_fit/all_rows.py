"""What a pool takes from its scores for every row: its overall level, and its level over time."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rarebag._data import Block
from rarebag._fit.time_effect import PeriodCounts, count_complete, log_odds_ratios
from rarebag._fit.warnings import warn_of_late_labels
from rarebag._learners import Offset, Pool, Task, Training, known_log_odds
from rarebag._learners.time_effect import TimeEffect
from rarebag._model.pooling import Scores
from rarebag._plan import Plan
from rarebag._prior import Sigmoid
from rarebag._survey import Periods

_ROUNDING = 0.01  # of log-odds; periods that then agree share a leaf


def with_level_of_all_rows(
    platt: Sigmoid, scores: Scores, own_scores: list[NDArray], plan: Plan
) -> Sigmoid:
    """Correct the intercept for how well the working sample stands for the rows outside it.

    Both sides of the comparison are scored by members that did not train on them.
    """
    target, (rows, _, weight) = plan.target, plan.sample
    sign, n_members = 1 if target.event_label else -1, plan.layout.n_members
    risks = expit(sign * (platt(scores.members) + scores.known))
    is_other = (np.arange(len(risks))[:, None] != plan.subset[rows]) | (len(risks) == 1)
    risk = (risks * is_other).sum(axis=0) / is_other.sum(axis=0)
    is_outside = plan.easy.copy()
    is_outside[rows] = False
    total = target.weight_of(rows) @ risk
    for own, (member, offset) in zip(plan.owned, own_scores[:n_members], strict=True):
        own_risk = expit(sign * (platt(member) + offset)) * is_outside[own]
        total += (
            own_risk.sum(dtype=np.float64)
            if target.weight is None
            else own_risk @ target.weight[own]
        )
    return Sigmoid(platt.slope, platt.intercept - sign * float(np.log(total / (weight @ risk))))


def with_time_effect(
    pool: Pool,
    platt: Sigmoid,
    task: Task,
    training: Training,
    own_scores: list[NDArray] | None,
    periods: Periods,
    time: int,
) -> Pool:
    """Return the pool with a term for the level of risk over time, if that level changes."""
    sign = 1 if task.event_label else -1
    risk = expit(sign * _log_odds(pool, platt, task.offset, training, own_scores))
    counts, unit = _count_by_period(risk, training.plan, periods)
    if len(periods.ends) < 2 or not (counts.observed.any() and counts.expected.any()):
        return pool
    n_complete = count_complete(counts)
    if n_complete < len(periods.ends) and (not task.one_of_many or task.event_label):
        warn_of_late_labels(task.schema, time, periods.ends[n_complete - 1])
    values = log_odds_ratios(counts, n_complete, sign * task.monotone.get(time, 0))
    values = (values / _ROUNDING).round() * _ROUNDING
    if not values.any():
        return pool
    fitted = counts.observed @ values[:-1] - counts.expected @ np.expm1(values[:-1])
    changes = np.append(np.diff(values) != 0, True)
    changes[-2] = True  # a tree needs one split
    effect = TimeEffect(
        column=time,
        ends=periods.ends[changes[:-1]],
        values=sign * values[changes] / platt.slope,
        shares=np.diff(np.cumsum(np.append(counts.shares, 0))[changes], prepend=0),
        gain=max(2 * float(fitted) * unit / task.unit, 1.0),
    )
    return pool.with_time_effect(effect)


def _log_odds(
    pool: Pool, platt: Sigmoid, offset: Offset | None, training: Training, own_scores: list | None
) -> NDArray:
    """Return every row's log-odds, sparing those that their own member has already scored."""
    plan, score = training.plan, partial(_calibrated, pool, platt, offset)
    if own_scores is None:
        return np.concatenate(training.store.scan(score))
    log_odds = np.zeros(len(plan.subset), np.float32)
    for own, (member, offsets) in zip(plan.owned, own_scores, strict=False):
        log_odds[own] = platt(member) + offsets
    events = np.flatnonzero(plan.target.events)
    log_odds[events] = np.concatenate(training.store.scan(score, rows=events))
    return log_odds


def _calibrated(pool: Pool, platt: Sigmoid, offset: Offset | None, block: Block) -> NDArray:
    return platt(pool.score(block)) + known_log_odds(offset, block)


def _count_by_period(risk: NDArray, plan: Plan, periods: Periods) -> tuple[PeriodCounts, float]:
    """Return the counts, scaled to agree overall, and the weight of one independent event."""
    target, size = plan.target, len(periods.ends)
    events = np.flatnonzero(target.events)
    surprise = target.weight_of(events) * (1 - risk[events])
    others = target.majority if target.weight is None else target.majority * target.weight
    observed = np.bincount(periods.of_row[events], surprise, size)[:size]
    expected = np.bincount(periods.of_row, others * risk, size)[:size]
    rows = np.bincount(periods.of_row, target.majority | target.events, size)[:size]
    clusters = surprise
    if target.groups is not None and not np.array_equal(
        target.groups[events], periods.of_row[events]
    ):
        cells = target.groups[events] * (size + 1) + periods.of_row[events]
        clusters = np.bincount(np.unique(cells, return_inverse=True)[1], surprise)
    unit = float(clusters @ clusters / max(clusters.sum(), 1e-300)) or 1.0
    expected = (expected + 1e-6 * expected.mean()) * observed.sum() / max(expected.sum(), 1e-300)
    return PeriodCounts(observed / unit, expected / unit, rows / rows.sum()), unit
