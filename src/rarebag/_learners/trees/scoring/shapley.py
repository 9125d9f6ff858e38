"""Exact Shapley values of trees, as LightGBM's ``pred_contrib`` defines them.

Importing this module compiles its kernel, or loads it.

On the way to a leaf, let z be the share of training rows that pass the splits on one feature, and
o be 1 if this row passes them, else 0. With f(t) = z (1 - t) + o t, the feature's part of the
leaf's value is the integral over [0, 1] of (o - z) / f times the product of all features' f. That
is a polynomial, so Gauss's rule is exact; and leaves under one split share most of the work.
"""

# Numba's stubs take a cast such as uint64(i) for a signature.
# mypy: disable-error-code="call-overload"

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import float64, int64, uint64
from numpy.typing import NDArray

from rarebag._data import Block, dense
from rarebag._learners.trees.trees import CATEGORICAL, ZERO, ZERO_IS_MISSING, Trees
from rarebag._runtime.compiling import kernel, named_tuple

_ROWS = 128  # whose numbers for one tree stay in the processor's cache


class _Paths(NamedTuple):
    """The arrays that the kernel runs on; by split, unless noted."""

    first: NDArray  # by tree
    n_points: NDArray  # by tree
    feature: NDArray
    kind: NDArray
    earlier: NDArray
    words: NDArray
    nan_left: NDArray
    sets: NDArray
    children: NDArray
    threshold: NDArray
    values: NDArray  # by leaf
    shares: NDArray
    rules: NDArray  # by number of points: Gauss's points and weights


_PATHS = named_tuple(
    _Paths,
    first=int64[::1],
    n_points=int64[::1],
    feature=int64[::1],
    kind=int64[::1],
    earlier=int64[::1],
    words=int64[::1],
    nan_left=int64[::1],
    sets=int64[:, ::1],
    children=int64[:, ::1],
    threshold=float64[::1],
    values=float64[::1],
    shares=float64[:, ::1],
    rules=float64[:, :, ::1],
)


class Shapley:
    """A sum of trees, ready to be explained.

    A tree with n splits numbers them from 0, and its leaves from n.
    """

    def __init__(self, trees: Trees, n_features: int) -> None:
        self.n_features, feature = n_features, trees.feature.astype(np.int64)
        counts, first = trees.totals(trees.count), trees.leaf_start[:-1]
        shares = counts[trees.nodes_below] / counts[: len(feature), None]
        sums = np.add.reduceat(trees.value * trees.count, first)
        self.baseline = np.sum(sums / np.add.reduceat(trees.count, first))
        n_splits = trees.n_splits[trees.tree_of_split, None].astype(np.int64)
        children = np.where(trees.children < 0, n_splits + ~trees.children, trees.children)
        earlier, n_points = _trace_paths(feature, children, trees.split_start)
        rules = np.zeros((n_points.max() + 1, n_points.max(), 2))
        for n in np.unique(n_points):
            points, weights = np.polynomial.legendre.leggauss(n)
            rules[n, :n] = np.column_stack([points + 1, weights]) / 2
        self._paths = _Paths(
            first=trees.split_start,
            n_points=n_points,
            feature=feature,
            kind=trees.kind.astype(np.int64),
            earlier=earlier,
            words=trees.words.astype(np.int64),
            nan_left=trees.nan_goes_left.astype(np.int64),
            sets=trees.set_bounds,
            children=children,
            threshold=trees.threshold.copy(),  # those of a loaded model may be read-only
            values=trees.value.copy(),
            shares=shares,
            rules=rules,
        )

    def __call__(self, block: Block) -> NDArray:
        """Return each feature's part, and the baseline in a last column."""
        parts = np.full((block.shape[0], self.n_features + 1), self.baseline)
        for start in range(0, len(parts), _ROWS):
            X = np.array(dense(block[start : start + _ROWS]).T, float, order="C")
            _explain(X, sums := np.zeros_like(X), self._paths)
            parts[start : start + _ROWS, :-1] = sums.T
        return parts


def _trace_paths(feature: NDArray, children: NDArray, first: NDArray) -> tuple[NDArray, NDArray]:
    """Return where each split's feature last led (else the root), and each tree's Gauss points."""
    earlier, n_points = [], []
    for start, stop in pairwise(first):
        paths: dict[int, dict[int, int]] = {0: {}}
        splits = zip(feature[start:stop].tolist(), children[start:stop].tolist(), strict=True)
        for node, (j, pair) in enumerate(splits):
            earlier.append(paths[node].get(j, 0))
            for child in pair:
                paths[child] = paths[node] | {j: child}
        n_points.append(max(1, (max(map(len, paths.values())) + 1) // 2))
    return np.array(earlier, np.int64), np.array(n_points, np.int64)


@kernel(float64[:, ::1], float64[:, ::1], _PATHS)
def _explain(X: NDArray, sums: NDArray, paths: _Paths) -> None:
    """Add the parts to `sums`. It and `X` have a row for each feature that is used."""
    first, n_points, feature, kind, earlier, words, nan_left = paths[:7]
    sets, children, threshold, values, shares, rules = paths[7:]
    n, most = uint64(X.shape[1]), 1
    for tree in range(len(n_points)):
        most = max(most, 2 * (first[tree + 1] - first[tree]) + 1)
    # By node: z and o of the feature that led there. The root's stay 1.
    z, o = np.ones(most), np.ones((most, X.shape[1]), np.uint8)
    product, goes_left = np.empty((most, X.shape[1])), np.empty(X.shape[1], np.uint8)
    for tree in range(len(n_points)):
        start, n_splits = first[tree], first[tree + 1] - first[tree]
        for s in range(start, start + n_splits):
            j, before, limit = uint64(feature[s]), uint64(earlier[s]), threshold[s]
            if kind[s] & CATEGORICAL:
                for i in range(n):
                    goes_left[i] = 0
                    if -1 < X[j, i] < 32 * (sets[s, 1] - sets[s, 0]):
                        code = int(X[j, i])
                        goes_left[i] = words[sets[s, 0] + code // 32] >> code % 32 & 1
            else:
                tiny, default = ZERO if kind[s] & ZERO_IS_MISSING else -1.0, nan_left[s] > 0
                for i in range(n):
                    goes_left[i] = X[j, i] <= limit if abs(X[j, i]) > tiny else default
            for side in range(2):
                child = uint64(children[s, side])
                z[child] = z[before] * shares[s, side]
                for i in range(n):
                    o[child, i] = o[before, i] & (goes_left[i] ^ side)

        for point in range(n_points[tree]):
            t, weight = rules[n_points[tree], point, 0], rules[n_points[tree], point, 1]
            for i in range(n):
                product[0, i] = 1.0
            # Down: a split replaces its feature's f in the product.
            for s in range(start, start + n_splits):
                node, before = uint64(s - start), uint64(earlier[s])
                for side in range(2):
                    child, leaf = uint64(children[s, side]), children[s, side] - n_splits
                    value = values[start + tree + leaf] if leaf >= 0 else 1.0
                    scale = value / (z[before] * (1 - t) + t)
                    fails, was_out = scale * z[child] * (1 - t), value * shares[s, side]
                    passes = fails + scale * t
                    for i in range(n):
                        factor = fails if o[before, i] else was_out
                        product[child, i] = product[node, i] * (passes if o[child, i] else factor)
            # Up: sum the leaves below each split, and replace its feature's (o - z) / f.
            for s in range(start + n_splits - 1, start - 1, -1):
                node, before, j = uint64(s - start), uint64(earlier[s]), uint64(feature[s])
                old = (1 - z[before]) / (z[before] * (1 - t) + t)
                fails = weight * (-1 / (1 - t) - old)
                for side in range(2):
                    child = uint64(children[s, side])
                    passes = weight * ((1 - z[child]) / (z[child] * (1 - t) + t) - old)
                    for i in range(n):
                        factor = fails if o[before, i] else 0.0
                        sums[j, i] += product[child, i] * (passes if o[child, i] else factor)
                left, right = uint64(children[s, 0]), uint64(children[s, 1])
                for i in range(n):
                    product[node, i] = product[left, i] + product[right, i]
