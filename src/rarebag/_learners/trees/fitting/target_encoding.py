"""Give trees each category's event rate, as a small whole number, in place of the category.

LightGBM's own category splits overfit columns with many levels, and overlook small levels.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.levels import LevelCounts, slots_of

_FEW_LEVELS = 16  # trees can tell so few apart in any order, so ranks lose nothing
_MANY_EVENTS = 20  # expected in a level, whose own rows then hardly move its rate
_STEPS = 60  # they fit the 63 bins that most members have
_WEAKEST_PRIOR, _STRONGEST_PRIOR = 0.5, 20.0  # in events


@dataclass(frozen=True, eq=False)
class TargetEncoding:
    """A code for each slot, and by fold the codes for training rows, which must not see theirs."""

    table: NDArray
    by_fold: NDArray | None = None

    def __call__(self, codes: NDArray, fold: NDArray | None = None) -> NDArray:
        slots = slots_of(codes, len(self.table))
        if fold is None or self.by_fold is None:
            return self.table[slots]
        return self.by_fold[fold, slots]


def encode(counts: LevelCounts, *, unseen_is_missing: bool) -> TargetEncoding | None:
    """Return a column's encoding, or None where its levels differ only by chance."""
    observed, expected = counts.observed.sum(axis=0), counts.expected.sum(axis=0)
    if np.count_nonzero(expected) <= _FEW_LEVELS:
        encoding = TargetEncoding(_ranks(observed, expected))
    elif variance := counts.lasting_variance():
        encoding = _cross_fitted(counts, np.clip(1 / variance, _WEAKEST_PRIOR, _STRONGEST_PRIOR))
    else:
        return None
    if unseen_is_missing:
        encoding.table[-2] = encoding.table[-1]
    return encoding


def _ranks(observed: NDArray, expected: NDArray) -> NDArray:
    risk = (observed + 1.0) / (expected + 1.0)
    table = np.argsort(np.argsort(risk, kind="stable"))
    # A level that was never seen joins the one nearest to the mean, among those that are not tiny.
    is_common = expected >= expected.max() / 20
    table[expected == 0] = table[np.where(is_common, np.abs(np.log(risk)), np.inf).argmin()]
    return np.unique(table, return_inverse=True)[1].astype(np.uint8)


def _cross_fitted(counts: LevelCounts, prior: float) -> TargetEncoding:
    prior, pairs = float(prior), counts.independent.astype(np.float32)
    log_risk = np.log((counts.observed.sum(axis=0) + prior) / (counts.expected.sum(axis=0) + prior))
    elsewhere = pairs @ counts.expected
    by_fold = np.log((pairs @ counts.observed + prior) / (elsewhere + prior))
    by_fold = np.where(elsewhere < _MANY_EVENTS, by_fold, log_risk)
    lowest, step = log_risk.min(), max(np.ptp(log_risk), 1e-9) / _STEPS

    def as_codes(values: NDArray) -> NDArray:
        return ((values - lowest) / step).round().clip(0, _STEPS).astype(np.uint8)

    return TargetEncoding(as_codes(log_risk), as_codes(by_fold))
