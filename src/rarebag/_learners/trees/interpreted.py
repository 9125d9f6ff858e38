"""Run a forest's program in NumPy, for jobs too small to wait for the compiler.

The results equal those of `compiled` to the last bit.
"""

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.trees.program import Program


def run(X: NDArray, leaves: NDArray, sums: NDArray, *arrays: NDArray) -> None:
    """Add each member's score to `sums`, and note each row's leaves unless `leaves` is empty."""
    program = Program(*arrays)
    planes = np.empty((program.plane_start[-1], len(X)), np.uint8)
    for j, column in enumerate(X.T[program.features]):
        edges = program.edges[program.edge_start[j] : program.edge_start[j + 1]]
        bins = np.searchsorted(edges, column)
        bins[np.isnan(column)] = len(edges) + 1
        first, last = program.plane_start[j : j + 2]
        tables = program.tables[program.table_start[first] : program.table_start[last]]
        planes[first:last] = tables.reshape(last - first, -1).take(bins, axis=1)

    leaf = np.zeros((len(program.values), len(X)), np.uint8)
    for split in range(program.n_splits.max()):
        source, mask, limit = program.tests[:, split].T[..., None]
        moves = (planes[program.planes[:, split]] & mask > limit) & (leaf == source)
        np.maximum(leaf, moves.view(np.uint8) * np.uint8(split + 1), out=leaf)

    for member, total in enumerate(sums):
        for tree in range(*program.tree_start[member : member + 2]):
            total += program.values[tree].take(leaf[tree])
    if leaves.size:
        leaves[:] = leaf


def tally(leaves: NDArray, amounts: NDArray, totals: NDArray) -> None:
    """Sum the rows' amounts by leaf, into `totals`, which starts at zero."""
    for leaf, total in zip(leaves, totals, strict=True):
        total += np.bincount(leaf, amounts, len(total))
