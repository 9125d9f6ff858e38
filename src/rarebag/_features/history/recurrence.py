"""The decayed sums of each key, one row at a time.

These functions run as plain Python on memoryviews, and `compiled` hands the same ones to Numba.

A key's record is one row of floats: the fields below, then

- the rows at time NOW, which no row at that time may see: a count and a sum for each value;
- for each half-life, the weights of rows, labels and events, then a weight and a mean for each
  value.

Labels that do not count yet wait in `queue`, in one linked list for each key, oldest first.
"""

from math import exp, inf, nan
from typing import Any

# Fields of a record. NOW is the time to which its weights have decayed.
NOW, LAST_ROW, LAST_EVENT, LAST_NON_EVENT, HEAD, CURSOR, ROWS_NOW, N_FIELDS = range(8)
# Fields of a half-life's block within it.
ROWS, LABELS, EVENTS, N_WEIGHTS = range(4)
# Fields of a waiting label.
TIME, IS_EVENT, NEXT = range(3)
NONE = -1
# A ratio to a mean of zero must be finite, and to a tree any large one is as good as another.
LARGEST_RATIO = 1000.0
# A log's first rows are few, so counts are scaled up by at most the inverse of this.
LEAST_SHARE = 0.1


def blank_record(n_values: int, n_half_lives: int) -> list[float]:
    """Return the record of a key without a past."""
    block = [0.0] * N_WEIGHTS + [0.0, nan] * n_values
    return [-inf, -inf, -inf, -inf, NONE, NONE, 0.0] + [0.0, 0.0] * n_values + block * n_half_lives


def enqueue(records: Any, queue: Any, keys: Any, first: int) -> None:
    """Link the labels from position `first` on, which are in order of time, to their keys."""
    for i in range(len(keys)):
        key, label = keys[i], first + i
        if key == NONE:
            continue
        time = queue[label, TIME]
        # The cursor is the label linked last, so labels that come in order need no search.
        before = int(records[key, CURSOR])
        if before != NONE and queue[before, TIME] > time:
            before = NONE
        after = int(records[key, HEAD] if before == NONE else queue[before, NEXT])
        while after != NONE and queue[after, TIME] <= time:
            before, after = after, int(queue[after, NEXT])
        queue[label, NEXT] = after
        if before == NONE:
            records[key, HEAD] = label
        else:
            queue[before, NEXT] = label
        records[key, CURSOR] = label


def advance(
    records: Any,
    queue: Any,
    rates: Any,
    delay: float,
    memory: float,
    blank: Any,
    keys: Any,
    times: Any,
    values: Any,
    start: float,
    unit: float,
    features: Any,
) -> None:
    """Write the features of rows in order of time, each before it enters its key's record.

    `rates` are those of decay, and `delay` is NaN without labels. A key's record is `blank` again
    once it has been idle for `memory`. `features` has a column for each row, or none at all.
    """
    n_values, has_labels = values.shape[1], delay == delay
    for i in range(len(keys)):
        key, time = keys[i], times[i]
        if key != NONE and time > records[key, NOW]:
            move(records, key, time, queue, rates, delay, memory, blank, n_values)
        if features.shape[1] and key == NONE:
            for j in range(features.shape[0]):
                features[j, i] = nan
        elif features.shape[1]:
            describe(records, key, rates, has_labels, values, start, unit, features, i)
        if key == NONE:
            continue
        records[key, ROWS_NOW] += 1
        for v in range(n_values):
            if abs(values[i, v]) < inf:
                records[key, N_FIELDS + 2 * v] += 1
                records[key, N_FIELDS + 2 * v + 1] += values[i, v]


def compact(
    records: Any,
    queue: Any,
    rates: Any,
    delay: float,
    memory: float,
    blank: Any,
    keys: Any,
    time: float,
    n_values: int,
    fresh: Any,
) -> None:
    """Count these keys' labels that are due at `time`, and move the rest to a `fresh` queue."""
    size = 0
    for key in keys:
        if time > records[key, NOW]:
            move(records, key, time, queue, rates, delay, memory, blank, n_values)
        else:
            count_labels(records, key, queue, rates, delay, n_values)
        label = int(records[key, HEAD])
        if label != NONE:
            records[key, HEAD] = size
        while label != NONE:
            fresh[size, TIME], fresh[size, IS_EVENT] = queue[label, TIME], queue[label, IS_EVENT]
            label = int(queue[label, NEXT])
            fresh[size, NEXT] = NONE if label == NONE else size + 1
            records[key, CURSOR] = size
            size += 1


def move(
    records: Any,
    key: int,
    time: float,
    queue: Any,
    rates: Any,
    delay: float,
    memory: float,
    blank: Any,
    n_values: int,
) -> None:
    """Bring a record forward to a later time, at which the rows of its present are past."""
    elapsed = time - records[key, NOW]
    if records[key, ROWS_NOW]:
        records[key, LAST_ROW] = records[key, NOW]
    block = N_FIELDS + 2 * n_values
    for rate in rates:
        decay = exp(-rate * elapsed)
        records[key, block + ROWS] = (records[key, block + ROWS] + records[key, ROWS_NOW]) * decay
        records[key, block + LABELS] *= decay
        records[key, block + EVENTS] *= decay
        block += N_WEIGHTS
        for v in range(n_values):
            count, total = records[key, N_FIELDS + 2 * v], records[key, N_FIELDS + 2 * v + 1]
            weight, mean = records[key, block] + count, records[key, block + 1]
            if count and mean != mean:
                records[key, block + 1] = total / count
            elif count:  # a mean is kept in place of a sum, which would underflow with its weight
                records[key, block + 1] = mean + (total - count * mean) / weight
            records[key, block] = weight * decay
            block += 2
    for j in range(ROWS_NOW, N_FIELDS + 2 * n_values):
        records[key, j] = 0.0
    records[key, NOW] = time
    count_labels(records, key, queue, rates, delay, n_values)
    latest = max(records[key, LAST_ROW], records[key, LAST_EVENT], records[key, LAST_NON_EVENT])
    if memory < time - latest < inf:
        records[key, LAST_ROW] = records[key, LAST_EVENT] = records[key, LAST_NON_EVENT] = -inf
        for j in range(N_FIELDS, len(blank)):
            records[key, j] = blank[j]


def count_labels(
    records: Any, key: int, queue: Any, rates: Any, delay: float, n_values: int
) -> None:
    """Take the labels that are older than the delay off a key's list, and into its weights."""
    label = int(records[key, HEAD])
    while label != NONE and queue[label, TIME] + delay < records[key, NOW]:
        time, is_event = queue[label, TIME], queue[label, IS_EVENT]
        age = records[key, NOW] - (time + delay)
        block = N_FIELDS + 2 * n_values
        for rate in rates:
            weight = exp(-rate * age)
            records[key, block + LABELS] += weight
            records[key, block + EVENTS] += weight * is_event
            block += N_WEIGHTS + 2 * n_values
        last = LAST_EVENT if is_event else LAST_NON_EVENT
        records[key, last] = max(records[key, last], time)
        if records[key, CURSOR] == label:
            records[key, CURSOR] = NONE
        label = int(queue[label, NEXT])
    records[key, HEAD] = label


def describe(
    records: Any,
    key: int,
    rates: Any,
    has_labels: bool,
    values: Any,
    start: float,
    unit: float,
    features: Any,
    i: int,
) -> None:
    """Write row i's features, in the order of `naming.feature_names`."""
    time, n_values, j = records[key, NOW], values.shape[1], 0
    for last in range(LAST_ROW, LAST_NON_EVENT + 1 if has_labels else LAST_ROW + 1):
        since = time - records[key, last]
        features[j, i] = since / unit if since < inf else nan
        j += 1
    block = N_FIELDS + 2 * n_values
    for h in range(len(rates)):
        # Early in a log every count is still growing, and would tell the time.
        share = max(1 - exp(-rates[h] * max(time - start, 0.0)), LEAST_SHARE)
        features[j, i] = records[key, block + ROWS] / share
        j += 1
        if has_labels:  # one more non-event keeps a few old labels from looking certain
            features[j, i] = records[key, block + EVENTS] / (records[key, block + LABELS] + 1)
            j += 1
        block += N_WEIGHTS
        for v in range(n_values):
            value, mean = values[i, v], records[key, block + 1]
            if mean != mean or not abs(value) < inf:
                features[j, i] = nan
            elif abs(value) < LARGEST_RATIO * abs(mean):
                features[j, i] = value / abs(mean)
            else:
                features[j, i] = LARGEST_RATIO * value / abs(value) if value else 1.0
            j += 1
            if h == len(rates) - 1:
                features[j, i] = mean
                j += 1
            block += 2
