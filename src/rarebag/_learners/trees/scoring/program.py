"""Translate trees into a program of byte operations that runs on many rows at once.

A row's value of a feature falls in a *bin* between the thresholds that the trees use. Tables
turn bins into *planes*, of one byte a row. Every split, on a number or a category and wherever
it sends missing values, is then the same test: go right if ``plane & mask > limit``. LightGBM
numbers leaves so that split s moves the rows that go right from one earlier leaf to leaf s + 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.trees.trees import CATEGORICAL, Member, Trees, starts_of

LEVELS = 255  # thresholds that one plane can tell apart
CELLS = 2048  # in the index of one feature's edges
_MOST_LEAVES = 256  # a leaf's number is held in one byte


class Program(NamedTuple):
    """The arrays that the scorers run on. `x_start[i]` is where item i's part of `x` begins."""

    features: NDArray  # the columns that some split uses
    edges: NDArray
    edge_start: NDArray  # by feature; NaN has the last bin; without edges, values are bins already
    tables: NDArray
    table_start: NDArray  # by plane
    lowest: NDArray  # by plane: the bin that its bytes count up from, or -1 if only its table knows
    plane_start: NDArray  # by feature
    tests: NDArray  # (distinct tests, 3): the plane, the mask and the limit
    splits: NDArray  # (trees, splits, 2): the leaf that is split, and the test
    children: NDArray  # (trees, splits, 2): left and right; leaf k is written ~k
    n_splits: NDArray
    values: NDArray  # (trees, leaves), as whole numbers, whose sum does not depend on their order
    unit: float  # the log-odds that a value of 1 stands for
    tree_start: NDArray  # by member
    # An index that shortens the search among the edges, and is made for the first large batch.
    grids: NDArray = np.empty((0, 2))
    firsts: NDArray = np.empty((0, CELLS), np.uint32)
    spans: NDArray = np.empty(0, np.int64)


class Terms(NamedTuple):
    """Groups of a program's trees, each of which is summed."""

    trees: NDArray  # by term, and within it largest first
    starts: NDArray

    @classmethod
    def of(cls, program: Program, starts: NDArray) -> "Terms":
        """Return the terms that begin at these trees."""
        term = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        return cls(np.lexsort((-program.n_splits[: len(term)], term)), starts)


def can_translate(trees: Trees) -> bool:
    """Return whether a program can express these trees."""
    return (
        not (trees.linear or trees.takes_zero_for_missing) and trees.n_splits.max() < _MOST_LEAVES
    )


def translate(members: list[Member]) -> Program:
    """Return the program for these members."""
    trees = Trees.join([member.trees for member in members])
    n_splits, feature = trees.n_splits.astype(np.int64), trees.feature.astype(np.int64)
    member = np.repeat(np.arange(len(members)), [len(own.trees.feature) for own in members])
    codes = {(j, k): table for k, own in enumerate(members) for j, table in own.codes}
    is_coded = np.isin(feature * len(members) + member, [j * len(members) + k for j, k in codes])
    is_set = trees.kind & CATEGORICAL > 0
    is_coded &= ~is_set  # a member may split one column in both ways
    plane = np.zeros(len(feature), np.int64)
    mask, limit = np.full((2, len(feature)), 255)

    # A column is read once for each way in which it is split.
    numeric = np.flatnonzero(~is_coded & ~is_set)
    nan_right = ~trees.nan_goes_left[numeric]
    first, plane[numeric], limit[numeric] = _read_numbers(
        feature[numeric], trees.threshold[numeric], nan_right
    )
    readings, words = [first], trees.words.astype("<u4").tobytes()
    n_planes = len(first.lowest)
    for j in np.unique(feature[is_coded | is_set]).tolist():
        if len(splits := np.flatnonzero((feature == j) & is_coded)):
            users, own_plane = np.unique(member[splits], return_inverse=True)
            tables = np.array([codes[j, k] for k in users.tolist()])
            plane[splits], limit[splits] = (
                own_plane + n_planes,
                trees.threshold[splits].clip(0, 255),
            )
            readings.append(_Reading.of_column(j, np.empty(0), tables))
            n_planes += len(tables)
        if len(splits := np.flatnonzero((feature == j) & is_set)):
            sets = [words[start:stop] for start, stop in (4 * trees.set_bounds[splits]).tolist()]
            edges, tables, number = _encode_categories(sets)
            plane[splits], mask[splits], limit[splits] = number // 8 + n_planes, 1 << number % 8, 0
            readings.append(_Reading.of_column(j, edges, tables))
            n_planes += len(tables)
    read = _Reading.join(readings)

    is_leaf = np.arange(n_splits.max() + 1) <= n_splits[:, None]
    is_split = np.arange(n_splits.max() + 1) < n_splits[:, None]
    source = _split_leaves(trees.children[:, 0], trees.split_start[trees.tree_of_split])
    keys, test = np.unique(plane << 16 | mask << 8 | limit, return_inverse=True)
    tests = np.column_stack([keys >> 16, keys >> 8 & 255, keys & 255]).astype(np.uint32)
    children, steps = (np.zeros((*is_split.shape, 2), dtype) for dtype in (np.int16, np.uint32))
    values = np.zeros(is_leaf.shape)
    children[is_split], values[is_leaf] = trees.children, trees.value
    # The finest unit in which every sum is still exact as a float.
    unit = 2.0 ** int(np.frexp(np.abs(values).max(axis=1).sum() + 1)[1] - 52)
    steps[is_split] = np.column_stack([source, test])
    return Program(
        features=read.features,
        edges=read.edges,
        edge_start=starts_of(read.n_edges),
        tables=read.tables,
        table_start=starts_of(read.n_bins),
        lowest=read.lowest,
        plane_start=starts_of(read.n_planes),
        tests=tests,
        splits=steps,
        children=children,
        n_splits=n_splits,
        values=(values / unit).round().astype(np.int64),
        unit=unit,
        tree_start=starts_of([len(own.trees) for own in members]),
    )


class _Reading(NamedTuple):
    """How some columns become planes."""

    features: NDArray
    n_edges: NDArray
    n_planes: NDArray
    edges: NDArray
    n_bins: NDArray  # by plane
    lowest: NDArray
    tables: NDArray

    @classmethod
    def of_column(cls, j: int, edges: NDArray, tables: NDArray) -> "_Reading":
        count, size = tables.shape
        return cls(
            features=np.array([j]),
            n_edges=np.array([len(edges)]),
            n_planes=np.array([count]),
            edges=edges,
            n_bins=np.full(count, size),
            lowest=np.full(count, -1),
            tables=tables.ravel(),
        )

    @classmethod
    def join(cls, parts: list["_Reading"]) -> "_Reading":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


def _split_leaves(left_child: NDArray, first_of_tree: NDArray) -> NDArray:
    """Return the leaf that each split divided, which is its leftmost descendant."""
    node = left_child.copy()
    while len(inner := np.flatnonzero(node >= 0)):
        node[inner] = left_child[first_of_tree[inner] + node[inner]]
    return ~node


def _read_numbers(
    feature: NDArray, threshold: NDArray, nan_right: NDArray
) -> tuple[_Reading, NDArray, NDArray]:
    """Give each run of 255 thresholds of a column a plane for each way that NaN goes.

    Return the reading, and each split's plane and limit.
    """
    distinct, place = np.unique(threshold, return_inverse=True)
    pairs, edge = np.unique(feature * len(distinct) + place, return_inverse=True)
    features, n_edges = np.unique(pairs // max(len(distinct), 1), return_counts=True)
    column = np.searchsorted(features, feature)
    rank = edge - starts_of(n_edges)[column]
    kinds, plane = np.unique((column << 32) + rank // LEVELS * 2 + nan_right, return_inverse=True)
    n_bins, lowest = n_edges[kinds >> 32] + 2, (kinds & 0xFFFFFFFF) // 2 * LEVELS
    starts = starts_of(n_bins)
    tables = (np.arange(starts[-1]) - np.repeat(starts[:-1] + lowest, n_bins)).clip(0, LEVELS)
    tables[starts[1:] - 1] = kinds % 2 * LEVELS
    n_planes, edges = np.bincount(kinds >> 32), distinct[pairs % max(len(distinct), 1)]
    reading = _Reading(features, n_edges, n_planes, edges, n_bins, lowest, tables.astype(np.uint8))
    return reading, plane, rank % LEVELS


def _encode_categories(left_sets: list[bytes]) -> tuple:
    """Give each distinct set of categories one bit of a plane."""
    numbering = {bits: i for i, bits in enumerate(dict.fromkeys(left_sets))}
    width = max(map(len, numbering))
    packed = np.frombuffer(b"".join(bits.ljust(width, b"\0") for bits in numbering), np.uint8)
    left = np.unpackbits(packed.reshape(-1, width), axis=1, bitorder="little")
    codes = np.flatnonzero(left.any(axis=0))
    # LightGBM truncates a value to get its code, so code 0 reaches down to -1.
    lower = np.where(codes, np.nextafter(codes, -1.0), -1.0)
    edges = np.union1d(np.append(lower, -1.0), np.nextafter(codes + 1, -1.0))
    right = np.ones((len(numbering), len(edges) + 2), np.uint8)
    right[:, np.searchsorted(edges, codes)] = 1 - left[:, codes]
    number = np.array([numbering[bits] for bits in left_sets])
    return edges, np.packbits(right, axis=0, bitorder="little"), number
