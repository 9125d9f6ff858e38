"""Run a forest's program in machine code. Importing this module compiles it, or loads it.

Indices are unsigned so that Numba adds no test for negative ones, which stops vectorising.
"""

# Numba's stubs take a cast such as uint64(i) for a signature, and count an intrinsic's context.
# mypy: disable-error-code="arg-type, call-arg, call-overload, index, return-value"

import numba
import numpy as np
from numba import float64, int16, int64, uint8, uint32, uint64
from numpy.typing import NDArray

from rarebag._learners.trees.scoring.program import CELLS, LEVELS, Program
from rarebag._learners.trees.scoring.vectors import (
    ROWS,
    WORDS,
    both,
    either,
    just_one,
    load,
    mark,
    spell_out,
    store,
)
from rarebag._runtime.compiling import kernel

_MOST_SETS = 256  # one for each leaf; the set of all rows follows them
_FEW_ROWS = 6  # these are quicker walked down each tree, one by one
_CELL_SHIFT = 46  # it leaves a float's exponent and six more bits: 64 cells to each doubling
_INDEX = int64[::1]

_inlined = numba.njit(inline="always")


@_inlined
def _cell(value: float, centre: float, scale: float) -> int:
    """Place a value on a grid that widens away from the centre. It never falls as values rise."""
    distance = (value - centre) * scale
    steps = (np.float64(abs(distance) + 1.0).view(np.int64) >> _CELL_SHIFT) - (1023 << 6)
    steps = min(steps & 0x1FFFF, CELLS // 2 - 1)
    return CELLS // 2 + steps if distance >= 0 else CELLS // 2 - 1 - steps


@kernel(float64[::1], _INDEX, float64[:, ::1], uint32[:, ::1], _INDEX)
def index_edges(
    edges: NDArray, edge_start: NDArray, grids: NDArray, firsts: NDArray, spans: NDArray
) -> None:
    """Note, for each feature and cell, the first edge that a search must look at."""
    for j in range(len(spans)):
        own = edges[edge_start[j] : edge_start[j + 1]]
        if len(own) == 0:
            continue
        centre, spread = own[len(own) // 2], own[3 * len(own) // 4] - own[len(own) // 4]
        grids[j, 0] = centre if abs(centre) < 1e300 else 0.0
        grids[j, 1] = 8 / spread if 1e-290 < spread < 1e290 else 1.0
        counts = np.zeros(CELLS, np.int64)
        for edge in own:
            counts[_cell(edge, grids[j, 0], grids[j, 1])] += 1
        spans[j], below = counts.max(), 0
        for cell in range(CELLS):
            firsts[j, cell] = min(below, len(own) - spans[j])
            below += counts[cell]


@numba.njit
def _search(column: NDArray, edges: NDArray, span: int, bins: NDArray) -> None:
    """Search one level at a time for all rows, which leaves the compiler no room for branches."""
    n, left = uint64(len(column)), uint64(span)
    while left > uint64(1):
        half = left >> uint64(1)
        for i in range(n):
            bins[i] += half * uint64(edges[uint64(bins[i]) + half - uint64(1)] < column[i])
        left -= half
    for i in range(n):
        bins[i] += uint64(edges[uint64(bins[i])] < column[i])


@_inlined
def _fill_planes(X: NDArray, p: Program, planes: NDArray, column: NDArray, bins: NDArray) -> None:
    n = uint64(len(X))
    for j in range(uint64(len(p.features))):
        source, edges = (
            uint64(p.features[j]),
            p.edges[p.edge_start[j] : p.edge_start[j + uint64(1)]],
        )
        for i in range(n):
            column[i] = X[i, source]
        first, last = uint64(p.plane_start[j]), uint64(p.plane_start[j + uint64(1)])
        n_bins = p.table_start[first + uint64(1)] - p.table_start[first]
        if len(edges) == 0:  # the values are codes
            for i in range(n):
                bins[i] = min(max(column[i], 0.0), n_bins - 2.0) if column[i] == column[i] else 0.0
        elif len(edges) <= 8 and n > _FEW_ROWS:
            for i in range(n):
                bins[i] = 0
            for edge in edges:
                for i in range(n):
                    bins[i] += edge < column[i]
        elif len(p.spans) and n > _FEW_ROWS:
            centre, scale = p.grids[j, 0], p.grids[j, 1]
            for i in range(n):
                bins[i] = _cell(column[i], centre, scale)
            for i in range(n):
                bins[i] = p.firsts[j, uint64(bins[i])]
            _search(column[:n], edges, p.spans[j], bins)
        else:
            for i in range(n):
                bins[i] = 0
            _search(column[:n], edges, len(edges), bins)
        for plane in range(first, last):
            table, lowest = uint64(p.table_start[plane]), np.int32(p.lowest[plane])
            for_gaps = p.tables[table + uint64(n_bins - 1)]
            if lowest >= 0:
                for i in range(n):
                    byte = uint8(min(max(np.int32(np.int32(bins[i]) - lowest), 0), LEVELS))
                    planes[plane, i] = byte if column[i] == column[i] else for_gaps
            else:
                for i in range(n):
                    byte = p.tables[table + uint64(bins[i])]
                    planes[plane, i] = byte if column[i] == column[i] else for_gaps


@_inlined
def _walk(planes: NDArray, i: int, p: Program, tree: int) -> int:
    node = 0 if p.n_splits[tree] else -1
    while node >= 0:
        at = uint64(node)
        test = uint64(p.splits[tree, at, 1])
        byte = planes[p.tests[test, 0], i] & p.tests[test, 1]
        node = p.children[tree, at, uint64(byte > p.tests[test, 2])]
    return ~node


@numba.njit(forceinline=True)
def _sweep(
    passed: NDArray, p: Program, tree: int, sets: NDArray, digits: NDArray, n_digits: int
) -> int:
    """Split a block's rows among a tree's leaves, and return how many digits are then in use.

    The next rows of `digits` become the sets of rows whose leaf's number has each bit.
    """
    store(sets, 0, load(sets, _MOST_SETS))
    for split in range(uint64(p.n_splits[tree])):
        source = p.splits[tree, split, 0]
        rows = load(sets, source)
        moved = both(rows, load(passed, p.splits[tree, split, 1]))
        store(sets, source, just_one(rows, moved))
        store(sets, split + 1, moved)
    count = p.n_splits[tree] + 1
    while count > 1:  # the odd sets make a digit, and each joins the even one before it
        digit = load(sets, 1)
        for pair in range(count >> 1):
            odd = load(sets, 2 * pair + 1)
            digit = either(digit, odd)
            store(sets, pair, either(load(sets, 2 * pair), odd))
        store(sets, count >> 1, load(sets, count - 1))
        store(digits, n_digits, digit)
        count, n_digits = (count + 1) >> 1, n_digits + 1
    return n_digits


@numba.njit
def _add_trees(
    total: NDArray,
    p: Program,
    trees: range,
    passed: NDArray,
    sets: NDArray,
    digits: NDArray,
    leaf: NDArray,
) -> None:
    """Add up leaf values. Lookups are the slow part, so small trees share a byte and a table."""
    tables, tree, slot = np.zeros((4, _MOST_SETS)), trees.start, 0
    while tree < trees.stop:
        table, n_digits = tables[slot], 0
        for i in range(uint64(p.n_splits[tree] + 1)):
            table[i] = p.values[uint64(tree), i]
        if not p.n_splits[tree]:  # a lone leaf has no digit
            for i in range(uint64(len(total))):
                total[i] += table[0]
            tree += 1
            continue
        while tree < trees.stop and (p.n_splits[tree] + 1) << n_digits <= _MOST_SETS:
            size = uint64(1 << n_digits)
            for k in range(p.n_splits[tree] if n_digits else -1, -1, -1):
                value, first = p.values[tree, k], uint64(k) * size
                for i in range(size):
                    table[first + i] = table[i] + value
            n_digits, tree = _sweep(passed, p, tree, sets, digits, n_digits), tree + 1
        spell_out(leaf, slot, digits, n_digits)
        slot += 1
        if slot == 4:  # four tables share a pass over the sums
            for i in range(uint64(len(total))):
                half = tables[0, leaf[0, i]] + tables[1, leaf[1, i]]
                total[i] += half + (tables[2, leaf[2, i]] + tables[3, leaf[3, i]])
            slot = 0
    for k in range(uint64(slot)):
        for i in range(uint64(len(total))):
            total[i] += tables[k, leaf[k, i]]


@numba.njit
def _aligned(n_rows: int, width: int) -> NDArray:
    """Return bytes that begin a cache line, since a vector across two is twice the work."""
    memory = np.empty(n_rows * width + 64, np.uint8)
    start = (64 - int64(memory.ctypes.data) % 64) % 64
    return memory[start : start + n_rows * width].reshape(n_rows, width)


@kernel(
    numba.types.Array(float64, 2, "A", readonly=True),
    *(uint8[:, ::1], float64[:, ::1], _INDEX, float64[::1], _INDEX),
    *(uint8[::1], _INDEX, _INDEX, _INDEX),
    *(uint32[:, ::1], uint32[:, :, ::1], int16[:, :, ::1], _INDEX, float64[:, ::1], _INDEX),
    *(float64[:, ::1], uint32[:, ::1], _INDEX),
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
    lowest: NDArray,
    plane_start: NDArray,
    tests: NDArray,
    splits: NDArray,
    children: NDArray,
    n_splits: NDArray,
    values: NDArray,
    tree_start: NDArray,
    grids: NDArray,
    firsts: NDArray,
    spans: NDArray,
) -> None:
    """Add each member's score to `sums`, and note each row's `leaves`. Either may have no rows."""
    p = Program(
        features,
        edges,
        edge_start,
        tables,
        table_start,
        lowest,
        plane_start,
        tests,
        splits,
        children,
        n_splits,
        values,
        tree_start,
        grids,
        firsts,
        spans,
    )
    is_few = len(X) <= _FEW_ROWS and not len(leaves)
    width = len(X) if is_few else ROWS + 64  # planes a power of two apart would share cache sets
    planes, leaf = _aligned(plane_start[-1], width), _aligned(4, width)
    column, bins = np.empty(width, np.float64), np.empty(width, np.uint32)
    memory = _aligned(0 if is_few else len(tests) + _MOST_SETS + 9, 8 * WORDS).view(np.uint64)
    digits, sets, passed = memory[:8], memory[8 : _MOST_SETS + 9], memory[_MOST_SETS + 9 :]
    sets[_MOST_SETS:] = ~uint64(0)
    for first in range(0, len(X), ROWS):
        start, n = uint64(first), uint64(min(ROWS, len(X) - first))
        _fill_planes(X[first : first + ROWS], p, planes, column, bins)
        for test in range(uint64(len(passed))):
            mark(passed, test, planes, tests[test, 0], tests[test, 1], tests[test, 2])
        for member in range(len(sums)):
            total, trees = (
                sums[member, start : start + n],
                range(tree_start[member], tree_start[member + 1]),
            )
            if is_few:
                for i in range(n):
                    for tree in trees:
                        total[i] += values[uint64(tree), uint64(_walk(planes, i, p, uint64(tree)))]
            else:
                _add_trees(total, p, trees, passed, sets, digits, leaf)
        for tree in range(len(leaves)):
            spell_out(leaf, 0, digits, _sweep(passed, p, tree, sets, digits, 0))
            for i in range(n):
                leaves[tree, start + i] = leaf[0, i]


@kernel(uint8[:, ::1], float64[::1], float64[:, ::1])
def tally(leaves: NDArray, amounts: NDArray, totals: NDArray) -> None:
    """Sum the rows' amounts by leaf, into `totals`, which starts at zero."""
    # Most rows share a leaf, so additions within one tree would wait for each other.
    for first in range(0, len(leaves), 8):
        trees = range(uint64(first), uint64(min(first + 8, len(leaves))))
        for i in range(uint64(len(amounts))):
            for tree in trees:
                totals[tree, leaves[tree, i]] += amounts[i]
