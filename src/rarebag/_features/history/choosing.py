"""Check a History's parameters against a table, and resolve those left at "auto".

Labels play no part in these choices.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from rarebag._data import Matrix, Schema, learn_schema
from rarebag._data.column import DATE, DURATION, MISSING, NUMBER, ZONED_DATE
from rarebag._features.frames import as_list
from rarebag._features.history.durations import read_duration, rounded
from rarebag._features.history.ledger import Ledger
from rarebag._features.history.reading import OWNER, Columns, Rows, numbers_in

MOST_VALUES = 10  # each adds four columns for every key
_SAMPLE = 20_000  # rows, enough for a median or a correlation
_CLOCK_CORRELATION = 0.99


def choose_columns(X: Any, time: Any, keys: Any, values: Any) -> tuple[Columns, Matrix]:
    """Return the columns that a History reads, and what its schema read from this table."""
    outline = Schema.of_columns(X)
    time_position = outline.position(time, "time")
    key_positions = [
        [outline.position(column, "keys") for column in as_list(key)] for key in as_list(keys)
    ]
    if not key_positions or not all(key_positions):
        raise ValueError(f"keys must name at least one column for each key, but it is {keys!r}.")
    if is_auto := isinstance(values, str) and values == "auto":
        taken = {time_position}.union(*key_positions)
        followed = [j for j in range(outline.n_features) if j not in taken]
    else:
        named = [] if values is None else as_list(values)
        followed = [outline.position(column, "values") for column in named]
    learned, matrix = learn_schema(X, only=[time_position, *followed])
    if is_auto:
        numeric = [
            j for j in followed if learned.kinds[j] == NUMBER and j not in learned.categories
        ]
        followed = _worth_following(matrix, numeric, time_position)
    _require(
        learned, time_position, "time", "dates or numbers", (DATE, ZONED_DATE, NUMBER, MISSING)
    )
    for j in followed:
        _require(learned, j, "values", "numbers", (NUMBER, DURATION, MISSING))
    read = {time_position, *followed}
    schema = replace(
        learned,
        kinds=[
            NUMBER if kind == MISSING or j not in read else kind
            for j, kind in enumerate(learned.kinds)
        ],
        unread=[j for j in range(learned.n_features) if j not in read],
        categories={},
        gaps_apart=[],
    )
    if read & learned.categories.keys():  # their values are wanted, not their codes
        matrix = schema.read(X, OWNER)
    return Columns(schema, time_position, key_positions, followed), matrix


def _require(schema: Schema, j: int, parameter: str, wanted: str, kinds: tuple) -> None:
    if schema.kinds[j] not in kinds:
        raise ValueError(
            f"{parameter} names the column {schema.label(j)!r}, which must hold {wanted}, but "
            f"holds {schema.describe(j)}."
        )


def _worth_following(matrix: Matrix, numeric: list[int], time: int) -> list[int]:
    """Leave out flags, and counters or copies of the time, whose means would tell the time."""
    rows = slice(None, None, matrix.shape[0] // _SAMPLE + 1)
    times, chosen = numbers_in(matrix, time)[rows], []
    for j in numeric:
        column = numbers_in(matrix, j)
        sample = np.asarray(column[rows], np.float64)
        is_known = np.isfinite(sample)
        if len(np.unique(sample[is_known])) <= 2 and len(np.unique(column[column == column])) <= 2:
            continue
        if not _ranks_agree(sample[is_known], times[is_known]):
            chosen.append(j)
        if len(chosen) == MOST_VALUES:
            break
    return chosen


def _ranks_agree(values: np.ndarray, times: np.ndarray) -> bool:
    ranks = [np.searchsorted(np.sort(each), each) for each in (values, times)]
    if not (ranks[0].any() and ranks[1].any()):
        return False
    return abs(float(np.take(np.corrcoef(ranks), 1))) > _CLOCK_CORRELATION


def read_half_lives(half_lives: Any, *, is_date: bool) -> list[float] | None:
    """Return the half-lives that the user gave, shortest first, or None for "auto"."""
    if isinstance(half_lives, str) and half_lives == "auto":
        return None
    lengths = {read_duration(each, "half_lives", is_date=is_date) for each in as_list(half_lives)}
    if not lengths or 0 in lengths:
        raise ValueError(f"half_lives must be durations above zero, but it is {half_lives!r}.")
    return sorted(lengths)


class Gaps:
    """Collects the times between the rows of one key, from the parts of a log in order."""

    def __init__(self) -> None:
        self._ledger = Ledger([], n_values=0, delay=None)
        self._samples: list[np.ndarray] = []

    def add(self, rows: Rows, key: int) -> None:
        """Note the next rows of the log."""
        n_rows = len(rows.times)
        since = np.empty((1, n_rows), np.float32)
        no_values = np.empty((n_rows, 0))
        self._ledger.advance(
            rows.keys[key], rows.times, no_values, start=0.0, unit=1.0, features=since, keep=True
        )
        gaps = since[since > 0]
        self._samples.append(gaps[:: len(gaps) // _SAMPLE + 1].copy())

    def half_lives(self, span: float, *, is_date: bool) -> list[float]:
        """Return three time scales, from a few of a key's rows to a good part of the log.

        A longer one would still be filling up at the end of the log.
        """
        gaps = np.concatenate(self._samples)
        longest = span / 4
        shortest = min(2 * float(np.median(gaps)) if len(gaps) else span, longest / 4)
        lengths = np.geomspace(shortest, longest, 3).tolist()
        return sorted({rounded(length, is_date=is_date) for length in lengths})
