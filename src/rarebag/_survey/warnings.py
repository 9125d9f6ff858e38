"""Say once what a fit cannot settle by itself, and name the argument that does."""

import sys
import warnings

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Schema, Target, column_of
from rarebag._data.column import DATE, ZONED_DATE
from rarebag._data.sources import listed
from rarebag._metrics import Ranking
from rarebag._runtime import Data

_FEWEST_EVENTS = 20  # to judge a column by
_NEARLY_PERFECT, _TELLING = 0.998, 0.6  # as AUROC, whose standard error is 0.3 over root events
_MOST_BINS, _EVENTS_PER_BIN = 32, 8  # with fewer, a bin's events may all lie in one half
_FEWEST_RUNS, _SHARE_IN_RUNS = 3, 0.1
_RUN_LENGTHS = (16, 64, 256, 1024)
_ASIDE = 4  # run lengths to either side: beyond a run, yet alike if the table is only sorted


def warn(message: str) -> None:
    """Warn at the line that called the library."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals["__name__"].startswith("rarebag."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


def warn_of_runs(target: Target) -> None:
    """Warn if several stretches of rows hold far more events than the rows around them."""
    rows = np.flatnonzero(target.events[target.events | target.majority])
    if any(_has_runs(np.bincount(rows // length)) for length in _RUN_LENGTHS):
        warn(
            "Events come in runs down the table, so neighbouring rows may be related, and the "
            "model may trust itself too much. Name the column that says when rows happened as "
            "time=, or pass groups= to fit. If the rows are independent, say so with time=None."
        )


def _has_runs(counts: NDArray) -> bool:
    around = np.pad(counts, _ASIDE)
    is_peak = counts >= 5 + 3 * np.maximum(around[: len(counts)], around[2 * _ASIDE :])
    n_runs = np.count_nonzero(np.diff(np.flatnonzero(is_peak), prepend=-2) > 1)
    is_long = len(counts) > 4 * _ASIDE
    are_many = counts @ is_peak >= _SHARE_IN_RUNS * counts.sum()
    return bool(is_long and n_runs >= _FEWEST_RUNS and are_many)


def warn_of_free_text(schema: Schema) -> None:
    """Warn of the columns whose words are lost."""
    if schema.free_text:
        names = listed([schema.label(j) for j in schema.free_text])
        warn(
            f"The words in {names} are ignored. To learn from free text, put rarebag.WordRisk in "
            "front of the model. Otherwise leave it out."
        )


def warn_of_row_numbers(schema: Schema, sample: Data, columns: list[int]) -> None:
    """Warn where a column that was taken for row numbers tells much, as a rank would."""
    for j in columns:
        if _auroc_alone(schema, sample, j) > max(_TELLING, 0.5 + sample.y.sum() ** -0.5):
            warn(
                f"Column {schema.label(j)!r} holds distinct whole numbers, so it was ignored as a "
                "row number, but it is related to the label. If it is a real feature, such as a "
                "rank, divide it by its largest value. If it tells the time, name it as time=."
            )


def warn_of_leak(schema: Schema, sample: Data, j: int) -> None:
    """Warn if a column alone tells the label almost perfectly."""
    if _auroc_alone(schema, sample, j) > _NEARLY_PERFECT:
        warn(
            f"Column {schema.label(j)!r} alone tells the label almost perfectly. If it is only "
            "known after the event, leave it out: the model would fail on new rows."
        )


def warn_of_late_labels(schema: Schema, j: int, last_complete: float) -> None:
    """Warn of the rows whose events seem not to be reported yet."""
    when = f"{last_complete:g}"
    if schema.kinds[j] in (DATE, ZONED_DATE):
        when = str(np.datetime64(int(last_complete), "s").astype("datetime64[D]"))
    warn(
        f"The event rate falls ever faster towards the end of {schema.label(j)!r}, as it does when "
        f"labels arrive late. The fall is not carried forward. Leave out the rows after {when}, "
        "or wait for their labels."
    )


def _auroc_alone(schema: Schema, sample: Data, j: int) -> float:
    """Return the held-out AUROC of the event rate by a column's levels, or by its quantiles."""
    if np.bincount(sample.y).min() < _FEWEST_EVENTS:
        return 0.5
    values, y = column_of(sample.X, j), sample.y
    if j not in schema.categories:
        sides = (np.sort(values[y == side]) for side in (False, True))
        bins = min(_MOST_BINS, np.bincount(y).min() // _EVENTS_PER_BIN + 1)
        edges = np.unique([own[np.linspace(0, len(own) - 1, bins, dtype=int)] for own in sides])
        values = edges.searchsorted(values, "left") + edges.searchsorted(values, "right")
    level: NDArray = np.unique(values, return_inverse=True)[1]
    # Leaving a row's own label out would push events down, so halves judge each other.
    half = np.arange(len(y)) % 2
    rows, hits = (np.bincount(2 * level + half, w, 2 * level.max() + 2) for w in (None, y))
    other = 2 * level + 1 - half
    return Ranking(y, (hits[other] + y.mean()) / (rows[other] + 1)).auroc(np.ones(len(y)))
