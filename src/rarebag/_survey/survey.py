"""The survey of a table. It acts on what the user declared and on plain facts, never on order."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Outcomes, Schema, Target
from rarebag._data.expansion import Expansion
from rarebag._plan import Folds, Settings, consecutive_folds, first_sample, random_folds
from rarebag._runtime import Data, RowStore, fetch, fetch_column
from rarebag._runtime.store import RepeatedStore
from rarebag._survey import warnings
from rarebag._survey.columns import ColumnRoles, assign_roles, choose_expansion, telling_missing
from rarebag._survey.counts import find_summed_rows
from rarebag._survey.repeats import find_repeats
from rarebag._survey.time import Periods, choose_time

_FEWEST_FOLDS = 5  # in a time that the user did not name; fewer would hold too many rows out


@dataclass(frozen=True)
class Reading:
    """How a kind of learner takes its table."""

    as_floats: bool = True  # else it gets rows of the user's own table
    added_columns: bool = True  # the time's hour and weekday, and numbers as categories
    missing_is_a_level: bool = False  # in every category column, whether or not it tells anything
    sample_rows: int = 4_000  # the fewest majority rows that it needs to see beforehand


class Table(NamedTuple):
    """The arguments of `fit`, read. `times` is given where the rows are not floats."""

    schema: Schema
    store: RowStore
    outcomes: Outcomes
    times: NDArray | None = None


@dataclass
class Survey:
    """A table as the members get it: with added columns, groups found and counts taken apart."""

    schema: Schema
    store: RowStore
    outcomes: Outcomes
    signs: dict[int, int]  # by constrained column, the way in which the event's risk must go
    roles: ColumnRoles
    together: list[str]  # why rows share a fold
    origin: NDArray | None = None  # where counts were taken apart, the user's row behind each
    expansion: Expansion = field(default_factory=Expansion)
    periods: Periods | None = None
    sample: Data | None = None  # by the labels of `target`
    target: Target = field(init=False)  # of two classes, or else the largest against the rest
    sign: int = 1  # -1 where that target marks the first class, or the rest
    folds: Folds = field(init=False)

    def sample_for(self, target: Target, reading: Reading, rng: np.random.Generator) -> Data | None:
        """Return a weighted sample by another target's labels."""
        rows, y, weight = first_sample(target, reading.sample_rows, rng)
        return self.sample and Data(fetch(self.store, rows), y, weight, self.folds.of_row[rows])

    def by_users_row(self, values: NDArray) -> NDArray:
        """Keep the value of the first piece of each count."""
        return values if self.origin is None else values[np.diff(self.origin, prepend=-1) > 0]

    def group(self, groups: NDArray) -> None:
        """Keep the rows of each of these groups together from here on."""
        self.outcomes, self.target.groups = replace(self.outcomes, groups=groups), groups


def survey_table(
    table: Table, settings: Settings, reading: Reading, rng: np.random.Generator
) -> Survey:
    """Find summed and repeated rows, the time, the folds, and the columns that are features."""
    schema, outcomes = table.schema, table.outcomes
    survey = Survey(
        schema=schema,
        store=table.store,
        outcomes=outcomes,
        roles=ColumnRoles(offset=settings.offset_in(schema)),
        signs=settings.signs_in(schema),
        together=[] if outcomes.groups is None else ["groups"],
    )
    searches = reading.as_floats and not settings.is_textbook
    if searches:
        _settle_summed_rows(survey)
    largest = 1 if len(outcomes.classes) == 2 else int(outcomes.rates.argmax())
    side = survey.outcomes.target(largest)
    survey.target, survey.sign = side.recoded(), side.sign
    rows, y, weight = first_sample(survey.target, reading.sample_rows, rng)
    sample = Data(fetch(survey.store, rows), y, weight) if reading.as_floats else None
    if searches and sample is not None and not survey.together:
        _settle_repeats(survey, sample)
    _settle_time_and_folds(survey, settings.time_in(schema), table.times, rows, sample, rng)
    if sample is not None:
        sample = sample._replace(fold=survey.folds.of_row[rows])
        _settle_columns(survey, sample, reading, is_textbook=settings.is_textbook)
    return survey


def _settle_summed_rows(survey: Survey) -> None:
    if (summed := find_summed_rows(survey.store, survey.outcomes)) is None:
        return
    survey.origin, survey.outcomes = summed
    survey.together.append("repeated rows" if survey.origin is None else "counts")
    if survey.origin is not None:
        survey.store = RepeatedStore(survey.store, survey.origin)


def _settle_repeats(survey: Survey, sample: Data) -> None:
    if (groups := find_repeats(survey.store, survey.target, sample)) is not None:
        survey.together.append("repeated rows")
        survey.group(groups)


def _settle_time_and_folds(
    survey: Survey,
    asked: int | str | None,
    times: NDArray | None,
    sampled_rows: NDArray,
    sample: Data | None,
    rng: np.random.Generator,
) -> None:
    target, folds = survey.target, None
    time = asked if isinstance(asked, int) else None
    if asked == "auto" and sample is not None:
        time = choose_time(survey.schema, sample)
    if time is not None:
        times = fetch_column(survey.store, time) if times is None else times
        usual = times[sampled_rows[target.majority[sampled_rows]]]
        if not np.isfinite(usual).any():
            raise ValueError(f"The time column {survey.schema.label(time)!r} has no values.")
        survey.roles.time = time
        survey.periods = periods = Periods.cut(times, usual, target.events | target.majority)
        fewest = _FEWEST_FOLDS if asked == "auto" else 2
        if folds := consecutive_folds(survey.outcomes, target, periods.of_row, fewest, rng):
            survey.together.append("time")
            if target.groups is None:  # for standard errors, and for members that split rows
                survey.group(periods.of_row.astype(np.intp))
    elif asked == "auto" and {"groups", "counts"}.isdisjoint(survey.together):
        warnings.warn_of_runs(target)
    survey.folds = folds or random_folds(survey.outcomes, target, rng)


def _settle_columns(survey: Survey, sample: Data, reading: Reading, *, is_textbook: bool) -> None:
    schema, target = survey.schema, survey.target
    survey.roles = roles = assign_roles(
        schema,
        survey.store,
        sample,
        target.events | target.majority,
        time=survey.roles.time,
        offset=survey.roles.offset,
        constrained=survey.signs,
    )
    if is_textbook:
        roles.row_numbers = []
    if roles.time is None:
        warnings.warn_of_row_numbers(schema, sample, roles.row_numbers)
    warnings.warn_of_free_text(schema)
    apart = telling_missing(schema, sample, always=reading.missing_is_a_level)
    survey.schema = replace(schema, gaps_apart=apart)
    if reading.added_columns and not is_textbook:
        survey.expansion = choose_expansion(schema, sample, roles, survey.signs)
    if survey.expansion.columns:
        survey.store = survey.store.mapped(survey.expansion)
    survey.sample = sample._replace(X=survey.expansion(sample.X))
