"""The full-data model that rebalancing has to beat."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import lightgbm as lgb
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from rarebag._data import hold_out, learn_schema, read_outcomes
from rarebag._model.maps import probabilities
from rarebag._runtime import Data, MemoryStore, openmp_threads

TUNED_SETTINGS: dict[str, Any] = {"reg_lambda": 5, "colsample_bytree": 0.7, "verbose": -1}
_FITS_SHARING_A_START = 8  # a comparison fits many times, so a worker process pays sooner


class FullDataLightGBM(ClassifierMixin, BaseEstimator):
    """Regularised LightGBM on all rows, stopped early on a stratified seventh of them.

    Parameters
    ----------
    learning_rate : float, default=0.05
        Shrinkage of each of at most 2,000 trees.
    patience : int or None, default=50
        Rounds without a better held-out log loss before training stops. None holds nothing out
        and grows 200 trees.
    n_jobs : int, default=-1
        Threads; -1 uses every core.
    random_state : int, RandomState or None, default=None
        Seeds the holdout and the choice of columns.
    """

    def __init__(
        self,
        learning_rate: float = 0.05,
        patience: int | None = 50,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.patience = patience
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit on any table; `groups` go whole into training or into the holdout."""
        schema, matrix = learn_schema(X)
        n_rows = matrix.shape[0]
        outcomes = read_outcomes(n_rows, y, sample_weight, groups)
        target, weight = outcomes.target(), outcomes.weight
        rng = check_random_state(self.random_state)
        present = np.arange(n_rows) if weight is None else np.flatnonzero(weight)

        settings: dict[str, Any] = TUNED_SETTINGS | {
            "objective": "binary",
            "learning_rate": self.learning_rate,
            "seed": rng.randint(2**31 - 1),
            "early_stopping_round": self.patience or 0,
        }
        parts: Sequence[NDArray] = [present]
        if self.patience is not None:
            parts = hold_out(target, 7, np.random.default_rng(settings["seed"]))
        row_weight = target.weight_of(np.arange(n_rows))
        data = [
            Data(matrix[rows], target.y[rows], row_weight[rows] / row_weight[present].mean())
            for rows in parts
        ]
        store = MemoryStore(matrix, self.n_jobs)
        threads = store.threads_each(_FITS_SHARING_A_START * n_rows, 1)
        job = (settings | {"num_threads": threads}, list(schema.categories), *data)
        [self.booster_] = store.run(_train, [job], 1, threads)
        self.schema_, self.classes_ = schema, outcomes.classes
        return self

    def decision_function(self, X: Any) -> NDArray:
        """Return the log-odds of ``classes_[1]``."""
        check_is_fitted(self)
        store = MemoryStore(self.schema_.read(X, type(self).__name__), self.n_jobs)
        return np.concatenate(
            store.scan(partial(self.booster_.predict, raw_score=True, num_threads=1))
        )

    def predict_proba(self, X: Any) -> NDArray:
        """Return the probability of each class."""
        return probabilities(self.decision_function(X))

    def predict(self, X: Any) -> NDArray:
        """Return the more probable class."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]


def _train(
    settings: dict, categorical: list, train: Data, valid: Data | None = None
) -> lgb.Booster:
    with openmp_threads(settings["num_threads"]):
        rows = lgb.Dataset(train.X, train.y, weight=train.weight, categorical_feature=categorical)
        if valid is None:
            return lgb.train(settings, rows, 200)
        held = lgb.Dataset(valid.X, valid.y, weight=valid.weight, reference=rows)
        return lgb.train(settings, rows, 2000, [held])
