"""What every kind of pool can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._data import Schema
from rarebag._learners.time_effect import TimeEffect
from rarebag._prior import Sigmoid


class Estimates(NamedTuple):
    """A logistic model's terms, the intercept first."""

    terms: list[str]
    fitted: NDArray  # the pool's own coefficients
    estimated: NDArray | None  # of the true ones, if there were events enough
    errors: NDArray
    remarks: list[str]  # "reference", "fixed" or "aliased" for a term with no error, or else ""
    method: str
    error_kind: str
    n_clusters: int
    training_rate: float | None
    penalty: float
    time: str | None  # the column whose effect the pool adds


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

    def coefficients(self, schema: Schema, pools: list) -> tuple[list[str], NDArray, float]:
        """Return the names of a linear score's terms, their coefficients and its intercept."""
        raise AttributeError('Coefficients need logistic members: use estimator="logistic".')

    def estimates(self, schema: Schema) -> Estimates:
        """Return a linear score's terms, with one level of each category as the reference."""
        raise ValueError('summary needs logistic members: use estimator="logistic".')

    def encode(self, schema: Schema, pools: list, block: Any) -> Any:
        """Return the input of the model that is exported from these pools, one a class."""
        raise ValueError(
            "Only LightGBM and logistic members can be exported. Others take the table as it is."
        )

    def to_lightgbm(self, schema: Schema, pools: list, lines: list[Sigmoid]) -> Any:
        """Return the Booster whose raw scores are each line of its pool's score."""
        raise ValueError(
            'to_lightgbm needs LightGBM members: estimator="lightgbm" or an LGBMClassifier. '
            "For logistic members, use to_logistic."
        )

    def to_logistic(
        self, schema: Schema, pools: list, classes: NDArray, coefficients: Callable
    ) -> Any:
        """Return the ``LogisticRegression`` whose terms and intercepts are ``coefficients()``."""
        raise ValueError(
            'to_logistic needs logistic members: estimator="logistic" or a LogisticRegression. '
            "For LightGBM members, use to_lightgbm."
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
