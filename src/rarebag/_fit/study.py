"""What a fit learns about its table before any member is trained."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Outcomes, Schema, Target
from rarebag._fit.request import Request
from rarebag._learners import Learner, Offset, Task
from rarebag._learners.levels import telling_gaps, weigh_levels
from rarebag._plan import first_sample
from rarebag._runtime import Data, RowStore, fetch
from rarebag._runtime.store import RepeatedStore
from rarebag._survey import Findings, expand_counts, survey


@dataclass
class Studied:
    """A table whose `outcomes` have the groups that were found, and whose counts are apart."""

    schema: Schema
    store: RowStore
    outcomes: Outcomes
    origin: NDArray | None  # where counts were taken apart, the user's row behind each piece
    findings: Findings
    offset_column: int | None
    signs: dict[int, int]
    level_weights: dict[int, NDArray]
    target: Target  # of two classes, or else the largest against the rest
    sample: Data | None  # by that target's labels
    shared: dict = field(default_factory=dict)

    def task(self, request: Request, target: Target, code: int, event: int) -> Task:
        """Return what the members that model one class are asked to learn."""
        one_of_many, toward = len(self.outcomes.classes) > 2, 1 if code == event else -1
        offset = None
        if (j := self.offset_column) is not None and (code == event or not one_of_many):
            offset = Offset(j, toward, self.schema.label(j))
        return Task(
            *(self.schema, self.findings, self.level_weights, target.n_events + target.n_majority),
            *(target.n_events, target.event_label, target.rate),
            unit=target.mass(target.events) / target.n_events,
            weighted=target.weight is not None,
            offset=offset,
            monotone={j: toward * sign for j, sign in self.signs.items()},
            textbook=request.settings.is_textbook,
            one_of_many=one_of_many,
            shared=self.shared,
        )

    def sample_for(self, learner: Learner, target: Target, rng: np.random.Generator) -> Data | None:
        """Return a weighted sample by another target's labels."""
        return _sample(learner, self.store, target, rng, learner.reads_table)[1]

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
    if looks and (expanded := expand_counts(store, outcomes)):
        origin, outcomes = expanded
        store = RepeatedStore(store, origin)
    target, (seen_schema, seen_store) = outcomes.target(code), time_only or (schema, store)
    rows, sample = _sample(learner, seen_store, target, rng, learner.reads_table or bool(time_only))
    findings, groups = survey(
        *(seen_schema, seen_store, target, rows, sample, request.time_in(seen_schema), rng),
        finds_repeats=looks and origin is None,
        in_order=origin is None,
    )
    findings.together += ["counts"] * (origin is not None)
    findings.keep_as_features([*signs])
    if learner.reads_table and sample is not None:
        findings.unused = sorted({*findings.unused, *([] if offset is None else [offset])})
        apart = telling_gaps(schema, sample, target.event_label, learner.flags_all_gaps)
        schema = replace(schema, gaps_apart=sorted({*schema.gaps_apart, *apart}))
    else:
        findings.unused = []
    level_weights = weigh_levels(schema, store, outcomes.weight, len(outcomes.codes))
    target.groups = groups
    return Studied(
        *(schema, store, replace(outcomes, groups=groups), origin, findings),
        *(offset, signs, level_weights, target, sample),
    )


def _sample(
    learner: Learner, store: RowStore, target: Target, rng: np.random.Generator, is_readable: bool
) -> tuple[NDArray, Data | None]:
    rows, y, weight = first_sample(target, learner.sample_rows, rng)
    return rows, Data(fetch(store, rows), y, weight) if is_readable else None
