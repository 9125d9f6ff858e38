"""Everything that a fit produces."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from rarebag._data import Outcomes, Schema, find_event, stated_rates
from rarebag._data.expansion import Expansion
from rarebag._learners import Offset, Pool, known_log_odds
from rarebag._metrics import Ranking
from rarebag._model.calibration import Calibration, require_events
from rarebag._model.classes import ClassPools, Softmax
from rarebag._model.maps import probabilities, probability
from rarebag._model.profile import Profile
from rarebag._runtime import MemoryStore, stack_rows
from rarebag._runtime.threads import count_threads
from rarebag._survey import ColumnRoles

_FEW_ROWS = 16


@dataclass(frozen=True, eq=False)
class Model:
    """A row's log-odds are ``calibration(pool.score(row))``, plus any offset.

    With two classes they are those of ``classes[1]``. With more, each class has a logit.
    """

    schema: Schema
    classes: NDArray
    event: int  # a position in the classes
    pool: Pool | ClassPools
    calibration: Calibration | Softmax
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    together: list[str] = field(default_factory=list)  # why rows shared a fold
    expansion: Expansion = field(default_factory=Expansion)
    profile: Profile | None = None
    held_out_score: float | None = None
    threshold: float | None = None
    subset_offsets: list[NDArray] = field(default_factory=list)  # by pool

    @property
    def pools(self) -> list[Pool]:
        """The one pool, or each class's."""
        return self.pool.pools if isinstance(self.pool, ClassPools) else [self.pool]

    @property
    def is_binary(self) -> bool:
        """Whether there are two classes."""
        return len(self.classes) == 2

    @property
    def toward_event(self) -> int:
        """The sign that turns the modelled log-odds into the event's."""
        return -1 if self.is_binary and self.event == 0 else 1

    @cached_property
    def offset(self) -> Offset | None:
        """The column of known log-odds."""
        j = self.offset_column
        return None if j is None else Offset(j, self.toward_event, self.schema.label(j))

    @property
    def offset_column(self) -> int | None:
        """The position of the offset."""
        return self.roles.offset

    @cached_property
    def features(self) -> Schema:
        """The columns that the members see: the table's, and the added ones."""
        return self.expansion.widen(self.schema)

    def importances(self) -> NDArray:
        """Return each of the table's columns' share of the importance."""
        importances = self.expansion.credited(self.pool.importances())
        return importances / (importances.sum() or 1)

    def without_reading(self, idle: list[int]) -> Self:
        """Return the model that never looks at those of these columns that the fit left out."""
        left_out = {*self.roles.unused, *self.schema.categories}
        needed = {self.roles.offset, *self.expansion.sources}
        unread = [j for j in idle if j in left_out and j not in needed]
        return replace(self, schema=replace(self.schema, unread=unread))

    def check(self) -> None:
        """Raise unless the parts fit together, as those of a damaged file may not."""
        if not 0 <= self.event < len(self.classes):
            raise ValueError("its event is no class")
        for pool in self.pools:
            pool.check(self.features)

    def read(self, X: Any, threads: int = 1) -> Any:
        """Check a table against the training one, and return what the members take."""
        if not self.pool.reads_table:
            return self.schema.align(X)
        return self.expansion(self.schema.read(X, threads=threads))

    def by_block(self, function: Callable, X: Any, n_jobs: int | None) -> Any:
        """Read a table, and apply ``function(self, block)`` to its blocks in threads."""
        matrix = self.read(X, threads=1 if isinstance(X, dict) else count_threads(n_jobs))
        if matrix.shape[0] < _FEW_ROWS and self.pool.reads_table:
            return function(self, matrix[:])
        if self.profile is not None:
            self.profile.warn_of_lost_columns(matrix, self.schema)
        return stack_rows(MemoryStore(matrix, n_jobs).scan(partial(function, self)))

    def known(self, block: Any) -> NDArray:
        """Return the offsets, in the shape of the log-odds."""
        known = known_log_odds(self.offset, block)
        return known if self.is_binary else np.outer(known, np.eye(len(self.classes))[self.event])

    def log_odds(self, block: Any) -> NDArray:
        """Return the final log-odds for a block of rows that have been read."""
        log_odds = self.calibration(self.pool.score(block))
        return log_odds if self.offset_column is None else log_odds + self.known(block)

    def probabilities(self, block: Any) -> NDArray:
        """Return each class's probability."""
        log_odds = self.log_odds(block)
        return probabilities(log_odds) if self.is_binary else softmax(log_odds, axis=1)

    def risk(self, block: Any) -> NDArray:
        """Return the event's probability."""
        return self.risk_at(self.log_odds(block))

    def risk_at(self, log_odds: NDArray) -> NDArray:
        """Return the event's probability at these final log-odds."""
        if self.is_binary:
            return probability(log_odds if self.event else -log_odds)
        return softmax(log_odds, axis=1)[:, self.event]

    def predict(self, block: Any) -> NDArray:
        """Return the event where its risk reaches the threshold, or else the likeliest class."""
        log_odds = self.log_odds(block)
        logits = (
            np.column_stack([np.zeros(len(log_odds)), log_odds])
            if self.is_binary
            else log_odds.copy()
        )
        if self.threshold is not None:
            logits[:, self.event] = np.where(
                self.risk_at(log_odds) >= self.threshold, np.inf, -np.inf
            )
        return self.classes.take(logits.argmax(axis=1))

    def scores_and_offsets(self, block: Any) -> NDArray:
        """Return what `recalibrated` takes, with shape (rows, 2) or (rows, 2, classes)."""
        return np.stack([self.pool.score(block), self.known(block)], axis=1)

    def recalibrated(self, method: str, scored: NDArray, outcomes: Outcomes) -> Self:
        """Return the model with a calibration that is fitted afresh on new rows."""
        scores, known = scored[:, 0], scored[:, 1]
        calibration: Calibration | Softmax
        if self.is_binary:
            calibration = Calibration.fit(method, scores, outcomes.target(), self.offset and known)
        elif method != "sigmoid":
            raise ValueError(
                f"With more than two classes, method must be 'sigmoid', got {method!r}."
            )
        else:
            outcomes.require_every_class()
            require_events(outcomes.target(int(outcomes.rates.argmax())))
            matrix = self.calibration.linear_form("")[0]
            is_mixed = bool(np.count_nonzero(matrix) > len(matrix))
            unfitted = Softmax.unfitted(outcomes.rates, self.pool.reads_table)
            calibration = unfitted.fitted(scores, known, outcomes, is_mixed)
        return replace(self, calibration=calibration)

    def at_prevalence(self, prevalence: Any, pos_label: Any, event_is_fixed: bool) -> Self:
        """Return the model at other rates. A class that is named and the rarest is the event."""
        calibration = self.calibration.at_prevalence(prevalence, self.classes, pos_label)
        model = replace(self, calibration=calibration)
        if prevalence is None or event_is_fixed or self.threshold is not None:
            return model
        rarest = find_event(None, self.classes, calibration.rates_in_use)
        is_named = self.classes.tolist()[rarest] in stated_rates(
            prevalence, self.classes, pos_label
        )
        if rarest == self.event or not is_named:
            return model
        return replace(model, event=rarest, held_out_score=None)

    def with_held_out_score(self, log_odds: NDArray, outcomes: Outcomes) -> Self:
        """Return the model with the average precision of these held-out log-odds."""
        weight = np.ones(len(log_odds)) if outcomes.weight is None else outcomes.weight
        ranking = Ranking(outcomes.codes == self.event, self.risk_at(log_odds))
        return replace(self, held_out_score=ranking.average_precision(weight))
