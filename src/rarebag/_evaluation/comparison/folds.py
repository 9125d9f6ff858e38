"""Split the rows once, and fit and score each method on those folds."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Schema, find_event, read_outcomes, take_rows
from rarebag._evaluation.comparison.methods import is_frozen, leading_history, majority_share
from rarebag._evaluation.comparison.splits import (
    FEWEST_TRAINING_EVENTS,
    Split,
    splits_by_cv,
    splits_by_time,
)
from rarebag._learners.generic import fit_with, seeded


@dataclass(frozen=True)
class Run:
    """One method's results over all folds and draws."""

    risks: NDArray  # (draws, test rows): the probability of the event
    majority_used: float
    fit_seconds: float
    predict_seconds: float


class Folds:
    """The splits, and their test rows laid end to end in `y`, `weight` and `unit`."""

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        cv: Any,
        rng: np.random.RandomState,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        gap: Any = None,
        pos_label: Any = None,
    ) -> None:
        X = Schema.of_columns(X).align(X)
        n_rows = X.shape[0]
        outcomes = read_outcomes(n_rows, y, sample_weight, groups)
        outcomes.require_every_class()
        weight = np.ones(n_rows) if outcomes.weight is None else outcomes.weight
        present = weight > 0
        event = find_event(pos_label, outcomes.classes, outcomes.rates)
        target, self.event = outcomes.target(event), outcomes.classes.tolist()[event]
        # With more classes, every method tells the event from the rest.
        is_binary = len(outcomes.classes) == 2
        self._labels = outcomes.labels if is_binary else target.y
        self._label = self.event if is_binary else True
        self._X, self._is_event = X, target.y
        self._weight, self._groups = target.weight, target.groups
        unit = np.arange(n_rows) if self._groups is None else self._groups

        if time is None:
            splits = splits_by_cv(X, self._labels, target, cv=cv, groups=groups, rng=rng)
        else:
            splits = splits_by_time(X, self._is_event & present, time=time, cv=cv, gap=gap)
        self.splits = [
            split._replace(
                train=split.train[present[split.train]], test=split.test[present[split.test]]
            )
            for split in splits
            if present[split.test].any()
        ]
        self._check_splits()

        tested = np.concatenate([split.test for split in self.splits])
        self.y, self.weight, self.unit = self._is_event[tested], weight[tested], unit[tested]
        ends = np.cumsum([len(split.test) for split in self.splits])
        self.parts = [slice(start, end) for start, end in zip([0, *ends[:-1]], ends, strict=True)]
        # A fold with one class has no ranking to score.
        events = [(self.weight[p] @ self.y[p]) * (~self.y[p]).any() for p in self.parts]
        if not sum(events):
            raise ValueError("No test fold of cv holds both classes. Use larger test folds.")
        self.event_share = np.array(events) / sum(events)
        self.row_share = np.array([self.weight[p].sum() for p in self.parts]) / self.weight.sum()
        self.n_events = len(np.unique(tested[self.y]))
        self.n_event_units = len(np.unique(self.unit[self.y]))

    def _check_splits(self) -> None:
        if not self.splits:
            raise ValueError("cv gave no splits. A generator of splits can be used only once.")
        for number, split in enumerate(self.splits, start=1):
            if np.isin(split.test, split.train, kind="table").any():
                raise ValueError(f"Split {number} of cv tests on rows that it trains on.")
            if (n_events := self._is_event[split.train].sum()) < FEWEST_TRAINING_EVENTS:
                raise ValueError(
                    f"Split {number} of cv has {n_events} events to train on, and "
                    f"{FEWEST_TRAINING_EVENTS} is the least. Use larger training folds, or add "
                    "events."
                )

    def run(self, estimator: Any, seeds: NDArray, after_fit: Callable[[], Any]) -> Run:
        """Fit `estimator` once for each of the (draws, folds) `seeds`, and score the test rows."""
        if is_frozen(estimator):
            return self._run_frozen(estimator, seeds, after_fit)
        risks, costs = np.empty((len(seeds), len(self.y))), []
        for fold, split in enumerate(self.splits):
            train = split.train
            X_train, X_test = take_rows(self._X, train), take_rows(self._X, split.test)
            weight, groups = (v if v is None else v[train] for v in (self._weight, self._groups))
            for draw, seed in enumerate(seeds[:, fold]):
                model = seeded(estimator, np.random.RandomState(seed), replace=True)
                start = perf_counter()
                fit_with(model, X_train, self._labels[train], weight=weight, groups=groups)
                fit_seconds = perf_counter() - start
                self._keep_history(model, split)
                risks[draw, self.parts[fold]], seconds = _timed_risk(model, X_test, self._label)
                costs.append((majority_share(model, ~self._is_event[train]), fit_seconds, seconds))
                after_fit()
        # The median leaves out what only a first call pays, such as imports.
        majority_used, fit_seconds, seconds = np.median(costs, axis=0).tolist()
        return Run(
            risks, majority_used=majority_used, fit_seconds=fit_seconds, predict_seconds=seconds
        )

    def _run_frozen(self, model: Any, seeds: NDArray, after_fit: Callable[[], Any]) -> Run:
        """Score a model as it is. It was fitted on the user's own labels."""
        risks, seconds = np.empty((len(seeds), len(self.y))), np.empty(len(self.splits))
        for fold, split in enumerate(self.splits):
            X_test = take_rows(self._X, split.test)
            risks[:, self.parts[fold]], seconds[fold] = _timed_risk(model, X_test, self.event)
            for _ in seeds:
                after_fit()
        return Run(
            risks,
            majority_used=np.nan,
            fit_seconds=np.nan,
            predict_seconds=float(np.median(seconds)),
        )

    def _keep_history(self, model: Any, split: Split) -> None:
        """Give a pipeline's `History` what it would be given in serving, after the fit."""
        if (history := leading_history(model)) is None:
            return
        if len(split.gap):
            history.update(take_rows(self._X, split.gap))
        if history.label_delay is not None:
            # This is no leak: a label counts only once it is older than the delay.
            later = np.concatenate([split.gap, split.test])
            history.add_labels(take_rows(self._X, later), self._labels[later])


def _timed_risk(model: Any, X: Any, label: Any) -> tuple[NDArray, float]:
    """Return the probability of a label, and the seconds that it took."""
    classes = np.asarray(model.classes_).tolist()
    if label not in classes:
        raise ValueError(f"The event is {label!r}, but the model was fitted on {classes}.")
    start = perf_counter()
    probabilities = np.asarray(model.predict_proba(X))
    return probabilities[:, classes.index(label)], perf_counter() - start
