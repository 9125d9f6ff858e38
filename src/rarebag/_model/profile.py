"""A small summary of the training population, against which later rows are compared."""

import warnings
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Block, Schema, dense
from rarebag._data.sources import listed
from rarebag._plan import evenly_thinned

QUANTILES = np.array([0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1])
N_BUCKETS = len(QUANTILES) + 3
OTHER_LEVELS, MISSING, UNSEEN = range(N_BUCKETS - 3, N_BUCKETS)
MATTERS = 0.01  # of the importance
_MOST_COLUMNS = 200
# A share of the rows is then known to 1 point, and one of the events to 5 (standard errors).
_SAMPLE_ROWS, _SAMPLE_EVENTS = 3000, 100
_GRID = 1024  # cuts are rounded to this fraction of the spread, so that none is a training value


@dataclass(eq=False)
class Profile:
    """The share of rows in each bucket of the most important columns, and of the pool's score.

    A number's buckets lie between `cuts`, the first and last being beyond the training range. A
    category's `cuts` are the codes of its main levels, and all others share the next bucket.
    Missing values and unseen levels come last.
    """

    columns: NDArray  # the most important first
    importances: NDArray
    cuts: NDArray  # (columns, quantiles)
    shares: NDArray  # (columns, buckets)
    n_rows: float  # the equally weighted rows that would be as precise as the sample
    score_cuts: NDArray  # (pools, quantiles)
    score_shares: NDArray
    event_shares: NDArray | None = None  # the part of `shares` that is events; not in format 2
    event_rows: float = 0.0  # like `n_rows`, for `event_shares`: events are sampled more densely
    # The time, its hour and its weekday: scored as missing, since a batch covers only some times.
    time_columns: list[int] = field(default_factory=list)
    rising_columns: list[int] = field(default_factory=list)  # format 2: features that grow in time

    @classmethod
    def of(cls, model: Any, sample: Any) -> Self:
        """Summarise a weighted sample of the training rows."""
        rows = evenly_thinned(sample, events=_SAMPLE_EVENTS, others=_SAMPLE_ROWS)
        weight, is_event = rows.weight / rows.weight.sum(), rows.y
        schema, event_weight = model.schema, weight[is_event]
        importances = model.importances()
        if model.roles.offset is not None:
            importances[model.roles.offset] = importances.max()
        columns = np.argsort(-importances, kind="stable")
        columns = columns[~np.isin(columns, schema.unread)][:_MOST_COLUMNS]

        block = _as_new_rows(schema, rows.X)
        X = np.asfortranarray(dense(block[:, columns]))
        cuts = _cuts(X)
        # A level stands out by its share of the rows or of the events.
        prominence = np.where(is_event, weight / event_weight.sum(), weight)
        for i, j in enumerate(columns.tolist()):
            if j in schema.categories:
                cuts[i] = _main_levels(X[:, i], prominence, len(schema.categories[j]))
        buckets = _column_buckets(schema, columns, cuts, X)
        time = model.roles.time
        added = enumerate(model.expansion.sources, schema.n_features)
        time_columns = [] if time is None else [time, *(j for j, own in added if own == time)]
        block = with_missing(unseen_as_read(schema, block), time_columns)
        scores = model.scores(block).reshape(len(weight), -1)
        score_cuts = _cuts(scores)
        return cls(
            columns=columns,
            importances=importances[columns],
            cuts=cuts,
            shares=_totals(buckets, weight),
            n_rows=1 / (weight @ weight),
            score_cuts=score_cuts,
            score_shares=_totals(_buckets(score_cuts, scores), weight),
            event_shares=_totals(buckets[is_event], event_weight),
            event_rows=event_weight.sum() / (event_weight @ event_weight),
            time_columns=time_columns,
        )

    def count(self, schema: Schema, block: Block) -> NDArray:
        """Count the rows in each bucket of each column."""
        X = np.asfortranarray(dense(block[:, self.columns]))
        return _totals(_column_buckets(schema, self.columns, self.cuts, X))

    def count_scores(self, scores: NDArray) -> NDArray:
        """Count the rows in each bucket of each pool's score."""
        return _totals(_buckets(self.score_cuts, scores.reshape(len(scores), -1)))

    def warn_of_lost_columns(self, matrix: Any, schema: Schema) -> None:
        """Warn if a column that matters, and that was mostly filled, is all missing or unseen."""
        if not isinstance(first := matrix[:1], np.ndarray):
            return
        watched = (self.importances >= MATTERS) & (self.shares[:, MISSING] < 0.5)
        lost = []
        for j in self.columns[watched].tolist():
            limit = len(schema.categories[j]) if j in schema.categories else np.inf
            if not first[0, j] <= limit - 0.5:
                values = matrix.columns[j] if hasattr(matrix, "columns") else matrix[:, j]
                lost += [] if (values <= limit - 0.5).any() else [schema.label(j)]
        if lost:
            warnings.warn(
                f"Every row is missing or unseen in {listed(lost)}, which the model relies on. "
                "The rows are scored as typical there. Check what feeds the model.",
                UserWarning,
                stacklevel=5,
            )


def unseen_as_read(schema: Schema, block: Block) -> Block:
    """Make unseen levels missing, in place, in the columns where the model reads them so."""
    for j in schema.categories.keys() - schema.gaps_apart:
        block[block[:, j] == len(schema.categories[j]), j] = np.nan
    return block


def with_missing(block: Block, columns: list[int]) -> Block:
    """Return the rows with these columns missing."""
    if not columns:
        return block
    copy = block.copy(order="K") if isinstance(block, np.ndarray) else block.tolil()
    copy[:, columns] = np.nan
    return copy if isinstance(copy, np.ndarray) else copy.tocsr()


def _as_new_rows(schema: Schema, block: Block) -> Block:
    """Mark as unseen the levels that would have no code without this very row.

    New rows meet levels that training never saw, and a training row never does. Leaving each row
    out in turn estimates how often (Good and Turing's estimate).
    """
    block = block.copy() if schema.categories else block
    for j, levels in schema.categories.items():
        counts, n_uncoded = schema.counts[j][:-1], schema.counts[j][-1]
        fewest_for_a_code = 2 if n_uncoded else 1
        is_marginal = np.isin(block[:, j], np.flatnonzero(counts <= fewest_for_a_code))
        block[is_marginal, j] = len(levels)
    return block


def _main_levels(codes: NDArray, weight: NDArray, n_levels: int) -> NDArray:
    """Return the codes with the most weight, filled up with -1."""
    has_level = codes < n_levels
    found, position = np.unique(codes[has_level], return_inverse=True)
    order = np.argsort(-np.bincount(position, weight[has_level]), kind="stable")
    main = found[order[: len(QUANTILES)]]
    return np.pad(main, (0, len(QUANTILES) - len(main)), constant_values=-1)


def _cuts(X: NDArray) -> NDArray:
    """Return each column's quantiles, moved onto a grid; the ends move outwards."""
    X = np.where(np.isfinite(X), X, np.nan)
    X.sort(axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(X), axis=0) - 1, 0)
    cuts = np.take_along_axis(X, np.outer(QUANTILES, last).astype(np.intp), axis=0)
    cuts = np.nan_to_num(cuts.T.astype(np.float64))
    halves = cuts / 2  # whose differences cannot overflow
    spread = halves[:, -4] - halves[:, 3]
    spread = np.where(
        spread > 0,
        spread,
        np.maximum(halves[:, -1] - halves[:, 0], 1e-9 * np.abs(halves[:, 0]) + 1e-30),
    )
    step = 2.0 ** np.floor(np.log2(spread / _GRID))[:, None]
    # The middle of the next cell: a value that repeats stays below its cut, however it is rounded.
    moved = (np.floor(cuts / step) + 1.5) * step
    moved[:, 0] -= 2 * step[:, 0]
    # Where the second cut would repeat the third, it sets apart the rare values below them.
    moved[:, 1] -= 2 * step[:, 0] * (cuts[:, 1] == cuts[:, 2])
    return moved


def _buckets(cuts: NDArray, X: NDArray) -> NDArray:
    """Return the bucket of each number: how many of its column's cuts lie below it."""
    X = X.astype(np.float64, copy=False)
    buckets = np.isnan(X).view(np.uint8) * np.uint8(MISSING)
    for cut in cuts.T:
        buckets += (cut < X).view(np.uint8)
    return buckets


def _column_buckets(schema: Schema, columns: NDArray, cuts: NDArray, X: NDArray) -> NDArray:
    """Return the bucket of each value in `X`, which holds these columns of the table."""
    buckets = _buckets(cuts, X)
    for i, j in enumerate(columns.tolist()):
        if j in schema.categories:
            n_levels, main = len(schema.categories[j]), cuts[i][cuts[i] >= 0].astype(np.intp)
            by_code = np.full(n_levels + 2, OTHER_LEVELS, np.uint8)
            by_code[main] = np.arange(len(main))
            by_code[n_levels:] = UNSEEN, MISSING
            buckets[:, i] = by_code[np.fmin(X[:, i], n_levels + 1).astype(np.intp)]
    return buckets


def _totals(buckets: NDArray, weight: NDArray | None = None) -> NDArray:
    return np.array([np.bincount(column, weight, N_BUCKETS) for column in buckets.T])
