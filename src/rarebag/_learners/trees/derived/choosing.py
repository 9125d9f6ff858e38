"""Choose a member's derived columns, from its own training rows alone."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebag._data import dense
from rarebag._data.column import DATE, ZONED_DATE
from rarebag._learners.task import Task
from rarebag._learners.trees.derived import columns as ops
from rarebag._learners.trees.derived.columns import (
    Derived,
    apply_formulas,
    columns_as_rows,
    squashed,
)
from rarebag._plan import evenly_thinned
from rarebag._runtime import Data

_EVENTS, _OTHERS = 1000, 2500
_PAIRED_COLUMNS, _PAIRS = 20, 36
_PROJECTED_COLUMNS, _PROJECTIONS = 300, 24


class Kind(NamedTuple):
    """What a member sees beside the table's columns and the parts of its dates."""

    pairs: bool = False
    projections: bool = False
    random_cuts: bool = False  # every other phase of its boosting has random thresholds


KINDS_FOR_SMALL_TABLES = (
    Kind(random_cuts=True),
    Kind(pairs=True),
    Kind(pairs=True, projections=True, random_cuts=True),
)
KINDS_FOR_LARGE_TABLES = (Kind(), Kind(pairs=True))  # the others cost time there, and gain nothing


def derive(train: Data, task: Task, kind: Kind, first_fit: Callable) -> Derived:
    """Return the derived columns. `first_fit` gives some rows' residuals and the columns' gains."""
    rows = evenly_thinned(train, events=_EVENTS, others=_OTHERS)
    weight = rows.weight.copy()
    for side in (rows.y, ~rows.y):
        weight[side] /= weight[side].mean()
    rows = rows._replace(weight=weight)
    schema = task.schema
    dates = [j for j, kind in enumerate(schema.kinds) if kind in (DATE, ZONED_DATE)]
    dates = [j for j in dates if j not in schema.categories and j not in task.monotone]
    is_free = np.ones(schema.n_features, bool)
    taken = [*schema.categories, *task.monotone, *dates, *task.unused]
    is_free[taken] = False
    formulas = _of_dates(dates, rows)
    residual, curve, gains = first_fit(rows) if kind.pairs else np.zeros((3, schema.n_features))
    ranked = np.flatnonzero(is_free)[np.argsort(-gains[is_free], kind="stable")]
    if kind.pairs:
        formulas += _best_pairs(ranked[:_PAIRED_COLUMNS], rows.X, residual, curve)
    projected = np.sort(ranked[: _PROJECTED_COLUMNS * kind.projections])
    return Derived(np.array(formulas, np.int64).reshape(-1, 3), *_projections(projected, rows))


def _of_dates(dates: list[int], rows: Data) -> list[tuple[int, int, int]]:
    """Return the times between dates, and the parts of each that come round again in training."""
    formulas = [(ops.DIFFERENCE, b, a) for a, b in combinations(dates[:8], 2)]
    for j in dates:
        span = np.fmax.reduce(rows.X[:, j]) - np.fmin.reduce(rows.X[:, j])
        periods = {ops.TIME_OF_DAY: 1, ops.WEEKDAY: 7, ops.DAY_OF_MONTH: 120, ops.DAY_OF_YEAR: 300}
        formulas += [(part, j, j) for part, days in periods.items() if span > 3 * days * 86400]
    return formulas


def _best_pairs(
    columns: NDArray, X: NDArray, residual: NDArray, curve: NDArray
) -> list[tuple[int, int, int]]:
    """Return the pairs on which one split would gain most."""
    pairs = list(combinations(range(len(columns)), 2))
    formulas = np.array(
        [(op, a, b) for op in (ops.DIFFERENCE, ops.RATIO, ops.PRODUCT) for a, b in pairs]
    )
    if not pairs:
        return []
    values = np.empty((len(formulas), X.shape[0]), np.float32)
    with np.errstate(all="ignore"):
        apply_formulas(formulas, columns_as_rows(X, columns), values)
    order = np.argsort(np.nan_to_num(values, nan=np.inf), axis=1)
    values = np.take_along_axis(values, order, axis=1)
    left, hessian = (own.astype(np.float32)[order].cumsum(axis=1) for own in (residual, curve))
    gains = left**2 / (hessian + 1) + (left[:, -1:] - left) ** 2 / (hessian[:, -1:] - hessian + 1)
    gains = np.where(values[:, :-1] < values[:, 1:], gains[:, :-1], 0).max(axis=1)
    best = formulas[np.argsort(-gains, kind="stable")[: min(_PAIRS, len(formulas) // 2 + 1)]]
    return [(op, columns[a], columns[b]) for op, a, b in best.tolist()]


def _projections(columns: NDArray, rows: Data) -> tuple[NDArray, ...]:
    """Return the scaling, and the loadings of the principal components."""
    if len(columns) < 2:
        return columns[:0], np.empty(0), np.empty(0), np.empty((0, 0))
    X = dense(rows.X[:, columns]).astype(np.float64)
    X[np.isinf(X)] = np.nan
    ordered, last = np.sort(X, axis=0), (np.count_nonzero(~np.isnan(X), axis=0) - 1).clip(0)
    least, low, centre, high, most = np.nan_to_num(
        np.take_along_axis(ordered, np.outer([0, 0.16, 0.5, 0.84, 1], last).astype(np.intp), 0)
    )
    scale = np.where(high > low, (high - low) / 2, np.where(most > least, (most - least) / 2, 1))
    vectors = np.linalg.eigh(np.cov(squashed(X, centre, scale).T))[1]
    return columns, centre, scale, np.ascontiguousarray(vectors[:, ::-1][:, :_PROJECTIONS])
