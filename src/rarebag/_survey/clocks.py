"""Judge how events are spread along a column that may tell the time."""

from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

_FINE, _COARSE, _FEWEST_BLOCKS = 128, 32, 16
_STEPS_ALLOWED = 6  # second differences, of which a step makes two
_SURE = 3.3  # standard errors
_SECONDS = (6e8, 4.2e9)  # since 1970: the years 1989 to 2103
_TIMESTAMP_RANGES = [(19e6, 21e6), *(np.multiply(_SECONDS, unit) for unit in (1, 1e3, 1e6, 1e9))]


class Pattern(Enum):
    """How the event rate moves along a column."""

    FLAT = auto()
    TREND = auto()  # mostly one way, so that its last value is the best guess beyond it
    WAVES = auto()
    BURSTS = auto()


def pattern_along(values: NDArray, is_event: NDArray) -> Pattern:
    """Return the pattern of a sample in which each class was drawn evenly."""
    is_event, values = is_event[np.isfinite(values)], values[np.isfinite(values)]
    most = int(np.bincount(is_event, minlength=2).min()) // 6
    if most < 2:
        return Pattern.FLAT
    order = np.argsort(values)
    values, is_event = values[order], is_event[order]
    fine, coarse, few = (_blocks(values, is_event, min(n, most)) for n in (_FINE, _COARSE, 12))
    if _is_rough(*fine) or _is_rough(*coarse):
        return Pattern.BURSTS
    level, precision = few
    if len(level) < 2:
        return Pattern.FLAT
    level = level - np.average(level, weights=precision)
    place = np.cumsum(precision) - precision / 2
    place -= np.average(place, weights=precision)
    spread, trend = (
        precision @ level**2,
        (precision @ (level * place)) ** 2 / (precision @ place**2),
    )
    if _ends_in_a_jump(*fine):
        return Pattern.WAVES
    if trend > _SURE**2 and trend >= (spread - len(level)) / 2:
        return Pattern.TREND
    return Pattern.WAVES if spread > chdtri(len(level) - 1, 0.001) else Pattern.FLAT


def looks_like_timestamps(low: NDArray, high: NDArray) -> NDArray:
    """Mark the columns whose whole range is that of Unix times, or of dates such as 20240131."""
    return np.any([(low >= start) & (high <= end) for start, end in _TIMESTAMP_RANGES], axis=0)


def cut_into_blocks(values: NDArray, count: int) -> NDArray:
    """Return the values at which runs of about equal size begin, bar the first run."""
    values = np.sort(values[np.isfinite(values)])
    edges = np.unique(values[len(values) * np.arange(1, count) // count]) if len(values) else values
    return edges[edges > values[:1].sum()]


def _blocks(values: NDArray, is_event: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Return each run's share of events, on a scale where its noise is known, and its precision."""
    starts = np.append(0, np.searchsorted(values, cut_into_blocks(values, count)))
    rows = np.diff(starts, append=len(values))
    events = np.add.reduceat(is_event, starts, dtype=np.intp)
    return np.arcsin(np.sqrt((events + 0.375) / (rows + 0.75))), 4 * rows + 2.0


def _is_rough(level: NDArray, precision: NDArray) -> bool:
    """Tell whether neighbours differ by more than noise, smooth change and a few steps allow."""
    if len(level) < _FEWEST_BLOCKS:
        return False
    bends = np.diff(level, 2) ** 2 / np.convolve(1 / precision, [1, 4, 1], "valid")
    return bool(np.sort(bends)[:-_STEPS_ALLOWED].mean() > 1 + 3 * np.sqrt(4 / len(bends)))


def _ends_in_a_jump(level: NDArray, precision: NDArray) -> bool:
    if len(level) < _FEWEST_BLOCKS:
        return False
    before = np.median(level[-8:-1])
    return bool(abs(level[-1] - before) > 4 * np.sqrt(1 / precision[-1] + 0.25 / precision[-2]))
