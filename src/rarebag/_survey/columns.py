"""Decide which columns are features, and which ones are added."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from rarebag._data import Schema
from rarebag._data.column import DATE, NUMBER, ZONED_DATE
from rarebag._data.expansion import CATEGORY, DAY, HOUR, WEEKDAY, AddedColumn, Expansion
from rarebag._runtime import Data, RowStore, fetch_column
from rarebag._survey.time import has_times_of_day

_SAME_RANKS = 0.9999  # the rank correlation at which a column is the time under another name
_LEAST_FILL = 0.2  # of their range, for row numbers; a training split leaves holes in them
_FEWEST_NUMBERED = 100  # rows; fewer amounts can be distinct and close by chance
_EVIDENT, _CLEAR_RATIO = 3.0, 1.25  # standard errors, and a ratio of event rates
_PROBED_ROWS = 300  # enough to rule out most columns cheaply


@dataclass(eq=False)
class ColumnRoles:
    """The columns that are no features, and why."""

    time: int | None = None
    same_as_time: list[int] = field(default_factory=list)  # the time too, unless it is a feature
    row_numbers: list[int] = field(default_factory=list)
    offset: int | None = None

    @property
    def unused(self) -> list[int]:
        """The columns that members do not see."""
        offset = [] if self.offset is None else [self.offset]
        return sorted({*self.same_as_time, *self.row_numbers, *offset})


def assign_roles(
    schema: Schema,
    store: RowStore,
    sample: Data,
    counted: NDArray,
    *,
    time: int | None,
    offset: int | None,
    constrained: Collection[int],
) -> ColumnRoles:
    """Find the columns that only number or date the `counted` rows.

    A column with a monotonic constraint is a feature, since the user has said how it acts.
    """
    roles = ColumnRoles(time, [] if time is None else [time], offset=offset)
    if issparse(sample.X):
        return roles
    declared = {*schema.categories, *constrained, time, offset}
    columns = np.array([j for j in range(schema.n_features) if j not in declared], np.intp)
    probe = sample.X[:: len(sample.y) // _PROBED_ROWS + 1]
    if time is not None:
        close = columns[_rank_correlations(probe[:, columns], probe[:, time]) > 0.999]
        same = _rank_correlations(sample.X[:, close], sample.X[:, time]) > _SAME_RANKS
        roles.same_as_time += close[same].tolist()
    if (n_rows := int(counted.sum())) >= _FEWEST_NUMBERED:
        for j in columns[_could_number(probe[:, columns], n_rows)].tolist():
            if (
                schema.kinds[j] == NUMBER
                and j not in roles.same_as_time
                and _could_number(sample.X[:, [j]], n_rows)[0]
                and _could_number(fetch_column(store, j)[counted, None], n_rows)[0]
            ):
                roles.row_numbers.append(j)
    return roles


def choose_expansion(
    schema: Schema, sample: Data, roles: ColumnRoles, constrained: Collection[int]
) -> Expansion:
    """Add the time's hour and weekday, and as categories the whole numbers that came as text.

    A constrained column gets neither, since they would not keep its order.
    """
    added = []
    if (j := roles.time) is not None and schema.kinds[j] in (DATE, ZONED_DATE):
        times = sample.X[:, j]
        if has_times_of_day(times):
            added.append(AddedColumn(j, HOUR, np.arange(24)))
        # In monthly or yearly rows a weekday would only name the period.
        if (np.diff(np.unique(times // DAY)) == 1).any():
            added.append(AddedColumn(j, WEEKDAY, np.arange(7)))
    for j, (levels, _) in schema.repeated_numbers.items():
        if j not in roles.unused:
            added.append(AddedColumn(j, CATEGORY, levels))
    return Expansion([column for column in added if column.source not in constrained])


def telling_missing(schema: Schema, sample: Data, *, always: bool) -> list[int]:
    """Return the category columns in which a missing value says what an unseen one does not."""
    found, is_event = set(schema.gaps_apart), sample.y
    for j in schema.categories:
        if not (missing := np.isnan(sample.X[:, j])).any():
            continue
        observed, expected = (
            np.count_nonzero(is_event) * np.average(missing[side], weights=sample.weight[side])
            for side in (is_event, slice(None))
        )
        # A count's square root has a standard error of one half.
        is_sure = abs(np.sqrt(observed) - np.sqrt(expected)) > _EVIDENT / 2
        is_large = max(observed, expected) > _CLEAR_RATIO * min(observed, expected)
        if always or (is_sure and is_large):
            found.add(j)
    return sorted(found)


def _could_number(X: NDArray, n_rows: int) -> NDArray:
    """Mark the columns of distinct whole numbers in a range that so many rows would fill."""
    found = (np.floor(X) == X).all(axis=0)
    ordered = np.sort(X[:, found], axis=0)
    with np.errstate(invalid="ignore"):  # infinities
        is_distinct = (np.diff(ordered, axis=0) > 0).all(axis=0)
        found[found] = is_distinct & (_LEAST_FILL * (ordered[-1] - ordered[0]) <= n_rows)
    return found


def _rank_correlations(X: NDArray, times: NDArray) -> NDArray:
    """Return the size of each column's rank correlation with the time; 0 if it is not filled."""
    X = np.column_stack([X, times])[np.isfinite(times)].T
    ordered = np.sort(X, axis=1)
    ranks = np.array(
        [
            own.searchsorted(values, "left") + own.searchsorted(values, "right")
            for own, values in zip(ordered, X, strict=True)
        ],
        np.float64,
    )
    ranks -= X.shape[1]  # the mean of these doubled ranks
    sizes = np.sqrt((ranks**2).sum(axis=1)).clip(1)
    return (np.abs(ranks @ ranks[-1]) / (sizes * sizes[-1]) * np.isfinite(X).all(axis=1))[:-1]
