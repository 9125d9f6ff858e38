"""Average precision and AUROC, with intervals from each row's influence on them."""

from typing import NamedTuple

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
    ranking, weight = Ranking(rows.y, rows.p), rows.weight
    average_precision = _estimate(
        rows,
        value=ranking.average_precision(weight),
        influence=ranking.average_precision_influence(weight),
        possible_excess=_thinning_excess(rows, ranking),
    )
    auroc = _estimate(rows, value=ranking.auroc(weight), influence=ranking.auroc_influence(weight))
    return average_precision, auroc


def _thinning_excess(rows: Holdout, ranking: Ranking) -> float:
    """Return the average precision that one more heavy non-event, ranked first, would take away.

    Thinning often leaves none of the few non-events at the top, which flatters precision there.
    """
    if not rows.is_weighted:
        return 0.0
    events, others = rows.weight[rows.y], rows.weight[~rows.y]
    extra = max(others @ others / others.sum() - events @ events / events.sum(), 0)
    recall, precision = ranking.curve(rows.weight)
    flagged = recall * events.sum() / precision
    return float(np.diff(recall, prepend=0) @ (precision * extra / (flagged + extra)))


def _estimate(
    rows: Holdout, value: float, influence: NDArray, possible_excess: float = 0.0
) -> Estimate:
    """Bound a mean over events of numbers from 0 to 1, by beta distributions of its variance.

    A few events may all have missed the top or the bottom of the ranking. So each bound adds one
    event at its own end, which for numbers that are all 0 or 1 gives Clopper and Pearson's bounds.
    """
    value = min(max(value, 0.0), 1.0)
    design_effect = rows.design_effect(slice(None), influence, _LEVEL) if influence.any() else 1.0
    variance = design_effect * (influence @ influence)
    # The share of one more row, in the class where that is larger.
    step = design_effect * max(
        w @ w / w.sum() ** 2 for w in (rows.weight[rows.y], rows.weight[~rows.y])
    )

    def upper(mean: float, variance: float) -> float:
        room = 1 - mean
        if room < 1e-12:
            return 1.0
        raised = (mean + step) / (1 + step)
        spread = (variance + step**2 * room**2 / (1 + step)) / ((1 + step) * (1 + 2 * step))
        size = max(raised * (1 - raised) / spread - 1, 1)
        return max(float(betaincinv(raised * size, (1 - raised) * size, (1 + _LEVEL) / 2)), mean)

    low = 1 - upper(1 - value + possible_excess, variance + possible_excess**2)
    return Estimate(value, interval=(min(low, value), upper(value, variance)))
