"""Translate trees into a program of byte operations that runs on many rows at once.

A row's value of a feature falls in a *bin* between the thresholds that the trees use. Tables
turn bins into *planes*, of one byte a row. Every split, on a number or a category and wherever
it sends missing values, is then the same test: go right if ``plane & mask > limit``. LightGBM
numbers leaves so that split s moves the rows that go right from one earlier leaf to leaf s + 1.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebag._pool import model_text as fmt

_LEVELS = 255  # thresholds that one plane can tell apart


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


def translate(texts: list[str]) -> Program:
    """Return the program for the members with these model texts."""
    text = "".join(texts)
    n_splits = fmt.numbers(text, "num_leaves", np.int64) - 1
    is_leaf = np.arange(n_splits.max() + 1) <= n_splits[:, None]
    is_split = np.arange(n_splits.max() + 1) < n_splits[:, None]  # one spare, as they run in pairs
    tree = np.nonzero(is_split)[0]
    feature = fmt.numbers(text, "split_feature", np.int64)
    threshold = fmt.numbers(text, "threshold")
    kind = fmt.numbers(text, "decision_type", np.int64)
    # Where training saw no missing values, LightGBM reads them as zero.
    nan_right = np.where(kind & fmt.MISSING_BITS, kind & fmt.DEFAULT_LEFT == 0, threshold < 0)
    left_sets = _category_sets(text)
    set_of = np.cumsum(kind & fmt.CATEGORICAL) - 1

    plane, mask, limit = np.zeros((3, len(feature)), np.int64)
    order = np.argsort(feature, kind="stable")
    features, first = np.unique(feature[order], return_index=True)
    edges, n_planes = [], []
    tables: list[NDArray] = []
    for splits in np.split(order, first)[1:]:
        if kind[splits[0]] & fmt.CATEGORICAL:
            encoded = _encode_categories([left_sets[i] for i in set_of[splits].tolist()])
        else:
            encoded = _encode_thresholds(threshold[splits], nan_right[splits])
        own_edges, own_tables, own_plane, mask[splits], limit[splits] = encoded
        plane[splits] = own_plane + len(tables)
        edges.append(own_edges)
        tables.extend(own_tables)
        n_planes.append(len(own_tables))

    left, right = (fmt.numbers(text, key, np.int64) for key in ("left_child", "right_child"))
    source = _split_leaves(left, _starts(n_splits)[tree])
    children = np.zeros((*is_split.shape, 2), np.int16)
    children[is_split] = np.column_stack([left, right])
    planes = np.zeros(is_split.shape, np.uint32)
    tests = np.zeros((*is_split.shape, 3), np.uint8)  # a mask of zero moves nothing
    values = np.zeros(is_leaf.shape)
    planes[is_split], tests[is_split] = plane, np.column_stack([source, mask, limit])
    values[is_leaf] = fmt.numbers(text, "leaf_value")
    return Program(
        features,
        np.concatenate([np.empty(0), *edges]),
        _starts([len(part) for part in edges]),
        np.concatenate([np.empty(0, np.uint8), *tables]),
        _starts([len(table) for table in tables]),
        _starts(n_planes),
        planes,
        tests,
        children,
        n_splits,
        values,
        _starts([fmt.count_trees(member) for member in texts]),
    )


def _starts(lengths: list[int] | NDArray) -> NDArray:
    return np.cumsum(np.concatenate([[0], lengths]), dtype=np.int64)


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


def _category_sets(text: str) -> list[bytes]:
    """Return, for each categorical split in order, the bitset of the codes that go left."""
    words = fmt.numbers(text, "cat_threshold", np.int64).astype("<u4").tobytes()
    widths = np.diff(fmt.numbers(text, "cat_boundaries", np.int64))
    bounds = (4 * _starts(widths[widths > 0])).tolist()  # boundaries restart with each tree
    return [words[start:stop] for start, stop in pairwise(bounds)]
