"""Everything that a fit of the ensemble produces."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Schema
from rarebag._learners import Pool
from rarebag._model.calibration import Calibration
from rarebag._runtime import MemoryStore, stack_rows

_FEW_ROWS = 64


@dataclass(frozen=True, eq=False)
class Model:
    """A row's log-odds of ``classes[1]`` are ``calibration(pool.score(row))``."""

    schema: Schema
    classes: NDArray
    pool: Pool
    calibration: Calibration

    def read(self, X: Any) -> Any:
        """Check a table against the training one, and return what the members take."""
        return self.schema.read(X) if self.pool.reads_table else self.schema.align(X)

    def by_block(self, function: Callable, X: Any, n_jobs: int | None) -> Any:
        """Read a table, and apply ``function(self, block)`` to its blocks in threads."""
        matrix = self.read(X)
        if type(matrix) is np.ndarray and len(matrix) < _FEW_ROWS:
            return function(self, matrix)
        return stack_rows(MemoryStore(matrix, n_jobs).scan(partial(function, self)))

    def log_odds(self, block: Any) -> NDArray:
        """Return the final log-odds for a block of rows that have been read."""
        return self.calibration(self.pool.score(block))
