"""Recognise a log whose rows were summed into counts, and take the counts apart again.

Such a table has one row for a cell's events and one for its other rows. Holding out either row
would leave a model that is badly wrong about that cell.
"""

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Outcomes
from rarebag._runtime import RowStore
from rarebag._survey.keys import hash_whole_rows

_LEAST_PAIRED, _LEAST_DISTINCT = 0.3, 0.9
_MOST_PIECES = 50_000  # for the smallest class; ten times as many for each of the others


def expand_counts(store: RowStore, outcomes: Outcomes) -> tuple[NDArray, Outcomes] | None:
    """Return the row behind each piece of a count, and the pieces' outcomes; or else None."""
    weight, codes = outcomes.weight, outcomes.codes
    if weight is None or weight.max() < 2 * weight[weight > 0].min():
        return None
    present = weight > 0
    counts = weight if (weight == weight.round()).all() else weight / weight[present].min()
    totals = np.bincount(codes, counts)
    keys = np.concatenate(store.scan(hash_whole_rows))
    of_largest = codes == totals.argmax()
    cells = np.unique(keys[present & of_largest])
    others = keys[present & ~of_largest]
    if len(cells) < _LEAST_DISTINCT * np.count_nonzero(present & of_largest):
        return None
    if not len(others) or np.isin(others, cells).mean() < _LEAST_PAIRED:
        return None
    most = np.where(totals == totals[totals > 0].min(), _MOST_PIECES, 10 * _MOST_PIECES)
    pieces = np.ceil(counts / np.maximum(totals / most, 1)[codes]).astype(np.intp)
    origin = np.repeat(np.arange(len(pieces)), np.maximum(pieces, 1))
    groups = None if outcomes.groups is None else outcomes.groups[origin]
    shares = counts / np.maximum(pieces, 1)
    return origin, Outcomes(outcomes.classes, codes[origin], shares[origin], groups)
