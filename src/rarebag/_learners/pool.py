"""What every kind of pool can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._data import Schema
from rarebag._prior import Sigmoid


@dataclass(eq=False)
class Pool(ABC):
    """Members whose log-odds, less their `offsets`, are at the natural rate."""

    offsets: NDArray

    reads_table = True  # False where the members take the user's own table, not floats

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

    def contributions(self, block: Any) -> Any:
        """Return each feature's part of `score`, and the baseline in a last column."""
        raise ValueError(
            "Contributions need LightGBM or logistic members, not "
            f"{type(self.estimators[0]).__name__}. Use a model-agnostic explainer instead."
        )

    def coefficients(self, schema: Schema) -> tuple[list[str], NDArray, float]:
        """Return the names of a linear score's terms, their coefficients and its intercept."""
        raise AttributeError('Coefficients need logistic members: use estimator="logistic".')

    def encode(self, schema: Schema, block: Any) -> Any:
        """Return the input of the exported model."""
        raise ValueError(
            "Only LightGBM and logistic members can be exported. Others take the table as it is."
        )

    def to_lightgbm(self, schema: Schema, line: Sigmoid) -> Any:
        """Return the Booster whose raw score is ``line(score)``."""
        raise ValueError(
            'to_lightgbm needs LightGBM members: estimator="lightgbm" or an LGBMClassifier. '
            "For logistic members, use to_logistic."
        )

    def to_logistic(self, schema: Schema, line: Sigmoid, classes: NDArray) -> Any:
        """Return the ``LogisticRegression`` whose decision function is ``line(score)``."""
        raise ValueError(
            'to_logistic needs logistic members: estimator="logistic" or a LogisticRegression. '
            "For LightGBM members, use to_lightgbm."
        )

    def member_scores(self, block: Any) -> NDArray:
        """Return the corrected log-odds, with shape (members, rows)."""
        return self.raw_scores(block) - self.offsets[:, None]

    def score(self, block: Any) -> NDArray:
        """Return the mean of the members' corrected log-odds."""
        return np.add.reduce(self.member_scores(block)) / len(self.offsets)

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
