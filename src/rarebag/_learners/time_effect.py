"""The level of risk over time, as one additive term."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class TimeEffect:
    """A step function of one column, which is added to a pool's score.

    The last value holds after the training period, and where the time is missing.
    """

    column: int
    ends: NDArray  # the latest time that each value but the last one holds for
    values: NDArray
    shares: NDArray  # of the training rows, by value
    gain: float  # the deviance that it explains, in the unit of a tree's split gain

    def __call__(self, times: NDArray) -> NDArray:
        return self.values[np.searchsorted(self.ends, times)]
