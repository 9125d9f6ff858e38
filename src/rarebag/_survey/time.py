"""Choose the column that tells the time, and cut it into periods."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Schema
from rarebag._data.column import DATE, ZONED_DATE
from rarebag._data.expansion import DAY
from rarebag._runtime import Data

N_PERIODS = 200  # with the future they fit a byte, and a tree of the compiled scorer
_MOST_MISSING = 0.01  # of each class; a date that is absent more often is not when a row happened


def choose_time(schema: Schema, sample: Data) -> int | None:
    """Return the date column with times of day, or else with the most distinct values."""
    claims = {}
    for j, kind in enumerate(schema.kinds):
        if kind not in (DATE, ZONED_DATE) or j in schema.categories:
            continue
        missing = np.isnan(sample.X[:, j])
        distinct = np.unique(sample.X[~missing, j])
        is_filled = all(missing[sample.y == side].mean() <= _MOST_MISSING for side in (0, 1))
        if is_filled and len(distinct) > 1:
            claims[j] = (has_times_of_day(distinct), len(distinct))
    return max(claims, key=claims.__getitem__, default=None)


def has_times_of_day(times: NDArray) -> bool:
    """Tell timestamps from dates, whose midnight in UTC takes two hours with summer time."""
    return len(np.unique(times[np.isfinite(times)] % DAY)) > 2


@dataclass(frozen=True, eq=False)
class Periods:
    """Runs of time with about equally many rows. Rows of one instant share a period."""

    ends: NDArray  # the latest time in each
    of_row: NDArray  # one past the last where the time is missing

    @classmethod
    def cut(cls, times: NDArray, sampled: NDArray, counted: NDArray) -> Self:
        """Cut at quantiles of the `sampled` times, and end with the last of the `counted` rows."""
        sampled = np.sort(sampled[np.isfinite(sampled)])
        quantiles = sampled[len(sampled) * np.arange(1, N_PERIODS) // N_PERIODS]
        last = np.max(times, where=counted & np.isfinite(times), initial=sampled[-1])
        ends = np.unique(np.append(quantiles, last)).astype(np.float64)
        return cls(ends, np.searchsorted(ends, times).astype(np.uint8))
