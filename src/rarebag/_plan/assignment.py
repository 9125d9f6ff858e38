"""The rows and weights of every member."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rarebag._data import Target
from rarebag._plan.folds import N_FOLDS
from rarebag._plan.membership import Membership, rows_by_subset
from rarebag._plan.plan import Plan
from rarebag._plan.samples import Sample, draw_by_risk, working_sample
from rarebag._plan.subsets import deal_subsets
from rarebag._prior import prior_offset


@dataclass(eq=False)
class Assignment:
    """Who trains on what.

    Events and hard rows are *shared*: every member trains on them, bar its held-out fold. Each
    other row is *easy*, and belongs to one member. The *working sample* is the shared rows and a
    weighted draw of the easy ones, which stands for the whole table.
    """

    target: Target
    plan: Plan
    fold: NDArray
    subset: NDArray
    shared: NDArray
    sample: Sample

    def __post_init__(self) -> None:
        self.easy = self.target.majority & ~self.shared

    @property
    def is_sampled(self) -> bool:
        """Whether the working sample is only a part of the table, and members start on it."""
        n_rows = self.target.n_events + self.target.n_majority
        return self.plan.starts_on_sample and len(self.sample.rows) < n_rows

    def held_out(self, member: int) -> NDArray:
        """Return which rows of the working sample the member does not train on."""
        return self.plan.holds_out[member].take(self.fold[self.sample.rows])

    def training(self, member: int) -> Sample:
        """Return the rows that a member is first trained on."""
        subset = member % self.plan.n_members
        if not self.is_sampled:
            own = self.owned[subset]
            return self._with_shared(member, own, self.target.weight_of(own))
        at = self._owned_in_sample[subset]
        return self._with_shared(member, self.sample.rows[at], self.sample.weight[at])

    def redrawn(self, member: int, scores: NDArray, rng: np.random.Generator) -> Sample:
        """Return a member's rows, drawn afresh by its own log-odds for its subset's rows."""
        own = self.owned[member % self.plan.n_members]
        own = own[self.easy[own]]
        size = self.plan.n_sampled / min(self.plan.n_members, N_FOLDS)
        weight = self.target.weight_of(own)
        drawn, chance = draw_by_risk(scores[own], weight, size, rng, power=1)
        return self._with_shared(member, own[drawn], weight[drawn] / chance)

    def overstated(self, log_odds: NDArray) -> float:
        """Return how far the easy rows are riskier, by their members' scores, than the samples.

        It is in shares of all events, and large where the members have fitted the samples.
        """
        drawn = self.sample.where(self.easy[self.sample.rows])
        excess = self.expected_events(log_odds, self.easy) - drawn.weight @ expit(
            log_odds[drawn.rows]
        )
        return float(excess / self.target.total_weight(self.target.events))

    def expected_events(self, log_odds: NDArray, mask: NDArray) -> float:
        """Return the weighted sum of the risks of the rows in a mask."""
        weight = mask if self.target.weight is None else mask * self.target.weight
        # NumPy's exponential is vectorised, and several times faster than SciPy's expit.
        return float(np.sum(weight / (1 + np.exp(np.minimum(-log_odds, 80))), dtype=np.float64))

    def _with_shared(self, member: int, own: NDArray, weight: NDArray) -> Sample:
        """Join a member's easy rows, weighted up, and the shared ones; leave out its fold."""
        is_easy, shared = self.easy[own], self._shared_rows
        rows = np.concatenate([own[is_easy], shared])
        weight = np.append(weight[is_easy] * self.factors[member], self.target.weight_of(shared))
        order = np.argsort(rows, kind="stable")
        order = order[~self.plan.holds_out[member].take(self.fold[rows[order]])]
        return Sample(rows[order], self.target.y[rows[order]], weight[order])

    @cached_property
    def factors(self) -> NDArray:
        """By member, the weight by which its easy rows stand for all subsets."""
        own, every = self._easy_weights
        return every / np.where(own > 0, own, 1) if self.plan.n_hard else np.ones(len(own))

    @cached_property
    def offsets(self) -> NDArray:
        """By member, how far its rows overstate the log-odds."""
        target = self.target
        events = self._outside_fold(target.events).sum(axis=1)
        others = self._outside_fold(target.majority & self.shared).sum(axis=1)
        others += self._easy_weights[0] * self.factors
        return _offsets(target, events, others)

    @cached_property
    def _easy_weights(self) -> tuple[NDArray, NDArray]:
        """By member, the weight of its own easy rows, and of all outside its fold."""
        weights = self._outside_fold(self.easy)
        members = np.arange(len(weights))
        return weights[members, members % self.plan.n_members], weights.sum(axis=1)

    def _outside_fold(self, mask: NDArray) -> NDArray:
        """Return the weight of these rows outside each member's fold, by their subset."""
        kept, width = ~self.plan.holds_out, self.plan.n_members + 1
        cell = self.fold.astype(np.uint16) * width + self.subset
        cell = cell[mask]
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
        return rows_by_subset(self.subset, self.plan.n_members)

    @cached_property
    def _owned_in_sample(self) -> list[NDArray]:
        return rows_by_subset(self.subset[self.sample.rows], self.plan.n_members)

    def without_folds(self) -> Self:
        """Return the plan with nothing held out."""
        plan = replace(self.plan, n_folds=0, validates=False, n_spare=0)
        return replace(self, plan=plan, fold=np.zeros_like(self.fold))

    def subset_offsets(self) -> NDArray:
        """Return the King-Zeng offset of all events with each subset."""
        target, n_members = self.target, self.plan.n_members
        own = np.bincount(self.subset, target.weight, n_members)[:n_members]
        return _offsets(target, target.total_weight(target.events), own)

    def membership(self, drawn: NDArray | None = None) -> Membership:
        """Return the compact record of who trains on what, if only the `drawn` rows did."""
        return Membership(
            subset=self.subset,
            shared_bits=np.packbits(self.shared),
            shared_folds=self.fold[self.shared],
            holds_out=self.plan.holds_out[: self.plan.n_members],
            drawn=drawn,
        )


def _offsets(target: Target, events: NDArray | float, others: NDArray) -> NDArray:
    rates = events / (events + others)
    return np.array([prior_offset(rate, target.rate) for rate in rates])


def assign_rows(
    target: Target,
    plan: Plan,
    fold: NDArray,
    pilot_scores: NDArray | None,
    rng: np.random.Generator,
) -> Assignment:
    """Deal the rows out. `pilot_scores` are log-odds for every row, if there are hard rows."""
    if not plan.n_folds:
        fold = np.zeros_like(fold)
    subset = deal_subsets(target, fold, plan.holds_out[: plan.n_members], rng)
    shared, sample = working_sample(target, pilot_scores, plan.n_hard, plan.n_sampled, rng)
    return Assignment(target, plan, fold, subset, shared, sample)
