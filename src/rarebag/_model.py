"""Everything that a fit produces, and its saved form."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rarebag._calibration import Isotonic, Sigmoid
from rarebag._execution import LocalTable
from rarebag._plan import Membership
from rarebag._pool import ClassifierPool, ForestPool, LinearPool, Pool
from rarebag._pool.design import LinearDesign
from rarebag._table import Schema

FORMAT_VERSION = 1
# These names, and the classes' fields, are the saved format: see docs/saving.md.
_PARTS = {
    "forest": ForestPool,
    "linear": LinearPool,
    "classifiers": ClassifierPool,
    "design": LinearDesign,
    "sigmoid": Sigmoid,
    "isotonic": Isotonic,
    "membership": Membership,
}
_PART_NAMES = {part: name for name, part in _PARTS.items()}
_FEW_ROWS = 64


class NotExactError(ValueError, AttributeError):
    """Also an AttributeError, so that ``hasattr(model, "coef_")`` is False and does not raise."""


@dataclass(frozen=True, eq=False)
class Model:
    """A row's log-odds of ``classes[1]`` are ``calibration(pool.score(row)) + shift``."""

    schema: Schema
    classes: NDArray
    pool: Pool
    calibration: Sigmoid | Isotonic
    rate: float  # of classes[1], in the rows that the calibration stands for
    shift: float  # from that rate to the prevalence
    membership: Membership

    def read(self, X: Any) -> Any:
        """Check a table against the training one, and return what the members take."""
        if isinstance(self.pool, ClassifierPool):
            return self.schema.align(X)
        return self.schema.read(X)

    def by_block(self, function: Any, X: Any, n_jobs: int | None) -> list:
        """Read a table, and apply a function of the pool to its blocks in threads."""
        matrix = self.read(X)
        if type(matrix) is np.ndarray and len(matrix) < _FEW_ROWS:
            return [function(matrix)]
        return LocalTable(matrix, n_jobs).scan(function)

    def log_odds(self, block: Any) -> NDArray:
        """Return the final log-odds for a block of rows that have been read."""
        return self.calibration(self.pool.score(block)) + self.shift

    def line(self, purpose: str) -> Sigmoid:
        """Return the straight line from the pool's score to the final log-odds."""
        if not isinstance(self.calibration, Sigmoid):
            raise NotExactError(
                f"{purpose} cannot be exact after recalibrate(method='isotonic'), which bends the "
                "log-odds. Use method='sigmoid'."
            )
        return Sigmoid(self.calibration.slope, self.calibration.intercept + self.shift)

    def to_state(self) -> dict[str, Any]:
        """Return the saved form: builtins, arrays, and any classifiers that the user brought."""
        state = {field.name: _saved(getattr(self, field.name)) for field in fields(self)}
        return state | {"schema": self.schema.to_state(), "format": FORMAT_VERSION}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a model from `to_state`."""
        if state["format"] > FORMAT_VERSION:
            raise ValueError(
                f"This model was saved in format {state['format']} by a newer rarebag; this one "
                f"reads formats up to {FORMAT_VERSION}. Upgrade rarebag to load it."
            )
        parts = {field.name: _restored(state[field.name]) for field in fields(cls)}
        parts["schema"] = Schema.from_state(state["schema"])
        return cls(**parts)


def _saved(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind == "u" and value.ndim == 1:
        # These have an entry for each training row, and few of its bits are in use.
        bits = range(int(value.max(initial=0)).bit_length())
        planes = [np.packbits((value >> bit).astype(np.uint8) & 1) for bit in bits]
        return {"part": "bits", "size": len(value), "dtype": value.dtype.name, "planes": planes}
    if type(value) not in _PART_NAMES:
        return value
    parts = {field.name: _saved(getattr(value, field.name)) for field in fields(value)}
    return {"part": _PART_NAMES[type(value)], **parts}


def _restored(value: Any) -> Any:
    if isinstance(value, np.memmap):  # the arrays are small, and the file may be overwritten
        return np.array(value)
    if not (isinstance(value, dict) and "part" in value):
        return value
    if value["part"] == "bits":
        numbers: NDArray = np.zeros(value["size"], value["dtype"])
        for bit, plane in enumerate(value["planes"]):
            numbers |= np.unpackbits(plane, count=len(numbers)).astype(numbers.dtype) << bit
        return numbers
    return _PARTS[value["part"]](**{k: _restored(v) for k, v in value.items() if k != "part"})
