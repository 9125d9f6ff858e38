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
    # Threads cannot be interrupted, so they watch this flag.
    stop: SimpleNamespace = field(default_factory=lambda: SimpleNamespace(requested=False))


@dataclass(frozen=True, eq=False)
class Training:
    """The rows of one pool's fit."""

    store: RowStore
    plan: Plan
    validation: Data | None  # the user's own
    validates: bool
    rng: np.random.Generator
    earlier: Sequence | None = None

    def run(
        self,
        function: Callable,
        samples: Callable[[int], Sample] | None = None,
        resumes: Sequence | None = None,
    ) -> list:
        """Return ``function(train, valid, job)`` for each member, on its own rows by default."""
        plan, layout, count = self.plan, self.plan.layout, self.plan.layout.n_fitted
        n_rows = len(plan.sample.rows if plan.is_thin else plan.subset) / plan.layout.n_members
        threads = self.store.threads_each(n_rows + plan.target.n_events, count)
        # Each member has its own stream, so that extra ones leave the others as they were.
        seed, stop = int(self.rng.integers(2**30)), SimpleNamespace(requested=False)

        def arguments(member: int) -> tuple[Data, Data | None, Job]:
            own = (samples or plan.training)(member)
            groups = None if plan.target.groups is None else plan.target.groups[own.rows]
            train = Data(
                self.store.take(own.rows), own.y, own.weight, plan.inner_folds(own.rows), groups
            )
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
                stop,
            )
            return train, self._held_out(member) if self.validates else None, job

        try:
            return self.store.run(function, map(arguments, range(count)), count, threads)
        finally:
            stop.requested = True

    def score_subsets(self, pools: Sequence[Pool], offset: Offset | None) -> list[NDArray]:
        """Return each member's log-odds for every row of its subset, from a pool of it alone."""
        score = partial(_score_own_rows, pools, self.plan.layout.n_members, offset)
        parts = self.store.scan(score, self.plan.subset)
        return [np.concatenate(own) for own in zip(*parts, strict=True)]

    def resume(self, function: Callable, members: list, scores: list[NDArray]) -> list:
        """Run again, on rows that are drawn by each member's own scores for its subset."""
        seed = int(self.rng.integers(2**30))

        def redrawn(k: int) -> Sample:
            return self.plan.redrawn(k, scores[k], np.random.default_rng([seed, k]))

        return self.run(function, redrawn, members)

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
        (pool.score(own) + known_log_odds(offset, own)).astype(np.float32)
        for pool, own in zip(pools, cycle(blocks))
    ]
