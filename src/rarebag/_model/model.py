"""Everything that a fit produces."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Outcomes, Schema
from rarebag._data.expansion import Expansion
from rarebag._learners import Offset, Pool, offsets_of
from rarebag._model.link import Link
from rarebag._model.profile import Profile
from rarebag._runtime import MemoryStore, stack_rows
from rarebag._runtime.threads import count_threads
from rarebag._survey import ColumnRoles

_FEW_ROWS = 16  # these are scored at once: threads and checks would cost more than they do


@dataclass(frozen=True, eq=False)
class Model:
    """A row's log-odds are the link of its pools' scores, plus any offset.

    With two classes they are those of ``classes[1]``. With more, each class has a logit.
    """

    schema: Schema
    classes: NDArray
    event: int  # a position in the classes
    pools: list[Pool]
    link: Link
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    together: list[str] = field(default_factory=list)  # why rows shared a fold
    expansion: Expansion = field(default_factory=Expansion)
    profile: Profile | None = None
    held_out_score: float | None = None
    threshold: float | None = None
    subset_offsets: list[NDArray] = field(default_factory=list)  # by pool

    @cached_property
    def reads_table(self) -> bool:
        """Whether the members take floats, and not rows of the user's own table."""
        return self.pools[0].reads_table

    @cached_property
    def features(self) -> Schema:
        """The columns that the members see: the table's, and the added ones."""
        return self.expansion.widen(self.schema)

    @cached_property
    def offset(self) -> Offset | None:
        """The column that is added to the event's log-odds."""
        j = self.roles.offset
        return None if j is None else Offset(j, sign=1, label=self.schema.label(j))

    def check(self) -> None:
        """Raise unless the parts fit together, as those of a damaged file may not."""
        if not 0 <= self.event < len(self.classes):
            raise ValueError("its event is no class")
        for pool in self.pools:
            pool.check(self.features)

    def importances(self) -> NDArray:
        """Return each of the table's columns' share of the importance, with pools weighed alike."""
        by_pool = [self.expansion.credited(pool.importances()) for pool in self.pools]
        total = np.sum([own / (own.sum() or 1) for own in by_pool], axis=0)
        return total / (total.sum() or 1)

    def read(self, X: Any, threads: int = 1) -> Any:
        """Check a table against the training one, and return what the members take."""
        if not self.reads_table:
            return self.schema.align(X)
        return self.expansion(self.schema.read(X, threads=threads))

    def by_block(self, function: Callable, X: Any, n_jobs: int | None) -> Any:
        """Read a table, and apply ``function(self, block)`` to its blocks in threads."""
        is_short = isinstance(X, dict) or (isinstance(X, np.ndarray) and X.shape[:1] == (1,))
        matrix = self.read(X, threads=1 if is_short else count_threads(n_jobs))
        if matrix.shape[0] < _FEW_ROWS and self.reads_table:
            return function(self, matrix[:])
        if self.profile is not None:
            self.profile.warn_of_lost_columns(matrix, self.schema)
        return stack_rows(MemoryStore(matrix, n_jobs).scan(partial(function, self)))

    def scores(self, block: Any) -> NDArray:
        """Return the pools' scores for a block of rows that have been read."""
        return self.link.stack([pool.score(block) for pool in self.pools])

    def member_scores(self, block: Any) -> NDArray:
        """Return the members' scores, with the rows first."""
        return self.link.stack([pool.member_scores(block).T for pool in self.pools])

    def offsets(self, block: Any) -> NDArray:
        """Return the offsets, in the shape of the log-odds."""
        offsets = offsets_of(self.offset, block)
        return self.link.stack([way * offsets for way in self.link.toward(self.event)])

    def log_odds(self, block: Any) -> NDArray:
        """Return the final log-odds."""
        log_odds = self.link(self.scores(block))
        return log_odds if self.offset is None else log_odds + self.offsets(block)

    def probabilities(self, block: Any) -> NDArray:
        """Return each class's probability."""
        return self.link.probabilities(self.log_odds(block))

    def risk(self, block: Any) -> NDArray:
        """Return the event's probability."""
        return self.link.risk(self.log_odds(block), self.event)

    def predict(self, block: Any) -> NDArray:
        """Return the event where its risk reaches the threshold, or else the likeliest class."""
        log_odds = self.log_odds(block)
        logits = self.link.logits(log_odds)
        if self.threshold is not None:
            is_flagged = self.link.risk(log_odds, self.event) >= self.threshold
            logits[:, self.event] = np.where(is_flagged, np.inf, -np.inf)
        return self.classes.take(logits.argmax(axis=1))

    def scores_and_offsets(self, block: Any) -> NDArray:
        """Return what `recalibrated` takes, with shape (rows, 2) or (rows, 2, classes)."""
        return np.stack([self.scores(block), self.offsets(block)], axis=1)

    def recalibrated(self, method: str, scored: NDArray, outcomes: Outcomes) -> Self:
        """Return the model with a link that is fitted afresh on new rows."""
        offsets = None if self.offset is None else scored[:, 1]
        link = self.link.refitted(method, scored[:, 0], offsets, outcomes, self.pools[0])
        return replace(self, link=link)

    def at_prevalence(self, prevalence: Any, pos_label: Any) -> Self:
        """Return the model at other rates. Its event stays."""
        return replace(self, link=self.link.at_prevalence(prevalence, self.classes, pos_label))
