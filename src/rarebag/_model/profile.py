"""A small summary of the training population, against which later rows are compared."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Block, Schema, dense
from rarebag._data.sources import listed
from rarebag._plan import evenly_thinned
from rarebag._runtime import Data

QUANTILES = np.array([0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1])
GAP, UNSEEN = -2, -1  # the last two buckets
MATTERS = 0.01  # of the importance
_MOST_COLUMNS, _SAMPLE_ROWS, _SAMPLE_EVENTS = 200, 3000, 100
_GRID = 1024  # cuts are rounded to this fraction of the spread, so that none is a training value


@dataclass(eq=False)
class Profile:
    """The share of rows in each bucket of the most important columns, and of the pool's score.

    A number's buckets lie between `cuts`, the first and last being beyond the training range. A
    category's `cuts` are the codes of its most common levels, and all others share the next bucket.
    """

    columns: NDArray  # the most important first
    importances: NDArray
    cuts: NDArray  # (columns, quantiles)
    shares: NDArray  # (columns, buckets)
    n_rows: float  # the equally weighted rows that would be as precise as the sample
    score_cuts: NDArray  # (pools, quantiles)
    score_shares: NDArray

    @classmethod
    def of(cls, model: Any, sample: Any, event_label: bool) -> Self:
        """Summarise a weighted sample of the training rows."""
        rows: Data = evenly_thinned(sample, event_label, _SAMPLE_EVENTS, _SAMPLE_ROWS)
        weight, schema = rows.weight / rows.weight.sum(), model.schema
        importances = model.importances()
        if model.offset_column is not None:
            importances[model.offset_column] = importances.max()
        columns = np.argsort(-importances, kind="stable")
        columns = columns[~np.isin(columns, schema.unread)][:_MOST_COLUMNS]
        X = dense(rows.X[:, columns]).astype(np.float64)
        cuts = _cuts(X)
        for i, j in enumerate(columns.tolist()):
            if j in schema.categories:
                common = np.argsort(-schema.counts[j][:-1], kind="stable")[: len(QUANTILES)]
                cuts[i] = np.pad(common, (0, len(QUANTILES) - len(common)), constant_values=-1)
        scores = model.pool.score(rows.X).reshape(len(weight), -1)
        score_cuts = _cuts(scores)
        profile = cls(
            *(columns, importances[columns], cuts, np.empty(0), 1 / (weight @ weight)),
            *(score_cuts, _tally(score_cuts, scores, weight)),
        )
        profile.shares = profile.tally(schema, rows.X, weight)
        return profile

    def tally(self, schema: Schema, block: Block, weight: NDArray | None = None) -> NDArray:
        """Return the rows' weight in each bucket of each column."""
        X = dense(block[:, self.columns])
        totals = _tally(self.cuts, X, weight)
        for i, j in enumerate(self.columns.tolist()):
            if j in schema.categories:
                size = len(schema.categories[j])
                bucket = np.full(size + 2, len(QUANTILES))
                common = self.cuts[i][self.cuts[i] >= 0].astype(np.intp)
                bucket[common] = np.arange(len(common))
                bucket[size:] = totals.shape[1] + np.array([UNSEEN, GAP])
                slots = np.fmin(X[:, i], size + 1).astype(np.intp)
                totals[i] = np.bincount(bucket[slots], weight, totals.shape[1])
        return totals

    def tally_scores(self, scores: NDArray) -> NDArray:
        """Count the rows in each bucket of each pool's score."""
        return _tally(self.score_cuts, scores.reshape(len(scores), -1), None)

    def warn_of_lost_columns(self, matrix: Any, schema: Schema) -> None:
        """Warn if a column that matters, and that was mostly filled, holds nothing known."""
        if not isinstance(first := matrix[:1], np.ndarray):
            return
        watched = (self.importances >= MATTERS) & (self.shares[:, GAP] < 0.5)
        lost = []
        for j in self.columns[watched].tolist():
            known_below = len(schema.categories[j]) if j in schema.categories else np.inf
            if not first[0, j] <= known_below - 0.5:
                values = matrix.columns[j] if hasattr(matrix, "columns") else matrix[:, j]
                lost += [] if (values <= known_below - 0.5).any() else [schema.label(j)]
        if lost:
            warnings.warn(
                f"Every row is missing or unseen in {listed(lost)}, which the model relies on. "
                "The rows are scored as typical there. Check what feeds the model.",
                UserWarning,
                stacklevel=5,
            )


def _cuts(X: NDArray) -> NDArray:
    """Return each column's quantiles, moved onto a grid; the ends move outwards."""
    X = np.sort(np.where(np.isfinite(X), X, np.nan), axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(X), axis=0) - 1, 0)
    cuts = np.nan_to_num(np.take_along_axis(X, np.outer(QUANTILES, last).astype(np.intp), 0)).T
    halves = cuts / 2  # whose differences cannot overflow
    spread = halves[:, -4] - halves[:, 3]
    spread = np.where(
        spread > 0,
        spread,
        np.maximum(halves[:, -1] - halves[:, 0], 1e-9 * np.abs(halves[:, 0]) + 1e-30),
    )
    step = 2.0 ** np.floor(np.log2(spread / _GRID))[:, None]
    moved = (np.floor(cuts / step) + 1.37) * step
    moved[:, 0] -= 2 * step[:, 0]
    return moved


def _tally(cuts: NDArray, X: NDArray, weight: NDArray | None) -> NDArray:
    weight = np.ones(len(X)) if weight is None else weight
    gaps = weight @ np.isnan(X)
    above = np.column_stack([weight.sum() - gaps, *(weight @ (cut < X) for cut in cuts.T)])
    inside = -np.diff(above, append=0)
    return np.column_stack([inside.clip(0), gaps, np.zeros(len(gaps))])
