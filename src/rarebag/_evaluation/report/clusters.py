"""Intervals on event rates that hold where events come in clusters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rarebag._evaluation.binning import Tally
from rarebag._evaluation.scored import Scored, few_groups


@dataclass(frozen=True, eq=False)
class Evidence:
    """The scored rows, their tally, and each row's segment if there are any."""

    rows: Scored
    whole: Tally
    segments: NDArray | None = None

    def interval(
        self, sets: Tally, level: float, members: list | None = None
    ) -> tuple[NDArray, NDArray]:
        """Return bounds on the sets' event rates. A set is a range of risks, or has `members`."""
        rows, dispersions = self.rows, np.ones(len(sets))
        for i in range(len(sets) if rows.groups is not None else 0):
            own = (
                members[i] if members else (rows.p >= sets.lowest[i]) & (rows.p <= sets.highest[i])
            )
            dispersions[i] = self._dispersion(own, level)
        return sets.interval(level, self.whole, dispersions)

    @cached_property
    def spread(self) -> tuple[float, NDArray]:
        """The variance of a group's rate over its mean risk, and the groups' squared residuals."""
        rows = self.rows
        if rows.groups is None:
            return 0.0, np.zeros(1)
        groups, segments = rows.groups, self.segments
        n_groups = int(np.count_nonzero(np.bincount(groups)))
        if segments is None or n_groups < 3 * (segments.max() + 1):
            segments = np.zeros(len(groups), np.intp)
        # Around each segment's own level, so that a wrong segment does not excuse itself.
        seen, expected = (np.bincount(segments, rows.mass * v) for v in (rows.y, rows.p))
        fitted = rows.mass * rows.p * (seen / expected.clip(1e-300))[segments]
        residual = rows.mass * rows.y - fitted
        squares = np.bincount(groups, residual) ** 2 * n_groups / max(n_groups - len(seen), 1)
        excess = squares.sum() - residual @ residual
        return max(excess, 0.0) / (np.sum(np.bincount(groups, fitted) ** 2) + 1e-300), squares

    def _dispersion(self, own: NDArray, level: float) -> float:
        """Take the larger of a set's own estimate, and that from the spread of all groups."""
        rows = self.rows
        assert rows.groups is not None
        mass, y, p = rows.mass[own], rows.y[own], rows.p[own]
        spread, squares = self.spread
        expected = np.bincount(rows.groups[own], mass * p)
        ratio = float(mass @ y / (expected.sum() + 1e-300))
        pooled = float(1 + spread * max(ratio, 1) * (expected @ expected) / (mass**2 @ p + 1e-300))
        if squares.any():
            pooled *= few_groups(squares, int(np.count_nonzero(squares)), level, pooled)
        if np.count_nonzero(expected) < 20:  # too few to speak for themselves
            return pooled
        fitted = np.minimum(p * ratio, 1)
        return max(pooled, rows.dispersion(own, y - fitted, level) if y.any() else 1.0)
