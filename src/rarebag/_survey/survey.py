"""Decide, from a sample, which rows belong together and which columns only tell the time."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from rarebag._data import Block, Schema, Target, column_of, most_folds
from rarebag._data.column import DATE, ZONED_DATE
from rarebag._runtime import Data, RowStore
from rarebag._survey.clocks import Pattern, cut_into_blocks, looks_like_timestamps, pattern_along
from rarebag._survey.keys import comparable, hash_rows
from rarebag._survey.repeats import find_key

N_BLOCKS = 100
_FEWEST_UNITS = 10  # with events, for a grouping that the user did not ask for
_IN_STEP = 0.95  # the correlation at which a column follows the time or the order of the rows
_LIFETIME = 20 * 365 * 86400.0  # shuffled dates that span this are such as dates of birth
_KEY_BUCKETS = 2**20
_LARGEST_REPEAT = 0.02  # of the rows; a more common key is a filler, such as all zeros


@dataclass(eq=False)
class Findings:
    """What the survey decided."""

    time: int | None = None
    together: list[str] = field(default_factory=list)  # why rows share a fold
    unused: list[int] = field(default_factory=list)  # columns that are no features
    clocks: list[int] = field(default_factory=list)  # features that later rows will outgrow
    horizons: list[list] = field(default_factory=list)  # a clock with no trend, and its last value

    def keep_as_features(self, columns: list[int]) -> None:
        """Use these columns whatever was found, as the user has said how they act."""
        self.clocks += [j for j in self.unused if j in columns]
        self.unused = [j for j in self.unused if j not in columns]
        self.horizons = [pair for pair in self.horizons if pair[0] not in columns]


def survey(
    schema: Schema,
    store: RowStore,
    target: Target,
    rows: NDArray,
    sample: Data | None,
    time: int | str | None,
    rng: np.random.Generator,
    *,
    finds_repeats: bool,
    in_order: bool,
) -> tuple[Findings, NDArray | None]:
    """Return the findings, and each row's group if some rows must share a fold.

    `sample` holds the table's `rows`, unless it cannot be read as numbers. `in_order` is False
    where the order of the rows is known to mean nothing.
    """
    found, groups, is_event = Findings(), target.groups, target.events[rows]
    if groups is not None:
        found.together.append("groups")
    elif sample is not None and finds_repeats:
        key = find_key(sample, is_event, target.n_majority)
        if key is not None and _leaves_folds(target, repeats := _repeats(store, key, target)):
            found.together.append("repeated rows")
            groups = repeats
    if time is None:
        return found, groups

    place = np.cumsum(target.events | target.majority)  # rows of weight zero take none
    if sample is not None and not (issparse(sample.X) and time == "auto"):
        order = place[rows] if in_order else np.zeros(len(rows))
        own_groups = None if groups is None else groups[rows]
        _judge_columns(found, schema, sample.X, is_event, order, own_groups, time)
    if found.time is not None and sample is not None:
        edges = cut_into_blocks(column_of(sample.X[~is_event], found.time), N_BLOCKS)
        blocks = np.concatenate(store.scan(partial(_block_of, found.time, edges)))
    elif in_order and pattern_along(place[rows], is_event) is Pattern.BURSTS:
        blocks = (place - 1).clip(0) * N_BLOCKS // place[-1]
    else:
        return found, groups
    if groups is not None:  # a group joins the block of one of its rows
        block_of_group = np.zeros(groups.max() + 1, np.intp)
        shuffled = rng.permutation(np.flatnonzero(target.events | target.majority))
        block_of_group[groups[shuffled]] = blocks[shuffled]
        blocks = block_of_group[groups]
    if _leaves_folds(target, blocks, 2 if time != "auto" and groups is None else _FEWEST_UNITS):
        found.together.append("row order" if found.time is None else "time")
        groups = blocks.astype(np.intp)
    return found, groups


def _judge_columns(
    found: Findings,
    schema: Schema,
    X: Any,
    is_event: NDArray,
    order: NDArray,
    groups: NDArray | None,
    time: int | str,
) -> None:
    """Choose the time, and decide for each column that follows a clock how it may be used."""
    numeric = [] if issparse(X) else [j for j in range(X.shape[1]) if j not in schema.categories]
    dates = [j for j in numeric if schema.kinds[j] in (DATE, ZONED_DATE)]
    usual = X[~is_event][:: max(1, np.count_nonzero(~is_event) // 1000)]
    order = order[~is_event][:: max(1, np.count_nonzero(~is_event) // 1000)]
    sorted_columns = _in_step(usual, numeric, order)
    low, high = (
        f.reduce(usual[:, numeric], axis=0) if numeric else np.empty(0) for f in (np.fmin, np.fmax)
    )
    stamps = np.array(numeric, int)[looks_like_timestamps(low, high)].tolist()
    ends = dict(zip(numeric, zip(low, high, strict=True), strict=True))
    attributes = {j for j in dates if ends[j][1] - ends[j][0] > _LIFETIME} - {*sorted_columns}

    def pattern(j: int) -> Pattern:
        values = column_of(X, j)
        if groups is None:
            return pattern_along(values, is_event)
        # A customer's rows repeat one date of birth, and are no burst.
        cells = np.column_stack([groups, np.nan_to_num(values), is_event])
        kept = np.unique(hash_rows(comparable(cells)), return_index=True)[1]
        return pattern_along(values[kept], is_event[kept])

    patterns = {j: pattern(j) for j in sorted({*dates, *stamps, *sorted_columns} - attributes)}
    if isinstance(time, int):
        found.time = time
    else:
        claims = {
            j: (seen is Pattern.BURSTS, j in dates, j in sorted_columns)
            for j, seen in patterns.items()
            if (seen is Pattern.BURSTS and (j in dates or j in stamps))
            or (j in dates and (j in sorted_columns or seen is Pattern.FLAT))
        }
        found.time = max(claims, key=claims.__getitem__, default=None)
    with_time = []
    if found.time is not None:
        with_time = [found.time, *_in_step(usual, numeric, column_of(usual, found.time))]
        patterns |= {j: pattern(j) for j in with_time if j not in patterns}
    for j, seen in sorted(patterns.items()):
        values = column_of(X, j)
        is_key = j in dates or j == found.time or np.array_equal(values, values.round(), True)
        if seen is not Pattern.TREND and is_key and (j in with_time or seen is Pattern.BURSTS):
            found.unused.append(j)
            continue
        found.clocks.append(j)
        if seen is not Pattern.TREND:
            found.horizons.append([j, float(np.nanmax(values))])


def _in_step(X: Any, columns: list[int], clock: NDArray) -> list[int]:
    """Return those of the columns that rise or fall with the clock."""
    if not columns:
        return []
    values = np.column_stack([X[:, columns], clock]).astype(np.float64)
    known = np.isfinite(values)
    values[~known] = 0
    values = (values - values.sum(axis=0) / known.sum(axis=0).clip(1)) * known
    values /= np.abs(values).max(axis=0).clip(1e-300)
    sizes = np.sqrt((values[:, :-1] ** 2).T @ known[:, -1] * (values[:, -1] ** 2 @ known[:, :-1]))
    is_close = np.abs(values[:, -1] @ values[:, :-1]) > _IN_STEP * sizes + 1e-9
    return np.array(columns)[is_close & (known[:, :-1].mean(axis=0) > 0.5)].tolist()


def _block_of(j: int, edges: NDArray, block: Block) -> NDArray:
    return np.searchsorted(edges, column_of(block, j), "right").astype(np.uint8)


def _repeats(store: RowStore, key: NDArray, target: Target) -> NDArray:
    """Return each row's group. Keys that share one by chance do no harm."""
    groups = np.concatenate(store.scan(partial(_bucket, key))).astype(np.intp)
    sizes = np.bincount(groups, target.events | target.majority)
    common = (sizes > max(_LARGEST_REPEAT * sizes.sum(), 50))[groups]
    groups[common] = np.arange(np.count_nonzero(common)) % _KEY_BUCKETS
    return groups


def _bucket(key: NDArray, block: Block) -> NDArray:
    return (hash_rows(comparable(block)[:, key]) % _KEY_BUCKETS).astype(np.uint32)


def _leaves_folds(target: Target, groups: NDArray, fewest: int = _FEWEST_UNITS) -> bool:
    return most_folds(Target(target.y, target.weight, groups)) >= fewest
