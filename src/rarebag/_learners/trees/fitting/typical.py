"""Teach a forest what a typical row is, from a sample of the population.

LightGBM reads a missing value that it never met as zero, and weighs a leaf by rows that are rich
in events.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from scipy.special import expit

from rarebag._learners.levels import has_learned_missing
from rarebag._learners.task import Task, offsets_of
from rarebag._learners.trees.forest import POPULATION, Forest
from rarebag._learners.trees.trees import (
    CATEGORICAL,
    DEFAULT_LEFT,
    NAN_IS_MISSING,
    ZERO_IS_MISSING,
    Member,
    Trees,
)
from rarebag._plan import evenly_thinned
from rarebag._prior import Sigmoid, shift_to_rate
from rarebag._runtime import Data

_TRAINING_SHARE = 1e-3  # it fills the leaves that the sample misses
_LEAST_IMPORTANCE, _MOST_ADJUSTED = 0.03, 8
_LEAST_SHIFT, _MOST_SHIFT = 0.15, 8.0


def with_typical_rows(forest: Forest, platt: Sigmoid, sample: Data, task: Task) -> Forest:
    """Return the forest with the population's counts, in which a new missing value is typical."""
    if forest.members[0].trees.linear:
        return forest
    population = evenly_thinned(sample, events=200, others=2000)
    members = _with_counts(forest, population)
    if issparse(sample.X) or len(
        forest.zero_is_missing
    ):  # a missing value is then as typical as a zero
        return replace(forest, members=members)
    learned, medians = _survey_columns(forest, sample, population, task)
    places = (member.trees.feature for member in forest.in_one_table())
    members = [
        _with_missing_at(medians[j], learned[j], m) for j, m in zip(places, members, strict=True)
    ]
    importances = replace(forest, counts_splits=False).importances()
    order = np.argsort(-importances)[:_MOST_ADJUSTED]
    matters = importances[order] > _LEAST_IMPORTANCE * importances.sum()
    rows = evenly_thinned(population, events=100, others=400)
    forest = replace(forest, members=members)
    unlearned = order[matters & ~learned[order]].tolist()
    return replace(forest, adjustments=_adjustments(forest, platt, rows, task, unlearned))


def _with_counts(forest: Forest, population: Data) -> list[Member]:
    shares = forest.scorer.leaf_totals(
        forest.extend(population.X), population.weight / population.weight.sum()
    )
    members, start = [], 0
    for member in forest.members:
        trees = member.trees
        own = trees.count / np.repeat(
            np.add.reduceat(trees.count, trees.leaf_start[:-1]), trees.n_splits + 1
        )
        mixed = shares[start : (start := start + len(own))] + _TRAINING_SHARE * own
        count = np.ceil(POPULATION * mixed).astype(np.int64)
        members.append(replace(member, trees=replace(trees, count=count)))
    return members


def _survey_columns(
    forest: Forest, sample: Data, population: Data, task: Task
) -> tuple[NDArray, NDArray]:
    """Return, by column, whether members have learned from its missing values, and its median."""
    used = np.unique(np.concatenate([member.trees.feature for member in forest.in_one_table()]))
    learned, medians = np.zeros(forest.width, bool), np.zeros(forest.width)
    missing = np.isnan(forest.extend(sample.X)[:, used])
    learned[used] = has_learned_missing(missing, sample.y)
    learned[task.schema.gaps_apart] = False  # it is their unseen values that are new
    medians[used] = _medians(forest.extend(population.X[~population.y])[:, used])
    return learned, medians


def _medians(X: NDArray) -> NDArray:
    middle = np.count_nonzero(~np.isnan(X), axis=0) // 2
    return np.nan_to_num(np.sort(X, axis=0)[middle, np.arange(X.shape[1])])


def _with_missing_at(medians: NDArray, learned: NDArray, member: Member) -> Member:
    """Send missing values where their column's median goes, unless the member has met them.

    Both arrays have an entry for each split.
    """
    trees = member.trees
    is_plain = trees.kind & (CATEGORICAL | ZERO_IS_MISSING) == 0
    is_plain &= ~np.isin(trees.feature, [column for column, _ in member.codes])
    knows = learned & (trees.kind & NAN_IS_MISSING > 0)
    routed = NAN_IS_MISSING | DEFAULT_LEFT * (medians <= trees.threshold)
    kind = np.where(is_plain & ~knows, routed, trees.kind).astype(np.uint8)
    return replace(member, trees=replace(trees, kind=kind))


def _adjustments(forest: Forest, platt: Sigmoid, rows: Data, task: Task, unlearned: list) -> list:
    """Return trees that keep the mean risk as it is when a column holds something new.

    No one value need be typical: half the rows may be at a twentieth of the others' risk.
    """
    schema = task.schema
    novelties = [
        (j, len(schema.categories[j]) if j in schema.gaps_apart else np.nan) for j in unlearned
    ]
    if not novelties:
        return []
    X = np.tile(rows.X, (len(novelties) + 1, 1, 1))
    for changed, (j, value) in zip(X[1:], novelties, strict=True):
        changed[:, j] = value
    scores = platt(forest.score(X.reshape(-1, X.shape[2]))).reshape(len(X), -1)
    scores = scores + offsets_of(task.offset, rows.X)
    rate = float(np.clip(np.average(expit(scores[0]), weights=rows.weight), 1e-12, 0.99))
    needed = [shift_to_rate(own, rows.weight, rate) for own in scores[1:]]
    shifts = np.clip(needed, -_MOST_SHIFT, _MOST_SHIFT)

    # Only a row's largest shift counts, since they would overshoot if they were added up.
    splits = []
    for (j, value), shift in zip(novelties, shifts, strict=True):
        limit = len(schema.categories[j]) - 0.5 if j in schema.categories else np.inf
        kind = NAN_IS_MISSING | DEFAULT_LEFT * (not np.isnan(value))
        if abs(shift) > _LEAST_SHIFT:
            splits.append((j, limit, kind, shift / platt.slope))
    splits.sort(key=lambda split: -abs(split[3]))
    return [Trees.chain(*map(list, zip(*splits, strict=True)))] if splits else []
