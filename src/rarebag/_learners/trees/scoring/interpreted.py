"""Run a forest's program in NumPy, for jobs too small to pay for loading Numba.

The results equal those of `compiled` to the last bit.
"""

from bisect import bisect_left
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.trees.scoring.program import Program, Terms
from rarebag._learners.trees.trees import starts_of


def run(
    X: NDArray, columns: NDArray, program: Program, terms: Terms, sums: NDArray, leaves: NDArray
) -> None:
    """Add each term to `sums`, and note each row's `leaves`. Either may have no rows."""
    order = np.argsort(-program.n_splits, kind="stable")
    leaf = _find_leaves(program, order, _passed(X, columns, program), len(X))
    place = np.argsort(order)
    for total, (start, stop) in zip(sums, pairwise(terms.starts.tolist()), strict=True):
        for tree in range(start, stop):
            total += program.values[tree].take(leaf[place[tree]], mode="wrap")
    if leaves.size:
        leaves[:] = leaf[place]


def _passed(X: NDArray, columns: NDArray, program: Program) -> NDArray:
    """Return for each test the set of rows that go right, with one bit a row."""
    passed = np.empty((len(program.tests), (len(X) + 7) // 8), np.uint8)
    plane_of_test, masks, limits = program.tests.T
    test_start = np.searchsorted(plane_of_test, np.arange(program.plane_start[-1] + 1)).tolist()
    table_start, edge_start = program.table_start.tolist(), program.edge_start.tolist()
    all_edges = _rounded_down(program.edges, X.dtype)
    for j, (first, last) in enumerate(pairwise(program.plane_start.tolist())):
        column = np.ascontiguousarray(X[:, columns[j]])
        edges, is_missing = all_edges[edge_start[j] : edge_start[j + 1]], np.isnan(column)
        if program.lowest[first] < 0:
            bins = _find_bins(column, edges, table_start[first + 1] - table_start[first])
            bins[is_missing] = -1
        for plane in range(first, last):
            table = program.tables[table_start[plane] : table_start[plane + 1]]
            own = slice(test_start[plane], test_start[plane + 1])
            if (lowest := program.lowest[plane]) >= 0:  # comparing is quicker than finding bins
                passed[own] = np.packbits(column > edges[lowest + limits[own], None], axis=1)
                if table[-1]:
                    passed[own] |= np.packbits(is_missing)
            else:
                masked = table.take(bins) & masks[own, None].astype(np.uint8)
                passed[own] = np.packbits(masked > limits[own, None].astype(np.uint8), axis=1)
    return passed


def _rounded_down(edges: NDArray, dtype: np.dtype) -> NDArray:
    """Return edges of this type that divide its values in the same way."""
    with np.errstate(over="ignore"):
        near = edges.astype(dtype)
        return np.where(near > edges, np.nextafter(near, dtype.type(-np.inf)), near)


def _find_bins(column: NDArray, edges: NDArray, n_bins: int) -> NDArray:
    """Count the edges below each value. A missing value gets any bin."""
    if len(edges):
        return np.searchsorted(edges, column)
    return np.fmin(np.fmax(column, 0), n_bins - 2).astype(np.intp)  # the values are codes


def _find_leaves(program: Program, order: NDArray, passed: NDArray, n_rows: int) -> NDArray:
    """Return each row's leaf in the trees of `order`, which has the largest first."""
    # Leaf k exists in the first n_trees[k] trees, and their sets of rows in it stand together.
    n_trees = np.cumsum(np.bincount(program.n_splits)[::-1])[::-1]
    starts, trees = starts_of(n_trees), np.arange(len(order))
    sets = np.empty((starts[-1], passed.shape[1]), np.uint8)
    sets[: len(order)] = 255
    for k in range(1, len(n_trees)):
        source, test = program.splits[order[: n_trees[k]], k - 1].T
        divided = starts[source] + trees[: n_trees[k]]
        rows = sets[divided]
        moved = np.bitwise_and(rows, passed[test], out=sets[starts[k] : starts[k + 1]])
        sets[divided] = rows ^ moved
    leaf = np.zeros((len(order), n_rows), np.uint8)
    for digit in reversed(range((len(n_trees) - 1).bit_length())):
        has_digit = np.zeros((n_trees[1 << digit], passed.shape[1]), np.uint8)
        for k in range(1 << digit, len(n_trees)):
            if k >> digit & 1:
                has_digit[: n_trees[k]] |= sets[starts[k] : starts[k + 1]]
        so_far = leaf[: len(has_digit)]
        so_far += so_far
        so_far += np.unpackbits(has_digit, axis=1, count=n_rows)
    return leaf


def tally(leaves: NDArray, amounts: NDArray, totals: NDArray) -> None:
    """Sum the rows' amounts by leaf, into `totals`, which starts at zero."""
    for leaf, total in zip(leaves, totals, strict=True):
        total += np.bincount(leaf, amounts, len(total))


class Walker:
    """Walks a few rows down the trees in plain Python.

    NumPy gives up the GIL in each step, and would wait to get it back from the loader's thread.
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

    def __call__(self, X: NDArray, columns: NDArray, terms: Terms, sums: NDArray) -> None:
        """Put each term in `sums`."""
        splits, tests, children, places = self.splits, self.tests, self.children, columns.tolist()
        for i, row in enumerate(X.tolist()):
            planes = []
            for j, edges, (first, last) in zip(places, self.edges, self.planes, strict=True):
                for_missing = self.table_start[first + 1] - self.table_start[first] - 1
                if row[j] != row[j]:
                    found = for_missing
                elif len(edges):
                    found = bisect_left(edges, row[j])
                else:
                    found = int(min(max(row[j], 0), for_missing - 1))
                planes += [self.tables[start + found] for start in self.table_start[first:last]]
            for term, trees in enumerate(pairwise(terms.starts.tolist())):
                total = 0
                for tree in range(*trees):
                    node, start = 0 if self.n_splits[tree] else -1, tree * self.width
                    while node >= 0:
                        at = start + node
                        plane, mask, limit = tests[splits[2 * at + 1]]
                        node = children[2 * at + (planes[plane] & mask > limit)]
                    total += self.values[start + ~node]
                sums[term, i] = total
