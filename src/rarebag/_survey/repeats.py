"""Find copies and near copies of rows, which must share a fold.

What leaks between folds is an event with a near copy among the events. So a few events are
compared with all the others, and the columns that the closest pairs share are tried as a key.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Block, Target, most_folds
from rarebag._runtime import Data, RowStore
from rarebag._survey.keys import comparable, hash_rows

_PROBES, _CLOSEST = 64, 6
_FEWEST_KEYS = 10  # shared by several events; fewer are categories at high risk
_PURE = 0.8  # the share of events among the rows that have an event's key
_MOST_COPIES = 50  # for each event; more rows under one key are a segment, not copies
_KEY_BUCKETS = 2**20  # keys that share one by chance do no harm
_LARGEST_REPEAT = 0.02  # of the rows; a more common key is a filler, such as all zeros


def find_repeats(store: RowStore, target: Target, sample: Data) -> NDArray | None:
    """Return each row's group, if events have copies that share their label."""
    key = _find_key(sample, target.n_majority)
    if key is None:
        return None
    groups = np.concatenate(store.scan(partial(_bucket, key))).astype(np.intp)
    sizes = np.bincount(groups, target.events | target.majority)
    common = (sizes > max(_LARGEST_REPEAT * sizes.sum(), _MOST_COPIES))[groups]
    groups[common] = np.arange(np.count_nonzero(common)) % _KEY_BUCKETS
    leaves_folds = most_folds(Target(target.y, target.weight, groups)) >= _FEWEST_KEYS
    return groups if leaves_folds else None


def _bucket(key: NDArray, block: Block) -> NDArray:
    return (hash_rows(comparable(block)[:, key]) % _KEY_BUCKETS).astype(np.uint32)


def _find_key(sample: Data, n_majority: int) -> NDArray | None:
    """Return the columns of `comparable` on which repeated rows agree, if there are such rows."""
    if np.count_nonzero(sample.y) < 2 * _FEWEST_KEYS:
        return None
    events = comparable(sample.X[sample.y])
    columns = _shared_columns(events)
    if not len(columns):
        return None
    others = comparable(sample.X[~sample.y])[:, columns]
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
        if n_keys >= _FEWEST_KEYS and is_pure and among_events <= _MOST_COPIES * len(events):
            return columns[:size]
    return None


def _shared_columns(events: NDArray) -> NDArray:
    """Return the columns that close pairs agree on, the most informative first."""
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
        return np.empty(0, np.intp)
    agreement = (events[probes[close]] == events[closeness[close].argmax(axis=1)]).mean(axis=0)
    information = surprise[:, close].mean(axis=1)
    columns = np.flatnonzero((agreement >= 0.8) & (information > 0.01))
    return columns[np.argsort(-information[columns], kind="stable")]
