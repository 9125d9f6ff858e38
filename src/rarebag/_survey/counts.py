"""Recognise a table with one weighted row for a cell's events, and one for its other rows.

Holding out either row alone would leave a model that is badly wrong about that cell. Counts are
taken apart into the rows that they sum. With other weights, a cell's rows share a fold.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Outcomes
from rarebag._runtime import RowStore
from rarebag._survey.keys import hash_whole_rows

_LEAST_PAIRED, _LEAST_DISTINCT = 0.3, 0.9  # of the events, and of the majority rows
_MOST_PIECES = 50_000  # for the smallest class; ten times as many for each of the others


def find_summed_rows(store: RowStore, outcomes: Outcomes) -> tuple[NDArray | None, Outcomes] | None:
    """Return the outcomes to fit on and, if counts were taken apart, the row behind each."""
    weight, codes = outcomes.weight, outcomes.codes
    if weight is None or weight.max() < 2 * weight[weight > 0].min():
        return None
    present, keys = weight > 0, np.concatenate(store.scan(hash_whole_rows))
    of_largest = codes == outcomes.rates.argmax()
    majority, others = keys[present & of_largest], keys[present & ~of_largest]
    cells = np.unique(majority)
    if (
        len(cells) < _LEAST_DISTINCT * len(majority)
        or np.isin(others, cells).mean() < _LEAST_PAIRED
    ):
        return None
    cell = np.unique(keys, return_inverse=True)[1]
    totals = np.bincount(cell, weight)[cell[present]]
    are_shares = np.ptp(totals) < 1e-6 * totals.max()  # as soft labels are
    if not are_shares and (unit := _common_unit(weight[present], weight[present & ~of_largest])):
        return _taken_apart(outcomes, (weight / unit).round())
    return (None, replace(outcomes, groups=cell)) if outcomes.groups is None else None


def _common_unit(weights: NDArray, event_weights: NDArray) -> float | None:
    """Return the weight of one row if all weights are counts, on whatever scale."""
    if (weights == weights.round()).all():
        unit = float(np.gcd.reduce(weights.astype(np.int64)))
    else:
        unit = float(weights.min())
    are_multiples = np.allclose(weights / unit, (weights / unit).round(), rtol=0, atol=1e-6)
    # Exposures that are rounded to a hundredth have a unit too, but no event is that small.
    events_share_it = np.gcd.reduce((event_weights / unit).round().astype(np.int64)) == 1
    return unit if are_multiples and events_share_it else None


def _taken_apart(outcomes: Outcomes, counts: NDArray) -> tuple[NDArray, Outcomes]:
    codes = outcomes.codes
    totals = np.bincount(codes, counts)
    most = np.where(totals == totals[totals > 0].min(), _MOST_PIECES, 10 * _MOST_PIECES)
    pieces = np.ceil(counts / np.maximum(totals / most, 1)[codes]).astype(np.intp)
    origin = np.repeat(np.arange(len(pieces)), np.maximum(pieces, 1))
    return origin, replace(outcomes, weight=counts / np.maximum(pieces, 1)).take(origin)
