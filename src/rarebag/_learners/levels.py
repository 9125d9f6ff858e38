"""How much the event rate differs between the levels of a category column."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Block, Schema, Target
from rarebag._plan import Folds
from rarebag._runtime import RowStore, with_columns

_EVIDENT = 3.0  # standard errors
_FEW_MISSING, _FEW_MISSING_EVENTS = 20, 3


def slots_of(codes: NDArray, n_slots: int) -> NDArray:
    """Return codes as positions: the levels, then unseen values, then missing ones."""
    return np.fmin(codes, n_slots - 1).astype(np.intp)


@dataclass(frozen=True, eq=False)
class LevelCounts:
    """By fold and slot: the events, and how many there would be at the fold's own rate."""

    observed: NDArray
    expected: NDArray
    independent: NDArray  # as in `Folds`

    def outside(self, held_out: NDArray) -> Self:
        """Return the counts without these folds, nor the ones that depend on them."""
        kept = self.independent[held_out].all(axis=0)[:, None]
        return type(self)(self.observed * kept, self.expected * kept, self.independent)

    def over_pairs(self, values: NDArray) -> NDArray:
        """Return, by slot, the sum of the products of two independent folds' values."""
        elsewhere = self.independent.astype(np.float32) @ values
        return np.einsum("fl,fl->l", elsewhere, values).astype(np.float64)

    def lasting_variance(self) -> float:
        """Return the variance of the levels' rates over their mean; zero if it is not evident.

        Only what independent folds agree on counts. A burst on one card, a campaign of one week
        or a device that fails once says nothing about later rows.
        """
        excess = self.observed - self.expected
        weight = 1 / (1 + self.expected.sum(axis=0))  # so that no one large level decides
        covariance, scale = weight @ self.over_pairs(excess), self.over_pairs(self.expected)
        # Counts vary at least as Poisson's do, and more where events come in bursts.
        noise = np.sqrt(2 * max(weight**2 @ scale, weight**2 @ self.over_pairs(excess**2)))
        return float(covariance / (weight @ scale)) if covariance > _EVIDENT * noise else 0.0


def count_levels(
    schema: Schema, store: RowStore, target: Target, folds: Folds
) -> dict[int, LevelCounts]:
    """Return the whole table's counts for each category column, in events of mean weight."""
    if not schema.categories:
        return {}
    shapes = [(len(folds), len(levels) + 2) for levels in schema.categories.values()]
    vectors = [folds.of_row, target.events, *([] if target.weight is None else [target.weight])]
    narrow = with_columns(store, list(schema.categories))
    parts = narrow.scan(partial(_count_block, shapes), *vectors)
    unit, found = target.total_weight(target.events) / target.n_events, {}
    for i, (j, shape) in enumerate(zip(schema.categories, shapes, strict=True)):
        cells, weights = map(np.concatenate, zip(*(part[i] for part in parts), strict=True))
        totals = np.bincount(cells, weights, 2 * shape[0] * shape[1]).reshape(2, *shape) / unit
        observed, rows = totals[1], totals.sum(axis=0)
        rates = observed.sum(axis=1) / rows.sum(axis=1).clip(1e-300)
        found[j] = LevelCounts(
            observed.astype(np.float32),
            (rows * rates[:, None]).astype(np.float32),
            folds.independent,
        )
    return found


def _count_block(
    shapes: list, block: Block, fold: NDArray, is_event: NDArray, weight: NDArray | None = None
) -> list[tuple[NDArray, NDArray]]:
    """Return, by column, cells of (class, fold, slot) and their weights."""
    found, layer = [], fold + is_event * np.intp(shapes[0][0])
    for codes, (n_folds, n_slots) in zip(block.T, shapes, strict=True):
        cells = layer * n_slots + slots_of(codes, n_slots)
        if n_folds * n_slots > len(cells):  # a table of all cells would be longer than the block
            found.append((cells, np.ones(len(cells)) if weight is None else weight))
        else:
            totals = np.bincount(cells, weight)
            found.append((np.arange(len(totals)), totals))
    return found


def has_learned_missing(missing: NDArray, is_event: NDArray) -> NDArray:
    """Tell, by column, whether a sample has enough missing values for members to learn from."""
    in_events = missing[is_event].sum(axis=0)
    return (missing.sum(axis=0) >= _FEW_MISSING) | (in_events >= _FEW_MISSING_EVENTS)
