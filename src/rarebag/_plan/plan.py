"""The rows and weights of every part of a fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rarebag._plan.dealing import deal_folds, deal_subsets
from rarebag._plan.layout import Layout
from rarebag._plan.membership import Membership, is_held_out, merge_rows, rows_by_subset
from rarebag._plan.samples import Sample, working_sample
from rarebag._plan.target import Target
from rarebag._prior import prior_offset


@dataclass(eq=False)
class Plan:
    """Who trains on what.

    Events and hard rows are *shared*: every member trains on them, bar its held-out fold. Each
    other row is *easy*, and belongs to one member. The *working sample* is the shared rows and a
    thin draw of the easy ones, weighted to stand for the whole table.
    """

    target: Target
    layout: Layout
    fold: NDArray
    subset: NDArray
    shared: NDArray
    sample: Sample

    def __post_init__(self) -> None:
        self.easy = self.target.majority & ~self.shared

    @property
    def is_thin(self) -> bool:
        """Whether the working sample is a risk-weighted part of the table, fit to train on."""
        n_rows = self.target.n_events + self.target.n_majority
        return self.layout.n_hard > 0 and len(self.sample.rows) < n_rows

    def held_out(self, member: int) -> NDArray:
        """Return which rows of the working sample the member does not train on."""
        return is_held_out(self.fold[self.sample.rows], member, self.layout.n_folds)

    def training(self, thin: bool) -> Iterator[tuple[Sample, float, float]]:
        """Yield each member's rows, the factor on its easy rows' weights, and its offset.

        With hard rows, easy rows are weighted up to stand for all subsets, and the only offset
        left is from uneven folds.
        With `thin`, only the easy rows of the working sample are given.
        """
        target, layout, sample = self.target, self.layout, self.sample
        shared = np.flatnonzero(self.shared)
        if thin:
            owned = [
                sample.rows[i] for i in rows_by_subset(self.subset[sample.rows], layout.n_members)
            ]
        else:
            owned = rows_by_subset(self.subset, layout.n_members)
        for member, own in enumerate(owned):
            if layout.n_members == 1:
                own = own[~is_held_out(self.fold[own], member, layout.n_folds)]
            rows = merge_rows(own, shared[~is_held_out(self.fold[shared], member, layout.n_folds)])
            y, factor = target.y[rows], 1.0
            weight = (
                sample.weight[np.searchsorted(sample.rows, rows)]
                if thin
                else target.weight_of(rows)
            )
            if layout.n_hard:
                kept = ~is_held_out(self.fold, member, layout.n_folds)
                easy_mass = target.mass(self.easy & kept)
                factor = easy_mass / (target.mass(self.easy & kept & (self.subset == member)) or 1)
                weight[self.easy[rows]] *= factor
                rate = target.mass(target.y & kept) / target.mass(kept)
            else:
                rate = np.average(y, weights=weight)
            yield Sample(rows, y, weight), factor, prior_offset(rate, target.rate)

    def weight_left_out(self) -> NDArray:
        """Return, by row, the weight that the working sample misses; it is negative in there."""
        weight = self.target.weight
        missed = self.easy.astype(np.float32) if weight is None else self.easy * weight
        drawn = self.sample.where(self.easy[self.sample.rows])
        missed[drawn.rows] -= drawn.weight
        return missed

    def without_folds(self) -> Self:
        """Return the plan with nothing held out."""
        return replace(self, layout=replace(self.layout, n_folds=0, stops_early=False))

    def membership(self) -> Membership:
        """Return the record that the model keeps."""
        target, n_members = self.target, self.layout.n_members
        events = target.mass(target.events)
        own = np.bincount(self.subset, target.weight, n_members)[:n_members]
        rates = (events if target.event_label else own) / (events + own)
        offsets = np.array([prior_offset(rate, target.rate) for rate in rates])
        shared_bits, shared_folds = np.packbits(self.shared), self.fold[self.shared]
        return Membership(self.subset, shared_bits, shared_folds, self.layout.n_folds, offsets)


def make_plan(
    target: Target, layout: Layout, pilot_scores: NDArray | None, rng: np.random.Generator
) -> Plan:
    """Deal the rows out. `pilot_scores` are log-odds for every row, if there are hard rows."""
    fold = deal_folds(target, layout.n_folds, rng)
    subset = deal_subsets(target, layout.n_members, fold, layout.n_folds, rng)
    shared, sample = working_sample(target, pilot_scores, layout.n_hard, layout.n_thin, rng)
    return Plan(target, layout, fold, subset, shared, sample)
