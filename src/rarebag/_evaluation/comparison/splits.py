"""Choose the training and test rows of each fold: at random, by a splitter, or forwards in time."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from rarebag._data import Schema, Target, column_of, deal_folds, learn_schema
from rarebag._data.column import DATE, ZONED_DATE
from rarebag._features.history.durations import read_duration

FEWEST_TRAINING_EVENTS = 2


class Split(NamedTuple):
    """The rows of one fold, by position."""

    train: NDArray
    test: NDArray
    gap: NDArray = np.empty(0, np.intp)  # later than the training rows, and before the test rows
    span: tuple | None = None  # the first and last time of the test rows, as the user wrote them


def splits_by_cv(
    X: Any, labels: NDArray, target: Target, *, cv: Any, groups: Any, rng: np.random.RandomState
) -> list[Split]:
    """Return a number of stratified folds that keep groups whole, or else those of a splitter."""
    rows = np.arange(len(labels))
    if not isinstance(cv, Integral):
        pairs = check_cv(cv, classifier=True).split(X, labels, groups)
        return [Split(train=rows[train], test=rows[test]) for train, test in pairs]
    n_folds, most = int(cv), len(rows) if target.groups is None else target.groups.max() + 1
    if not 2 <= n_folds <= most:
        raise ValueError(f"cv={cv} must lie between 2 and the number of rows or groups, {most:,}.")
    fold = deal_folds(target, n_folds, np.random.default_rng(rng.randint(2**31 - 1)))
    return [Split(train=rows[fold != k], test=rows[fold == k]) for k in range(n_folds)]


def splits_by_time(X: Any, is_event: NDArray, *, time: Any, cv: Any, gap: Any) -> list[Split]:
    """Cut the rows into periods of about equal size, and test each after training on its past."""
    if not isinstance(cv, Integral) or int(cv) < 1:
        raise ValueError(f"With time, cv is the number of periods to test on, got {cv!r}.")
    j = Schema.of_columns(X).position(time, "time")
    schema, matrix = learn_schema(X, only=j)
    times = matrix.columns[j] if hasattr(matrix, "columns") else column_of(matrix[:], j)
    if j in schema.categories or not np.isfinite(times).all():
        raise ValueError(f"time needs a date or a number in every row of {schema.label(j)!r}.")
    times, is_date = times.astype(np.float64), schema.kinds[j] in (DATE, ZONED_DATE)
    length = 0.0 if gap is None else read_duration(gap, "gap", is_date=is_date)

    n_periods = int(cv) + 1
    starts = np.unique(np.sort(times)[len(times) * np.arange(1, n_periods) // n_periods])
    splits = []
    for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
        is_past = times < start - length
        if np.count_nonzero(is_event & is_past) < FEWEST_TRAINING_EVENTS:
            continue
        test = np.flatnonzero((times >= start) & (times < end))
        ends = test[[times[test].argmin(), times[test].argmax()]]
        split = Split(
            train=np.flatnonzero(is_past),
            test=test,
            gap=np.flatnonzero(~is_past & (times < start)),
            span=tuple(schema.original_values(X, ends, np.array([j, j]))),
        )
        splits.append(split)
    if not splits:
        raise ValueError(
            f"The time {schema.label(j)!r} leaves no past with {FEWEST_TRAINING_EVENTS} events to "
            f"train on{'' if gap is None else f', before a gap of {gap}'}."
        )
    return splits
