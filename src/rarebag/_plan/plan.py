"""The rows and weights of every part of a fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rarebag._data import Target
from rarebag._plan.folds import N_FOLDS
from rarebag._plan.layout import Layout
from rarebag._plan.membership import Membership, rows_by_subset
from rarebag._plan.samples import Sample, draw_by_risk, working_sample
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
        """Whether the working sample is only a part of the table, and members start on it."""
        n_rows = self.target.n_events + self.target.n_majority
        return self.layout.thins and len(self.sample.rows) < n_rows

    def held_out(self, member: int) -> NDArray:
        """Return which rows of the working sample the member does not train on."""
        return self.layout.holds_out[member].take(self.fold[self.sample.rows])

    def training(self, member: int) -> Sample:
        """Return the rows that a member is first trained on."""
        subset = member % self.layout.n_members
        if not self.is_thin:
            own = self.owned[subset]
            return self._with_shared(member, own, self.target.weight_of(own))
        at = self._owned_in_sample[subset]
        return self._with_shared(member, self.sample.rows[at], self.sample.weight[at])

    def redrawn(self, member: int, scores: NDArray, rng: np.random.Generator) -> Sample:
        """Return a member's rows, drawn afresh by its own log-odds for each row of its subset."""
        own = self.owned[member % self.layout.n_members]
        scores, own = scores[self.easy[own]], own[self.easy[own]]
        size = self.layout.n_thin / min(self.layout.n_members, N_FOLDS)
        risk, weight = scores if self.target.event_label else -scores, self.target.weight_of(own)
        drawn, chance = draw_by_risk(risk, weight, size, rng, power=1)
        return self._with_shared(member, own[drawn], weight[drawn] / chance)

    def overstated(self, member: int, scores: NDArray) -> float:
        """Return how far a member's easy rows are riskier, by its scores, than its draw of them.

        It is in shares of all events, and large where the member has fitted the draw itself.
        """
        own, at = self.owned[member], self._owned_in_sample[member]
        risk = expit(scores if self.target.event_label else -scores) * self.easy[own]
        drawn = risk[np.searchsorted(own, self.sample.rows[at])] @ self.sample.weight[at]
        excess = risk @ self.target.weight_of(own) - drawn
        return float(excess * self.factors[member] / self.target.mass(self.target.events))

    def _with_shared(self, member: int, own: NDArray, weight: NDArray) -> Sample:
        """Join a member's easy rows, weighted up, and the shared ones; leave out its fold."""
        is_easy, shared = self.easy[own], self._shared_rows
        rows = np.concatenate([own[is_easy], shared])
        weight = np.append(weight[is_easy] * self.factors[member], self.target.weight_of(shared))
        order = np.argsort(rows, kind="stable")
        order = order[~self.layout.holds_out[member].take(self.fold[rows[order]])]
        return Sample(rows[order], self.target.y[rows[order]], weight[order])

    @cached_property
    def factors(self) -> NDArray:
        """By member, the weight by which its easy rows stand for all subsets."""
        own, every = self._easy_masses
        return every / np.where(own > 0, own, 1) if self.layout.reweights else np.ones(len(own))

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
        members = np.arange(len(mass))
        return mass[members, members % self.layout.n_members], mass.sum(axis=1)

    def _outside_fold(self, mask: NDArray) -> NDArray:
        """Return the weight of these rows outside each member's fold, by their subset."""
        kept, width = ~self.layout.holds_out, self.layout.n_members + 1
        cell = self.fold[mask].astype(np.intp) * width + self.subset[mask]
        weight = None if self.target.weight is None else self.target.weight[mask]
        return kept @ np.bincount(cell, weight, kept.shape[1] * width).reshape(-1, width).astype(
            float
        )

    @cached_property
    def _shared_rows(self) -> NDArray:
        return np.flatnonzero(self.shared)

    @cached_property
    def owned(self) -> list[NDArray]:
        """The rows of each subset."""
        return rows_by_subset(self.subset, self.layout.n_members)

    @cached_property
    def _owned_in_sample(self) -> list[NDArray]:
        return rows_by_subset(self.subset[self.sample.rows], self.layout.n_members)

    def without_folds(self) -> Self:
        """Return the plan with nothing held out."""
        layout = replace(self.layout, n_folds=0, stops_early=False, n_spare=0)
        return replace(self, layout=layout, fold=np.zeros_like(self.fold))

    def subset_offsets(self) -> NDArray:
        """Return the King-Zeng offset of all events with each subset."""
        target, n_members = self.target, self.layout.n_members
        own = np.bincount(self.subset, target.weight, n_members)[:n_members]
        return _offsets(target, target.mass(target.events), own)

    def membership(self, drawn: NDArray | None = None) -> Membership:
        """Return the compact record of who trains on what, if only the `drawn` rows did."""
        shared, layout = (np.packbits(self.shared), self.fold[self.shared]), self.layout
        return Membership(self.subset, *shared, layout.holds_out[: layout.n_members], drawn=drawn)


def _offsets(target: Target, events: NDArray | float, others: NDArray) -> NDArray:
    rates = (events if target.event_label else others) / (events + others)
    return np.array([prior_offset(rate, target.rate) for rate in rates])


def make_plan(
    target: Target,
    layout: Layout,
    pilot_scores: NDArray | None,
    rng: np.random.Generator,
    fold: NDArray,
) -> Plan:
    """Deal the rows out. `pilot_scores` are log-odds for every row, if there are hard rows."""
    if not layout.n_folds:
        fold = np.zeros_like(fold)
    subset = deal_subsets(target, fold, layout.holds_out[: layout.n_members], rng)
    shared, sample = working_sample(target, pilot_scores, layout.n_hard, layout.n_thin, rng)
    return Plan(target, layout, fold, subset, shared, sample)
