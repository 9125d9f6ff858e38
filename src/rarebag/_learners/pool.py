"""What every kind of pool can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._data import Schema
from rarebag._learners.time_effect import TimeEffect


@dataclass(eq=False)
class Pool(ABC):
    """Members whose log-odds, less their `offsets`, are at the natural rate."""

    offsets: NDArray

    reads_table = True  # False where the members take the user's own table, not floats
    mixes = False  # a sum of several such pools' scores is as simple as one

    @property
    @abstractmethod
    def estimators(self) -> list:
        """The members, as objects of the library that fitted them."""

    @property
    def rounds(self) -> list[int]:
        """Each member's boosting rounds."""
        raise AttributeError("Only LightGBM members count their rounds.")

    @property
    def shares(self) -> NDArray:
        """Each member's share of the pool."""
        return np.full(len(self.offsets), 1 / len(self.offsets))

    def weighted(self, weights: NDArray) -> Self:
        """Return the pool in which members with different views have these weights."""
        raise NotImplementedError

    def with_time_effect(self, effect: TimeEffect) -> Self:
        """Return the pool with this term added to every member's score."""
        raise NotImplementedError

    @abstractmethod
    def negated(self) -> Self:
        """Return the pool that gives the other side's log-odds."""

    @abstractmethod
    def select(self, members: slice | NDArray) -> Self:
        """Return the pool of some of the members."""

    @abstractmethod
    def raw_scores(self, block: Any) -> NDArray:
        """Return the log-odds as fitted, with shape (members, rows)."""

    @abstractmethod
    def importances(self) -> NDArray:
        """Return how much each feature matters, on any scale."""

    def contributions(self, block: Any) -> Any:
        """Return each feature's part of `score`, and the baseline in a last column."""
        raise ValueError(
            "Contributions need LightGBM or logistic members, not "
            f"{type(self.estimators[0]).__name__}. Use a model-agnostic explainer instead."
        )

    def check(self, schema: Schema) -> None:
        """Raise unless the pool is sound and suits the columns."""
        if self.offsets.ndim != 1 or not len(self.offsets) or not np.isfinite(self.offsets).all():
            raise ValueError("its members' offsets are unsound")

    def member_scores(self, block: Any) -> NDArray:
        """Return the corrected log-odds, with shape (members, rows)."""
        return self.raw_scores(block) - self.offsets[:, None]

    @abstractmethod
    def score(self, block: Any) -> NDArray:
        """Return the mean of the members' corrected log-odds, never holding them all at once."""

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, so that it never travels to a worker."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def add_to_baseline(contributions: Any, amount: float) -> Any:
    """Add to the last column of dense or sparse contributions."""
    if sparse.issparse(contributions):
        baseline = contributions[:, -1:].toarray() + amount
        return sparse.hstack([contributions[:, :-1], baseline], "csr")
    contributions[:, -1] += amount
    return contributions
