"""Average precision and AUROC, with intervals from each row's influence on them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from rarebag._evaluation.holdout import Holdout
from rarebag._metrics import Ranking

_LEVEL = 0.95


class Estimate(NamedTuple):
    """A measure and its 95% interval."""

    value: float
    interval: tuple[float, float]


def ranking_measures(rows: Holdout) -> tuple[Estimate, Estimate]:
    """Return average precision and AUROC, which are NaN unless there are both classes."""
    if rows.y.all() or not rows.y.any():
        undefined = Estimate(np.nan, (np.nan, np.nan))
        return undefined, undefined
    if rows.is_weighted or rows.groups is not None:
        y, p, weight, copies = rows.y, rows.p, rows.weight, 1
    else:
        y, p, copies = _merge_non_events(rows.y, rows.p)
        weight = np.asarray(copies, np.float64)
    ranking, squares = Ranking(y, p), weight**2 / copies
    totals = np.bincount(y, weight)
    other_row, event_row = typical = np.bincount(y, squares) / totals

    def estimate(value: float, influence: NDArray, possible_excess: float = 0.0) -> Estimate:
        value = min(max(value, 0.0), 1.0)
        effect = rows.design_effect(slice(None), influence, _LEVEL) if influence.any() else 1.0
        variance, step = effect * np.sum(influence**2 / copies), effect * max(typical / totals)
        low = 1 - _upper(1 - value + possible_excess, variance + possible_excess**2, step)
        return Estimate(value, interval=(min(low, value), _upper(value, variance, step)))

    # Thinning often leaves none of the few non-events at the top, which flatters precision there.
    # So the lower bound also asks what one more heavy non-event, ranked first, would take away.
    recall, precision = ranking.curve(weight)
    flagged, extra = recall * totals[1] / precision, max(other_row - event_row, 0)
    excess = float(np.diff(recall, prepend=0) @ (precision * extra / (flagged + extra)))
    return (
        estimate(
            ranking.average_precision(weight),
            ranking.average_precision_influence(weight),
            possible_excess=excess,
        ),
        estimate(ranking.auroc(weight), ranking.auroc_influence(weight)),
    )


def _merge_non_events(y: NDArray, p: NDArray) -> tuple[NDArray, NDArray, Any]:
    """Return labels, risks and counts, with one row for non-events that no event tells apart."""
    events, others = np.sort(p[y]), np.sort(p[~y])
    below, not_above = np.searchsorted(others, events), np.searchsorted(others, events, "right")
    edges = np.unique(np.concatenate([[0, len(others)], below, not_above]))
    return (
        np.repeat([True, False], [len(events), len(edges) - 1]),
        np.append(events, others[edges[:-1]]),
        np.append(np.ones(len(events)), np.diff(edges)),
    )


def _upper(mean: float, variance: float, step: float) -> float:
    """Bound a mean of numbers from 0 to 1, by the beta distribution with its mean and variance.

    A few events may all have missed the top of the ranking. So the bound first adds one row there,
    whose share is `step`. For numbers that are all 0 or 1 this is Clopper and Pearson's bound.
    """
    if (room := 1 - mean) < 1e-12:
        return 1.0
    raised = (mean + step) / (1 + step)
    variance = (variance + step**2 * room**2 / (1 + step)) / ((1 + step) * (1 + 2 * step))
    size = max(raised * (1 - raised) / variance - 1, 1)
    return max(float(betaincinv(raised * size, (1 - raised) * size, (1 + _LEVEL) / 2)), mean)
