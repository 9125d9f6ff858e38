"""What every kind of pool can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


@dataclass(eq=False)
class Pool(ABC):
    """Members whose log-odds, less their `offsets`, are at the natural rate."""

    offsets: NDArray

    @property
    @abstractmethod
    def estimators(self) -> list:
        """The members, as objects of the library that fitted them."""

    @abstractmethod
    def raw_scores(self, block: Any) -> NDArray:
        """Return the log-odds as fitted, with shape (members, rows)."""

    @abstractmethod
    def importances(self) -> NDArray:
        """Return how much each feature matters, on any scale."""

    @abstractmethod
    def contributions(self, block: Any) -> Any:
        """Return each feature's part of `score`, and the baseline in a last column."""

    def member_scores(self, block: Any) -> NDArray:
        """Return the corrected log-odds, with shape (members, rows)."""
        return self.raw_scores(block) - self.offsets[:, None]

    def score(self, block: Any) -> NDArray:
        """Return the mean of the members' corrected log-odds."""
        return np.add.reduce(self.member_scores(block)) / len(self.offsets)


def add_to_baseline(contributions: Any, amount: float) -> Any:
    """Add to the last column of dense or sparse contributions."""
    if sparse.issparse(contributions):
        baseline = contributions[:, -1:].toarray() + amount
        return sparse.hstack([contributions[:, :-1], baseline], "csr")
    contributions[:, -1] += amount
    return contributions
