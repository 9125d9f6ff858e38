"""Split rows at random, by class and with groups kept whole."""

import numpy as np
from numpy.typing import NDArray

from rarebag._data.target import Target

_LONGEST_DECK = 100_003  # rows this far apart are unrelated, so one shuffle serves again


def most_folds(target: Target) -> int:
    """Return how many folds can each be given events, leaving both classes outside each."""
    if target.groups is None:
        return target.n_events
    with_events, with_majority = (
        np.count_nonzero(np.bincount(target.groups[rows]))
        for rows in (target.events, target.majority)
    )
    return int(min(with_events, with_majority))


def deal_folds(target: Target, n_folds: int, rng: np.random.Generator) -> NDArray:
    """Return each row's fold. Folds get equal shares of each class, and groups whole."""
    fold = np.zeros(len(target.y), np.min_scalar_type(n_folds))
    if not n_folds:
        return fold
    if target.groups is None:
        fold[target.events] = deck(n_folds, target.n_events, fold.dtype, rng)
        fold[target.majority] = deck(n_folds, target.n_majority, fold.dtype, rng)
        return fold
    present = target.events | target.majority
    group = target.groups[present]
    first = np.full(int(group.max()) + 1, len(group))
    np.minimum.at(first, group, np.arange(len(group)))
    events = np.bincount(group, target.events[present])
    others = np.bincount(group) - events
    # In order of first appearance, so that rows of weight zero change nothing.
    order = rng.permutation(group[np.sort(first[first < len(group)])])
    # Groups of events alone come first and those without events last, so that each class is in
    # a run of consecutive groups, which goes round all the folds.
    order = order[np.lexsort((-events[order], others[order] > 0))]
    group_fold = np.empty(len(first), fold.dtype)
    group_fold[order] = np.arange(len(order)) % n_folds
    fold[present] = group_fold[group]
    return fold


def hold_out(target: Target, one_in: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Return the rows to train on, and about one in so many to hold out. Both have each class."""
    if (most := most_folds(target)) < 2:
        noun = "sample" if target.groups is None else "group"
        raise ValueError(
            f"Holding rows out needs each class in at least 2 {noun}s, but one class is in "
            f"{most} {noun}(s). Add data"
            + ("." if target.groups is None else ", or use finer groups.")
        )
    n_folds = min(one_in, most)
    held, present = deal_folds(target, n_folds, rng) == n_folds - 1, target.events | target.majority
    return np.flatnonzero(present & ~held), np.flatnonzero(present & held)


def deck(n_kinds: int, size: int, dtype: np.dtype, rng: np.random.Generator | None) -> NDArray:
    """Return the kinds in equal numbers: shuffled, or without `rng` in turn."""
    length = min(size, n_kinds * -(-_LONGEST_DECK // n_kinds))
    cards = np.tile(np.arange(n_kinds, dtype=dtype), length // n_kinds + 1)[:length]
    if rng is None:
        return np.resize(cards, size)
    whole, rest = divmod(size, max(length, 1))
    last = rng.permutation(cards[:rest])
    return np.concatenate([np.tile(rng.permutation(cards), whole), last])


def deal_folds_by_class(
    codes: NDArray, target: Target, n_folds: int, rng: np.random.Generator
) -> NDArray:
    """Like `deal_folds`, for rows of several classes. Groups go with their rarest class."""
    rows = np.flatnonzero(target.events | target.majority)
    unit = np.arange(len(rows)) if target.groups is None else target.groups[rows]
    rarest = np.full(int(unit.max()) + 1, len(codes))
    np.minimum.at(rarest, unit, np.bincount(codes[rows])[codes[rows]] + codes[rows])
    order = rng.permutation(len(rarest))
    unit_fold, fold = np.empty(len(rarest), np.uint8), np.zeros(len(codes), np.uint8)
    unit_fold[order[np.argsort(rarest[order], kind="stable")]] = deck(
        n_folds, len(order), fold.dtype, None
    )
    fold[rows] = unit_fold[unit]
    return fold
