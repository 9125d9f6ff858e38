"""Run a forest's program in machine code. Importing this module compiles it, or loads it.

Indices are unsigned so that Numba adds no test for negative ones, which stops vectorising.
"""

# Numba's stubs take a cast such as uint64(i) for a signature, and count an intrinsic's context.
# mypy: disable-error-code="arg-type, call-arg, call-overload, index, return-value"

import numba
import numpy as np
from numba import float32, float64, int16, int64, uint8, uint32, uint64
from numpy.typing import NDArray

from rarebag._learners.trees.scoring.binning import fill_planes, fill_row, index_edges
from rarebag._learners.trees.scoring.program import Program, Terms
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
from rarebag._runtime.compiling import kernel, named_tuple

__all__ = ["index_edges", "run", "tally"]

_MOST_SETS = 256  # one for each leaf; the set of all rows follows them
_FEW_ROWS = 6  # these are quicker walked down each tree, one by one
_TABLES = 8  # that share a pass over the sums
_INDEX = int64[::1]
_PROGRAM = named_tuple(
    Program,
    features=_INDEX,
    edges=float64[::1],
    edge_start=_INDEX,
    tables=uint8[::1],
    table_start=_INDEX,
    lowest=_INDEX,
    plane_start=_INDEX,
    tests=uint32[:, ::1],
    splits=uint32[:, :, ::1],
    children=int16[:, :, ::1],
    n_splits=_INDEX,
    values=int64[:, ::1],
    unit=float64,
    tree_start=_INDEX,
    grids=float64[:, ::1],
    firsts=uint32[:, ::1],
    spans=_INDEX,
)
_NARROW, _WIDE = (numba.types.Array(kind, 2, "A", readonly=True) for kind in (float32, float64))
_NO_NARROW, _NO_WIDE = np.empty((0, 0), np.float32), np.empty((0, 0))

_inlined = numba.njit(inline="always")


@_inlined
def _walk(planes: NDArray, p: Program, tree: int) -> int:
    node = 0 if p.n_splits[tree] else -1
    while node >= 0:
        at = uint64(node)
        test = uint64(p.splits[tree, at, 1])
        byte = planes[p.tests[test, 0]] & p.tests[test, 1]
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
    trees: NDArray,
    passed: NDArray,
    sets: NDArray,
    digits: NDArray,
    leaf: NDArray,
) -> None:
    """Add up leaf values. Lookups are the slow part, so trees share a byte and a table.

    The trees come largest first. Each is joined by as many of the smallest as there is room for.
    """
    tables = np.empty((_TABLES, _MOST_SETS), np.int64)
    large, small, slot = 0, len(trees) - 1, 0
    while large <= small:
        table, tree = tables[slot], trees[large]
        for i in range(uint64(p.n_splits[tree] + 1)):
            table[i] = p.values[uint64(tree), i]
        n_digits, large = _sweep(passed, p, tree, sets, digits, 0), large + 1
        while large <= small and (p.n_splits[trees[small]] + 1) << n_digits <= _MOST_SETS:
            tree, small, size = trees[small], small - 1, uint64(1 << n_digits)
            for k in range(p.n_splits[tree], -1, -1):
                value, first = p.values[tree, k], uint64(k) * size
                if k:
                    for i in range(size):
                        table[first + i] = table[i] + value
                else:  # the compiler takes the loop above for one whose arrays overlap
                    for i in range(size):
                        table[i] += value
            n_digits = _sweep(passed, p, tree, sets, digits, n_digits)
        spell_out(leaf, slot, digits, n_digits)
        slot += 1
        if slot == _TABLES:
            for i in range(uint64(len(total))):
                added = total[i]
                for k in range(_TABLES):
                    added += tables[k, leaf[k, i]]
                total[i] = added
            slot = 0
    for k in range(slot):
        for i in range(uint64(len(total))):
            total[i] += tables[k, leaf[k, i]]


@numba.njit
def _aligned(n_rows: int, width: int) -> NDArray:
    """Return bytes that begin a cache line, since a vector across two is twice the work."""
    memory = np.empty(n_rows * width + 64, np.uint8)
    start = (64 - int64(memory.ctypes.data) % 64) % 64
    return memory[start : start + n_rows * width].reshape(n_rows, width)


def run(
    X: NDArray, columns: NDArray, program: Program, terms: Terms, sums: NDArray, leaves: NDArray
) -> None:
    """Add each term to `sums`, and note each row's `leaves`. Either may have no rows."""
    narrow, wide = (X, _NO_WIDE) if X.dtype == np.float32 else (_NO_NARROW, X)
    _run(narrow, wide, columns, program, terms.trees, terms.starts, sums, leaves)


# Compiling the whole kernel for each type of float would take twice as long.
@kernel(_NARROW, _WIDE, _INDEX, _PROGRAM, _INDEX, _INDEX, int64[:, ::1], uint8[:, ::1])
def _run(
    narrow: NDArray,
    wide: NDArray,
    columns: NDArray,
    p: Program,
    order: NDArray,
    starts: NDArray,
    sums: NDArray,
    leaves: NDArray,
) -> None:
    n_rows, tests = len(narrow) + len(wide), p.tests
    if n_rows <= _FEW_ROWS and not len(leaves):
        row = np.empty(p.plane_start[-1], np.uint8)
        for i in range(n_rows):
            if len(narrow):
                fill_row(narrow[i], columns, p, row)
            else:
                fill_row(wide[i], columns, p, row)
            for term in range(len(sums)):
                for tree in range(uint64(starts[term]), uint64(starts[term + 1])):
                    sums[term, i] += p.values[tree, uint64(_walk(row, p, tree))]
        return
    width = ROWS + 64  # planes a power of two apart would share cache sets
    planes, leaf = _aligned(p.plane_start[-1], width), _aligned(_TABLES, width)
    memory = _aligned(len(tests) + _MOST_SETS + 9, 8 * WORDS).view(np.uint64)
    digits, sets, passed = memory[:8], memory[8 : _MOST_SETS + 9], memory[_MOST_SETS + 9 :]
    sets[_MOST_SETS:] = ~uint64(0)
    for first in range(0, n_rows, ROWS):
        start, n = uint64(first), uint64(min(ROWS, n_rows - first))
        if len(narrow):
            fill_planes(narrow[first : first + ROWS], columns, p, planes)
        else:
            fill_planes(wide[first : first + ROWS], columns, p, planes)
        for test in range(uint64(len(passed))):
            mark(passed, test, planes, tests[test, 0], tests[test, 1], tests[test, 2])
        for term in range(len(sums)):
            total, trees = sums[term, start : start + n], order[starts[term] : starts[term + 1]]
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
