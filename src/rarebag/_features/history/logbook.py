"""All that a History has recorded, and the rules for adding to it."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import repeat
from math import inf
from threading import Lock
from typing import Any, Self

import numpy as np

from rarebag._data import Schema
from rarebag._data.sources import listed
from rarebag._features.frames import input_names
from rarebag._features.history.durations import spell_duration, unit_of
from rarebag._features.history.keys import Keys
from rarebag._features.history.ledger import NO_FEATURES, Ledger
from rarebag._features.history.naming import feature_names
from rarebag._features.history.reading import Columns, Rows, known_labels
from rarebag._runtime.threads import count_threads

# Requests that are served side by side overtake each other, but by less than this many seconds.
OVERTAKING = 60.0
_ROWS_FOR_THREADS = 50_000  # fewer take about as long as starting threads does


@dataclass(eq=False)
class Logbook:
    """The fitted state of a History. Its methods may be called from several threads.

    Attributes
    ----------
    columns : Columns
        What is read from a table.
    ledgers : list of Ledger
        One for each key.
    classes : list
        The labels, with the non-event first.
    start : float
        The time of the first row.
    longest_row_gap, longest_label_gap : float
        The longest waits after which features do not count as stale.
    last_row, last_label : float
        The times of the latest row, and of the latest labelled as a non-event. A feed that sends
        only events leaves the rates as wrong as one that sends nothing.
    """

    columns: Columns
    ledgers: list[Ledger]
    classes: list
    start: float
    longest_row_gap: float = inf
    longest_label_gap: float = inf
    last_row: float = -inf
    last_label: float = -inf

    def __post_init__(self) -> None:
        self._lock = Lock()

    @property
    def schema(self) -> Schema:
        """The training table's columns."""
        return self.columns.schema

    @property
    def delay(self) -> float | None:
        """How long after its row a label counts, or None if labels are not used."""
        return self.ledgers[0].delay

    def names(self, inputs: list[str]) -> list[list[str]]:
        """Return each key's feature names, given the names of the table's columns."""
        return [
            feature_names(self.columns, key, ledger, inputs)
            for key, ledger in zip(self.columns.keys, self.ledgers, strict=True)
        ]

    @cached_property
    def new_names(self) -> list[str]:
        """The names of the features."""
        return [name for names in self.names(input_names(self.schema)) for name in names]

    def features(self, rows: Rows, *, keep: bool = False) -> np.ndarray:
        """Return the features, one row for each, in the table's order. `keep` records the rows."""
        features = np.empty((len(self.new_names), len(rows.times)), np.float32)
        self._advance(rows, [features[part] for part in self._parts], keep=keep)
        if isinstance(rows.order, slice):
            return features
        positions = np.empty_like(rows.order)
        positions[rows.order] = np.arange(len(positions))
        return features.take(positions, axis=1)

    def update(self, rows: Rows) -> None:
        """Record rows."""
        self._advance(rows, [NO_FEATURES] * len(self.ledgers), keep=True)

    def read_labels(self, rows: Rows, y: Any) -> tuple[Rows, np.ndarray]:
        """Return the rows that have a label, and which of them are events."""
        is_known, found, codes = known_labels(y, len(rows.times))
        if unknown := [label for label in found if label not in self.classes]:
            raise ValueError(
                f"y has labels that were not seen in fit: {listed(unknown)}. "
                f"The classes are {listed(self.classes)}."
            )
        is_event = np.zeros(len(is_known), bool)
        is_event[is_known] = np.array([label != self.classes[0] for label in found])[codes]
        kept = slice(None) if is_known.all() else is_known[rows.order]
        return rows.take(kept), is_event[rows.order][kept]

    def add_labels(self, rows: Rows, is_event: np.ndarray) -> None:
        """Record labels."""

        def add(key: int) -> None:
            self.ledgers[key].add_labels(rows.keys[key], rows.times, is_event)

        with self._lock:
            for_each_key(add, rows)
            self.last_label = float(rows.times.max(where=~is_event, initial=self.last_label))

    def copy(self, only: list[Keys] | None = None) -> Self:
        """Return the state as it is between two updates, of all keys or `only` of these."""
        with self._lock:
            ledgers = map(Ledger.copy, self.ledgers, only or repeat(None))
            return replace(self, ledgers=list(ledgers))

    def __reduce__(self) -> tuple:  # for Dask's workers; a lock cannot be pickled
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def check(self) -> None:
        """Raise if the parts of a loaded state do not fit together."""
        for ledger, _ in zip(self.ledgers, self.columns.keys, strict=True):
            ledger.check()
            if (ledger.n_values, ledger.delay) != (len(self.columns.values), self.delay):
                raise ValueError("its records do not fit its columns")

    def _advance(self, rows: Rows, features: list[np.ndarray], *, keep: bool) -> None:
        def advance(key: int) -> None:
            self.ledgers[key].advance(
                rows.keys[key],
                rows.times,
                rows.values,
                start=self.start,
                unit=self._units[key],
                features=features[key],
                keep=keep,
            )

        with self._lock:
            self._refuse_earlier(rows)
            self._warn_if_stale(rows.times)
            for_each_key(advance, rows)
            if keep:
                self.last_row = max(self.last_row, rows.times.item(-1))
                for ledger in self.ledgers:
                    ledger.tidy(self._earliest)

    @property
    def _earliest(self) -> float:
        return self.last_row - OVERTAKING * self.columns.is_date

    @cached_property
    def _parts(self) -> list[slice]:
        ends = np.cumsum([0, *map(len, self.names(input_names(self.schema)))]).tolist()
        return list(map(slice, ends[:-1], ends[1:]))

    @cached_property
    def _units(self) -> list[float]:
        is_date = self.columns.is_date
        return [float(unit_of(each.half_lives[0], is_date=is_date)[2]) for each in self.ledgers]

    def _refuse_earlier(self, rows: Rows) -> None:
        first = rows.times.item(0)
        if first >= self.last_row:
            return
        pairs = zip(self.ledgers, rows.keys, strict=True)
        if first < self._earliest or any(
            (rows.times < ledger.present_of(keys)).any() for ledger, keys in pairs
        ):
            raise ValueError(
                f"X has rows from up to {self._spelled(self.last_row - first)} before the latest "
                "that this History has recorded, so their features would show their future. Use "
                "fit_transform for the training rows, pass later rows in the order of time, and "
                "call transform before update. To cross-validate, use TimeSeriesSplit."
            )

    def _warn_if_stale(self, times: np.ndarray) -> None:
        latest = times.item(-1)
        gap = latest - self.last_row
        if gap > self.longest_row_gap:  # the rows of one table see each other
            gap = np.diff(times, prepend=self.last_row).max()
        if gap > self.longest_row_gap:
            self._warn(f"no rows for over {self._spelled(self.longest_row_gap)}", "update(X)")
        if (
            self.delay is not None
            and latest - self.delay - self.last_label > self.longest_label_gap
        ):
            lag = self._spelled(self.longest_label_gap)
            self._warn(
                f"no labels, or only events, for over {lag} beyond label_delay", "add_labels(X, y)"
            )

    @staticmethod
    def _warn(what: str, call: str) -> None:
        # The text does not vary, so that Python shows it once and not for every request.
        warnings.warn(
            f"History has recorded {what}, which is far longer than in training, so its features "
            f"are stale. Call {call} as they arrive.",
            UserWarning,
            stacklevel=7,
        )

    def _spelled(self, length: float) -> str:
        return spell_duration(length, is_date=self.columns.is_date, digits=2)


def for_each_key(function: Callable[[int], None], rows: Rows) -> None:
    """Call a function with each key's position, side by side if the rows are many."""
    keys = range(len(rows.keys))
    if len(rows.times) < _ROWS_FOR_THREADS:
        for key in keys:
            function(key)
    else:
        with ThreadPoolExecutor(count_threads(-1)) as threads:
            list(threads.map(function, keys))
