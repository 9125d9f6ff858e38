"""Run a forest's program in machine code. Importing this module compiles it, or loads it.

Indices are unsigned so that Numba adds no test for negative ones, which stops vectorising.
"""

# Numba's stubs take a cast such as uint64(i) for a signature.
# mypy: disable-error-code="call-overload"

from collections.abc import Callable

import numba
import numpy as np
from numba import float64, int16, int64, uint8, uint32, uint64, void
from numpy.typing import NDArray

_BLOCK = 1024  # rows whose planes stay in the processor's cache
_FEW_ROWS = 8  # these are quicker walked down each tree, one by one
_INDEX = int64[::1]


def kernel(*arguments: numba.types.Type) -> Callable:
    """Compile a function that returns nothing, and keep the code on disk if possible."""

    def build(function: Callable) -> Callable:
        try:
            return numba.njit(void(*arguments), nogil=True, cache=True)(function)
        except RuntimeError:  # no folder for the cache is writable
            return numba.njit(void(*arguments), nogil=True)(function)

    return build


_inlined = numba.njit(inline="always")


@_inlined
def _find_bins(column: NDArray, edges: NDArray, bins: NDArray) -> None:
    """Search one level at a time for all rows, which leaves the compiler no room for branches."""
    n, span = uint64(len(column)), uint64(len(edges))
    for i in range(n):
        bins[i] = 0
    while span > uint64(1):
        half = span >> uint64(1)
        for i in range(n):
            bins[i] += half * uint64(edges[bins[i] + half] < column[i])
        span -= half
    for i in range(n):
        found = bins[i] + uint64(edges[bins[i]] < column[i])
        bins[i] = found if column[i] == column[i] else uint64(len(edges) + 1)


@_inlined
def _sweep(planes: NDArray, tested: NDArray, tests: NDArray, n_splits: int, leaf: NDArray) -> None:
    """Find the rows' leaves in one tree, by applying its splits, two at a time, to all rows."""
    for i in range(uint64(len(leaf))):
        leaf[i] = 0
    for split in range(0, n_splits, 2):
        s, t = uint64(split), uint64(split + 1)
        p, source, mask, limit = tested[s], tests[s, 0], tests[s, 1], tests[s, 2]
        q, source2, mask2, limit2 = tested[t], tests[t, 0], tests[t, 1], tests[t, 2]
        target, target2 = uint8(split + 1), uint8(split + 2)
        for i in range(uint64(len(leaf))):
            moves = (leaf[i] == source) & (uint8(planes[p, i] & mask) > limit)
            now = max(leaf[i], target if moves else uint8(0))
            moves = (now == source2) & (uint8(planes[q, i] & mask2) > limit2)
            leaf[i] = max(now, target2 if moves else uint8(0))


@kernel(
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
    tested: NDArray,
    tests: NDArray,
    children: NDArray,
    n_splits: NDArray,
    values: NDArray,
    tree_start: NDArray,
) -> None:
    """Add each member's score to `sums`, and note each row's leaves unless `leaves` is empty."""
    width = min(_BLOCK, X.shape[0])
    planes, leaf = np.empty((plane_start[-1], width), np.uint8), np.empty((4, width), np.uint8)
    column, bins = np.empty(width, np.float64), np.empty(width, np.uint64)
    for first in range(0, X.shape[0], _BLOCK):
        start, n = uint64(first), uint64(min(_BLOCK, X.shape[0] - first))
        for j in range(len(features)):
            source = uint64(features[j])
            for i in range(n):
                column[i] = X[start + i, source]
            _find_bins(column[:n], edges[edge_start[j] : edge_start[j + 1]], bins)
            for plane in range(uint64(plane_start[j]), uint64(plane_start[j + 1])):
                table = uint64(table_start[plane])
                for i in range(n):
                    planes[plane, i] = tables[table + bins[i]]

        for member in range(uint64(len(sums))):
            end = tree_start[member + uint64(1)]
            for group in range(tree_start[member], end, 4):  # four trees share a pass over the sums
                a, size = uint64(group), uint64(min(4, end - group))
                for k in range(size):
                    tree = a + k
                    if n > _FEW_ROWS or not n_splits[tree]:
                        _sweep(planes, tested[tree], tests[tree], n_splits[tree], leaf[k][:n])
                        continue
                    for i in range(n):
                        node = 0
                        while node >= 0:
                            at = uint64(node)
                            byte = planes[tested[tree, at], i] & tests[tree, at, 1]
                            node = children[tree, at, uint64(byte > tests[tree, at, 2])]
                        leaf[k, i] = ~node
                if size == 4:
                    b, c, d = a + uint64(1), a + uint64(2), a + uint64(3)
                    for i in range(n):
                        total = sums[member, start + i] + values[a, leaf[0, i]]
                        total = total + values[b, leaf[1, i]] + values[c, leaf[2, i]]
                        sums[member, start + i] = total + values[d, leaf[3, i]]
                else:
                    for k in range(size):
                        for i in range(n):
                            sums[member, start + i] += values[a + k, leaf[k, i]]
                if leaves.size:
                    for k in range(size):
                        for i in range(n):
                            leaves[a + k, start + i] = leaf[k, i]


@kernel(uint8[:, ::1], float64[::1], float64[:, ::1])
def tally(leaves: NDArray, amounts: NDArray, totals: NDArray) -> None:
    """Sum the rows' amounts by leaf, into `totals`, which starts at zero."""
    # Most rows share a leaf, so additions within one tree would wait for each other.
    for first in range(0, len(leaves), 8):
        trees = range(uint64(first), uint64(min(first + 8, len(leaves))))
        for i in range(uint64(len(amounts))):
            for tree in trees:
                totals[tree, leaves[tree, i]] += amounts[i]
