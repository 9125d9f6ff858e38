"""The rows that members stop on and that calibrate them: their folds, or the user's own."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rarebag._plan.assignment import Assignment
from rarebag._runtime import Data, MemoryStore, RowStore


class CalibrationRows(NamedTuple):
    """Rows of a store that stand for the population, and which of them each member never saw."""

    store: RowStore
    rows: NDArray | None  # None for all
    y: NDArray
    weight: NDArray
    unseen: NDArray  # (members, rows)


class Holdout(Protocol):
    """How rows are held out."""

    def for_stopping(self, member: int) -> Data:
        """Return the rows that a member stops or tunes on."""

    def for_calibration(self, n_members: int) -> CalibrationRows:
        """Return the rows that calibrate the first so many members."""


@dataclass(frozen=True, eq=False)
class FoldHoldout:
    """Each member's fold of the working sample. In a plan without folds, that is no row."""

    store: RowStore
    assignment: Assignment

    def for_stopping(self, member: int) -> Data:
        held = self.assignment.sample.where(self.assignment.held_out(member))
        return Data(self.store.take(held.rows), held.y, held.weight)

    def for_calibration(self, n_members: int) -> CalibrationRows:
        sample = self.assignment.sample
        unseen = np.array([self.assignment.held_out(k) for k in range(n_members)])
        return CalibrationRows(self.store, sample.rows, sample.y, sample.weight, unseen)


@dataclass(frozen=True, eq=False)
class ValidationHoldout:
    """The user's rows. Members stop on a sample of them, since they score it every round."""

    rows: Data
    sample: Data

    def for_stopping(self, member: int) -> Data:
        return self.sample

    def for_calibration(self, n_members: int) -> CalibrationRows:
        unseen = np.ones((n_members, len(self.rows.y)), bool)
        store = MemoryStore(self.rows.X, n_jobs=1)
        return CalibrationRows(store, None, self.rows.y, self.rows.weight, unseen)
