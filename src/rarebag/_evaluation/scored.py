"""Rows with their outcomes and risks, and how much clusters among them widen an interval."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

from rarebag._data import find_event, read_outcomes
from rarebag._prior import check_probabilities


@dataclass(frozen=True, eq=False)
class Scored:
    """Rows that count, with weights of at most 1 and groups numbered from 0."""

    event: Any
    y: NDArray
    p: NDArray
    weight: NDArray | None
    groups: NDArray | None
    kept: NDArray | slice  # among the rows that were given

    @classmethod
    def read(cls, y: ArrayLike, p: ArrayLike, pos_label: Any, weight: Any, groups: Any) -> Self:
        """Read outcomes, and the event's risks or all the columns of ``predict_proba``."""
        shape = np.shape(p)
        if not shape or not shape[0] or len(shape) > 2:
            raise ValueError(f"p must hold one probability a row, but has shape {shape}.")
        if np.shape(y)[:1] != shape[:1]:
            raise ValueError(f"p has {shape[0]:,} rows, but y has shape {np.shape(y)}.")
        outcomes = read_outcomes(None, y, weight, groups)
        labels, has_columns = outcomes.classes.tolist(), shape[1:] not in ((), (1,))
        if pos_label is None:
            if set(labels) <= {0, 1} or set(labels) <= {-1, 1}:
                pos_label = labels[-1] if labels[-1] == 1 else 1
            elif has_columns and len(labels) > 1:
                pos_label = labels[find_event(None, outcomes.classes, outcomes.rates)]
            else:
                raise ValueError(
                    f"y has the labels {labels}. Say which one p is the probability of, as in "
                    f"pos_label={labels[0]!r} or pos_label=model.event_."
                )
        if pos_label not in labels and len(labels) >= (shape[1] if has_columns else 2):
            raise ValueError(f"pos_label={pos_label!r} is not among the labels of y, {labels}.")
        is_event = outcomes.codes == [*labels, pos_label].index(pos_label)
        risk = (
            _event_column(p, labels, pos_label) if has_columns else check_probabilities(p).ravel()
        )
        if (weight := outcomes.weight) is None:
            return cls(pos_label, is_event, risk, None, outcomes.groups, slice(None))
        kept = weight > 0
        groups = None if outcomes.groups is None else outcomes.groups[kept]
        return cls(pos_label, is_event[kept], risk[kept], weight[kept] / weight.max(), groups, kept)

    @cached_property
    def mass(self) -> NDArray:
        """Each row's weight."""
        return np.ones(len(self.y)) if self.weight is None else self.weight

    def dispersion(self, rows: NDArray, residual: NDArray, level: float) -> float:
        """Return by how much groups raise the variance of these rows' summed residuals.

        It allows for being estimated from few groups, or in effect from the few that are large.
        """
        if self.groups is None:
            return 1.0
        residual = self.mass[rows] * residual
        squares = np.bincount(self.groups[rows], residual) ** 2
        count = int(np.count_nonzero(np.bincount(self.groups[rows])))
        if not squares.any():
            return float(len(residual) / max(count, 1)) if count else 1.0
        ratio = squares.sum() / (residual @ residual) * count / max(count - 1, 1)
        return max(ratio * few_groups(squares, count, level, ratio), 1.0)


def few_groups(squares: NDArray, count: int, level: float, ratio: float) -> float:
    """Return the factor that turns a normal interval's variance into that of Student's."""
    degrees = min(3 * squares.sum() ** 2 / (squares @ squares), max(count - 1, 1))
    degrees /= max(1 - 1 / ratio, 0.05) ** 2  # only the part beyond independent noise is estimated
    tail = (1 + level) / 2
    return float((stdtrit(min(degrees, max(count - 1, 1)), tail) / ndtri(tail)) ** 2)


def _event_column(p: ArrayLike, labels: list, pos_label: Any) -> NDArray:
    columns, known = np.asarray(p, dtype=np.float64), sorted({*labels, pos_label})
    if not np.allclose(columns.sum(axis=1), 1, atol=1e-3, equal_nan=True):
        raise ValueError("p has several columns, but they do not add up to 1 as probabilities do.")
    if known == [1] and columns.shape[1] == 2:
        known = [0, 1]
    if len(known) != columns.shape[1]:
        raise ValueError(
            f"y has {len(labels)} label(s), so p's {columns.shape[1]} columns are unknown. Pass "
            "the event's alone."
        )
    return check_probabilities(columns[:, known.index(pos_label)])
