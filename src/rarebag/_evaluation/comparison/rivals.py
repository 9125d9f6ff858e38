"""The full-data model that rebalancing has to beat."""

from typing import Any, Self

import lightgbm as lgb
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from rarebag._data import hold_out, learn_schema, read_outcomes
from rarebag._model import probabilities
from rarebag._runtime import count_threads

TUNED_SETTINGS: dict[str, Any] = {"reg_lambda": 5, "colsample_bytree": 0.7, "verbose": -1}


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

        def dataset(rows: NDArray, reference: lgb.Dataset | None = None) -> lgb.Dataset:
            return lgb.Dataset(
                matrix[rows],
                target.y[rows],
                weight=None if weight is None else weight[rows] / weight[present].mean(),
                categorical_feature=list(schema.categories),
                reference=reference,
            )

        settings: dict[str, Any] = TUNED_SETTINGS | {
            "objective": "binary",
            "learning_rate": self.learning_rate,
            "num_threads": count_threads(self.n_jobs),
            "seed": rng.randint(2**31 - 1),
        }
        if self.patience is None:
            self.booster_ = lgb.train(settings, dataset(present), 200)
        else:
            train, held = hold_out(target, 7, np.random.default_rng(settings["seed"]))
            training = dataset(train)
            settings["early_stopping_round"] = self.patience
            self.booster_ = lgb.train(settings, training, 2000, [dataset(held, training)])
        self.schema_, self.classes_ = schema, outcomes.classes
        return self

    def decision_function(self, X: Any) -> NDArray:
        """Return the log-odds of ``classes_[1]``."""
        check_is_fitted(self)
        log_odds: Any = self.booster_.predict(
            self.schema_.read(X, type(self).__name__)[:],
            raw_score=True,
            num_threads=count_threads(self.n_jobs),
        )
        return log_odds

    def predict_proba(self, X: Any) -> NDArray:
        """Return the probability of each class."""
        return probabilities(self.decision_function(X))

    def predict(self, X: Any) -> NDArray:
        """Return the more probable class."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]
