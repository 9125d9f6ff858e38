"""The features that one member sees in place of the table's columns."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._learners.levels import slots_of
from rarebag._learners.task import Task
from rarebag._learners.training import Job
from rarebag._learners.trees.derived.columns import Derived, extended
from rarebag._learners.trees.fitting.screening import MOST_COLUMNS, screen
from rarebag._learners.trees.fitting.target_encoding import TargetEncoding, encode
from rarebag._learners.trees.trees import Member, Trees
from rarebag._runtime import Data


@dataclass
class View:
    """Some of the table's columns, then any derived ones, then any categories as they are."""

    columns: NDArray
    encodings: dict[int, TargetEncoding]  # of the categories among those columns
    blanked: list[int]  # columns that keep their place, but hold nothing
    derived: Derived | None = None
    native: dict[int, NDArray] = field(default_factory=dict)  # by column, the slots that are shown

    @classmethod
    def learn(cls, train: Data, task: Task, job: Job, *, encodes: bool, in_place: bool) -> Self:
        """Choose the columns and encode the categories. `in_place` keeps every column's place."""
        encodings, left_out = {}, list(task.unused)
        for j, counts in task.unordered_levels.items() if encodes else ():
            is_missing = j not in task.schema.gaps_apart
            if encoding := encode(counts.outside(job.held_out), unseen_is_missing=is_missing):
                encodings[j] = encoding
            else:
                left_out.append(j)
        columns = np.arange(train.X.shape[1])
        if in_place or len(set(left_out)) == len(columns):
            return cls(columns, encodings, left_out)
        columns = np.delete(columns, left_out)
        if len(columns) > MOST_COLUMNS:
            kept = [*screen(train, job.seed), *encodings, *task.monotone]
            columns = np.intersect1d(columns, kept) if kept else columns
        return cls(columns, encodings, [])

    @property
    def native_start(self) -> int:
        """The position of the first category that is not encoded."""
        return len(self.columns) + len(self.derived or ())

    @property
    def width(self) -> int:
        """The number of features."""
        return self.native_start + len(self.native)

    def __call__(self, block: Any, fold: NDArray | None = None) -> Any:
        """Return a block's features. Training rows bring their folds, and are cross-fitted."""
        X = block
        if len(self.columns) < block.shape[1] or self.encodings or self.blanked:
            X = block[:, self.columns]
        if self.blanked and sparse.issparse(X):
            X.data[np.isin(X.indices, self.blanked)] = 0
        elif self.blanked:
            X[:, self.blanked] = 0
        for j, encoding in self.encodings.items():
            X[:, np.searchsorted(self.columns, j)] = encoding(block[:, j], fold)
        more = [] if self.derived is None else [self.derived(block)]
        for j, is_shown in self.native.items():
            shown = is_shown[slots_of(block[:, j], len(is_shown))]
            more.append(np.where(shown, block[:, j], np.nan)[:, None])
        return extended(X, more)

    def member(self, trees: Trees, parameters: str, n_features: int) -> Member:
        """Return the member of trees that were grown in this view, without what they never use."""
        used = np.unique(trees.feature)
        plain = used[used < len(self.columns)]
        made = used[(used >= len(self.columns)) & (used < self.native_start)]
        places = np.r_[self.columns, np.zeros(len(self.derived or ())), list(self.native)]
        places[made] = n_features + np.arange(len(made))
        trees = replace(trees, feature=places[trees.feature].astype(np.int32))
        codes = [[j, own.table] for j, own in self.encodings.items() if j in self.columns[plain]]
        derived = None
        if self.derived and len(made):
            derived = self.derived.only(made - len(self.columns))
        return Member(trees, parameters, codes, derived)
