"""Decision trees as flat arrays: the one form that scoring, explaining and exporting read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The bits of a split's kind, which is LightGBM's `decision_type`.
CATEGORICAL, DEFAULT_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8
ZERO = float(np.float32(1e-35))  # LightGBM takes anything this small for zero


def starts_of(lengths: ArrayLike) -> NDArray:
    """Return where each of these runs begins, and where the last one ends."""
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


@dataclass(eq=False)
class Trees:
    """Trees whose leaves add up to log-odds. The splits of all trees stand end to end.

    A number goes left if it is at most the threshold, and a category if its bit is set.
    """

    n_splits: NDArray  # by tree
    feature: NDArray
    threshold: NDArray
    kind: NDArray
    gain: NDArray
    children: NDArray  # (splits, 2), numbered within their tree; leaf k is written ~k
    set_sizes: NDArray  # by categorical split: how many of the words are its bits
    words: NDArray
    value: NDArray  # by leaf
    count: NDArray  # the rows in the leaf, by which Shapley values weigh it
    weight: NDArray
    linear: list[str] = field(default_factory=list)  # by tree: LightGBM's lines for linear leaves

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return the trees of all parts, in order."""
        arrays = (np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)[:-1])
        return cls(*arrays, [lines for part in parts for lines in part.linear])  # type: ignore

    def __len__(self) -> int:
        return len(self.n_splits)

    @cached_property
    def split_start(self) -> NDArray:
        """Where each tree's splits begin."""
        return starts_of(self.n_splits)

    @cached_property
    def leaf_start(self) -> NDArray:
        """Where each tree's leaves begin."""
        return starts_of(self.n_splits + 1)

    @cached_property
    def tree_of_split(self) -> NDArray:
        """Each split's tree."""
        return np.repeat(np.arange(len(self)), self.n_splits)

    @cached_property
    def nodes_below(self) -> NDArray:
        """Each split's children, as positions among all splits followed by all leaves."""
        tree = self.tree_of_split[:, None]
        as_leaf = len(self.feature) + self.leaf_start[tree] + ~self.children
        return np.where(self.children < 0, as_leaf, self.split_start[tree] + self.children)

    @cached_property
    def nan_goes_left(self) -> NDArray:
        """By split. Where training saw no missing values, LightGBM reads them as zero."""
        has_default = self.kind & (ZERO_IS_MISSING | NAN_IS_MISSING) > 0
        goes_left = np.where(has_default, self.kind & DEFAULT_LEFT > 0, self.threshold >= 0)
        return goes_left & (self.kind & CATEGORICAL == 0)

    @cached_property
    def set_bounds(self) -> NDArray:
        """By split, where its words begin and end; a numeric split has none."""
        sizes = np.zeros(len(self.kind), np.int64)
        sizes[self.kind & CATEGORICAL > 0] = self.set_sizes
        starts = starts_of(sizes)
        return np.column_stack([starts[:-1], starts[1:]])

    def totals(self, by_leaf: NDArray) -> NDArray:
        """Return the sum below each split, followed by the leaves' own amounts."""
        totals = np.append(np.zeros(len(self.feature), by_leaf.dtype), by_leaf)
        for number in reversed(range(self.n_splits.max())):  # children come after their parent
            splits = self.split_start[:-1][self.n_splits > number] + number
            totals[splits] = totals[self.nodes_below[splits]].sum(axis=1)
        return totals
