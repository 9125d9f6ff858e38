"""The records of all the keys of one key column."""

import json
from collections.abc import Callable
from functools import partial
from itertools import compress, count, repeat
from math import inf, log, nan
from typing import Any, Self

import numpy as np

from rarebag._features.history import recurrence
from rarebag._features.history.keys import Keys
from rarebag._features.history.recurrence import (
    CURSOR,
    HEAD,
    IS_EVENT,
    LAST_NON_EVENT,
    LAST_ROW,
    NEXT,
    NONE,
    NOW,
    ROWS_NOW,
    TIME,
)
from rarebag._runtime.engines import Kernels

# After this many of the longest half-life, a row has a thousandth of its weight.
HALF_LIVES_REMEMBERED = 10
NO_FEATURES = np.empty((0, 0), np.float32)
_PATIENCE = 0.5  # seconds, about what it takes to load Numba and its cache
_SECONDS_TO_COMPILE = 3.0
_SECONDS_PER_FIELD = 5e-7  # of a record, for each row in plain Python

kernels = Kernels("rarebag._features.history.compiled", patience=_PATIENCE)


class Ledger:
    """Each key's record, and the labels that do not count yet. It is not thread-safe.

    Record 0 belongs to no key, and stays blank. Calls work on a copy of their keys' records.
    """

    def __init__(self, half_lives: list[float], n_values: int, delay: float | None) -> None:
        self.half_lives, self.n_values, self.delay = half_lives, n_values, delay
        self.slots: dict[Any, int] = {}
        self.records = np.array([recurrence.blank_record(n_values, len(half_lives))])
        self.queue, self.queue_size = np.empty((0, 3)), 0
        self.swept, self.swept_size = -inf, 0  # the time of the last sweep, and the queue's size
        self.memory = HALF_LIVES_REMEMBERED * max(half_lives, default=inf) + (delay or 0.0)
        self._constants = (
            log(2) / np.array(half_lives, np.float64),
            nan if delay is None else delay,
            self.memory,
            self.records[0].copy(),
        )

    def present_of(self, keys: Keys) -> np.ndarray:
        """Return, for each row, the earliest time at which its key's record is still right."""
        return np.append(self.records[self._find(keys), NOW], -inf)[keys.codes]

    def advance(
        self,
        keys: Keys,
        times: np.ndarray,
        values: np.ndarray,
        *,
        start: float,
        unit: float,
        features: np.ndarray,
        keep: bool,
    ) -> None:
        """Write the rows' `features` and, with `keep`, record the rows."""
        slots = self._find(keys)
        records = self.records.take(slots, axis=0)
        self._kernel("advance", len(times))(
            records, self.queue, *self._constants, keys.codes, times, values, start, unit, features
        )
        if keep:
            self._store(keys, slots, records)

    def add_labels(self, keys: Keys, times: np.ndarray, is_event: np.ndarray) -> None:
        """Queue labels that are in order of time."""
        first, end = self.queue_size, self.queue_size + len(times)
        self.queue = _with_room(self.queue, end)
        self.queue[first:end, TIME], self.queue[first:end, IS_EVENT] = times, is_event
        self.queue[first:end, NEXT] = NONE
        self.queue_size = end
        slots = self._find(keys)
        records = self.records.take(slots, axis=0)
        self._kernel("enqueue", len(times))(records, self.queue, keys.codes, first)
        self._store(keys, slots, records)

    def tidy(self, time: float) -> None:
        """Free what no row from `time` on can use, seldom enough to cost little for each row."""
        has_doubled = self.queue_size > 2 * self.swept_size + len(self.slots)
        if has_doubled or time - self.swept > self.half_lives[-1]:
            self._sweep(time)

    def _sweep(self, time: float) -> None:
        """Count the labels that are due, and drop the keys that have faded. No feature changes."""
        records = self.records[: len(self.slots) + 1].copy()
        queue = self._compacted(records, time)
        latest = records[:, LAST_ROW : LAST_NON_EVENT + 1].max(axis=1)
        latest = np.where(records[:, ROWS_NOW] > 0, records[:, NOW], latest)
        is_kept = (time - latest <= self.memory) | (records[:, HEAD] != NONE)
        is_kept[0] = True
        slots = self.slots
        if not is_kept.all():
            slots, records = _numbered(compress(slots, is_kept[1:].tolist())), records[is_kept]
        self._replace(slots, records, queue, time)

    def _compacted(self, records: np.ndarray, time: float) -> np.ndarray:
        """Return a queue of only the labels for which `records` wait, and link them to it."""
        waiting = np.flatnonzero(records[:, HEAD] != NONE)
        fresh = np.empty((self.queue_size, 3))
        self._kernel("compact", self.queue_size)(
            records, self.queue, *self._constants, waiting, time, self.n_values, fresh
        )
        return fresh[: int(records[:, CURSOR].max()) + 1].copy()

    def _replace(self, slots: dict, records: np.ndarray, queue: np.ndarray, swept: float) -> None:
        self.slots, self.records, self.queue, self.swept = slots, records, queue, swept
        self.queue_size = self.swept_size = len(queue)

    def copy(self, only: Keys | None = None) -> Self:
        """Return a ledger that shares nothing with this one, and may have `only` some keys."""
        if only is None:
            slots, records = dict(self.slots), self.records[: len(self.slots) + 1].copy()
            queue = self.queue[: self.queue_size].copy()
        else:
            slots, records = _numbered(only.names), self.records[np.append(0, self._find(only))]
            queue = self._compacted(records, -inf)
        other = type(self)(self.half_lives, self.n_values, self.delay)
        other._replace(slots, records, queue, self.swept)
        return other

    def to_state(self) -> dict[str, Any]:
        """Return the saved form. One text holds the keys, so that a million of them hash fast."""
        return {
            "half_lives": self.half_lives,
            "n_values": self.n_values,
            "delay": self.delay,
            "keys": json.dumps(list(self.slots)),
            "records": self.records[: len(self.slots) + 1],
            "queue": self.queue[: self.queue_size],
            "swept": self.swept,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a ledger from `to_state`."""
        ledger = cls(state["half_lives"], state["n_values"], state["delay"])
        records, queue = (np.array(state[name], float, order="C") for name in ("records", "queue"))
        ledger._replace(_numbered(json.loads(state["keys"])), records, queue, state["swept"])
        return ledger

    def check(self) -> None:
        """Raise unless the kernels can index the arrays."""
        links = np.append(self.records[:, [HEAD, CURSOR]], self.queue[:, NEXT])
        shape = (len(self.slots) + 1, len(self._constants[-1]))
        if self.records.shape != shape or not ((links >= NONE) & (links < self.queue_size)).all():
            raise ValueError("its records do not fit its keys and labels")

    def _find(self, keys: Keys) -> np.ndarray:
        return np.fromiter(map(self.slots.get, keys.names, repeat(0)), np.intp, len(keys.names))

    def _store(self, keys: Keys, slots: np.ndarray, records: np.ndarray) -> None:
        first = len(self.slots) + 1
        end = first + len(slots) - int(np.count_nonzero(slots))
        if end > first:
            is_new = slots == 0
            slots[is_new] = np.arange(first, end)
            self.records = _with_room(self.records, end)
            self.slots.update(zip(compress(keys.names, is_new.tolist()), count(first)))
        self.records[slots] = records

    def _kernel(self, name: str, n_rows: int) -> Callable:
        work = n_rows * self.records.shape[1] * _SECONDS_PER_FIELD
        compiled = kernels.get(work, can_wait=work > _PATIENCE)
        if compiled is None and work > _SECONDS_TO_COMPILE:
            compiled = kernels.wait()
        if compiled is None:
            return partial(_interpreted, getattr(recurrence, name))
        return getattr(compiled, name)


def _interpreted(function: Callable, *arguments: Any) -> None:
    """Call a kernel on memoryviews, which give Python's own floats, and faster than arrays do."""
    function(*(each.data if type(each) is np.ndarray else each for each in arguments))


def _with_room(array: np.ndarray, n_rows: int) -> np.ndarray:
    if n_rows <= len(array):
        return array
    larger = np.empty((max(n_rows, 2 * len(array)), array.shape[1]))
    larger[: len(array)] = array
    return larger


def _numbered(names: Any) -> dict[Any, int]:
    return dict(zip(names, count(1)))
