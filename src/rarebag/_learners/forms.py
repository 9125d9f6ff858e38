"""What only some kinds of pool can be turned into. `pools` are all of a model's, one a class."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from numpy.typing import NDArray

from rarebag._data import Block, Schema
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


@runtime_checkable
class Exportable(Protocol):
    """A pool that another library's model can stand for."""

    def encode(self, schema: Schema, pools: list, block: Block) -> Block:
        """Return the input of that model."""


@runtime_checkable
class SumOfTrees(Protocol):
    """A pool that a Booster can stand for."""

    def to_lightgbm(self, schema: Schema, pools: list, platts: list[Sigmoid]) -> Any:
        """Return the Booster whose raw scores are the pools' scores, each rescaled."""


@runtime_checkable
class SumOfTerms(Protocol):
    """A pool that is one logistic regression."""

    def coefficients(self, schema: Schema, pools: list) -> tuple[list[str], NDArray, float]:
        """Return the names of the terms, their coefficients and the intercept."""

    def estimates(self, schema: Schema) -> Estimates:
        """Return the terms, with one level of each category as the reference."""

    def to_logistic(
        self, schema: Schema, pools: list, classes: NDArray, coef: NDArray, intercept: NDArray
    ) -> Any:
        """Return the ``LogisticRegression`` on these pools' terms."""
