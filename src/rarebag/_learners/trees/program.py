"""Translate trees into a program of byte operations that runs on many rows at once.

A row's value of a feature falls in a *bin* between the thresholds that the trees use. Tables
turn bins into *planes*, of one byte a row. Every split, on a number or a category and wherever
it sends missing values, is then the same test: go right if ``plane & mask > limit``. LightGBM
numbers leaves so that split s moves the rows that go right from one earlier leaf to leaf s + 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.trees.trees import CATEGORICAL, ZERO_IS_MISSING, Trees, starts_of

_LEVELS = 255  # thresholds that one plane can tell apart
_MOST_LEAVES = 256  # a leaf's number is held in one byte


class Program(NamedTuple):
    """The arrays that the scorers run on. `x_start[i]` is where item i's part of `x` begins."""

    features: NDArray  # the columns that some split uses
    edges: NDArray
    edge_start: NDArray  # by feature; its last bin, after those between edges, is for NaN
    tables: NDArray
    table_start: NDArray  # by plane
    plane_start: NDArray  # by feature
    planes: NDArray  # (trees, splits)
    tests: NDArray  # (trees, splits, 3): the leaf that is split, the mask and the limit
    children: NDArray  # (trees, splits, 2): left and right; leaf k is written ~k
    n_splits: NDArray
    values: NDArray  # (trees, leaves)
    tree_start: NDArray  # by member


def can_translate(trees: Trees) -> bool:
    """Return whether a program can express these trees."""
    zero_is_missing = trees.kind & (ZERO_IS_MISSING | CATEGORICAL) == ZERO_IS_MISSING
    return not (trees.linear or zero_is_missing.any()) and trees.n_splits.max() < _MOST_LEAVES


def translate(members: list[Trees]) -> Program:
    """Return the program for these members."""
    trees = Trees.join(members)
    n_splits, feature = trees.n_splits.astype(np.int64), trees.feature.astype(np.int64)
    is_leaf = np.arange(n_splits.max() + 1) <= n_splits[:, None]
    is_split = np.arange(n_splits.max() + 1) < n_splits[:, None]  # one spare, as they run in pairs
    words = trees.words.astype("<u4").tobytes()

    plane, mask, limit = np.zeros((3, len(feature)), np.int64)
    order = np.argsort(feature, kind="stable")
    features, first = np.unique(feature[order], return_index=True)
    edges, n_planes = [], []
    tables: list[NDArray] = []
    for splits in np.split(order, first)[1:]:
        if trees.kind[splits[0]] & CATEGORICAL:
            bounds = (4 * trees.set_bounds[splits]).tolist()
            encoded = _encode_categories([words[start:stop] for start, stop in bounds])
        else:
            encoded = _encode_thresholds(trees.threshold[splits], ~trees.nan_goes_left[splits])
        own_edges, own_tables, own_plane, mask[splits], limit[splits] = encoded
        plane[splits] = own_plane + len(tables)
        edges.append(own_edges)
        tables.extend(own_tables)
        n_planes.append(len(own_tables))

    source = _split_leaves(trees.children[:, 0], trees.split_start[trees.tree_of_split])
    children = np.zeros((*is_split.shape, 2), np.int16)
    children[is_split] = trees.children
    planes = np.zeros(is_split.shape, np.uint32)
    tests = np.zeros((*is_split.shape, 3), np.uint8)  # a mask of zero moves nothing
    values = np.zeros(is_leaf.shape)
    planes[is_split], tests[is_split] = plane, np.column_stack([source, mask, limit])
    values[is_leaf] = trees.value
    return Program(
        features,
        np.concatenate([np.empty(0), *edges]),
        starts_of([len(part) for part in edges]),
        np.concatenate([np.empty(0, np.uint8), *tables]),
        starts_of([len(table) for table in tables]),
        starts_of(n_planes),
        planes,
        tests,
        children,
        n_splits,
        values,
        starts_of([len(member) for member in members]),
    )


def _split_leaves(left_child: NDArray, first_of_tree: NDArray) -> NDArray:
    """Return the leaf that each split divided, which is its leftmost descendant."""
    node = left_child.copy()
    while len(inner := np.flatnonzero(node >= 0)):
        node[inner] = left_child[first_of_tree[inner] + node[inner]]
    return ~node


def _encode_thresholds(threshold: NDArray, nan_right: NDArray) -> tuple:
    """Give each run of 255 thresholds a plane for each way that NaN goes."""
    edges, rank = np.unique(threshold, return_inverse=True)
    kinds, plane = np.unique(rank // _LEVELS * 2 + nan_right, return_inverse=True)
    tables = (np.arange(len(edges) + 2) - kinds[:, None] // 2 * _LEVELS).clip(0, _LEVELS)
    tables[:, -1] = kinds % 2 * _LEVELS
    return edges, tables.astype(np.uint8), plane, 255, rank % _LEVELS


def _encode_categories(left_sets: list[bytes]) -> tuple:
    """Give each distinct set of categories one bit of a plane."""
    numbering = {bits: i for i, bits in enumerate(dict.fromkeys(left_sets))}
    width = max(map(len, numbering))
    packed = np.frombuffer(b"".join(bits.ljust(width, b"\0") for bits in numbering), np.uint8)
    left = np.unpackbits(packed.reshape(-1, width), axis=1, bitorder="little")
    codes = np.flatnonzero(left.any(axis=0))
    # LightGBM truncates a value to get its code, so code 0 reaches down to -1.
    lower = np.where(codes, np.nextafter(codes, -1.0), -1.0)
    edges = np.union1d(lower, np.nextafter(codes + 1, -1.0))
    right = np.ones((len(numbering), len(edges) + 2), np.uint8)
    right[:, np.searchsorted(edges, codes)] = 1 - left[:, codes]
    number = np.array([numbering[bits] for bits in left_sets])
    return edges, np.packbits(right, axis=0, bitorder="little"), number // 8, 1 << number % 8, 0
