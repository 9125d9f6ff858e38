"""Deal rows at random into folds and subsets."""

import numpy as np
from numpy.typing import NDArray

from rarebag._plan.target import Target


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
    fold = np.zeros(len(target.y), np.uint8)
    if not n_folds:
        return fold
    if target.groups is None:
        fold[target.events] = _deck(n_folds, target.n_events, fold.dtype, rng)
        fold[target.majority] = _deck(n_folds, target.n_majority, fold.dtype, rng)
        return fold
    present = target.events | target.majority
    # Numbered by first appearance, so that rows of weight zero change nothing.
    _, first, group = np.unique(target.groups[present], return_index=True, return_inverse=True)
    events = np.bincount(group, target.events[present])
    others = np.bincount(group) - events
    order = np.argsort(first)[rng.permutation(len(first))]
    # Groups of events alone come first and those without events last, so that each class is in
    # a run of consecutive groups, which goes round all the folds.
    order = order[np.lexsort((-events[order], others[order] > 0))]
    group_fold = np.empty(len(order), np.uint8)
    group_fold[order] = np.arange(len(order)) % n_folds
    fold[present] = group_fold[group]
    return fold


def deal_subsets(
    target: Target, n_members: int, fold: NDArray, n_folds: int, rng: np.random.Generator
) -> NDArray:
    """Return each majority row's member, and `n_members` for other rows.

    Member k holds out fold ``k % n_folds``, so it is dealt no rows from there.
    """
    subset = np.full(len(fold), n_members, np.min_scalar_type(n_members))
    if not n_folds or n_members == 1:
        subset[target.majority] = _deck(n_members, target.n_majority, subset.dtype, rng)
        return subset
    members = np.arange(n_members, dtype=subset.dtype)
    sizes = np.zeros(n_members, np.int64)
    for f in range(n_folds):
        rows = np.flatnonzero(target.majority & (fold == f))
        takers = members[members % n_folds != f]
        takers = takers[np.argsort(sizes[takers], kind="stable")]
        # Without groups a fold is already a random draw, and dealing it in turn is enough.
        turns = _deck(len(takers), len(rows), subset.dtype, None if target.groups is None else rng)
        subset[rows] = takers[turns]
        sizes[takers] += (len(rows) + np.arange(len(takers))[::-1]) // len(takers)
    if not sizes.all():
        raise ValueError(
            f"There are too few majority rows for {n_members} members that also hold rows out. "
            "Ask for fewer members, or pass X_val."
        )
    return subset


def _deck(n_kinds: int, size: int, dtype: np.dtype, rng: np.random.Generator | None) -> NDArray:
    deck = np.tile(np.arange(n_kinds, dtype=dtype), size // n_kinds + 1)[:size]
    if rng is not None:
        rng.shuffle(deck)
    return deck
