"""Run a forest's program in NumPy, for jobs too small to wait for the compiler.

The results equal those of `compiled` to the last bit.
"""

from bisect import bisect_left
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.trees.scoring.program import Program


def run(X: NDArray, leaves: NDArray, sums: NDArray, *arrays: NDArray) -> None:
    """Add each member's score to `sums`, and note each row's `leaves`. Either may have no rows."""
    program = Program(*arrays)
    planes = np.empty((program.plane_start[-1], len(X)), np.uint8)
    for j, column in enumerate(X.T[program.features]):
        edges = program.edges[program.edge_start[j] : program.edge_start[j + 1]]
        first, last = program.plane_start[j : j + 2]
        tables = program.tables[program.table_start[first] : program.table_start[last]]
        tables = tables.reshape(last - first, -1)
        bins = np.searchsorted(edges, column) if len(edges) else column.clip(0, tables.shape[1] - 2)
        planes[first:last] = tables.take(
            np.where(np.isnan(column), -1, bins).astype(np.intp), axis=1
        )

    leaf = np.zeros((len(program.values), len(X)), np.uint8)
    passed = planes[program.tests[:, 0]] & program.tests[:, 1:2].astype(np.uint8)
    passed = passed > program.tests[:, 2:].astype(np.uint8)
    order = np.argsort(-program.n_splits, kind="stable")  # the trees that go on come first
    for split in range(program.n_splits.max()):
        going = order[: np.count_nonzero(program.n_splits > split)]
        (source, test), now = program.splits[going, split].T, leaf[: len(going)]
        moves = passed[test] & (now == source.astype(np.uint8)[:, None])
        np.maximum(now, moves.view(np.uint8) * np.uint8(split + 1), out=now)
    leaf = leaf[np.argsort(order)]

    for member, total in enumerate(sums):
        for tree in range(*program.tree_start[member : member + 2]):
            total += program.values[tree].take(leaf[tree])
    if leaves.size:
        leaves[:] = leaf


def tally(leaves: NDArray, amounts: NDArray, totals: NDArray) -> None:
    """Sum the rows' amounts by leaf, into `totals`, which starts at zero."""
    for leaf, total in zip(leaves, totals, strict=True):
        total += np.bincount(leaf, amounts, len(total))


class Walker:
    """Walks a few rows down the trees in plain Python.

    NumPy gives up the GIL in each step, and would wait to get it back from the compiler's thread.
    """

    def __init__(self, program: Program) -> None:
        self.edges = [program.edges[a:b] for a, b in pairwise(program.edge_start.tolist())]
        self.planes = list(pairwise(program.plane_start.tolist()))
        self.tables, self.table_start = program.tables.tobytes(), program.table_start.tolist()
        self.width = program.values.shape[1]
        self.splits, self.children, self.values = (
            array.ravel().data for array in (program.splits, program.children, program.values)
        )
        self.tests, self.n_splits = program.tests.tolist(), program.n_splits.tolist()

    def __call__(self, X: NDArray, sums: NDArray, features: NDArray, tree_start: NDArray) -> None:
        """Put each member's score in `sums`."""
        splits, tests, children, columns = self.splits, self.tests, self.children, features.tolist()
        for i, row in enumerate(X.tolist()):
            planes = []
            for j, edges, (first, last) in zip(columns, self.edges, self.planes, strict=True):
                for_gaps = self.table_start[first + 1] - self.table_start[first] - 1
                if row[j] != row[j]:
                    found = for_gaps
                elif len(edges):
                    found = bisect_left(edges, row[j])
                else:
                    found = int(min(max(row[j], 0), for_gaps - 1))
                planes += [self.tables[start + found] for start in self.table_start[first:last]]
            for member, trees in enumerate(pairwise(tree_start.tolist())):
                total = 0.0
                for tree in range(*trees):
                    node, start = 0 if self.n_splits[tree] else -1, tree * self.width
                    while node >= 0:
                        at = start + node
                        plane, mask, limit = tests[splits[2 * at + 1]]
                        node = children[2 * at + (planes[plane] & mask > limit)]
                    total += self.values[start + ~node]
                sums[member, i] = total
