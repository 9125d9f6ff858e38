"""Hand each member its rows, wherever they are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from rarebag._data import take_rows
from rarebag._learners.pool import Pool
from rarebag._learners.task import Offset
from rarebag._plan import Assignment, Holdout, Plan, Sample
from rarebag._plan.membership import rows_by_subset
from rarebag._prior import Sigmoid, weights_at_rate
from rarebag._runtime import Data, RowStore


class SubsetScores(NamedTuple):
    """Each majority row's score from the member that owns it, and its offset."""

    by_layer: NDArray  # the members' come first; spare members use the subsets again
    offsets: NDArray | float

    def log_odds(self, platt: Sigmoid) -> NDArray:
        """Return the members' log-odds under a Platt scaling."""
        return (
            np.float32(platt.slope) * self.by_layer[0] + np.float32(platt.intercept) + self.offsets
        )


@dataclass(frozen=True)
class Job:
    """What one member must know besides its rows."""

    index: int
    seed: int
    n_threads: int = 1
    reweighted: bool = False  # the weights are no longer just the user's
    signal: float = 1.0  # see `Plan`
    earlier: Any = None  # the same member, as it stopped with a fold held out
    resumes: Any = None  # the same member, which is to go on
    held_out: NDArray = field(default_factory=lambda: np.empty(0, np.intp))  # its folds
    # Threads cannot be interrupted, so they watch this flag.
    stop: SimpleNamespace = field(default_factory=lambda: SimpleNamespace(requested=False))


@dataclass(frozen=True, eq=False)
class Training:
    """Runs a function for each member of one pool, on that member's rows."""

    store: RowStore
    assignment: Assignment
    holdout: Holdout
    fold: NDArray  # for cross-fitting, also where none is held out
    rng: np.random.Generator
    earlier: Sequence | None = None

    @property
    def plan(self) -> Plan:
        """The plan that the rows were assigned by."""
        return self.assignment.plan

    def run(
        self,
        function: Callable,
        *,
        samples: Sequence[Sample] | None = None,
        resumes: Sequence | None = None,
        only: range | None = None,
    ) -> list:
        """Return ``function(train, valid, job)`` for each member, on its own rows by default."""
        assignment, plan, target = self.assignment, self.plan, self.assignment.target
        members = range(plan.n_fitted) if only is None else only
        if not members:
            return []
        n_rows = len(assignment.sample.rows if assignment.is_sampled else assignment.subset)
        threads = self.store.threads_each(n_rows / plan.n_members + target.n_events, len(members))
        # Each member has its own stream, so that extra ones leave the others as they were.
        seed, stop = int(self.rng.integers(2**30)), SimpleNamespace(requested=False)

        def arguments(k: int) -> tuple[Data, Data | None, Job]:
            own = assignment.training(k) if samples is None else samples[k]
            train = Data(
                X=self.store.take(own.rows),
                y=own.y,
                weight=own.weight,
                fold=self.fold[own.rows],
                groups=None if target.groups is None else target.groups[own.rows],
            )
            job = Job(
                index=k,
                seed=int(np.random.default_rng([seed, k]).integers(2**30)),
                n_threads=threads,
                reweighted=plan.n_hard > 0,
                signal=plan.signal,
                earlier=None if self.earlier is None else self.earlier[k],
                resumes=resumes and resumes[k],
                held_out=np.flatnonzero(plan.holds_out[k]),
                stop=stop,
            )
            return train, self._validation_rows(k) if plan.validates else None, job

        try:
            return self.store.run(function, map(arguments, members), len(members), threads)
        finally:
            stop.requested = True

    def score_subsets(self, pools: Sequence[Pool], offset: Offset | None) -> SubsetScores:
        """Score each majority row by its own member, given a pool of each member alone."""
        score = partial(_score_own_rows, pools, self.plan.n_members, offset)
        scores, offsets = zip(*self.store.scan(score, self.assignment.subset), strict=True)
        return SubsetScores(np.hstack(scores), 0.0 if offset is None else np.concatenate(offsets))

    def _validation_rows(self, member: int) -> Data:
        """Return a member's held-out rows, at the rate that it trains at."""
        valid = self.holdout.for_stopping(member)
        rate = expit(logit(self.assignment.target.rate) + self.assignment.offsets[member])
        return valid._replace(weight=weights_at_rate(valid.y, valid.weight, rate))


def _score_own_rows(
    pools: Sequence[Pool], n_subsets: int, offset: Offset | None, block: Any, subset: NDArray
) -> tuple[NDArray, NDArray | None]:
    scores = np.zeros((-(-len(pools) // n_subsets), len(subset)), np.float32)
    for k, rows in enumerate(rows_by_subset(subset, n_subsets)):
        own = take_rows(block, rows)
        for layer, pool in zip(scores, pools[k::n_subsets], strict=False):
            layer[rows] = pool.score(own)
    return scores, None if offset is None else offset(block).astype(np.float32)
