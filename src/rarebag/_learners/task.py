"""What all members of one pool are asked to learn."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Block, Schema, column_of
from rarebag._learners.levels import LevelCounts


@dataclass(frozen=True)
class Offset:
    """A column of log-odds that are given. `sign` turns them into those that are modelled."""

    column: int
    sign: int
    label: str | int

    def __call__(self, block: Block) -> NDArray:
        values = column_of(block, self.column).astype(np.float64)
        if not (finite := np.isfinite(values)).all():
            raise ValueError(
                f"The offset column {self.label!r} holds {values[~finite][0]}, but every row needs "
                "a finite offset. Rows with no exposure can have no event: leave them out."
            )
        return self.sign * values


def offsets_of(offset: Offset | None, block: Block) -> NDArray:
    """Return each row's offset, which is zero without such a column."""
    return np.zeros(block.shape[0]) if offset is None else offset(block)


@dataclass(frozen=True, eq=False)
class Task:
    """Members model the events: the side with fewer rows, of one class against the rest."""

    schema: Schema
    unused: list[int]  # the columns that are no features
    levels: dict[int, LevelCounts]  # by category column
    ordered: list[int]  # the category columns whose codes have a meaningful order
    n_rows: int
    n_events: int
    sign: int  # -1 where the events are the rest, and the pool will be negated
    rate: float
    unit: float  # an event's mean weight; penalties are in events, whatever units weights have
    weighted: bool
    counted: bool  # the weights are counts of equal rows
    offset: Offset | None
    monotone: dict[int, int]  # by column, the way in which the risk must go
    textbook: bool
    one_of_many: bool  # there are more than two classes
    shared: dict  # where the classes' learners leave what they must agree on

    @property
    def unordered_levels(self) -> dict[int, LevelCounts]:
        """The counts of the category columns that trees cannot take as numbers."""
        return {j: counts for j, counts in self.levels.items() if j not in self.ordered}

    def refuse_constraints(self, member: str) -> None:
        """Raise for an offset or monotonic constraints, which these members could not keep."""
        if self.offset is not None or self.monotone:
            raise ValueError(
                f"{'monotonic_cst' if self.monotone else 'offset'} cannot be kept by {member}. "
                'Use estimator="lightgbm" or "logistic".'
            )
