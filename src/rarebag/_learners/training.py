"""Hand each member its rows, wherever they are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from rarebag._learners.pool import Pool
from rarebag._learners.task import Offset, known_log_odds
from rarebag._plan import Plan, Sample
from rarebag._plan.membership import rows_by_subset
from rarebag._prior import weights_at_rate
from rarebag._runtime import Data, RowStore


@dataclass(frozen=True)
class Job:
    """What one member must know besides its rows."""

    index: int
    seed: int
    n_threads: int = 1
    reweighted: bool = False  # the weights are no longer just the user's
    signal: float = 1.0  # see `Layout`
    earlier: Any = None  # the same member, as it stopped with a fold held out
    resumes: Any = None  # the same member, which is to go on
    held_out: NDArray = field(default_factory=lambda: np.empty(0, np.intp))  # its folds
    # Threads cannot be interrupted, so they watch this flag.
    stop: SimpleNamespace = field(default_factory=lambda: SimpleNamespace(requested=False))


@dataclass(frozen=True, eq=False)
class Training:
    """The rows of one pool's fit."""

    store: RowStore
    plan: Plan
    fold: NDArray  # for cross-fitting, also where none is held out
    validation: Data | None  # the user's own
    validates: bool
    rng: np.random.Generator
    earlier: Sequence | None = None

    def run(
        self,
        function: Callable,
        samples: Callable[[int], Sample] | None = None,
        resumes: Sequence | None = None,
        only: range | None = None,
    ) -> list:
        """Return ``function(train, valid, job)`` for each member, on its own rows by default."""
        plan, layout = self.plan, self.plan.layout
        members = range(layout.n_fitted) if only is None else only
        if not (count := len(members)):
            return []
        n_rows = len(plan.sample.rows if plan.is_thin else plan.subset) / plan.layout.n_members
        threads = self.store.threads_each(n_rows + plan.target.n_events, count)
        # Each member has its own stream, so that extra ones leave the others as they were.
        seed, stop = int(self.rng.integers(2**30)), SimpleNamespace(requested=False)

        def arguments(member: int) -> tuple[Data, Data | None, Job]:
            own = (samples or plan.training)(member)
            groups = None if plan.target.groups is None else plan.target.groups[own.rows]
            train = Data(self.store.take(own.rows), own.y, own.weight, self.fold[own.rows], groups)
            earlier = None if self.earlier is None else self.earlier[member]
            own_seed = int(np.random.default_rng([seed, member]).integers(2**30))
            job = Job(
                member,
                own_seed,
                threads,
                layout.reweights,
                layout.signal,
                earlier,
                resumes and resumes[member],
                np.flatnonzero(layout.holds_out[member]),
                stop,
            )
            return train, self._held_out(member) if self.validates else None, job

        try:
            return self.store.run(function, map(arguments, members), count, threads)
        finally:
            stop.requested = True

    def score_subsets(self, pools: Sequence[Pool], offset: Offset | None) -> list[NDArray]:
        """Return each member's scores and offsets for its subset, from a pool of it alone."""
        score = partial(_score_own_rows, pools, self.plan.layout.n_members, offset)
        parts = self.store.scan(score, self.plan.subset)
        return [np.hstack(own) for own in zip(*parts, strict=True)]

    def redraw(self, scores: list[NDArray]) -> list[Sample]:
        """Return rows for each member, drawn by its own scores for its subset."""
        seed = int(self.rng.integers(2**30))
        return [
            self.plan.redrawn(k, own.sum(axis=0), np.random.default_rng([seed, k]))
            for k, own in enumerate(scores)
        ]

    def _held_out(self, member: int) -> Data:
        """Return the rows that judge a member, at the rate that it trains at."""
        valid, plan = self.validation, self.plan
        if valid is None:
            held = plan.sample.where(plan.held_out(member))
            valid = Data(self.store.take(held.rows), held.y, held.weight)
        rate = expit(logit(plan.target.rate) + plan.offsets[member])
        return valid._replace(weight=weights_at_rate(valid.y, valid.weight, rate))


def _score_own_rows(
    pools: Sequence[Pool], n_subsets: int, offset: Offset | None, block: Any, subset: NDArray
) -> list[NDArray]:
    blocks = [block[rows] for rows in rows_by_subset(subset, n_subsets)]
    return [
        np.array([pool.score(own), known_log_odds(offset, own)], np.float32)
        for pool, own in zip(pools, cycle(blocks))
    ]
