"""Choose a cut-off that meets a goal for recall, precision or the share of rows flagged."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rarebag._display import Printable, Table, percent
from rarebag._evaluation.binning import share_interval
from rarebag._evaluation.holdout import Holdout
from rarebag._prior import check_rate

_MEASURES = ("recall", "precision", "flag_rate")
_MOST_CANDIDATES = 3000
_SEARCH_PENALTY = 4  # on the error rate, for finding the best of many cut-offs


@dataclass(frozen=True, repr=False)
class Threshold(Printable):
    """What `choose_threshold` found. Rows at or above the threshold are flagged.

    Attributes
    ----------
    threshold : float
        The cut-off, for ``with_threshold``.
    recall, precision, flag_rate : float
        The shares of the events that are flagged, of the flagged rows that are events, and of all
        rows that are flagged, among the rows that were given.
    recall_interval, precision_interval, flag_rate_interval : tuple of float
        Their 95% intervals.
    """

    threshold: float
    recall: float
    precision: float
    flag_rate: float
    recall_interval: tuple[float, float]
    precision_interval: tuple[float, float]
    flag_rate_interval: tuple[float, float]

    def _blocks(self) -> list[str | Table]:
        rows = (
            {"measure": name, "value": getattr(self, name)}
            | dict(zip(("low", "high"), getattr(self, f"{name}_interval"), strict=True))
            for name in _MEASURES
        )
        return [f"Flag risks from {self.threshold:.4g}. The intervals are 95%.", Table(rows)]


def choose_threshold(
    y: ArrayLike,
    p: ArrayLike,
    *,
    recall: float | None = None,
    precision: float | None = None,
    flag_rate: float | None = None,
    confidence: float | None = None,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Threshold:
    """Find the cut-off that meets one goal, on held-out rows at the natural rate.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The outcomes.
    p : array-like of shape (n_rows,) or (n_rows, n_classes)
        Risks from a model that has not seen these rows, such as ``oob_risk_``.
    recall : float, optional
        The least share of the events to flag. The cut-off is the highest that does.
    precision : float, optional
        The least share of the flagged rows that are events. The cut-off is the lowest that does.
    flag_rate : float, optional
        The largest share of all rows to flag. The cut-off is the lowest that does.
    confidence : float, optional
        The chance that the goal holds in the population, from 0.5 up. By default it holds on
        these rows, and on new ones about half the time.
    pos_label : object, optional
        The event's label. By default 1 or True, and with other labels the rarest.
    sample_weight : array-like of shape (n_rows,), optional
        Weights of the rows. Their scale does not matter: a row is one observation.
    groups : array-like of shape (n_rows,), optional
        Rows whose outcomes go together, such as one day's. They widen the intervals.

    Returns
    -------
    Threshold

    Examples
    --------
    >>> found = choose_threshold([0, 0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4, 0.9], recall=1)
    >>> found.threshold, round(found.precision, 2)
    (0.3, 0.67)
    """
    goals = {
        n: v
        for n, v in zip(_MEASURES, (recall, precision, flag_rate), strict=True)
        if v is not None
    }
    if len(goals) != 1:
        raise ValueError("Give exactly one goal: recall, precision or flag_rate.")
    [(name, goal)] = goals.items()
    goal = 1.0 if np.ndim(goal) == 0 and goal == 1 else check_rate(goal, name)
    if confidence is not None and check_rate(confidence, "confidence") < 0.5:
        raise ValueError(f"confidence must be at least 0.5, got {confidence}.")
    rows = Holdout.read(
        y, p, pos_label=pos_label, sample_weight=sample_weight, groups=groups, may_guess_event=True
    )
    _check_event(rows, is_guess=pos_label is None)
    cuts = _Cuts(rows)
    choose = {
        "recall": cuts.for_recall,
        "precision": cuts.for_precision,
        "flag_rate": cuts.for_flags,
    }[name]
    at = choose(goal)
    if confidence is not None:
        level = max(2 * confidence - 1, 1e-6)
        at = choose(goal, level, cuts.design_effect(name, at, level))
    figures: dict[str, Any] = {}
    for measure in _MEASURES:
        low, high = cuts.bounds(measure, at, 0.95, cuts.design_effect(measure, at, 0.95))
        figures[measure] = float(cuts.bounds(measure, at)[0])
        figures[f"{measure}_interval"] = (float(low), float(high))
    return Threshold(threshold=float(cuts.risks[at]), **figures)


def _check_event(rows: Holdout, *, is_guess: bool) -> None:
    if rows.y.all() or not rows.y.any():
        raise ValueError(
            f"Choosing a cut-off needs rows with the label {rows.pos_label!r}, and others."
        )
    rate, mean = (np.average(values, weights=rows.weight) for values in (rows.y, rows.p))
    if is_guess and abs(rate - mean) > 0.5 and rows.p[rows.y].mean() < rows.p[~rows.y].mean():
        raise ValueError(
            f"p does not look like the risk of {rows.pos_label!r}. Say whose it is, as in "
            "pos_label=model.event_."
        )


class _Cuts:
    """Every distinct risk from the highest down, with sums over the rows at or above it."""

    def __init__(self, rows: Holdout) -> None:
        self.rows, order = rows, np.argsort(rows.p)[::-1]
        ends = np.flatnonzero(np.diff(rows.p[order], append=-1))
        self.risks = rows.p[order][ends]
        by_class = np.array([~rows.y[order], rows.y[order]]) * rows.weight[order]
        self.sums = by_class.cumsum(axis=1)[:, ends]
        self.squares = self.sums if not rows.is_weighted else (by_class**2).cumsum(axis=1)[:, ends]

    def bounds(
        self, name: str, at: Any, level: float | None = None, design_effect: float = 1.0
    ) -> tuple[Any, Any]:
        """Return a measure's interval at some cut-offs, or without a level its value twice."""

        def misses_and_hits(sums: NDArray) -> NDArray:
            if name == "precision":
                return sums[:, at].T
            own = sums[1:] if name == "recall" else sums
            hits = own[:, at].sum(axis=0)
            return np.stack([own[:, -1].sum() - hits, hits], axis=-1).clip(0)

        weights = misses_and_hits(self.sums)
        if level is None:
            return (weights[..., 1] / weights.sum(axis=-1),) * 2
        typical = self.squares[:, -1] / self.sums[:, -1]
        if name != "precision":
            typical = typical[[int(name == "recall")] * 2]
        return share_interval(weights, misses_and_hits(self.squares), typical, level, design_effect)

    def design_effect(self, name: str, at: int, level: float) -> float:
        """Return by how much groups raise a measure's variance at a cut-off."""
        rows, flagged = self.rows, self.rows.p >= self.risks[at]
        if rows.groups is None:
            return 1.0
        among: Any = {"recall": rows.y, "precision": flagged, "flag_rate": slice(None)}[name]
        hit = (rows.y if name == "precision" else flagged)[among]
        weight = rows.weight[among]
        return rows.design_effect(among, weight * (hit - np.average(hit, weights=weight)), level)

    def for_recall(
        self, goal: float, level: float | None = None, design_effect: float = 1.0
    ) -> int:
        """Return the highest cut-off at which enough events are flagged."""

        def least(at: int) -> float:
            return self.bounds("recall", at, level, design_effect)[0]

        at = bisect_left(range(len(self.risks)), goal - 1e-12, key=least)
        if at == len(self.risks):
            raise _unsupported("recall", goal, f"at most {percent(least(at - 1))}")
        return at

    def for_flags(self, goal: float, level: float | None = None, design_effect: float = 1.0) -> int:
        """Return the lowest cut-off at which few enough rows are flagged."""

        def most(at: int) -> float:
            return self.bounds("flag_rate", at, level, design_effect)[1]

        if not (count := bisect_left(range(len(self.risks)), goal + 1e-12, key=most)):
            raise _unsupported("flag_rate", goal, f"no less than {percent(most(0))}")
        return count - 1

    def for_precision(
        self, goal: float, level: float | None = None, design_effect: float = 1.0
    ) -> int:
        """Return the lowest cut-off at which enough flagged rows are events.

        Precision wanders as the cut-off falls. To be confident, it starts where the goal is
        surest and stops at the first doubt, since a later return above the goal is often luck.
        """
        at = np.flatnonzero(np.diff(self.sums[1], prepend=0))  # where events come in
        if level is None:
            found = self.bounds("precision", at)[0]
            if found.max() < goal - 1e-12:
                raise _unsupported("precision", goal, f"at most {percent(found.max())}")
            return int(at[found >= goal - 1e-12][-1])
        if len(at) > _MOST_CANDIDATES:
            at = at[np.unique(np.geomspace(1, len(at), _MOST_CANDIDATES).round().astype(int)) - 1]
        strict = 1 - (1 - level) / _SEARCH_PENALTY
        surest = self.bounds("precision", at, strict, design_effect)[0]
        if surest.max() < goal:
            raise _unsupported("precision", goal, f"at most {percent(surest.max())}")
        at = at[surest.argmax() :]
        doubts = np.flatnonzero(self.bounds("precision", at, level, design_effect)[0] < goal)
        return int(at[doubts[0] - 1] if len(doubts) else at[-1])


def _unsupported(name: str, goal: float, best: str) -> ValueError:
    return ValueError(
        f"These rows cannot support a {name} of {percent(goal)}: they support {best}. Ask for "
        "that, lower any confidence, or bring more events."
    )
