"""Decision trees as flat arrays: the one form that scoring, explaining and exporting read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rarebag._learners.trees.derived.columns import Derived

# The bits of a split's kind, which is LightGBM's `decision_type`.
CATEGORICAL, DEFAULT_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8
ZERO = float(np.float32(1e-35))  # LightGBM takes anything this small for zero
_LINEAR_TERMS = re.compile(r"^(leaf_const|leaf_coeff)=(.*)", re.MULTILINE)


def starts_of(lengths: ArrayLike) -> NDArray:
    """Return where each of these runs begins, and where the last one ends."""
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


@dataclass(eq=False)
class Trees:
    """Trees whose leaves add up to log-odds. The splits of all trees stand end to end.

    A number goes left if it is at most the threshold, and a category if its bit is set.
    """

    n_splits: NDArray  # by tree
    feature: NDArray
    threshold: NDArray
    kind: NDArray
    gain: NDArray
    children: NDArray  # (splits, 2), numbered within their tree; leaf k is written ~k
    set_sizes: NDArray  # by categorical split: how many of the words are its bits
    words: NDArray
    value: NDArray  # by leaf
    count: NDArray  # the rows in the leaf, by which Shapley values weigh it
    linear: list[str] = field(default_factory=list)  # by tree: LightGBM's lines for linear leaves

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return the trees of all parts, in order."""
        arrays = (np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)[:-1])
        return cls(*arrays, [lines for part in parts for lines in part.linear])  # type: ignore

    @classmethod
    def chain(cls, feature: list, threshold: list, kind: list, value: list) -> Self:
        """Return one tree, which gives the value of the first split that a row goes right at."""
        n = len(feature)
        children = np.column_stack([np.append(np.arange(1, n), -1), ~np.arange(1, n + 1)])
        return cls(
            n_splits=np.array([n], np.int32),
            feature=np.array(feature, np.int32),
            threshold=np.array(threshold, float),
            kind=np.array(kind, np.uint8),
            gain=np.zeros(n),
            children=children.astype(np.int32),
            set_sizes=np.empty(0, np.int64),
            words=np.empty(0, np.uint32),
            value=np.array([0.0, *value]),
            count=np.array([10**8, *[1] * n]),  # hardly any row goes right
        )

    @classmethod
    def steps(cls, column: int, ends: NDArray, value: NDArray, count: NDArray) -> Self:
        """Return one balanced tree that gives ``value[i]`` up to ``ends[i]``.

        The last value is for what lies beyond, or is missing.
        """
        spans = [(0, len(value))]  # by leaf, its run of values
        slots: list = [None]  # by leaf, its parent and the side that it is on
        threshold: list = []
        children: list = []
        while wide := [leaf for leaf, (start, stop) in enumerate(spans) if stop - start > 1]:
            for leaf in wide:  # the right half becomes a new leaf, as LightGBM numbers them
                (start, stop), split = spans[leaf], len(children)
                middle = (start + stop) // 2
                if slot := slots[leaf]:
                    children[slot[0]][slot[1]] = split
                threshold.append(ends[middle - 1])
                children.append([~leaf, ~len(spans)])
                spans[leaf], slots[leaf] = (start, middle), (split, 0)
                spans.append((middle, stop))
                slots.append((split, 1))
        n, order = len(children), [start for start, _ in spans]
        return replace(
            cls.chain([column] * n, threshold, [NAN_IS_MISSING] * n, [0.0] * n),
            children=np.array(children, np.int32),
            value=value[order],
            count=count[order],
        )

    def __len__(self) -> int:
        return len(self.n_splits)

    @cached_property
    def split_start(self) -> NDArray:
        """Where each tree's splits begin."""
        return starts_of(self.n_splits)

    @cached_property
    def leaf_start(self) -> NDArray:
        """Where each tree's leaves begin."""
        return starts_of(self.n_splits + 1)

    @cached_property
    def tree_of_split(self) -> NDArray:
        """Each split's tree."""
        return np.repeat(np.arange(len(self)), self.n_splits)

    @cached_property
    def nodes_below(self) -> NDArray:
        """Each split's children, as positions among all splits followed by all leaves."""
        tree = self.tree_of_split[:, None]
        as_leaf = len(self.feature) + self.leaf_start[tree] + ~self.children
        return np.where(self.children < 0, as_leaf, self.split_start[tree] + self.children)

    @cached_property
    def nan_goes_left(self) -> NDArray:
        """By split. Where training saw no missing values, LightGBM reads them as zero."""
        has_default = self.kind & (ZERO_IS_MISSING | NAN_IS_MISSING) > 0
        goes_left = np.where(has_default, self.kind & DEFAULT_LEFT > 0, self.threshold >= 0)
        return goes_left & (self.kind & CATEGORICAL == 0)

    @cached_property
    def set_bounds(self) -> NDArray:
        """By split, where its words begin and end; a numeric split has none."""
        sizes = np.zeros(len(self.kind), np.int64)
        sizes[self.kind & CATEGORICAL > 0] = self.set_sizes
        starts = starts_of(sizes)
        return np.column_stack([starts[:-1], starts[1:]])

    @property
    def takes_zero_for_missing(self) -> bool:
        """Whether some split sends zero where it sends NaN."""
        return bool((self.kind & (ZERO_IS_MISSING | CATEGORICAL) == ZERO_IS_MISSING).any())

    def scaled(self, factor: float) -> Self:
        """Return the trees with every leaf multiplied."""

        def scaled_line(line: re.Match) -> str:
            return f"{line[1]}={' '.join(repr(factor * float(v)) for v in line[2].split())}"

        linear = [_LINEAR_TERMS.sub(scaled_line, lines) for lines in self.linear]
        return replace(self, value=factor * self.value, linear=linear)

    def check(self, n_features: int) -> None:
        """Raise unless these are trees. The kernels trust every index, and would crash or hang."""
        n_splits, by_split = self.n_splits, (self.feature, self.threshold, self.kind, self.gain)
        total = int(n_splits.sum(dtype=np.int64))
        has_sets = self.kind & CATEGORICAL > 0
        if not (
            len(n_splits)
            and n_splits.min() >= 0
            and {values.shape for values in by_split} == {(total,)}
            and self.children.shape == (total, 2)
            and self.value.shape == self.count.shape == (total + len(n_splits),)
            and self.set_sizes.shape == (np.count_nonzero(has_sets),)
            and ((self.set_sizes > 0) & (self.set_sizes <= len(self.words))).all()
            and self.words.shape == (self.set_sizes.sum(),)
            and len(self.linear) in (0, len(n_splits))
        ):
            raise ValueError("its trees have parts of unequal lengths")
        size = n_splits[self.tree_of_split, None]
        number = (np.arange(total) - self.split_start[self.tree_of_split])[:, None]
        is_below = np.where(self.children < 0, ~self.children <= size, self.children > number)
        if not (is_below & (self.children < size)).all() or (
            np.bincount(self.nodes_below.ravel(), minlength=1).max() > 1
        ):
            raise ValueError("its nodes do not form trees")
        if not (
            ((self.feature >= 0) & (self.feature < n_features) & (self.kind < 12)).all()
            and not np.isnan(self.threshold).any()
            and (np.abs(self.value) < 1e100).all()
            and (self.count > 0).all()
        ):
            raise ValueError("its trees hold impossible values")

    def totals(self, by_leaf: NDArray) -> NDArray:
        """Return the sum below each split, followed by the leaves' own amounts."""
        totals = np.append(np.zeros(len(self.feature), by_leaf.dtype), by_leaf)
        for number in reversed(range(self.n_splits.max())):  # children come after their parent
            splits = self.split_start[:-1][self.n_splits > number] + number
            totals[splits] = totals[self.nodes_below[splits]].sum(axis=1)
        return totals


@dataclass(eq=False)
class Member:
    """One boosted model, whose features are the table's columns.

    It splits some category columns by target encoding. `codes` has each such column's position,
    and a table with the code of each level, then of unseen values, then of missing ones. Features
    past the table's columns are those of `derived`.
    """

    trees: Trees
    parameters: str = ""  # as LightGBM recorded them
    codes: list[list] = field(default_factory=list)
    derived: Derived | None = None

    def with_category_sets(self) -> Trees:
        """Return equal trees that split on sets of categories, as LightGBM's own do."""
        trees = self.trees
        if not self.codes:
            return trees
        kind, children = trees.kind.copy(), trees.children.copy()
        sets = [trees.words[start:stop] for start, stop in trees.set_bounds.tolist()]
        for column, table in self.codes:
            on_column = (trees.feature == column) & (trees.kind & CATEGORICAL == 0)
            for threshold in np.unique(trees.threshold[on_column]):
                splits = np.flatnonzero(on_column & (trees.threshold == threshold))
                # LightGBM sends missing values right, so the set is whichever side they are not on.
                in_set = np.append((table[:-1] <= threshold) != (table[-1] <= threshold), False)
                in_set[-1] = not in_set.any()  # a code that never occurs, since none may be empty
                in_set = np.append(in_set, np.zeros(-len(in_set) % 32, bool))
                words = np.trim_zeros(np.packbits(in_set, bitorder="little").view("<u4"), "b")
                kind[splits] = CATEGORICAL | NAN_IS_MISSING
                if table[-1] <= threshold:
                    children[splits] = children[splits, ::-1]
                for split in splits:
                    sets[split] = words
        sizes = np.array([len(words) for words in sets if len(words)], np.int64)
        words = np.concatenate([trees.words[:0], *sets])
        return replace(trees, kind=kind, children=children, set_sizes=sizes, words=words)
