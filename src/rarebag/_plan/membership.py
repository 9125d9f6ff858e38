"""The compact record of a plan that a fitted estimator keeps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(eq=False)
class Membership:
    """Which rows each member trained on, in little more than a byte a row."""

    subset: NDArray  # each majority row's member; other rows hold the number of members
    shared_bits: NDArray  # packed: the events and hard rows
    shared_folds: NDArray  # the fold of each of those
    holds_out: NDArray  # (members, folds)
    origin: NDArray | None = None  # where counts were taken apart, the row behind each piece
    drawn: NDArray | None = None  # the rows that members trained on, where they were sampled

    def subsets(self) -> list[NDArray]:
        """Return each member's own majority rows."""
        return list(map(self._in_table, self._subsets()))

    def training_rows(self) -> list[NDArray]:
        """Return all the rows that each member trained on."""
        shared = np.flatnonzero(np.unpackbits(self.shared_bits, count=len(self.subset)))
        subsets = self._subsets()
        if self.drawn is not None:
            subsets = [own[np.isin(own, self.drawn)] for own in subsets]
        return [
            self._in_table(merge_rows(own, shared[~self.holds_out[k, self.shared_folds]]))
            for k, own in enumerate(subsets)
        ]

    def _subsets(self) -> list[NDArray]:
        return rows_by_subset(self.subset, len(self.holds_out))

    def _in_table(self, rows: NDArray) -> NDArray:
        return rows if self.origin is None else np.unique(self.origin[rows])


def rows_by_subset(subset: NDArray, n_members: int) -> list[NDArray]:
    """Return the positions that hold each member's number."""
    order = np.argsort(subset, kind="stable")
    return np.split(order, np.searchsorted(subset[order], np.arange(1, n_members + 1)))[:n_members]


def merge_rows(first: NDArray, second: NDArray) -> NDArray:
    """Return the union of two sorted arrays of row numbers."""
    rows = np.sort(np.concatenate([first, second]), kind="stable")
    return rows[np.diff(rows, prepend=-1) > 0]
