"""Calibrate one pool, from its members' scores on rows that they held out."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rarebag._data import Block
from rarebag._learners import Offset, Pool, SubsetScores, Training, offsets_of
from rarebag._metrics import as_counts
from rarebag._model.maps import fit_sigmoid, sigmoid_with_mean
from rarebag._newton import Prior, in_memory, minimise
from rarebag._plan import Assignment
from rarebag._prior import Sigmoid, weights_at_rate

MOST_SCORED = 24  # members; more would only cost memory
_VIEW_PRIOR_SD, _LEAST_WEIGHT = 0.25, 0.02


class Scores(NamedTuple):
    """Some members' scores with a row each, the whole pool's, and the rows' offsets."""

    members: NDArray
    pool: NDArray
    offsets: NDArray


def calibrate(
    everyone: Pool, offset: Offset | None, training: Training, subset_scores: SubsetScores | None
) -> tuple[Pool, Sigmoid]:
    """Return the members, spare ones included, with their views weighed; and the Platt scaling."""
    plan = training.plan
    if not (plan.platt_scales or plan.weighs_views):
        return everyone, Sigmoid()
    pool = everyone.select(slice(plan.n_members)) if plan.n_spare else everyone
    store, rows, y, weight, unseen = training.holdout.for_calibration(
        min(plan.n_members, MOST_SCORED)
    )
    scored = pool.select(slice(MOST_SCORED)) if plan.n_members > MOST_SCORED else pool
    parts = store.scan(partial(_score_block, pool, scored, offset), rows=rows)
    scores = by_member = Scores(*(np.hstack(own) for own in zip(*parts, strict=True)))
    if plan.weighs_views:
        weights, scores = _join_views(plan.n_views, scores, unseen, y, weight)
        everyone = everyone.weighted(np.resize(weights, plan.n_fitted))
        unseen = unseen[:: plan.n_views]
    if not plan.platt_scales:
        return everyone, Sigmoid()
    if unseen.all():  # the pool itself never saw these rows
        return everyone, fit_sigmoid(scores.pool, y, weight, scores.offsets)
    platt = calibrate_pool(scores, unseen, y, weight)
    if subset_scores is not None:
        platt = _with_level_of_all_rows(platt, by_member, subset_scores, training.assignment)
    return everyone, platt


def calibrate_pool(scores: Scores, unseen: NDArray, y: NDArray, weight: NDArray) -> Sigmoid:
    """Fit Platt scaling to single members, and adapt it to their mean.

    `unseen` has a row for each member. The pool has trained on every row, so it has no held-out
    scores of its own; but it is a member less that member's noise, and noise flattens a
    calibration slope by a known factor.
    """
    members, pool, offsets = scores
    rate = np.average(y, weights=weight)
    if not unseen.any():  # too few events to judge a slope by
        return sigmoid_with_mean(1.0, pool, weight, rate, offsets)
    member, row = np.nonzero(unseen)
    # The folds that were held out need not have the table's rate, least of all with groups.
    held_weight = weights_at_rate(y[row], weight[row], rate)
    single = fit_sigmoid(members[member, row], y[row], held_weight, offsets[row])
    p = expit(single(pool) + offsets)
    focus = weight * p * (1 - p) + 1e-300
    spread = np.average((pool - np.average(pool, weights=focus)) ** 2, weights=focus)
    noise = np.average(members.var(axis=0), weights=focus)
    gain = 1 + noise / max(spread, noise, 1e-12)
    level = np.mean([np.average(expit(single(own) + offsets), weights=weight) for own in members])
    return sigmoid_with_mean(single.slope * gain, pool, weight, level, offsets)


def _with_level_of_all_rows(
    platt: Sigmoid, scores: Scores, subset_scores: SubsetScores, assignment: Assignment
) -> Sigmoid:
    """Correct the intercept for how well the working sample stands for the rows outside it.

    Both sides of the comparison are scored by members that did not train on them.
    """
    target, sample = assignment.target, assignment.sample
    risks = expit(platt(scores.members) + scores.offsets)
    is_other = np.arange(len(risks))[:, None] != assignment.subset[sample.rows]
    is_other |= len(risks) == 1
    risk = (risks * is_other).sum(axis=0) / is_other.sum(axis=0)
    is_outside = assignment.easy.copy()
    is_outside[sample.rows] = False
    total = target.weight_of(sample.rows) @ risk
    total += assignment.expected_events(subset_scores.log_odds(platt), is_outside)
    return Sigmoid(platt.slope, platt.intercept - float(np.log(total / (sample.weight @ risk))))


def _score_block(pool: Pool, scored: Pool, offset: Offset | None, block: Block) -> Scores:
    members = scored.member_scores(block)
    mean = pool.shares @ members if len(members) == len(pool.offsets) else pool.score(block)
    return Scores(members, mean, offsets_of(offset, block))


def _join_views(
    n_views: int, scores: Scores, unseen: NDArray, y: NDArray, weight: NDArray
) -> tuple[NDArray, Scores]:
    """Weigh the views, and join those that held out the same fold as if they were one member."""
    by_turn = scores.members.reshape(-1, n_views, len(y))
    turn, row = np.nonzero(unseen[::n_views])
    weights = _weigh_views(by_turn[turn, :, row].T, scores.offsets[row], y[row], weight[row])
    joined = np.einsum("v,tvr->tr", weights, by_turn)
    return weights, Scores(joined, joined.mean(axis=0), scores.offsets)


def _weigh_views(scores: NDArray, offsets: NDArray, y: NDArray, weight: NDArray) -> NDArray:
    """Return the views' weights, from their held-out scores for the same rows, a row each.

    A prior keeps them equal where events are few. None falls to zero, so every subset counts.
    """
    count, mean = len(scores), scores.mean(axis=0)
    terms = np.column_stack(
        [(scores - mean).T, mean - np.average(mean, weights=weight), np.ones(len(y))]
    )
    precision = np.array([*[_VIEW_PRIOR_SD**-2] * count, 4.0, 1e-6])  # then slope and intercept
    at = in_memory(terms, y, as_counts(y, weight), mean + offsets, exact=True)
    *changes, stretch, _ = minimise(at, np.zeros(count + 2), Prior(precision, np.zeros(count + 2)))
    weights = (max(1 + stretch, 0.5) / count + np.array(changes)).clip(_LEAST_WEIGHT)
    return weights / weights.sum()
