"""Weighted draws of rows that stand for the whole table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Target
from rarebag._plan.membership import merge_rows
from rarebag._runtime import Data

_MOST_EVENTS, _ROWS_PER_EVENT, _MOST_ROWS = 20_000, 5, 20_000


class Sample(NamedTuple):
    """Sorted row numbers, with their labels and weights."""

    rows: NDArray
    y: NDArray
    weight: NDArray

    def where(self, keep: NDArray) -> "Sample":
        return Sample(self.rows[keep], self.y[keep], self.weight[keep])


def first_sample(target: Target, fewest_majority: int, rng: np.random.Generator) -> Sample:
    """Draw the events and a few majority rows for each, evenly within each class."""
    n_majority = max(min(_ROWS_PER_EVENT * target.n_events, _MOST_ROWS), fewest_majority)
    drawn = [
        np.flatnonzero(side)[np.sort(rng.choice(total, min(size, total), False, shuffle=False))]
        for side, total, size in (
            (target.events, target.n_events, _MOST_EVENTS),
            (target.majority, target.n_majority, n_majority),
        )
    ]
    rows = merge_rows(*drawn)
    weight = target.weight_of(rows)
    for side in (target.events, target.majority):
        weight[side[rows]] *= target.total_weight(side) / weight[side[rows]].sum()
    return Sample(rows, target.y[rows], weight)


def evenly_thinned(sample: Data, *, events: int, others: int) -> Data:
    """Keep at most so many evenly spaced rows of each class, weighted to stand for the rest."""
    kept, weight = np.zeros(len(sample.y), bool), sample.weight.copy()
    for side, most in ((sample.y, events), (~sample.y, others)):
        rows = np.flatnonzero(side)
        rows = rows[np.arange(min(most, len(rows))) * len(rows) // min(most, len(rows))]
        kept[rows] = True
        weight[rows] *= weight[side].sum() / weight[rows].sum()
    return sample._replace(weight=weight).where(kept)


def working_sample(
    target: Target, pilot_scores: NDArray | None, n_hard: int, n_easy: int, rng: np.random.Generator
) -> tuple[NDArray, Sample]:
    """Return a mask of the events and hard rows, and those with about `n_easy` of the others."""
    shared = target.events.copy()
    if pilot_scores is not None:
        n_hard = min(n_hard, target.n_majority)
        shared[target.majority] = _highest(pilot_scores[target.majority], n_hard)
    return shared, _with_easy_rows(target, shared, pilot_scores, n_easy, rng)


def _highest(values: NDArray, count: int) -> NDArray:
    cut = np.partition(values, -count)[-count]
    chosen = values > cut
    chosen[np.flatnonzero(values == cut)[: count - np.count_nonzero(chosen)]] = True
    return chosen


def _with_easy_rows(
    target: Target, shared: NDArray, risk: NDArray | None, size: int, rng: np.random.Generator
) -> Sample:
    easy = target.majority & ~shared
    n_easy = np.count_nonzero(easy)
    if size > 0.7 * n_easy:  # a draw would save little, and add noise
        rows = np.flatnonzero(shared | easy)
        return Sample(rows, target.y[rows], target.weight_of(rows))
    risk = np.zeros(n_easy, np.float32) if risk is None else risk[easy]
    drawn, chance = draw_by_risk(
        risk, None if target.weight is None else target.weight[easy], size, rng
    )
    chosen = shared.copy()
    chosen[easy] = drawn
    rows = np.flatnonzero(chosen)
    weight = target.weight_of(rows)
    weight[easy[rows]] /= chance
    return Sample(rows, target.y[rows], weight)


def draw_by_risk(
    log_odds: NDArray,
    weight: NDArray | None,
    size: float,
    rng: np.random.Generator,
    power: float = 0.5,
) -> tuple[NDArray, NDArray]:
    """Return a mask of about `size` rows that favours the risky, and each drawn row's chance."""
    chance = np.exp(np.minimum(log_odds, 0, dtype=np.float32) * np.float32(power))
    chance += 0.1 * chance.mean() + 1e-12  # the scores may be sure and wrong
    if weight is not None:
        chance *= weight / weight.max()
    chance *= size / chance.sum(dtype=np.float64)
    drawn = rng.random(len(chance), np.float32) < chance
    return drawn, np.minimum(chance[drawn], 1)
