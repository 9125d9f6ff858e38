"""Deal rows at random into subsets."""

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Target
from rarebag._data.splitting import deck


def deal_subsets(
    target: Target, fold: NDArray, holds_out: NDArray, rng: np.random.Generator
) -> NDArray:
    """Return each majority row's member, and the number of members for other rows.

    A member is dealt no rows from a fold that it holds out.
    """
    n_members, n_folds = holds_out.shape
    subset = np.full(len(fold), n_members, np.min_scalar_type(n_members))
    if n_folds == 1 or n_members == 1:
        subset[target.majority] = deck(n_members, target.n_majority, subset.dtype, rng)
        return subset
    members = np.arange(n_members, dtype=subset.dtype)
    sizes = np.zeros(n_members, np.int64)
    fold = np.where(target.majority, fold, fold.dtype.type(n_folds))
    for f in range(n_folds):
        rows = np.flatnonzero(fold == f)
        takers = members[~holds_out[:, f]]
        takers = takers[np.argsort(sizes[takers], kind="stable")]
        # Without groups a fold is already a random draw, and dealing it in turn is enough.
        turns = deck(len(takers), len(rows), subset.dtype, None if target.groups is None else rng)
        subset[rows] = takers[turns]
        sizes[takers] += (len(rows) + np.arange(len(takers))[::-1]) // len(takers)
    if not sizes.all():
        raise ValueError(
            f"There are too few majority rows for {n_members} members that also hold rows out. "
            "Ask for fewer members, or pass X_val."
        )
    return subset
