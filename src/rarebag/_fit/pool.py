"""The stages for one pool: pilot, plan, members, calibration."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from rarebag._data import Target, take_rows
from rarebag._fit.all_rows import with_level_of_all_rows, with_time_effect
from rarebag._learners import Job, Learner, Offset, Pool, Task, Training, known_log_odds
from rarebag._model.maps import fit_sigmoid
from rarebag._model.pooling import Scores, calibrate_pool, held_out_scores, score_rows, weigh_views
from rarebag._plan import (
    Layout,
    Plan,
    Settings,
    choose_layout,
    evenly_thinned,
    make_plan,
    working_sample,
)
from rarebag._prior import Sigmoid, prior_offset
from rarebag._runtime import Data, MemoryStore, RowStore
from rarebag._survey import Periods

_PILOT_EVENTS, _PILOT_ROWS_PER_EVENT, _PILOT_FEWEST_ROWS = 2_000, 5, 2_000
_LEAST_MISS = 0.1  # of the events, by which members overstate the risk of rows they have not met
_PILOT_OPTIMISM = 170  # what it gains on pure noise, times the events


class Fitted(NamedTuple):
    """One class's pool, before and after the last touch that lets it see held-out rows."""

    pool: Pool
    line: Sigmoid
    plan: Plan
    judges: Pool  # the members, spare ones included, while none has seen its held-out fold
    judged: Plan
    drawn: NDArray | None


def fit_pool(
    learner: Learner,
    settings: Settings,
    task: Task,
    store: RowStore,
    target: Target,
    sample: Data | None,
    validation: Data | None,
    rng: np.random.Generator,
    fold: NDArray,
    periods: Periods | None,
    time: int | None,
) -> Fitted:
    """Fit the members that tell one class from the rest, and calibrate their pool."""
    learner.prepare(task, sample)
    lay_out = partial(
        choose_layout, settings, target, learner, store.row_values, validation is not None
    )
    layout, pilot = lay_out(), None
    if layout.n_hard:
        pilot, signal = _fit_pilot(learner, sample, rng)
        layout = lay_out(signal)
    plan = judged = make_plan(target, layout, _rank(pilot, task.offset, store), rng, fold)
    stop_on = None if validation is None else _thinned(validation, pilot, task, layout, rng)
    can_judge = bool(layout.n_folds) or validation is not None
    training = Training(
        store, plan, fold, stop_on, layout.stops_early or (learner.validates and can_judge), rng
    )
    members, own_scores, drawn, is_redrawn = _train(learner, training)
    judges = learner.pool(members, plan.offsets)
    pool = judges.select(slice(layout.n_members)) if layout.n_spare else judges
    is_right = learner.calibrated and settings.calibration == "auto" and validation is None
    calibrates = layout.calibrates and not (is_right or task.one_of_many)
    compares = layout.n_views > 1 and can_judge and not task.one_of_many
    line = Sigmoid()
    if calibrates or compares:
        scores, held_out, y, weight = _judge(pool, task.offset, store, plan, validation)
        by_member = scores
        if compares:
            weights, scores, held_out = _by_turn(layout.n_views, scores, held_out, y, weight)
            pool, judges = (p.weighted(np.resize(weights, len(p.offsets))) for p in (pool, judges))
        if calibrates and validation is None:
            line = calibrate_pool(scores, held_out, y, weight)
            if own_scores is not None and not is_redrawn:
                line = with_level_of_all_rows(line, by_member, own_scores, plan)
        elif calibrates:
            line = fit_sigmoid(scores.pool, y, weight, scores.known)
    if layout.n_members == 1 and layout.n_folds:
        # No other member has trained on the fold that this one held out.
        plan, earlier = plan.without_folds(), members if training.validates else None
        training = replace(training, plan=plan, validates=False, earlier=earlier)
        members, own_scores, drawn, _ = _train(learner, training)
        pool = learner.pool(members, plan.offsets)
    pool = learner.finish(pool, line, training, sample)
    if periods is not None and time is not None and learner.reads_table:
        pool = with_time_effect(pool, line, task, training, own_scores, periods, time)
    return Fitted(pool, line, plan, judges, judged, drawn)


def _train(learner: Learner, training: Training) -> tuple:
    plan, members = training.plan, learner.fit_members(training)
    if not (plan.is_thin and learner.can_resume):
        return members, None, None, False
    alone = [learner.pool([member], plan.offsets[[k]]) for k, member in enumerate(members)]
    own_scores, count = training.score_subsets(alone, learner.task.offset), plan.layout.n_members
    misses = [plan.overstated(k, own_scores[k].sum(axis=0)) for k in range(count)]
    if np.mean(misses) < _LEAST_MISS:
        return members, own_scores, plan.sample.rows, False
    samples = training.redraw(own_scores)
    members = training.run(learner.resume, samples.__getitem__, members)
    drawn = np.concatenate([plan.sample.rows, *(own.rows for own in samples[:count])])
    return members, own_scores, drawn, True


def held_out_log_odds(fitted: Fitted, offset: Offset | None, store: RowStore) -> NDArray:
    """Return each row's calibrated log-odds from members that never saw its fold."""
    scores, known = held_out_scores(fitted.judges, offset, store, fitted.judged)
    rows, y, weight = fitted.judged.sample
    if fitted.judged.layout.calibrates:
        scores = fit_sigmoid(scores[rows], y, weight, known[rows])(scores)
    return scores + known


def _fit_pilot(learner: Learner, sample: Any, rng: np.random.Generator) -> tuple[Pool, float]:
    """Return the pilot, and the log of how much riskier it finds an event than an average row."""
    task = learner.task
    n_events = min(task.n_events, _PILOT_EVENTS)
    n_others = max(_PILOT_ROWS_PER_EVENT * n_events, _PILOT_FEWEST_ROWS)
    X, y, weight, fold = evenly_thinned(sample, task.event_label, n_events, n_others)[:4]
    for side in (y, ~y):  # learning from the natural rate is slow to start
        weight[side] *= task.unit / weight[side].mean()
    train = Data(X, y, weight, fold)
    job = Job(0, int(rng.integers(2**30)), reweighted=True)
    pilot = learner.pilot(train, job, np.array([prior_offset(y.mean(), task.rate)]))
    is_event = y == task.event_label
    scores = pilot.score(X) * (1 if task.event_label else -1)
    usual = logsumexp(scores[~is_event], b=weight[~is_event] / weight[~is_event].sum())
    return pilot, float(scores[is_event].mean() - usual - _PILOT_OPTIMISM / n_events)


def _rank(pilot: Pool | None, offset: Offset | None, store: RowStore) -> NDArray | None:
    return None if pilot is None else np.concatenate(store.scan(partial(_rough, pilot, offset)))


def _rough(pool: Pool, offset: Offset | None, block: Any) -> NDArray:
    return (pool.score(block) + known_log_odds(offset, block)).astype(np.float32)


def _thinned(
    rows: Data, pilot: Pool | None, task: Task, layout: Layout, rng: np.random.Generator
) -> Data:
    """Return a draw of the user's validation rows, since every member scores them each round."""
    n_thin = layout.n_thin if pilot is None else layout.n_thin // layout.n_members
    scores = _rank(pilot, task.offset, MemoryStore(rows.X, 1))
    _, kept = working_sample(Target(rows.y, rows.weight), scores, layout.n_hard, n_thin, rng)
    return Data(take_rows(rows.X, kept.rows), kept.y, kept.weight)


def _judge(
    pool: Pool, offset: Offset | None, store: RowStore, plan: Plan, validation: Data | None
) -> tuple[Scores, NDArray, NDArray, NDArray]:
    """Score the validation rows or else the working sample, and mark what each member held out."""
    if validation is not None:
        scores = score_rows(pool, offset, MemoryStore(validation.X, 1), None)
        return scores, np.ones(scores.members.shape, bool), validation.y, validation.weight
    rows, y, weight = plan.sample
    scores = score_rows(pool, offset, store, rows)
    return scores, np.array([plan.held_out(k) for k in range(len(scores.members))]), y, weight


def _by_turn(
    n_views: int, scores: Scores, held_out: NDArray, y: NDArray, weight: NDArray
) -> tuple[NDArray, Scores, NDArray]:
    """Weigh the views, and join those that held out the same fold as if they were one member."""
    by_turn, held_out = scores.members.reshape(-1, n_views, len(y)), held_out[::n_views]
    turn, row = np.nonzero(held_out)
    weights = weigh_views(by_turn[turn, :, row].T, scores.known[row], y[row], weight[row])
    joined = np.einsum("v,tvr->tr", weights, by_turn)
    return weights, Scores(joined, joined.mean(axis=0), scores.known), held_out
