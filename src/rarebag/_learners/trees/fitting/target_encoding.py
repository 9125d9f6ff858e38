"""Give trees each category's risk, as a small whole number, in place of the category.

LightGBM's own category splits overfit columns with many levels, and overlook small levels.
"""

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.levels import events_by_level, relative_variance, slots_of

_FEW_LEVELS = 16
_MANY_EVENTS = 20  # expected in a level, whose own rows then hardly move its risk
_STEPS = 60


def risk_codes(
    codes: NDArray, is_event: NDArray, weight: NDArray, fold: NDArray, level_weights: NDArray
) -> tuple[NDArray, NDArray] | None:
    """Return the risk code of each slot and of each training row; None if the column is noise.

    A row's code comes from the other folds wherever its own label could show in it.
    """
    size, slots = len(level_weights), slots_of(codes, len(level_weights))
    seen, expected = events_by_level(codes[is_event], weight[is_event], level_weights)
    if np.count_nonzero(level_weights) <= _FEW_LEVELS:
        risk = (seen + 1) / (expected + 1)
        table = np.argsort(np.argsort(risk + 1e-9 * np.arange(size)))
        table[level_weights == 0] = table[_most_typical(risk, level_weights)]
        table = np.unique(table, return_inverse=True)[1]
        return table.astype(np.uint8), table[slots]
    variance = relative_variance(seen, expected)
    if not variance:
        return None
    prior = min(max(1 / variance, 0.5), 20)
    log_risk = np.log((seen + prior) / (expected + prior))
    n_folds = int(fold.max()) + 1
    cells = fold.astype(np.intp) * size + slots
    own = np.bincount(cells[is_event], weight[is_event] / weight[is_event].mean(), n_folds * size)
    outside = 1 - own.reshape(n_folds, size).sum(axis=1) / seen.sum()
    crossed = (seen[slots] - own[cells] + prior) / (expected[slots] * outside[fold] + prior)
    by_row = np.where(expected[slots] < _MANY_EVENTS, np.log(crossed), log_risk[slots])
    low, step = log_risk.min(), max(np.ptp(log_risk), 1e-9) / _STEPS
    table, by_row = (((v - low) / step).round().clip(0, _STEPS) for v in (log_risk, by_row))
    return table.astype(np.uint8), by_row


def _most_typical(risk: NDArray, level_weights: NDArray) -> int:
    """Return the slot nearest to the mean risk, among those that are not tiny."""
    is_common = level_weights >= level_weights.max() / 20
    return int(np.where(is_common, np.abs(np.log(risk)), np.inf).argmin())
