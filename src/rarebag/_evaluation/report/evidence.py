"""Intervals on event rates that hold where events come in clusters, or rows were thinned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rarebag._evaluation.binning import Tally
from rarebag._evaluation.holdout import Holdout, student_factor

_FEWEST_GROUPS = 20  # for a set of rows to estimate its own design effect
_GROUPS_PER_SEGMENT = 3  # the fewest that leave most of their spread around a segment's own level
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Evidence:
    """The held-out rows, their tally, and each row's segment if there are any."""

    rows: Holdout
    whole: Tally
    segments: NDArray | None = None

    def interval(
        self, sets: Tally, level: float, members: Sequence[NDArray] | None = None
    ) -> tuple[NDArray, NDArray]:
        """Return bounds on the sets' event rates. A set is a range of risks, or has `members`."""
        rows, design_effects = self.rows, np.ones(len(sets))
        for i in range(len(sets) if rows.is_weighted or rows.groups is not None else 0):
            if members is None:
                own = np.flatnonzero((rows.p >= sets.lowest[i]) & (rows.p <= sets.highest[i]))
            else:
                own = members[i]
            design_effects[i] = self._thinning_effect(own) * self._group_effect(own, level)
        return sets.interval(level, self.whole, design_effects)

    def _thinning_effect(self, own: NDArray) -> float:
        """Return by how much the noise of the mean risk adds to that of the observed rate."""
        if not self.rows.is_weighted:
            return 1.0
        y, p, weight = self.rows.y[own], self.rows.p[own], self.rows.weight[own]
        rate_alone = weight**2 @ (y - np.average(y, weights=weight)) ** 2
        if y.all() or not rate_alone:
            return 1.0
        return max(residual_variance(y, at_observed_level(y, p, weight), weight) / rate_alone, 1.0)

    def _group_effect(self, own: NDArray, level: float) -> float:
        """Take the larger of a set's own estimate, and that from the spread of all groups."""
        rows = self.rows
        if rows.groups is None:
            return 1.0
        y, p, weight = rows.y[own], rows.p[own], rows.weight[own]
        spread, squares = self._spread
        expected = np.bincount(rows.groups[own], weight * p)
        ratio = max(weight @ y / (expected.sum() + _TINY), 1)
        pooled = float(1 + spread * ratio * (expected @ expected) / (weight**2 @ p + _TINY))
        if squares.any():
            pooled *= student_factor(squares, int(np.count_nonzero(squares)), level, pooled)
        if np.count_nonzero(expected) < _FEWEST_GROUPS or not y.any():
            return pooled
        residuals = weight * (y - at_observed_level(y, p, weight))
        return max(pooled, rows.design_effect(own, residuals, level))

    @cached_property
    def _spread(self) -> tuple[float, NDArray]:
        """The variance of a group's rate over its mean risk, and the groups' squared residuals."""
        rows, groups, segments = self.rows, self.rows.groups, self.segments
        assert groups is not None
        n_groups = int(np.count_nonzero(np.bincount(groups)))
        if segments is None or n_groups < _GROUPS_PER_SEGMENT * (segments.max() + 1):
            segments = np.zeros(len(groups), np.intp)
        # Around each segment's own level, so that a wrong segment does not excuse itself.
        seen, expected = (np.bincount(segments, rows.weight * v) for v in (rows.y, rows.p))
        fitted = rows.weight * rows.p * (seen / expected.clip(_TINY))[segments]
        residual = rows.weight * rows.y - fitted
        squares = np.bincount(groups, residual) ** 2 * n_groups / max(n_groups - len(seen), 1)
        excess = squares.sum() - residual @ residual
        return max(excess, 0.0) / (np.sum(np.bincount(groups, fitted) ** 2) + _TINY), squares


def at_observed_level(y: NDArray, p: NDArray, weight: NDArray) -> NDArray:
    """Return the risks, scaled to add up to the events."""
    return np.minimum(p * (weight @ y / (weight @ p + _TINY)), 1)


def residual_variance(y: NDArray, p: NDArray, weight: NDArray) -> float:
    """Return the variance of ``weight @ (y - p)`` for independent rows and right risks.

    In a thinned holdout much of it comes from a few heavy non-events of high risk, which the
    sample may lack. Each event of risk p stands for (1 - p) / p of them, so the events give a
    second estimate, and the larger is taken.
    """
    others, event_weight, event_risk = np.where(y, 0, weight * p), weight[y], p[y]
    seen = others @ others
    typical_weight = seen / (others @ p + _TINY)
    implied = typical_weight * event_weight @ (event_risk * (1 - event_risk))
    return float(event_weight**2 @ (1 - event_risk) ** 2 + max(seen, implied))
