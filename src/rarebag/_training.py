"""One fit, wherever its rows are: plan, members, pool, calibration."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from rarebag._calibration import Sigmoid, carry_sigmoid, fit_sigmoid
from rarebag._execution import LocalTable, Table, one_blas_thread
from rarebag._members import Backend, Data, Job
from rarebag._plan import (
    Layout,
    Membership,
    Plan,
    Settings,
    Target,
    choose_layout,
    make_plan,
    pilot_sample,
    working_sample,
)
from rarebag._plan.membership import rows_by_subset
from rarebag._pool import Pool
from rarebag._prior import prior_offset, weights_at_rate
from rarebag._table import Schema

_VALUES_PER_THREAD = 500_000  # with less work, threads only wait for each other


def train(
    backend: Backend,
    settings: Settings,
    schema: Schema,
    table: Table,
    target: Target,
    validation: Data | None,
    rng: np.random.Generator,
) -> tuple[Pool, Sigmoid, Membership]:
    """Return the pool, its calibration, and the record of who trained on what."""
    with one_blas_thread():
        backend.prepare(schema, table, target, rng)
        layout = choose_layout(settings, target, backend, table.row_values, validation is not None)
        pilot = _fit_pilot(backend, table, target, rng) if layout.n_hard else None
        plan = make_plan(target, layout, _rank(pilot, table), rng)
        stop_on = None
        if validation is not None and layout.stops_early:
            stop_on = _thinned(validation, pilot, layout, rng)
        members, pool = _fit_members(backend, table, plan, stop_on, rng)
        sigmoid = _calibrate(pool, table, plan, validation) if layout.calibrates else Sigmoid()
        if layout.n_members == 1 and layout.n_folds:
            # No other member has trained on the fold that this one held out.
            plan = plan.without_folds()
            like = members[0] if layout.stops_early else None
            _, pool = _fit_members(backend, table, plan, None, rng, like)
    return pool, sigmoid, plan.membership()


def _fit_pilot(backend: Backend, table: Table, target: Target, rng: np.random.Generator) -> Pool:
    rows, y, weight = pilot_sample(target, rng)
    for side in (y, ~y):  # learning from the natural rate is slow to start
        weight[side] *= backend.unit / weight[side].mean()
    job = Job(0, _seed(rng), _threads_each(table, len(rows), 1))
    [pilot] = table.run(backend.pilot, [(Data(table.take(rows), y, weight), job)])
    return backend.pool([pilot], np.array([prior_offset(y.mean(), target.rate)]))


def _rank(pilot: Pool | None, table: Table) -> NDArray | None:
    return None if pilot is None else np.concatenate(table.scan(partial(_rough_scores, pilot)))


def _rough_scores(pool: Pool, block: Any) -> NDArray:
    return pool.score(block).astype(np.float32)


def _thinned(rows: Data, pilot: Pool | None, layout: Layout, rng: np.random.Generator) -> Data:
    """Return a draw of the user's validation rows, since every member scores them each round."""
    n_thin = layout.n_thin if pilot is None else layout.n_thin // layout.n_members
    scores = _rank(pilot, LocalTable(rows.X, 1))
    _, kept = working_sample(Target(rows.y, rows.weight), scores, layout.n_hard, n_thin, rng)
    return Data(rows.X[kept.rows], kept.y, kept.weight)


def _fit_members(
    backend: Backend,
    table: Table,
    plan: Plan,
    validation: Data | None,
    rng: np.random.Generator,
    like: Any = None,
) -> tuple[list, Pool]:
    layout, thin = plan.layout, plan.is_thin and backend.can_thin
    plain = not (layout.n_hard or layout.stops_early)
    n_rows = len(plan.sample.rows) if thin else len(plan.subset)
    shared_job = Job(0, 0, _threads_each(table, n_rows, layout.n_members), plain, like)
    factors, offsets = np.ones(layout.n_members), np.zeros(layout.n_members)
    seeds = [_seed(rng) for _ in range(layout.n_members)]

    def jobs() -> Iterator[tuple]:
        for k, (own, factors[k], offsets[k]) in enumerate(plan.training(thin)):
            valid = validation
            if layout.stops_early and validation is None:
                held = plan.sample.where(plan.held_out(k))
                valid = Data(table.take(held.rows), held.y, held.weight)
            if valid is not None:  # score it at the rate that it trains at
                rate = expit(logit(plan.target.rate) + offsets[k])
                valid = valid._replace(weight=weights_at_rate(valid.y, valid.weight, rate))
            job = replace(shared_job, index=k, seed=seeds[k])
            yield Data(table.take(own.rows), own.y, own.weight), valid, job

    try:
        members = table.run(backend.fit, jobs(), layout.n_members)
    finally:
        shared_job.fit.abandoned = True
    if thin:
        members = _finish(backend, table, plan, members, factors)
    return members, backend.pool(members, offsets)


def _finish(backend: Backend, table: Table, plan: Plan, members: list, factors: NDArray) -> list:
    """Move each member from the fit on its thin draw to that on its whole subset."""
    gradients = partial(_gradients, backend, members)
    parts = table.scan(gradients, plan.subset, plan.target.y, plan.weight_left_out())
    return [
        backend.step(member, factor * sum(by_block))
        for member, factor, *by_block in zip(members, factors, *parts, strict=True)
    ]


def _gradients(
    backend: Backend, members: list, block: Any, subset: NDArray, y: NDArray, weight: NDArray
) -> list[NDArray]:
    return [
        backend.gradient(member, Data(block[rows], y[rows], weight[rows]))
        for member, rows in zip(members, rows_by_subset(subset, len(members)), strict=True)
    ]


def _calibrate(pool: Pool, table: Table, plan: Plan, validation: Data | None) -> Sigmoid:
    if validation is not None:
        return fit_sigmoid(pool.score(validation.X), validation.y, validation.weight)
    rows, y, weight = plan.sample
    scores = np.hstack(table.scan(pool.member_scores, rows=rows))
    held_out = np.array([plan.held_out(k) for k in range(len(scores))])
    return carry_sigmoid(scores, held_out, y, weight)


def _threads_each(table: Table, n_rows: int, n_jobs: int) -> int:
    """Share the cores out evenly, since LightGBM has one thread count for the whole process."""
    useful = int(n_rows * table.row_values / _VALUES_PER_THREAD)
    return max(1, min(table.n_threads, useful) // n_jobs)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**30))
