"""Calibrate the pool from its members' held-out scores."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rarebag._data import Block, take_rows
from rarebag._learners import Offset, Pool, known_log_odds
from rarebag._metrics import as_counts
from rarebag._model.maps import fit_sigmoid, sigmoid_with_mean
from rarebag._newton import Prior, in_memory, minimise
from rarebag._plan import Plan
from rarebag._prior import Sigmoid, weights_at_rate
from rarebag._runtime import RowStore

MOST_JUDGED = 24  # members; more would only cost memory
_VIEW_PRIOR_SD, _LEAST_WEIGHT = 0.25, 0.02


class Scores(NamedTuple):
    """Some members' scores with a row each, the whole pool's, and the rows' known log-odds."""

    members: NDArray
    pool: NDArray
    known: NDArray


def score_rows(pool: Pool, offset: Offset | None, store: RowStore, rows: NDArray | None) -> Scores:
    """Score the given rows with the pool and its first members."""
    judged = pool.select(slice(MOST_JUDGED)) if len(pool.offsets) > MOST_JUDGED else pool
    parts = store.scan(partial(_score_block, pool, judged, offset), rows=rows)
    return Scores(*(np.concatenate(own, axis=-1) for own in zip(*parts, strict=True)))


def _score_block(pool: Pool, judged: Pool, offset: Offset | None, block: Block) -> Scores:
    members = judged.member_scores(block)
    whole = len(members) == len(pool.offsets)
    mean = pool.shares @ members if whole else pool.score(block)
    return Scores(members, mean, known_log_odds(offset, block))


def weigh_views(scores: NDArray, known: NDArray, y: NDArray, weight: NDArray) -> NDArray:
    """Return the views' weights, from their held-out scores for the same rows, a row each.

    A prior keeps them equal where events are few. None falls to zero, so every subset counts.
    """
    count, mean = len(scores), scores.mean(axis=0)
    terms = np.column_stack(
        [(scores - mean).T, mean - np.average(mean, weights=weight), np.ones(len(y))]
    )
    precision = np.array([*[_VIEW_PRIOR_SD**-2] * count, 4.0, 1e-6])
    at = in_memory(terms, y, as_counts(y, weight), mean + known, exact=True)
    *changes, stretch, _ = minimise(at, np.zeros(count + 2), Prior(precision, np.zeros(count + 2)))
    weights = (max(1 + stretch, 0.5) / count + np.array(changes)).clip(_LEAST_WEIGHT)
    return weights / weights.sum()


def calibrate_pool(scores: Scores, held_out: NDArray, y: NDArray, weight: NDArray) -> Sigmoid:
    """Fit a sigmoid to single members, and adapt it to their mean.

    `held_out` has a row for each member. The pool has trained on every row, so it has no held-out
    scores of its own; but it is a member less that member's noise, and noise flattens a
    calibration slope by a known factor.
    """
    members, pool, known = scores
    rate = np.average(y, weights=weight)
    if not held_out.any():  # too few events to judge a slope by
        return sigmoid_with_mean(1.0, pool, weight, rate, known)
    member, row = np.nonzero(held_out)
    # The folds that were held out need not have the table's rate, least of all with groups.
    held_weight = weights_at_rate(y[row], weight[row], rate)
    single = fit_sigmoid(members[member, row], y[row], held_weight, known[row])
    p = expit(single(pool) + known)
    focus = weight * p * (1 - p) + 1e-300
    spread = np.average((pool - np.average(pool, weights=focus)) ** 2, weights=focus)
    noise = np.average(members.var(axis=0), weights=focus)
    gain = 1 + noise / max(spread, noise, 1e-12)
    level = np.mean([np.average(expit(single(own) + known), weights=weight) for own in members])
    return sigmoid_with_mean(single.slope * gain, pool, weight, level, known)


def held_out_scores(pool: Pool, offset: Offset | None, store: RowStore, plan: Plan) -> NDArray:
    """Return each row's score from the members that held it out, and its known log-odds.

    The rows of a fold that no member held out get NaN.
    """
    turns, turn_of_fold = np.unique(plan.layout.holds_out.T, axis=0, return_inverse=True)
    judges = {turn: pool.select(np.flatnonzero(own)) for turn, own in enumerate(turns) if own.any()}
    turn = turn_of_fold.ravel().astype(np.uint8)[plan.fold]
    return np.hstack(store.scan(partial(_score_folds, judges, offset), turn))


def _score_folds(judges: dict, offset: Offset | None, block: Block, turn: NDArray) -> NDArray:
    scores = np.full(len(turn), np.nan)
    for number, judge in judges.items():
        if len(rows := np.flatnonzero(turn == number)):
            scores[rows] = judge.score(take_rows(block, rows))
    return np.array([scores, known_log_odds(offset, block)])
