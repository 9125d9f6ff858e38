"""Answer "should I rebalance at all?" by cross-validation at the natural rate."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from rarebag._display import Block, Printable, Table, percent
from rarebag._evaluation.binning import Reliability
from rarebag._evaluation.comparison.folds import Folds, Run
from rarebag._evaluation.comparison.methods import FULL_DATA, build_methods, leading_history
from rarebag._evaluation.comparison.verdict import paired_differences, write_verdict
from rarebag._metrics import Ranking, log_losses, probability_metrics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CURVE_POINTS = 500


class Curves(NamedTuple):
    """One method's first draw, over the test rows of all folds.

    Attributes
    ----------
    recall, precision : ndarray
        Up to 500 points of the precision-recall curve.
    bins : Table
        The reliability curve, as in `CalibrationReport`.
    """

    recall: NDArray
    precision: NDArray
    bins: Table


@dataclass(frozen=True, repr=False)
class Comparison(Printable):
    """What `compare` found. It prints as text, and as HTML in a notebook.

    Attributes
    ----------
    table : Table
        One row for each ``method``. ``DataFrame(result.table)`` converts it.

        - ``average_precision`` and ``auroc`` are taken within each fold, and averaged with the
          folds' events as weights. ``spread`` is the former's standard deviation between seeds.
        - ``log_loss``, ``brier``, the calibration ``slope`` and ``predicted_observed``, the sum of
          the risks over the number of events, are taken over all test rows.
        - ``majority_used`` is the share of a fold's majority rows that a learner was fitted on;
          NaN for other libraries' estimators. The ensemble scores the rest, to set its level.
        - ``fit_seconds`` and ``predict_seconds`` are medians for one fold.
    verdict : str
        The answer in its first line, then each method's evidence.
    differences : Table
        Each method minus the baseline, with intervals that hold jointly at 95%.
    periods : Table or None
        With `time`, one row for each method and test period: ``method``, ``period`` (from 1),
        ``start``, ``end``, ``rows``, ``events``, ``average_precision``, ``auroc``, ``log_loss`` and
        ``predicted_observed``.
    baseline : str
        The method that the others were tested against.
    curves : dict
        Each method's ``recall``, ``precision`` and reliability ``bins``.
    pos_label : object
        The label that was scored as the event.
    event_rate : float
        Its share of the test rows.
    """

    table: Table
    verdict: str
    differences: Table
    periods: Table | None
    baseline: str
    curves: dict[str, Curves]
    pos_label: Any
    event_rate: float

    def plot(self) -> "Figure":
        """Draw precision against recall, reliability, and accuracy against fit time.

        With `periods`, a second row shows each method's scores period by period.

        Returns
        -------
        matplotlib Figure
        """
        from rarebag._evaluation.comparison.plot import plot_comparison

        return plot_comparison(self)

    def _blocks(self) -> list[Block]:
        scored = f"Event: {self.pos_label!r}, {percent(self.event_rate)} of the test rows."
        return [scored, self.table, self.verdict]


def compare(
    X: Any,
    y: ArrayLike,
    *,
    estimator: str = "lightgbm",
    samplers: Any = None,
    estimators: Any = None,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    time: str | int | None = None,
    gap: Any = None,
    baseline: str | None = None,
    pos_label: Any = None,
    n_draws: int = 2,
    n_jobs: int | None = -1,
    random_state: Any = 0,
    verbose: bool = True,
) -> Comparison:
    """Cross-validate a full-data model, one draw with and without correction, and the ensemble.

    Every method resamples inside its training fold and is scored on untouched rows.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_features)
        The features, at the natural rate. Text and missing values are fine.
    y : array-like of shape (n_rows,)
        Two classes or more.
    estimator : {"lightgbm", "logistic"}, default="lightgbm"
        The learner behind the standard methods and `samplers`.
    samplers : list or dict, optional
        imbalanced-learn samplers to add, each corrected as by `ResampledClassifier`. The keys of
        a dict name them.
    estimators : list or dict, optional
        Classifiers with ``predict_proba`` to add, with no correction. Each is fitted on every
        fold; wrap a fitted one in ``FrozenEstimator`` to score it as it is.
    cv : int, splitter or iterable of (train, test), default=5
        A number gives shuffled, stratified folds that keep `groups` whole.
    groups : array-like of shape (n_rows,), optional
        Passed to `cv` and to the methods that take it. A group counts as one observation in the
        verdict's intervals.
    sample_weight : array-like of shape (n_rows,), optional
        Used in fitting and in scoring.
    time : str or int, optional
        The column that says when a row happened. The rows are then cut into ``cv + 1`` periods,
        and each but the first is predicted from those before it.
    gap : str, timedelta or float, optional
        With `time`, how long before each test period the training rows end, such as the delay of
        the labels: ``"7D"``, ``"12h"`` or a timedelta, and a number if the time is one.
    baseline : str, optional
        The name of the method that the others are tested against; by default "full data".
    pos_label : object, optional
        The event's label; by default the rarest class. It is told from all the others.
    n_draws : int, default=2
        Fits of each method on each fold. Each sets every ``random_state`` anew, those of your
        samplers and estimators too. With 1 there is no ``spread``.
    n_jobs : int, default=-1
        Cores for each fit. Fits run one after another, so that their times can be compared.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the draws.
    verbose : bool, default=True
        Show a progress bar.

    Returns
    -------
    Comparison
    """
    from tqdm import tqdm

    if not isinstance(n_draws, Integral) or n_draws < 1:
        raise ValueError(f"n_draws must be a whole number of at least 1, got {n_draws!r}.")
    rng = check_random_state(random_state)
    methods = build_methods(
        estimator, samplers=samplers, estimators=estimators, n_jobs=n_jobs, time=time
    )
    baseline = FULL_DATA if baseline is None else baseline
    if not isinstance(baseline, str) or baseline not in methods:
        raise ValueError(f"baseline must be one of the names {list(methods)}, got {baseline!r}.")
    if time is None and gap is not None:
        raise ValueError("gap needs time, the column that says when each row happened.")
    if time is None and isinstance(cv, Integral) and any(map(leading_history, methods.values())):
        raise ValueError("A History cannot be tested on shuffled folds. Pass its column as time.")
    folds = Folds(
        X,
        y,
        cv=cv,
        rng=rng,
        sample_weight=sample_weight,
        groups=groups,
        time=time,
        gap=gap,
        pos_label=pos_label,
    )
    seeds = rng.randint(2**31 - 1, size=(n_draws, len(folds.splits)))
    runs = {}
    with tqdm(total=len(methods) * seeds.size, unit="fit", leave=False, disable=not verbose) as bar:
        # The user's methods go first: they are the ones that may fail.
        for name in reversed(methods):
            bar.set_description(name)
            try:
                runs[name] = folds.run(methods[name], seeds, bar.update)
            except Exception as error:
                error.add_note(f"compare was running the method {name!r}.")
                raise
    runs = {name: runs[name] for name in methods}
    table = Table({"method": name} | _summarise(folds, run) for name, run in runs.items())
    differences = paired_differences(folds, runs, baseline)
    return Comparison(
        table=table,
        verdict=write_verdict(folds, table, differences, baseline),
        differences=differences,
        periods=None if time is None else _periods(folds, runs),
        baseline=baseline,
        curves={name: _curves(folds, run.risks[0]) for name, run in runs.items()},
        pos_label=folds.event,
        event_rate=float(np.average(folds.y, weights=folds.weight)),
    )


def _summarise(folds: Folds, run: Run) -> dict[str, float]:
    pooled = [probability_metrics(folds.y, risks, folds.weight) for risks in run.risks]
    row = {name: float(np.mean([draw[name] for draw in pooled])) for name in pooled[0]}

    # Rows are ranked within their fold, since another fold's scores come from another model.
    def rank(part: slice, risks: NDArray) -> tuple[float, float]:
        ranking, weight = Ranking(folds.y[part], risks[part]), folds.weight[part]
        return ranking.average_precision(weight), ranking.auroc(weight)

    scored = np.flatnonzero(folds.event_share)
    share = folds.event_share[scored]
    precision, auroc = np.transpose([[rank(folds.parts[k], r) for r in run.risks] for k in scored])
    spread = np.sqrt(precision.var(axis=0, ddof=1) @ share) if len(run.risks) > 1 else np.nan
    return row | {
        "average_precision": float(precision.mean(axis=0) @ share),
        "auroc": float(auroc.mean(axis=0) @ share),
        "spread": float(spread),
        "majority_used": run.majority_used,
        "fit_seconds": run.fit_seconds,
        "predict_seconds": run.predict_seconds,
    }


def _periods(folds: Folds, runs: dict[str, Run]) -> Table:
    table = Table()
    for name, run in runs.items():
        for fold, (split, part) in enumerate(zip(folds.splits, folds.parts, strict=True)):
            y, weight, (start, end) = folds.y[part], folds.weight[part], split.span or (None, None)
            draws = [_period_scores(y, risks[part], weight) for risks in run.risks]
            table.append(
                {"method": name, "period": fold + 1, "start": start, "end": end}
                | {"rows": len(y), "events": int(y.sum())}
                | {score: float(np.mean([draw[score] for draw in draws])) for score in draws[0]}
            )
    return table


def _period_scores(y: NDArray, p: NDArray, weight: NDArray) -> dict[str, float]:
    ranking = Ranking(y, p) if 0 < y.sum() < len(y) else None
    return {
        "average_precision": ranking.average_precision(weight) if ranking else np.nan,
        "auroc": ranking.auroc(weight) if ranking else np.nan,
        "log_loss": float(np.average(log_losses(y, p), weights=weight)),
        "predicted_observed": weight @ p / (weight @ y) if y.any() else np.nan,
    }


def _curves(folds: Folds, risks: NDArray) -> Curves:
    recall, precision = Ranking(folds.y, risks).curve(folds.weight)
    shown = np.unique(np.linspace(0, len(recall) - 1, _CURVE_POINTS).astype(int))
    return Curves(
        np.append(0, recall[shown]),
        np.append(precision[0], precision[shown]),
        Reliability.of(folds.y, risks, folds.weight).table(),
    )
