"""The compact record of a plan that a fitted model keeps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(eq=False)
class Membership:
    """Which rows each member trained on, in little more than a byte a row."""

    subset: NDArray  # each majority row's member; other rows hold the number of members
    shared_bits: NDArray  # packed: the events and hard rows
    shared_folds: NDArray  # the fold of each of those
    n_folds: int
    subset_offsets: NDArray  # the King-Zeng offset of all events with each subset

    def subsets(self) -> list[NDArray]:
        """Return each member's own majority rows."""
        return rows_by_subset(self.subset, len(self.subset_offsets))

    def training_rows(self) -> list[NDArray]:
        """Return all the rows that each member trained on."""
        shared = np.flatnonzero(np.unpackbits(self.shared_bits, count=len(self.subset)))
        return [
            merge_rows(own, shared[~is_held_out(self.shared_folds, member, self.n_folds)])
            for member, own in enumerate(self.subsets())
        ]


def is_held_out(fold: NDArray, member: int, n_folds: int) -> NDArray:
    """Return which of the rows with these folds the member leaves out."""
    return fold == member % n_folds if n_folds else np.zeros(len(fold), bool)


def rows_by_subset(subset: NDArray, n_members: int) -> list[NDArray]:
    """Return the positions that hold each member's number."""
    order = np.argsort(subset, kind="stable")
    return np.split(order, np.searchsorted(subset[order], np.arange(1, n_members + 1)))[:n_members]


def merge_rows(first: NDArray, second: NDArray) -> NDArray:
    """Return the union of two sorted arrays of row numbers."""
    rows = np.sort(np.concatenate([first, second]), kind="stable")
    return rows[np.diff(rows, prepend=-1) > 0]
