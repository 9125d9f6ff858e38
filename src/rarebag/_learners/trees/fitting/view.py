"""The features that one member sees in place of the table's columns."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._learners.levels import slots_of
from rarebag._learners.task import Task
from rarebag._learners.trees.derived.columns import Derived, extended
from rarebag._learners.trees.fitting.screening import MOST_COLUMNS, screen
from rarebag._learners.trees.fitting.target_encoding import risk_codes
from rarebag._learners.trees.trees import Member, Trees
from rarebag._runtime import Data


@dataclass
class View:
    """Some of the table's columns, some categories as risk codes, and then any derived columns."""

    columns: NDArray
    codes: dict[int, NDArray]  # by column
    blanked: list[int]  # columns that keep their place, but hold nothing
    derived: Derived | None = None

    @classmethod
    def learn(
        cls,
        train: Data,
        task: Task,
        seed: int,
        *,
        coded: bool,
        in_place: bool,
        like: Self | None = None,
    ) -> tuple[Self, dict[int, NDArray]]:
        """Return the view, and the training rows' own risk codes.

        `in_place` keeps every column's place. `like` is a view from the same events.
        """
        is_event, left_out = train.y == task.event_label, list(task.unused)
        codes, by_row = {}, {}
        for j, level_weights in task.level_weights.items() if coded else ():
            found = risk_codes(train.X[:, j], is_event, train.weight, train.fold, level_weights)
            if found is None:
                left_out.append(j)
                continue
            codes[j], by_row[j] = found
            if j not in task.schema.gaps_apart:
                codes[j][-2] = codes[j][-1]
        columns = np.arange(train.X.shape[1])
        if like is not None:
            return like, by_row
        if in_place or len(set(left_out)) == len(columns):
            return cls(columns, codes, left_out), by_row
        columns = np.delete(columns, left_out)
        if len(columns) > MOST_COLUMNS:
            kept = [*screen(train, task.event_label, seed), *codes, *task.monotone]
            columns = np.intersect1d(columns, kept) if kept else columns
        return cls(columns, codes, []), by_row

    def __call__(self, block: Any, codes: dict[int, NDArray] | None = None) -> Any:
        """Return a block's features. Training rows bring their own risk `codes`."""
        if codes is None:
            codes = {j: table[slots_of(block[:, j], len(table))] for j, table in self.codes.items()}
        X = block
        if len(self.columns) < block.shape[1] or codes or self.blanked:
            X = block[:, self.columns]
        if self.blanked and sparse.issparse(X):
            X.data[np.isin(X.indices, self.blanked)] = 0
        elif self.blanked:
            X[:, self.blanked] = 0
        for j, values in codes.items():
            X[:, np.searchsorted(self.columns, j)] = values
        return X if self.derived is None else extended(X, [self.derived(block)])

    def member(self, trees: Trees, parameters: str, n_features: int) -> Member:
        """Return the member of trees that were grown in this view, without what they never use."""
        used = np.unique(trees.feature)
        made = used[used >= len(self.columns)]
        places = np.append(self.columns, np.zeros(len(self.derived or ()), np.int64))
        places[made] = n_features + np.arange(len(made))
        trees = replace(trees, feature=places[trees.feature].astype(np.int32))
        codes = [[j, table] for j, table in self.codes.items() if j in places[used]]
        derived = (
            self.derived.only(made - len(self.columns)) if self.derived and len(made) else None
        )
        return Member(trees, parameters, codes, derived)
