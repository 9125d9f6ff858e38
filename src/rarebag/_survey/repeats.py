"""Find the columns that identify a row that is repeated, or a customer who has several.

What leaks between folds is an event with a near copy among the events. So a few events are
compared with all the others, and the columns that the closest pairs share are tried as a key.
"""

import numpy as np
from numpy.typing import NDArray

from rarebag._runtime import Data
from rarebag._survey.keys import comparable, hash_rows

_PROBES, _CLOSEST = 64, 6
_FEWEST_KEYS = 10  # shared by several events; fewer are categories at high risk
_PURE, _MOST_PURE_ROWS = 0.8, 50
_LEAST_LIFT, _REDUNDANCY, _REDUNDANCY_WITH_IDENTIFIER = 2.0, 3.5, 1.8


def find_key(sample: Data, is_event: NDArray, n_majority: int) -> NDArray | None:
    """Return the columns of `comparable` on which repeated rows agree, if there are such rows."""
    if np.count_nonzero(is_event) < 2 * _FEWEST_KEYS:
        return None
    events = comparable(sample.X[is_event])
    columns, information, whole_row = _shared_columns(events)
    if not len(columns):
        return None
    others = comparable(sample.X[~is_event])[:, columns]
    events = events[:, columns]
    # The fewer columns a key has, the fewer copies escape it by a slight difference.
    for size in sorted({min(size, len(columns)) for size in (1, 2, 4, 8, len(columns))}):
        keys, counts = np.unique(hash_rows(events[:, :size]), return_counts=True)
        rest = np.sort(hash_rows(others[:, :size]))
        matches = np.searchsorted(rest, keys, "right") - np.searchsorted(rest, keys)
        n_keys = np.count_nonzero(counts > 1)
        among_events = counts @ (counts - 1.0)
        with_others = counts @ (matches * n_majority / len(rest))
        is_pure = among_events >= _PURE * (among_events + with_others)
        if n_keys >= _FEWEST_KEYS and is_pure and among_events <= _MOST_PURE_ROWS * len(events):
            return columns[:size]
    # Labels may differ within a customer. Then it takes more columns in agreement than chance
    # could explain, and events that cluster under the key.
    needed = counts @ np.log(len(events) / counts) / len(events)
    lift = among_events / len(events) / (with_others / n_majority + 1e-300)
    redundancy = _REDUNDANCY_WITH_IDENTIFIER if information[0] > 0.8 * needed else _REDUNDANCY
    # A merchant's attributes repeat too, but are the lesser part of a row.
    is_redundant = information.sum() >= max(redundancy * needed, whole_row / 2)
    return columns if n_keys >= _FEWEST_KEYS and is_redundant and lift >= _LEAST_LIFT else None


def _shared_columns(events: NDArray) -> tuple[NDArray, NDArray, float]:
    """Return the columns that close pairs agree on, the information in each, and that in a row."""
    probes = np.unique(np.linspace(0, len(events) - 1, _PROBES).astype(np.intp))
    closeness = np.zeros((len(probes), len(events)), np.float32)
    surprise = np.empty((events.shape[1], len(probes)), np.float32)
    for j, column in enumerate(events.T):
        equal = column[probes, None] == column
        surprise[j] = np.log(len(events) / np.count_nonzero(equal, axis=1))
        closeness += equal * surprise[j, :, None]
    closeness[np.arange(len(probes)), probes] = -1
    best = closeness.max(axis=1)
    close = best >= max(np.sort(best)[-_CLOSEST:].mean() / 2, 1)
    if np.count_nonzero(close) < _CLOSEST / 2:
        return np.empty(0, np.intp), np.empty(0), 0.0
    agreement = (events[probes[close]] == events[closeness[close].argmax(axis=1)]).mean(axis=0)
    information = surprise[:, close].mean(axis=1)
    columns = np.flatnonzero((agreement >= 0.8) & (information > 0.01))
    columns = columns[np.argsort(-information[columns], kind="stable")]
    return columns, information[columns], float(information.sum())
