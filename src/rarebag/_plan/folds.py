"""One set of folds for the whole fit: for holding rows out, and for cross-fitting."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Outcomes, Target, deal_folds, deal_folds_by_class, most_folds

N_FOLDS = 10
MIN_EVENTS_FOR_FOLDS = 5
# The numbers of consecutive folds. Member k holds out fold k, so the first few lie far apart.
_SPREAD = np.array([4, 8, 1, 6, 3, 7, 5, 0, 9, 2])


@dataclass(frozen=True, eq=False)
class Folds:
    """Each row's fold, and which pairs of folds are independent of each other."""

    of_row: NDArray
    independent: NDArray  # (folds, folds); neighbours in time are not

    def __len__(self) -> int:
        return len(self.independent)


def random_folds(outcomes: Outcomes, target: Target, rng: np.random.Generator) -> Folds:
    """Deal rows at random, with equal shares of each class and with groups whole."""
    if len(outcomes.classes) == 2:
        count = max(min(N_FOLDS, most_folds(target)), 2)
        return Folds(deal_folds(target, count, rng), ~np.eye(count, dtype=bool))
    targets = map(outcomes.target, range(len(outcomes.classes)))
    most = [most_folds(own) for own in targets if own.n_events >= MIN_EVENTS_FOR_FOLDS]
    count = max(min(N_FOLDS, max(most, default=N_FOLDS)), 2)
    of_row = deal_folds_by_class(outcomes.codes, target, count, rng)
    return Folds(of_row, ~np.eye(count, dtype=bool))


def consecutive_folds(
    outcomes: Outcomes, target: Target, period: NDArray, fewest: int, rng: np.random.Generator
) -> Folds | None:
    """Cut the time into runs with equally many events, if each class then spans `fewest` folds.

    A group goes whole to the mean period of its rows.
    """
    counted, place = target.events | target.majority, period
    if (groups := outcomes.groups) is not None:
        means = np.bincount(groups, period * counted) / np.bincount(groups, counted).clip(1)
        # Groups that all span the whole time must still go to different folds.
        place = (means + rng.random(len(means)))[groups]
    of_events = np.sort(place[target.events])
    starts = np.unique(of_events[len(of_events) * np.arange(1, N_FOLDS) // N_FOLDS])
    starts = starts[starts > of_events[0]]
    count = len(starts) + 1
    numbers = _SPREAD[count > _SPREAD].astype(np.uint8)
    if groups is None:  # periods are bytes, and a table is quicker than a search
        of_row = numbers[np.searchsorted(starts, np.arange(256), "right")].take(place)
    else:
        of_row = numbers[np.searchsorted(starts, place, "right")]
    n_classes = len(outcomes.classes)
    cells = of_row.astype(np.uint16) * n_classes + outcomes.codes
    sizes = np.bincount(cells[counted], minlength=count * n_classes).reshape(count, n_classes)
    spans = np.count_nonzero(sizes, axis=0)[sizes.sum(axis=0) >= MIN_EVENTS_FOR_FOLDS]
    if count < fewest or (spans < fewest).any():
        return None
    position = np.argsort(numbers)
    # With few folds, leaving out the neighbours would leave nothing.
    return Folds(of_row, np.abs(position - position[:, None]) > (count > N_FOLDS // 2))
