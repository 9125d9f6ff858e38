"""Split the rows once, and fit and score each method on those folds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from rarebag._data import (
    Schema,
    column_of,
    deal_folds,
    find_event,
    learn_schema,
    read_outcomes,
    take_rows,
)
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
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        cv: Any,
        rng: np.random.RandomState,
        time: Any = None,
        pos_label: Any = None,
    ) -> None:
        X = Schema.of_columns(X).align(X)
        n_rows = X.shape[0]
        outcomes = read_outcomes(n_rows, y, sample_weight, groups)
        outcomes.require_every_class()
        weight = np.ones(n_rows) if outcomes.weight is None else outcomes.weight
        present = weight > 0
        counts = np.bincount(outcomes.codes[present]) / np.count_nonzero(present)
        event = find_event(pos_label, outcomes.classes, counts)
        target, self.event = outcomes.target(event), outcomes.classes.tolist()[event]
        # With more classes, every method tells the event from the rest.
        self._labels = outcomes.labels if len(counts) == 2 else target.y
        self._label = self.event if len(counts) == 2 else True
        self._X, self._is_event = X, target.y
        self._weight, self._groups = target.weight, target.groups
        unit = np.arange(n_rows) if self._groups is None else self._groups

        splits: Iterable
        if time is not None:
            splits = _forwards(X, time, cv, self._is_event & present)
        elif isinstance(cv, Integral):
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
                column = list(model.classes_).index(self._label)
                risks[draw, self.parts[fold]] = probabilities[:, column]
                costs.append((majority_share(model, ~self._is_event[train]), *times))
                after_fit()
        # The median leaves out what only a first call pays, such as imports.
        return Run(risks, *np.median(costs, axis=0).tolist())


def _forwards(X: Any, time: Any, n_splits: Any, is_event: NDArray) -> list[tuple[NDArray, NDArray]]:
    """Cut the rows into periods of about equal size, and test each after training on its past."""
    if not isinstance(n_splits, Integral) or int(n_splits) < 1:
        raise ValueError(f"With time, cv is the number of periods to test on, got {n_splits!r}.")
    j = Schema.of_columns(X).position(time, "time")
    schema, matrix = learn_schema(X, only=j)
    times = matrix.columns[j] if hasattr(matrix, "columns") else column_of(matrix[:], j)
    if j in schema.categories or not np.isfinite(times).all():
        raise ValueError(f"time needs a date or a number in every row of {schema.label(j)!r}.")
    period = np.searchsorted(cut_into_blocks(times, int(n_splits) + 1), times, "right")
    splits = [(period < k, period == k) for k in range(1, period.max() + 1)]
    if not (splits := [pair for pair in splits if is_event[pair[0]].sum() >= 2]):
        raise ValueError(f"The time {schema.label(j)!r} leaves no past with 2 events to train on.")
    return splits


def cut_into_blocks(values: NDArray, count: int) -> NDArray:
    """Return the values at which runs of about equal size begin, bar the first run."""
    values = np.sort(values[np.isfinite(values)])
    edges = np.unique(values[len(values) * np.arange(1, count) // count]) if len(values) else values
    return edges[edges > values[:1].sum()]
