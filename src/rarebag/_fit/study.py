"""What a fit learns about its table before any member is trained."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Outcomes, Schema, Target
from rarebag._data.expansion import HOUR, Expansion
from rarebag._fit import warnings
from rarebag._fit.request import Request
from rarebag._learners import Learner, Offset, Task
from rarebag._learners.levels import count_levels, telling_missing
from rarebag._plan import Folds, consecutive_folds, first_sample, random_folds
from rarebag._runtime import Data, RowStore, fetch, fetch_column
from rarebag._runtime.store import RepeatedStore
from rarebag._survey import (
    ColumnRoles,
    Periods,
    assign_roles,
    choose_expansion,
    choose_time,
    find_repeats,
    find_summed_rows,
)

_FEWEST_FOLDS = 5  # in a time that the user did not name; fewer would hold too many rows out


@dataclass
class Studied:
    """A table whose `outcomes` have the groups that were found, and whose counts are apart."""

    schema: Schema
    expansion: Expansion
    store: RowStore
    outcomes: Outcomes
    origin: NDArray | None  # where counts were taken apart, the user's row behind each piece
    roles: ColumnRoles
    together: list[str]
    periods: Periods | None
    folds: Folds
    signs: dict[int, int]
    target: Target  # of two classes, or else the largest against the rest
    sample: Data | None  # by that target's labels
    shared: dict = field(default_factory=dict)

    def task(self, request: Request, target: Target, code: int, event: int) -> Task:
        """Return what the members that model one class are asked to learn."""
        one_of_many, toward = len(self.outcomes.classes) > 2, 1 if code == event else -1
        offset, schema = None, self.expansion.widen(self.schema)
        if (j := self.roles.offset) is not None and (code == event or not one_of_many):
            offset = Offset(j, toward, self.schema.label(j))
        added = enumerate(self.expansion.columns, self.schema.n_features)
        return Task(
            schema=schema,
            unused=[j for j in self.roles.unused if j not in self.signs or j == self.roles.time],
            levels=count_levels(schema, self.store, target, self.folds),
            ordered=[j for j, column in added if column.kind == HOUR],
            n_rows=target.n_events + target.n_majority,
            n_events=target.n_events,
            event_label=target.event_label,
            rate=target.rate,
            unit=target.mass(target.events) / target.n_events,
            weighted=target.weight is not None,
            counted=self.origin is not None,
            offset=offset,
            monotone={j: toward * sign for j, sign in self.signs.items()},
            textbook=request.settings.is_textbook,
            one_of_many=one_of_many,
            shared=self.shared,
        )

    def sample_for(self, learner: Learner, target: Target, rng: np.random.Generator) -> Data | None:
        """Return a weighted sample by another target's labels."""
        rows, sample = _sample(learner, self.store, target, rng, learner.reads_table)
        return sample and sample._replace(fold=self.folds.of_row[rows])

    def by_users_row(self, values: NDArray) -> NDArray:
        """Keep the value of the first piece of each count."""
        return values if self.origin is None else values[np.diff(self.origin, prepend=-1) > 0]


def study(
    request: Request,
    schema: Schema,
    store: RowStore,
    outcomes: Outcomes,
    rng: np.random.Generator,
    time_only: tuple[Schema, RowStore] | None,
) -> Studied:
    """Find counts, repeated rows, the time, and the gaps that tell something."""
    learner, origin = request.learner, None
    offset, signs = request.offset_in(schema), request.signs_in(schema)
    code = 1 if len(outcomes.classes) == 2 else int(outcomes.rates.argmax())
    looks = learner.reads_table and not request.settings.is_textbook
    together = [] if outcomes.groups is None else ["groups"]
    if looks and (summed := find_summed_rows(store, outcomes)):
        origin, outcomes = summed
        together.append("repeated rows" if origin is None else "counts")
        store = store if origin is None else RepeatedStore(store, origin)
    target, (seen_schema, seen_store) = outcomes.target(code), time_only or (schema, store)
    rows, sample = _sample(learner, seen_store, target, rng, learner.reads_table or bool(time_only))
    if looks and not together and (groups := find_repeats(store, target, sample)) is not None:
        together.append("repeated rows")
        outcomes, target.groups = replace(outcomes, groups=groups), groups
    time = asked = request.time_in(seen_schema)
    if asked == "auto":
        time = sample and choose_time(schema, sample)
    counted, periods, folds = target.events | target.majority, None, None
    if time is not None:
        times = fetch_column(seen_store, time)
        if not np.isfinite(times[rows]).any():
            raise ValueError(f"The time column {schema.label(time)!r} has no values.")
        periods = Periods.cut(times, times[rows][~target.events[rows]], counted)
        fewest = _FEWEST_FOLDS if asked == "auto" else 2
        folds = consecutive_folds(outcomes, target, periods.of_row, fewest, rng)
    if folds is not None and periods is not None:
        together.append("time")
        if outcomes.groups is None:
            target.groups = periods.of_row.astype(np.intp)
            outcomes = replace(outcomes, groups=target.groups)
    elif time is None and asked == "auto" and not {"groups", "counts"} & {*together}:
        warnings.warn_of_runs(target)
    roles, expansion = ColumnRoles(time, offset=offset), Expansion()
    if learner.reads_table and sample is not None:
        roles = assign_roles(
            schema, store, sample, counted, time=time, offset=offset, constrained=signs
        )
        if not looks or origin is not None:
            roles.row_numbers = []
        warnings.warn_of_free_text(schema)
        if time is None:
            warnings.warn_of_row_numbers(schema, sample, roles.row_numbers)
        apart = telling_missing(schema, sample, target.event_label, always=learner.flags_all_gaps)
        schema = replace(schema, gaps_apart=apart)
        if learner.takes_added_columns and not request.settings.is_textbook:
            expansion = choose_expansion(schema, sample, roles, signs)
            store, sample = store.mapped(expansion), sample._replace(X=expansion(sample.X))
    folds = folds or random_folds(outcomes, target, rng)
    sample = sample._replace(fold=folds.of_row[rows]) if learner.reads_table else None
    return Studied(
        schema,
        expansion,
        store,
        outcomes,
        origin,
        roles,
        together,
        periods,
        folds,
        signs,
        target,
        sample,
    )


def _sample(
    learner: Learner, store: RowStore, target: Target, rng: np.random.Generator, is_readable: bool
) -> tuple[NDArray, Data | None]:
    rows, y, weight = first_sample(target, learner.sample_rows, rng)
    return rows, Data(fetch(store, rows), y, weight) if is_readable else None
