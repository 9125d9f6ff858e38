"""Held-out rows with their outcomes and risks, and how much groups widen an interval."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

from rarebag._data import find_event, read_outcomes
from rarebag._prior import check_probabilities


@dataclass(frozen=True, eq=False)
class Holdout:
    """The rows of positive weight, with weights of at most 1 and groups numbered from 0."""

    pos_label: Any
    y: NDArray  # True for the event
    p: NDArray
    weight: NDArray
    is_weighted: bool
    groups: NDArray | None
    kept: NDArray | slice  # among the rows that were given

    @classmethod
    def read(
        cls,
        y: ArrayLike,
        p: ArrayLike,
        *,
        pos_label: Any,
        sample_weight: Any,
        groups: Any,
        may_guess_event: bool,
    ) -> Self:
        """Read outcomes, and the event's risks or all the columns of ``predict_proba``.

        With `may_guess_event`, a single column is taken for the rarest label's.
        """
        shape = np.shape(p)
        if not shape or not shape[0] or len(shape) > 2:
            raise ValueError(f"p must hold one probability a row, but has shape {shape}.")
        if np.shape(y)[:1] != shape[:1]:
            raise ValueError(f"p has {shape[0]:,} rows, but y has shape {np.shape(y)}.")
        outcomes = read_outcomes(None, y, sample_weight, groups)
        labels, has_columns = outcomes.classes.tolist(), shape[1:] not in ((), (1,))
        if pos_label is None and (set(labels) <= {0, 1} or set(labels) <= {-1, 1}):
            pos_label = 1  # scikit-learn's metrics take p for this label's, rare or not
        if pos_label is None and not (len(labels) > 1 and (has_columns or may_guess_event)):
            raise ValueError(
                f"y has the labels {labels}. Say which one p is the probability of, as in "
                f"pos_label={labels[0]!r} or pos_label=model.event_."
            )
        lacks_a_class = len(labels) < (shape[1] if has_columns else 2)
        if lacks_a_class and pos_label is not None and pos_label not in labels:
            is_event = np.zeros(shape[0], bool)
        else:
            event = find_event(pos_label, outcomes.classes, outcomes.rates)
            pos_label, is_event = labels[event], outcomes.codes == event
        risk = (
            _event_column(p, labels, pos_label) if has_columns else check_probabilities(p).ravel()
        )

        weight = outcomes.weight
        kept = slice(None) if weight is None else weight > 0
        return cls(
            pos_label=pos_label,
            y=is_event[kept],
            p=risk[kept],
            weight=np.ones(len(risk)) if weight is None else weight[kept] / weight.max(),
            is_weighted=weight is not None and bool(np.ptp(weight[kept])),
            groups=None if outcomes.groups is None else outcomes.groups[kept],
            kept=kept,
        )

    def design_effect(self, rows: NDArray | slice, terms: NDArray, level: float) -> float:
        """Return by how much groups raise the variance of a sum of these rows' centred `terms`.

        It allows for being estimated from few groups, or in effect from the few that are large.
        """
        if self.groups is None:
            return 1.0
        groups = self.groups[rows]
        squares = np.bincount(groups, terms) ** 2
        count = int(np.count_nonzero(np.bincount(groups)))
        if not squares.any():
            return len(terms) / count if count else 1.0
        effect = squares.sum() / (terms @ terms) * count / max(count - 1, 1)
        return max(effect * student_factor(squares, count, level, effect), 1.0)


def student_factor(squares: NDArray, count: int, level: float, design_effect: float) -> float:
    """Return the factor that turns a normal interval's variance into that of Student's.

    `squares` are the squared sums of `count` groups, from which the variance was estimated.
    """
    # Satterthwaite's degrees of freedom; a normal sum's fourth moment is 3 squared variances.
    degrees = min(3 * squares.sum() ** 2 / (squares @ squares), max(count - 1, 1))
    # Only the part of the variance beyond independent noise is estimated.
    degrees /= max(1 - 1 / design_effect, 1e-3) ** 2
    tail = (1 + level) / 2
    return float((stdtrit(min(degrees, max(count - 1, 1)), tail) / ndtri(tail)) ** 2)


def _event_column(p: ArrayLike, labels: list, pos_label: Any) -> NDArray:
    columns, classes = np.asarray(p, dtype=np.float64), sorted({*labels, pos_label})
    if not np.allclose(columns.sum(axis=1), 1, atol=1e-3, equal_nan=True):
        raise ValueError("p has several columns, but they do not add up to 1 as probabilities do.")
    if classes == [1] and columns.shape[1] == 2:
        classes = [0, 1]
    if len(classes) != columns.shape[1]:
        raise ValueError(
            f"y has {len(labels)} label(s), so p's {columns.shape[1]} columns are unknown. Pass "
            "the event's alone."
        )
    return check_probabilities(columns[:, classes.index(pos_label)])
