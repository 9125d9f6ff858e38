"""Run a forest's program in machine code. Importing this module compiles it, or loads it."""

from collections.abc import Callable

import numba
import numpy as np
from numba import float64, int16, int64, uint8, uint32, uint64, void
from numpy.typing import NDArray

_BLOCK = 1024  # rows whose planes stay in the processor's cache
_FEW_ROWS = 8  # these are quicker walked down each tree, one by one


def _kernel(*arguments: numba.types.Type) -> Callable:
    def build(function: Callable) -> Callable:
        try:
            return numba.njit(void(*arguments), nogil=True, cache=True)(function)
        except RuntimeError:  # no folder for the cache is writable
            return numba.njit(void(*arguments), nogil=True)(function)

    return build


_INDEX = int64[::1]


# Indices are unsigned so that Numba adds no test for negative ones, which stops vectorising.
@_kernel(
    numba.types.Array(float64, 2, "A", readonly=True),
    *(uint8[:, ::1], float64[:, ::1], _INDEX, float64[::1], _INDEX, uint8[::1], _INDEX, _INDEX),
    *(uint32[:, ::1], uint8[:, :, ::1], int16[:, :, ::1], _INDEX, float64[:, ::1], _INDEX),
)
def run(
    X: NDArray,
    leaves: NDArray,
    sums: NDArray,
    features: NDArray,
    edges: NDArray,
    edge_start: NDArray,
    tables: NDArray,
    table_start: NDArray,
    plane_start: NDArray,
    split_planes: NDArray,
    tests: NDArray,
    children: NDArray,
    n_splits: NDArray,
    values: NDArray,
    tree_start: NDArray,
) -> None:
    """Add each member's score to `sums`, and note each row's leaves unless `leaves` is empty."""
    width = min(_BLOCK, X.shape[0])
    planes = np.empty((plane_start[-1], width), np.uint8)
    leaf, bins = np.empty(width, np.uint8), np.empty(width, np.uint64)
    column = np.empty(width, np.float64)
    for first in range(0, X.shape[0], _BLOCK):
        start, n = uint64(first), uint64(min(_BLOCK, X.shape[0] - first))
        for j in range(len(features)):
            low, n_edges = uint64(edge_start[j]), uint64(edge_start[j + 1] - edge_start[j])
            for i in range(n):
                column[i], bins[i] = X[start + i, j], low
            # A binary search without branches, one level at a time for all rows.
            span = n_edges
            while span > uint64(1):
                half = span >> uint64(1)
                for i in range(n):
                    bins[i] += half * uint64(edges[bins[i] + half] < column[i])
                span -= half
            for i in range(n):
                found = bins[i] + uint64(edges[bins[i]] < column[i]) - low
                bins[i] = found if column[i] == column[i] else n_edges + uint64(1)
            for plane in range(uint64(plane_start[j]), uint64(plane_start[j + 1])):
                table = uint64(table_start[plane])
                for i in range(n):
                    planes[plane, i] = tables[table + bins[i]]

        for member in range(uint64(len(sums))):
            for tree in range(uint64(tree_start[member]), uint64(tree_start[member + uint64(1)])):
                if n <= _FEW_ROWS and n_splits[tree]:
                    for i in range(n):
                        node = 0
                        while node >= 0:
                            at = uint64(node)
                            byte = planes[split_planes[tree, at], i] & tests[tree, at, 1]
                            node = children[tree, at, uint64(byte > tests[tree, at, 2])]
                        leaf[i] = ~node
                else:
                    for i in range(n):
                        leaf[i] = 0
                    for split in range(uint64(n_splits[tree])):
                        source, mask = tests[tree, split, 0], tests[tree, split, 1]
                        limit, target = tests[tree, split, 2], uint8(split + uint64(1))
                        tested = split_planes[tree, split]
                        for i in range(n):
                            moves = (leaf[i] == source) & (uint8(planes[tested, i] & mask) > limit)
                            leaf[i] = max(leaf[i], target if moves else uint8(0))
                for i in range(n):
                    sums[member, start + i] += values[tree, leaf[i]]
                if leaves.size:
                    for i in range(n):
                        leaves[tree, start + i] = leaf[i]


@_kernel(uint8[:, ::1], float64[::1], float64[:, ::1])
def tally(leaves: NDArray, amounts: NDArray, totals: NDArray) -> None:
    """Sum the rows' amounts by leaf, into `totals`, which starts at zero."""
    # Most rows share a leaf, so additions within one tree would wait for each other.
    for first in range(0, len(leaves), 8):
        trees = range(uint64(first), uint64(min(first + 8, len(leaves))))
        for i in range(uint64(len(amounts))):
            for tree in trees:
                totals[tree, leaves[tree, i]] += amounts[i]
