"""Everything that a fit produces."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._calibration import Isotonic, Sigmoid
from rarebag._execution import LocalTable
from rarebag._plan import Membership
from rarebag._pool import ClassifierPool, Pool
from rarebag._table import Schema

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
