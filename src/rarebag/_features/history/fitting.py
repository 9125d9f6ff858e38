"""Fit a logbook to a log that comes in parts: one for a table in memory, many for Dask."""

from collections import Counter
from collections.abc import Iterable
from math import inf
from typing import Any

import numpy as np

from rarebag._features.frames import input_names, refuse_repeats
from rarebag._features.history.choosing import Gaps, read_half_lives
from rarebag._features.history.durations import read_duration
from rarebag._features.history.ledger import Ledger
from rarebag._features.history.logbook import Logbook
from rarebag._features.history.reading import Columns, Rows, known_labels

# Gaps between rows that come at random are exponential, and three times the longest of many
# practically never comes up by chance.
_FAR_LONGER = 3


def empty_logbook(
    columns: Columns, parts: Iterable[tuple[Rows, Any]], half_lives: Any, label_delay: Any
) -> Logbook:
    """Return a logbook that suits a log, from its parts and their labels, and has recorded none."""
    is_date = columns.is_date
    given = read_half_lives(half_lives, is_date=is_date)
    delay = None
    if label_delay is not None:
        delay = read_duration(label_delay, "label_delay", is_date=is_date)
    gaps = [Gaps() for _ in columns.keys]
    counts: Counter = Counter()
    start, end = inf, -inf
    for rows, y in parts:
        start, end = min(start, rows.times.item(0)), max(end, rows.times.item(-1))
        for key, own in enumerate([] if given else gaps):
            own.add(rows, key)
        if delay is not None:
            _, classes, codes = known_labels(y, len(rows.times))
            counts.update(dict(zip(classes, np.bincount(codes).tolist(), strict=True)))
    if not given and start == end:
        raise ValueError(
            "X has one sample, or all its rows have one time, so it shows no time scale. Pass a "
            "longer log, or half_lives."
        )
    ledgers = [
        Ledger(given or own.half_lives(end - start, is_date=is_date), len(columns.values), delay)
        for own in gaps
    ]
    logbook = Logbook(columns, ledgers, _non_event_first(counts), start)
    refuse_repeats(input_names(columns.schema) + logbook.new_names)
    return logbook


def _non_event_first(counts: Counter) -> list:
    if counts.keys() <= {0, 1}:
        return [0, 1]
    return sorted(counts, key=lambda label: (-counts[label], label))


class Replay:
    """Records a training log in an empty logbook, and learns how long its gaps are."""

    def __init__(self, logbook: Logbook) -> None:
        self.logbook = logbook
        self._row_gap = self._label_gap = 0.0

    def add(self, rows: Rows, y: Any, *, describe: bool) -> Any:
        """Record the next part of the log, and return its features if asked to `describe` it."""
        logbook = self.logbook
        self._row_gap = max(self._row_gap, _longest_gap(logbook.last_row, rows.times))
        if logbook.delay is not None:
            labelled, is_event = logbook.read_labels(rows, y)
            gap = _longest_gap(logbook.last_label, labelled.times[~is_event])
            self._label_gap = max(self._label_gap, gap)
            logbook.add_labels(labelled, is_event)
        return logbook.features(rows, keep=True) if describe else logbook.update(rows)

    def finish(self) -> Logbook:
        """Return the logbook, ready for later rows."""
        logbook = self.logbook
        # In less than half of the shortest half-life, little fades however busy the log was.
        harmless = min(ledger.half_lives[0] for ledger in logbook.ledgers) / 2
        logbook.longest_row_gap = max(_FAR_LONGER * self._row_gap, harmless)
        logbook.longest_label_gap = max(_FAR_LONGER * self._label_gap, logbook.longest_row_gap)
        return logbook


def _longest_gap(before: float, times: np.ndarray) -> float:
    first = times[0] - before if len(times) and before > -inf else 0.0
    return float(np.diff(times).max(initial=max(first, 0.0)))
