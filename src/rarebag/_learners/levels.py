"""How much the event rate differs between the levels of a category column."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Block, Schema
from rarebag._runtime import Data, RowStore

_FEW_GAPS = 20
_CLEAR_RATIO = 1.25


def slots_of(codes: NDArray, n_slots: int) -> NDArray:
    """Return codes as positions, in which a gap comes last, after the unseen values."""
    return np.fmin(codes, n_slots - 1).astype(np.intp)


def weigh_levels(
    schema: Schema, store: RowStore, weight: NDArray | None, n_rows: int
) -> dict[int, NDArray]:
    """Return, for each category column, the whole table's weight in each of its slots."""
    if weight is None or not schema.categories:
        counts = {j: own[:-1] for j, own in schema.counts.items()}
        return {j: np.append(own, [0.0, n_rows - own.sum()]) for j, own in counts.items()}
    sizes = {j: len(levels) + 2 for j, levels in schema.categories.items()}
    parts = store.scan(partial(_weigh_block, sizes), weight)
    return {j: np.sum([part[j] for part in parts], axis=0) for j in sizes}


def _weigh_block(sizes: dict[int, int], block: Block, weight: NDArray) -> dict[int, NDArray]:
    return {j: np.bincount(slots_of(block[:, j], size), weight, size) for j, size in sizes.items()}


def events_by_level(codes: NDArray, weight: NDArray, level_weights: NDArray) -> tuple[NDArray, ...]:
    """Count these events by slot, and return how many each slot would have at an even rate."""
    size = len(level_weights)
    seen = np.bincount(slots_of(codes, size), weight / weight.mean(), size)
    return seen, level_weights * (len(codes) / level_weights.sum())


def relative_variance(seen: NDArray, expected: NDArray) -> float:
    """Return the variance of the levels' true rates over their mean; zero if it is not evident."""
    weight = 1 / (1 + expected)  # so that no one large level decides
    excess = weight @ ((seen - expected) ** 2 - seen)
    noise = np.sqrt(2 * weight**2 @ expected**2)
    return float(excess / (weight @ expected**2)) if excess > 3 * noise else 0.0


def telling_gaps(schema: Schema, sample: Data, event: bool, any_gap: bool) -> list[int]:
    """Return the category columns whose gaps, unlike an unseen value, say something of the risk."""
    found, is_event = [], sample.y == event
    for j in schema.categories:
        gap = np.isnan(sample.X[:, j])
        if schema.counts[j][-1] or not gap.any():  # one-off identifiers are gaps, and so new ones
            continue
        seen, expected = (
            np.count_nonzero(is_event) * np.average(gap[side], weights=sample.weight[side])
            for side in (is_event, slice(None))
        )
        is_sure = abs(np.sqrt(seen) - np.sqrt(expected)) > 1.5  # three standard errors
        if any_gap or (is_sure and max(seen, expected) > _CLEAR_RATIO * min(seen, expected)):
            found.append(j)
    return found


def has_learned_gaps(gap: NDArray, is_event: NDArray) -> NDArray:
    """Tell, by column, whether a sample has enough gaps for members to know what they mean."""
    return (gap.sum(axis=0) >= _FEW_GAPS) | (gap[is_event].sum(axis=0) >= 3)
