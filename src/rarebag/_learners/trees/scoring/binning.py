"""Turn a block's values into planes, in machine code. `compiled` imports this.

Indices are unsigned so that Numba adds no test for negative ones, which stops vectorising.
"""

# Numba's stubs take a cast such as uint64(i) for a signature.
# mypy: disable-error-code="arg-type, call-arg, call-overload, index, return-value"

import numba
import numpy as np
from numba import float64, int64, uint8, uint32, uint64
from numpy.typing import NDArray

from rarebag._learners.trees.scoring.program import CELLS, LEVELS, Program
from rarebag._runtime.compiling import kernel

_FEW_EDGES = 16  # comparing with all of them, many rows at once, is quicker than a search
_TWO_STEPS = 3  # edges in a cell that two comparisons tell apart; few features have more
_CELL_SHIFT = 46  # it leaves a float's exponent and six more bits: 64 cells to each doubling

_inlined = numba.njit(inline="always")


@_inlined
def _cell(value: float, centre: float, scale: float) -> int:
    """Place a value on a grid that widens away from the centre. It never falls as values rise."""
    distance = (value - centre) * scale
    steps = (np.float64(abs(distance) + 1.0).view(np.int64) >> _CELL_SHIFT) - (1023 << 6)
    steps = min(steps & 0x1FFFF, CELLS // 2 - 1)
    return CELLS // 2 + steps if distance >= 0 else CELLS // 2 - 1 - steps


@kernel(float64[::1], int64[::1], float64[:, ::1], uint32[:, ::1], int64[::1])
def index_edges(
    edges: NDArray, edge_start: NDArray, grids: NDArray, firsts: NDArray, spans: NDArray
) -> None:
    """Note, for each feature and cell, the first edge that a search must look at."""
    for j in range(len(spans)):
        own = edges[edge_start[j] : edge_start[j + 1]]
        if len(own) <= _FEW_EDGES:
            continue
        centre, spread = own[len(own) // 2], own[3 * len(own) // 4] - own[len(own) // 4]
        grids[j, 0] = centre if abs(centre) < 1e300 else 0.0
        grids[j, 1] = 8 / spread if 1e-290 < spread < 1e290 else 1.0
        counts = np.zeros(CELLS, np.int64)
        for edge in own:
            counts[_cell(edge, grids[j, 0], grids[j, 1])] += 1
        spans[j], below = max(counts.max(), _TWO_STEPS), 0
        for cell in range(CELLS):
            firsts[j, cell] = min(below, len(own) - spans[j])
            below += counts[cell]


@_inlined
def _halve(column: NDArray, edges: NDArray, span: int, bins: NDArray) -> None:
    """Narrow each row's search from `span` possible bins to one.

    All rows take a step together, which leaves the compiler no room for branches.
    """
    left = uint64(span)
    while left > uint64(1):
        half = left >> uint64(1)
        for i in range(uint64(len(column))):
            bins[i] += half * uint64(edges[uint64(bins[i]) + half - uint64(1)] < column[i])
        left -= half


@numba.njit
def _find_bins(column: NDArray, p: Program, j: int, bins: NDArray) -> None:
    """Count the edges of feature j below each value."""
    n, edges = uint64(len(column)), p.edges[p.edge_start[j] : p.edge_start[j + 1]]
    if len(edges) <= _FEW_EDGES:
        bins[:n] = 0
        for edge in edges:
            for i in range(n):
                bins[i] += edge < column[i]
    elif len(p.spans):
        centre, scale, firsts = p.grids[j, 0], p.grids[j, 1], p.firsts[j]
        for i in range(n):
            bins[i] = _cell(column[i], centre, scale)
        if p.spans[j] == _TWO_STEPS:
            for i in range(n):
                at, value = uint64(firsts[bins[i]]), column[i]
                at += uint64(2) * uint64(edges[at + uint64(1)] < value)
                bins[i] = at + uint64(edges[at] < value)
        else:
            for i in range(n):
                bins[i] = firsts[bins[i]]
            _halve(column, edges, p.spans[j] + 1, bins)
    else:
        bins[:n] = 0
        _halve(column, edges, len(edges) + 1, bins)


@numba.njit
def _copy(values: NDArray, column: NDArray) -> None:
    if values.flags.c_contiguous:  # the compiler then needs no slow gathers
        adjacent = np.ascontiguousarray(values)
        for i in range(uint64(len(values))):
            column[i] = adjacent[i]
    else:
        for i in range(uint64(len(values))):
            column[i] = values[i]


@numba.njit
def fill_planes(X: NDArray, columns: NDArray, p: Program, planes: NDArray) -> None:
    """Write each row's bytes. `columns` has each of the program's features' place in X."""
    n = uint64(len(X))
    column, bins = np.empty(n, np.float64), np.empty(n, np.uint32)
    for j in range(len(columns)):
        _copy(X[:, columns[j]], column)
        first, last = uint64(p.plane_start[j]), uint64(p.plane_start[j + 1])
        n_bins = p.table_start[first + uint64(1)] - p.table_start[first]
        if p.edge_start[j] == p.edge_start[j + 1]:  # the values are codes
            for i in range(n):
                bins[i] = min(max(column[i], 0.0), n_bins - 2.0) if column[i] == column[i] else 0.0
        else:
            _find_bins(column, p, j, bins)
        for plane in range(first, last):
            table, lowest = uint64(p.table_start[plane]), np.int32(p.lowest[plane])
            for_missing = p.tables[table + uint64(n_bins - 1)]
            if lowest >= 0:
                for i in range(n):
                    byte = uint8(min(max(np.int32(np.int32(bins[i]) - lowest), 0), LEVELS))
                    planes[plane, i] = byte if column[i] == column[i] else for_missing
            else:
                for i in range(n):
                    byte = p.tables[table + uint64(bins[i])]
                    planes[plane, i] = byte if column[i] == column[i] else for_missing


@_inlined
def fill_row(row: NDArray, columns: NDArray, p: Program, planes: NDArray) -> None:
    """Write one row's bytes, without the slices of `fill_planes`, which cost more than it does."""
    for j in range(len(columns)):
        value, first = np.float64(row[columns[j]]), p.plane_start[j]
        n_bins, start = p.table_start[first + 1] - p.table_start[first], p.edge_start[j]
        if value != value:
            found = n_bins - 1
        elif start == p.edge_start[j + 1]:  # the values are codes
            found = int(min(max(value, 0.0), n_bins - 2.0))
        else:
            found, left = 0, n_bins - 1
            while left > 1:
                half = left >> 1
                found += half * (p.edges[start + found + half - 1] < value)
                left -= half
        for plane in range(first, p.plane_start[j + 1]):
            planes[plane] = p.tables[p.table_start[plane] + found]
