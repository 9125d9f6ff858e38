"""The rows and weights of every part of a fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Target, deal_folds
from rarebag._plan.layout import Layout
from rarebag._plan.membership import Membership, is_held_out, merge_rows, rows_by_subset
from rarebag._plan.samples import Sample, working_sample
from rarebag._plan.subsets import deal_subsets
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

    def training(self, member: int, thin: bool) -> Sample:
        """Return the rows that a member trains on; with `thin`, those of the working sample."""
        own = (self._owned_in_sample if thin else self._owned)[member]
        rows = merge_rows(own, self._shared_rows)
        rows = rows[~is_held_out(self.fold[rows], member, self.layout.n_folds)]
        if thin:
            weight = self.sample.weight[np.searchsorted(self.sample.rows, rows)]
        else:
            weight = self.target.weight_of(rows)
        weight[self.easy[rows]] *= self.factors[member]
        return Sample(rows, self.target.y[rows], weight)

    @cached_property
    def factors(self) -> NDArray:
        """By member, the weight by which its easy rows stand for all subsets, given hard rows."""
        own, every = self._easy_masses
        return every / np.where(own > 0, own, 1) if self.layout.n_hard else np.ones(len(own))

    @cached_property
    def offsets(self) -> NDArray:
        """By member, how far its rows overstate the log-odds of the second class."""
        target = self.target
        events = self._outside_fold(target.events).sum(axis=1)
        others = self._outside_fold(target.majority & self.shared).sum(axis=1)
        others += self._easy_masses[0] * self.factors
        return _offsets(target, events, others)

    @cached_property
    def _easy_masses(self) -> tuple[NDArray, NDArray]:
        """By member, the weight of its own easy rows, and of all outside its fold."""
        mass = self._outside_fold(self.easy)
        return mass.diagonal(), mass.sum(axis=1)

    def _outside_fold(self, mask: NDArray) -> NDArray:
        """Return the weight of these rows outside each member's fold, by their subset."""
        n_members, n_folds = self.layout.n_members, self.layout.n_folds
        cell = self.subset[mask].astype(np.intp)
        if n_folds:
            cell += self.fold[mask].astype(np.intp) * (n_members + 1)
        weight = None if self.target.weight is None else self.target.weight[mask]
        mass = np.bincount(cell, weight, (n_folds + 2) * (n_members + 1)).reshape(n_folds + 2, -1)
        held = np.arange(n_members) % n_folds if n_folds else np.full(n_members, -1)  # -1 is empty
        return mass.sum(axis=0, dtype=float) - mass[held]

    @cached_property
    def _shared_rows(self) -> NDArray:
        return np.flatnonzero(self.shared)

    @cached_property
    def _owned(self) -> list[NDArray]:
        return rows_by_subset(self.subset, self.layout.n_members)

    @cached_property
    def _owned_in_sample(self) -> list[NDArray]:
        rows = self.sample.rows
        return [rows[i] for i in rows_by_subset(self.subset[rows], self.layout.n_members)]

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
        own = np.bincount(self.subset, target.weight, n_members)[:n_members]
        offsets = _offsets(target, target.mass(target.events), own)
        shared_bits, shared_folds = np.packbits(self.shared), self.fold[self.shared]
        return Membership(self.subset, shared_bits, shared_folds, self.layout.n_folds, offsets)


def _offsets(target: Target, events: NDArray | float, others: NDArray) -> NDArray:
    rates = (events if target.event_label else others) / (events + others)
    return np.array([prior_offset(rate, target.rate) for rate in rates])


def make_plan(
    target: Target, layout: Layout, pilot_scores: NDArray | None, rng: np.random.Generator
) -> Plan:
    """Deal the rows out. `pilot_scores` are log-odds for every row, if there are hard rows."""
    fold = deal_folds(target, layout.n_folds, rng)
    subset = deal_subsets(target, layout.n_members, fold, layout.n_folds, rng)
    shared, sample = working_sample(target, pilot_scores, layout.n_hard, layout.n_thin, rng)
    return Plan(target, layout, fold, subset, shared, sample)
