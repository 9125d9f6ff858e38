"""Split the rows once, and fit and score each method on those folds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from rarebag._data import Schema, deal_folds, read_outcomes, take_rows
from rarebag._evaluation.comparison.methods import majority_share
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
        self, X: Any, y: Any, sample_weight: Any, groups: Any, cv: Any, rng: np.random.RandomState
    ) -> None:
        X = Schema.of_columns(X).align(X)
        n_rows = X.shape[0]
        outcomes = read_outcomes(n_rows, y, sample_weight, groups)
        target = outcomes.target()
        self._X, self._labels = X, outcomes.labels
        self._weight, self._groups = target.weight, target.groups
        weight = np.ones(n_rows) if self._weight is None else self._weight
        unit = np.arange(n_rows) if self._groups is None else self._groups
        present = weight > 0
        self.event = outcomes.classes.tolist()[target.event_label]
        self._is_event = target.y == target.event_label

        splits: Iterable
        if isinstance(cv, Integral):
            if not 2 <= (n_folds := int(cv)) <= unit.max() + 1:
                raise ValueError(
                    f"cv={cv} must lie between 2 and the number of rows or groups, "
                    f"{unit.max() + 1:,}."
                )
            fold = deal_folds(target, n_folds, np.random.default_rng(rng.randint(2**31 - 1)))
            splits = ((fold != k, fold == k) for k in range(n_folds))
        else:
            splits = check_cv(cv, classifier=True).split(X, self._labels, groups)
        rows = np.arange(n_rows)
        self.splits = [(rows[a][present[a]], rows[b][present[b]]) for a, b in splits]
        self.splits = [(train, test) for train, test in self.splits if len(test)]
        self._check_splits()

        tested = np.concatenate([test for _, test in self.splits])
        self.y, self.weight, self.unit = self._is_event[tested], weight[tested], unit[tested]
        ends = np.cumsum([len(test) for _, test in self.splits])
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
        for number, (train, test) in enumerate(self.splits, start=1):
            if np.isin(test, train, kind="table").any():
                raise ValueError(f"Split {number} of cv tests on rows that it trains on.")
            if (n_events := self._is_event[train].sum()) < 2:
                raise ValueError(
                    f"Split {number} of cv has {n_events} events to train on, and 2 is the least. "
                    "Use larger training folds, or add events."
                )

    def run(self, estimator: Any, seeds: NDArray, after_fit: Callable[[], Any]) -> Run:
        """Fit `estimator` once for each of the (draws, folds) `seeds`, and score the test rows."""
        risks, costs = np.empty((len(seeds), len(self.y))), []
        for fold, (train, test) in enumerate(self.splits):
            X_train, X_test = take_rows(self._X, train), take_rows(self._X, test)
            weight, groups = (v if v is None else v[train] for v in (self._weight, self._groups))
            for draw, seed in enumerate(seeds[:, fold]):
                model = seeded(estimator, np.random.RandomState(seed), replace=True)
                start = perf_counter()
                fit_with(model, X_train, self._labels[train], weight, groups)
                fitted = perf_counter()
                probabilities = np.asarray(model.predict_proba(X_test))
                times = fitted - start, perf_counter() - fitted
                column = list(model.classes_).index(self.event)
                risks[draw, self.parts[fold]] = probabilities[:, column]
                costs.append((majority_share(model, ~self._is_event[train]), *times))
                after_fit()
        # The median leaves out what only a first call pays, such as imports.
        return Run(risks, *np.median(costs, axis=0).tolist())
