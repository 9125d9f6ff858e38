"""One fit, wherever its rows are: plan, members, pool, calibration."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from rarebag._data import Schema, Target
from rarebag._learners import Job, Learner, Pool
from rarebag._model.maps import fit_sigmoid
from rarebag._model.pooling import calibrate_pool
from rarebag._plan import (
    Layout,
    Membership,
    Plan,
    Settings,
    choose_layout,
    make_plan,
    pilot_sample,
    working_sample,
)
from rarebag._plan.membership import rows_by_subset
from rarebag._prior import Sigmoid, prior_offset, weights_at_rate
from rarebag._runtime import Data, MemoryStore, RowStore, one_blas_thread

_VALUES_PER_THREAD = 500_000  # with less work, threads only wait for each other


def train(
    learner: Learner,
    settings: Settings,
    schema: Schema,
    store: RowStore,
    target: Target,
    validation: Data | None,
    rng: np.random.Generator,
) -> tuple[Pool, Sigmoid, Membership]:
    """Return the pool, its calibration, and the record of who trained on what."""
    with one_blas_thread():
        learner.prepare(schema, store, target, rng)
        layout = choose_layout(settings, target, learner, store.row_values, validation is not None)
        pilot = _fit_pilot(learner, store, target, rng) if layout.n_hard else None
        plan = make_plan(target, layout, _rank(pilot, store), rng)
        stop_on = None
        if validation is not None and layout.stops_early:
            stop_on = _thinned(validation, pilot, layout, rng)
        members, pool = _fit_members(learner, store, plan, stop_on, rng)
        sigmoid = _calibrate(pool, store, plan, validation) if layout.calibrates else Sigmoid()
        if layout.n_members == 1 and layout.n_folds:
            # No other member has trained on the fold that this one held out.
            plan = plan.without_folds()
            like = members[0] if layout.stops_early else None
            _, pool = _fit_members(learner, store, plan, None, rng, like)
    return pool, sigmoid, plan.membership()


def _fit_pilot(learner: Learner, store: RowStore, target: Target, rng: np.random.Generator) -> Pool:
    rows, y, weight = pilot_sample(target, rng)
    for side in (y, ~y):  # learning from the natural rate is slow to start
        weight[side] *= learner.unit / weight[side].mean()
    job = Job(0, _seed(rng), _threads_each(store, len(rows), 1))
    [pilot] = store.run(learner.pilot, [(Data(store.take(rows), y, weight), job)])
    return learner.pool([pilot], np.array([prior_offset(y.mean(), target.rate)]))


def _rank(pilot: Pool | None, store: RowStore) -> NDArray | None:
    return None if pilot is None else np.concatenate(store.scan(partial(_rough_scores, pilot)))


def _rough_scores(pool: Pool, block: Any) -> NDArray:
    return pool.score(block).astype(np.float32)


def _thinned(rows: Data, pilot: Pool | None, layout: Layout, rng: np.random.Generator) -> Data:
    """Return a draw of the user's validation rows, since every member scores them each round."""
    n_thin = layout.n_thin if pilot is None else layout.n_thin // layout.n_members
    scores = _rank(pilot, MemoryStore(rows.X, 1))
    _, kept = working_sample(Target(rows.y, rows.weight), scores, layout.n_hard, n_thin, rng)
    return Data(rows.X[kept.rows], kept.y, kept.weight)


def _fit_members(
    learner: Learner,
    store: RowStore,
    plan: Plan,
    validation: Data | None,
    rng: np.random.Generator,
    like: Any = None,
) -> tuple[list, Pool]:
    layout, thin = plan.layout, plan.is_thin and learner.can_thin
    n_rows = len(plan.sample.rows) if thin else len(plan.subset)
    shared_job = Job(0, 0, _threads_each(store, n_rows, layout.n_members), layout.n_hard > 0, like)
    seeds = [_seed(rng) for _ in range(layout.n_members)]

    def job(member: int) -> tuple[Data, Data | None, Job]:
        own, valid = plan.training(member, thin), validation
        if layout.stops_early and validation is None:
            held = plan.sample.where(plan.held_out(member))
            valid = Data(store.take(held.rows), held.y, held.weight)
        if valid is not None:  # score it at the rate that it trains at
            rate = expit(logit(plan.target.rate) + plan.offsets[member])
            valid = valid._replace(weight=weights_at_rate(valid.y, valid.weight, rate))
        train = Data(store.take(own.rows), own.y, own.weight)
        return train, valid, replace(shared_job, index=member, seed=seeds[member])

    try:
        members = store.run(learner.fit, map(job, range(layout.n_members)), layout.n_members)
    finally:
        shared_job.stop.requested = True
    if thin:
        members = _finish(learner, store, plan, members)
    return members, learner.pool(members, plan.offsets)


def _finish(learner: Learner, store: RowStore, plan: Plan, members: list) -> list:
    """Move each member from the fit on its thin draw to that on its whole subset."""
    gradients = partial(_gradients, learner, members)
    parts = store.scan(gradients, plan.subset, plan.target.y, plan.weight_left_out())
    return [
        learner.step(member, factor * sum(by_block))
        for member, factor, *by_block in zip(members, plan.factors, *parts, strict=True)
    ]


def _gradients(
    learner: Learner, members: list, block: Any, subset: NDArray, y: NDArray, weight: NDArray
) -> list[NDArray]:
    return [
        learner.gradient(member, Data(block[rows], y[rows], weight[rows]))
        for member, rows in zip(members, rows_by_subset(subset, len(members)), strict=True)
    ]


def _calibrate(pool: Pool, store: RowStore, plan: Plan, validation: Data | None) -> Sigmoid:
    if validation is not None:
        return fit_sigmoid(pool.score(validation.X), validation.y, validation.weight)
    rows, y, weight = plan.sample
    scores = np.hstack(store.scan(pool.member_scores, rows=rows))
    held_out = np.array([plan.held_out(k) for k in range(len(scores))])
    return calibrate_pool(scores, held_out, y, weight)


def _threads_each(store: RowStore, n_rows: int, n_jobs: int) -> int:
    """Share the cores out evenly, since LightGBM has one thread count for the whole process."""
    useful = int(n_rows * store.row_values / _VALUES_PER_THREAD)
    return max(1, min(store.n_threads, useful) // n_jobs)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**30))
