"""What a fit needs from a kind of learner."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Schema, Target
from rarebag._learners.pool import Pool
from rarebag._runtime import Data, RowStore


@dataclass(frozen=True)
class Job:
    """What one member must know besides its rows."""

    index: int
    seed: int
    n_threads: int = 1
    reweighted: bool = False  # the weights are no longer just the user's
    like: Any = None  # a member that stopped early, to be fitted again on more rows
    # Threads cannot be interrupted, so they watch this flag.
    stop: SimpleNamespace = field(default_factory=lambda: SimpleNamespace(requested=False))


class Learner(ABC):
    """Fits members of one kind, and pools them."""

    reads_table = True  # False hands members the user's own table, not floats
    can_share = False  # implements `pilot`, and takes weights
    can_stop = False
    can_thin = False  # implements `gradient` and `step`

    def prepare(
        self, schema: Schema, store: RowStore, target: Target, rng: np.random.Generator
    ) -> None:
        """Learn what all members have in common."""
        self.schema, self.weighted = schema, target.weight is not None
        # Our penalties are in events, whatever units the user's weights have.
        self.unit = target.mass(target.events) / target.n_events

    @abstractmethod
    def fit(self, train: Data, valid: Data | None, job: Job) -> Any:
        """Return a fitted member; `valid` is given if it should stop early."""

    @abstractmethod
    def pool(self, members: list, offsets: NDArray) -> Pool:
        """Return the pool of these members."""

    def pilot(self, train: Data, job: Job) -> Any:
        """Return a cheap member, whose ranking decides which rows are hard."""
        return self.fit(train, None, job)

    def gradient(self, member: Any, rows: Data) -> NDArray:
        """Return the gradient of the rows' log loss in the member's parameters."""
        raise NotImplementedError

    def step(self, member: Any, gradient: NDArray) -> Any:
        """Return the member after a Newton step against the gradient of rows it has not seen."""
        raise NotImplementedError
