"""Weighted draws of rows that stand for the whole table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rarebag._data.target import Target
from rarebag._plan.membership import merge_rows

_PILOT_EVENTS, _PILOT_ROWS_PER_EVENT, _PILOT_MIN_ROWS = 4_000, 5, 2_000


class Sample(NamedTuple):
    """Sorted row numbers, with their labels and weights."""

    rows: NDArray
    y: NDArray
    weight: NDArray

    def where(self, keep: NDArray) -> "Sample":
        return Sample(self.rows[keep], self.y[keep], self.weight[keep])


def pilot_sample(
    target: Target, rng: np.random.Generator, min_majority: int = _PILOT_MIN_ROWS
) -> Sample:
    """Draw a few majority rows per event, with weights that stand for the whole table."""
    n_events = min(target.n_events, _PILOT_EVENTS)
    n_majority = min(target.n_majority, max(_PILOT_ROWS_PER_EVENT * n_events, min_majority))
    drawn = [
        np.flatnonzero(side)[np.sort(rng.choice(total, size, replace=False, shuffle=False))]
        for side, total, size in (
            (target.events, target.n_events, n_events),
            (target.majority, target.n_majority, n_majority),
        )
    ]
    rows = merge_rows(*drawn)
    weight = target.weight_of(rows)
    for side in (target.events, target.majority):
        weight[side[rows]] *= target.mass(side) / weight[side[rows]].sum()
    return Sample(rows, target.y[rows], weight)


def working_sample(
    target: Target, pilot_scores: NDArray | None, n_hard: int, n_thin: int, rng: np.random.Generator
) -> tuple[NDArray, Sample]:
    """Return a mask of the events and hard rows, and those with about `n_thin` of the others."""
    shared, risk = target.events.copy(), None
    if pilot_scores is not None:
        risk = pilot_scores if target.event_label else np.negative(pilot_scores)
        shared[target.majority] = _highest(risk[target.majority], min(n_hard, target.n_majority))
    return shared, _with_thin_draw(target, shared, risk, n_thin, rng)


def _highest(values: NDArray, count: int) -> NDArray:
    cut = np.partition(values, -count)[-count]
    chosen = values > cut
    chosen[np.flatnonzero(values == cut)[: count - np.count_nonzero(chosen)]] = True
    return chosen


def _with_thin_draw(
    target: Target, shared: NDArray, risk: NDArray | None, size: int, rng: np.random.Generator
) -> Sample:
    easy = target.majority & ~shared
    n_easy = np.count_nonzero(easy)
    if size > 0.7 * n_easy:
        rows = np.flatnonzero(shared | easy)
        return Sample(rows, target.y[rows], target.weight_of(rows))
    chance = np.ones(n_easy, np.float32)
    if risk is not None:
        chance = np.sqrt(expit(risk[easy]))
        chance += 0.1 * chance.mean() + 1e-12  # the pilot may be sure and wrong
    if target.weight is not None:
        chance *= target.weight[easy] / target.weight.max()
    chance *= size / chance.sum(dtype=np.float64)
    drawn = rng.random(n_easy, np.float32) < chance
    chosen = shared.copy()
    chosen[easy] = drawn
    rows = np.flatnonzero(chosen)
    weight = target.weight_of(rows)
    weight[easy[rows]] /= np.minimum(chance[drawn], 1)
    return Sample(rows, target.y[rows], weight)
