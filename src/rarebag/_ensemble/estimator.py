"""The estimator that users call."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, get_tags

from rarebag._ensemble.inspection import InspectionMixin
from rarebag._ensemble.parameters import read_seed, read_settings
from rarebag._ensemble.reading import (
    check_validation,
    open_training_rows,
    read_holdout,
    read_validation,
)
from rarebag._fit import train
from rarebag._learners import choose_learner
from rarebag._model import Calibration, Model, SavingMixin, probabilities
from rarebag._prior import Sigmoid


class BalancedBaggingCorrected(InspectionMixin, SavingMixin, ClassifierMixin, BaseEstimator):
    """An ensemble for rare events that uses every row and returns right probabilities.

    The larger class is split into disjoint subsets, and one member learns from the events and
    each subset. The members' log-odds are brought to the natural rate, averaged and calibrated.

    Parameters
    ----------
    estimator : {"lightgbm", "logistic"} or classifier, default="lightgbm"
        The kind of member. Both names take any table and choose their own settings. An
        ``LGBMClassifier`` or ``LogisticRegression`` is used with its own parameters. Any other
        classifier with ``predict_proba`` is cloned and given rows of `X` as they are.
    n_estimators : int or "auto", default="auto"
        The number of subsets, and so of members; at most 2,000.
    sampling_strategy : float or "auto", default="auto"
        Minority rows per majority row in a member; 1.0 is balanced. It fixes `n_estimators`, and
        turns automatic `hard_negatives` off.
    hard_negatives : int or "auto", default="auto"
        How many of the most event-like majority rows all members see beside their own subset.
    calibration : {"auto", "sigmoid"} or None, default="auto"
        Whether to fit a sigmoid on held-out rows; "auto" does from 5 events up, and with fewer
        sets only the mean risk. None leaves the prior correction alone.
    early_stopping : bool or "auto", default="auto"
        Whether LightGBM members stop when held-out rows no longer gain; "auto" does from 5
        events up.
    prevalence : float or dict, optional
        The event rate in use, where it is not the rate in `y`. A float is the rate of 1 or True;
        other labels take a dict such as ``{"fraud": 0.001}``.
    n_jobs : int or None, default=-1
        The cores to use. It never changes the model.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the subsets, the folds and the members.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, sorted. Log-odds, coefficients and exports refer to ``classes_[1]``.
    estimators_ : list
        The members: Boosters, logistic regressions or clones of `estimator`.
    subsets_ : list of ndarray
        Each member's own row numbers; disjoint, and together every majority row.
    estimators_samples_ : list of ndarray
        The row numbers that each member trained on.
    offsets_ : ndarray of shape (n_members,)
        The King-Zeng offset of each subset.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the importance.
    coef_, intercept_, coef_names_ : ndarray
        With logistic members, the whole model in the units of `X`.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray
        Their names, where `X` had any.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(5000, weights=[0.98], random_state=0)
    >>> BalancedBaggingCorrected(random_state=0).fit(X, y).predict_proba(X).shape
    (5000, 2)
    """

    def __init__(
        self,
        estimator: Any = "lightgbm",
        n_estimators: int | str = "auto",
        *,
        sampling_strategy: float | str = "auto",
        hard_negatives: int | str = "auto",
        calibration: str | None = "auto",
        early_stopping: bool | str = "auto",
        prevalence: float | dict | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.sampling_strategy = sampling_strategy
        self.hard_negatives = hard_negatives
        self.calibration = calibration
        self.early_stopping = early_stopping
        self.prevalence = prevalence
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Fit the members and calibrate their pool.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The training rows, not resampled.
        y : array-like of shape (n_rows,)
            Two classes, with any labels.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts. A row of weight zero is as if absent.
        groups : array-like of shape (n_rows,), optional
            Rows that belong together, such as one customer's, are held out together.
        X_val, y_val, sample_weight_val : optional
            Rows to stop and calibrate on, in place of the internal folds. Their classes are
            reweighted to the training rate.

        Returns
        -------
        self
        """
        settings, learner = read_settings(self), choose_learner(self.estimator)
        rng = read_seed(self.random_state)
        check_validation(X_val, y_val, sample_weight_val)
        schema, store, outcomes = open_training_rows(
            learner, X, y, sample_weight, groups, self.n_jobs, self.verbose
        )
        classes, target = outcomes.classes, outcomes.target()
        calibration = Calibration(Sigmoid(), target.rate).at_prevalence(self.prevalence, classes)
        validation = None
        if X_val is not None:
            validation = read_validation(
                learner, schema, classes, target.rate, X_val, y_val, sample_weight_val
            )
        pool, sigmoid, membership = train(learner, settings, schema, store, target, validation, rng)
        # Nothing is stored before this point, so a fit that fails leaves the old model whole.
        self._model = Model(schema, classes, pool, replace(calibration, curve=sigmoid))
        self._membership = membership
        return self

    def decision_function(self, X: Any) -> NDArray:
        """Return the calibrated log-odds of ``classes_[1]``, with shape (n_rows,)."""
        return self._by_row(Model.log_odds, X)

    def predict_proba(self, X: Any) -> NDArray:
        """Return the probability of each class in ``classes_``, with shape (n_rows, 2)."""
        return self._by_row(lambda model, block: probabilities(model.log_odds(block)), X)

    def predict(self, X: Any) -> NDArray:
        """Return the more probable class. For other cut-offs use ``FixedThresholdClassifier``."""
        return self._by_row(lambda model, block: model.classes.take(model.log_odds(block) > 0), X)

    def predict_members(self, X: Any) -> NDArray:
        """Return each member's log-odds at the training rate, with shape (n_rows, n_members).

        Their mean is the pool, before calibration and any shift to `prevalence`.
        """
        return self._by_row(lambda model, block: model.pool.member_scores(block).T, X)

    def with_prevalence(self, rate: float | dict | None) -> Self:
        """Return a copy whose probabilities hold at another event rate.

        Parameters
        ----------
        rate : float, dict or None
            As for `prevalence`, which it replaces. None goes back to the rate of the data.
        """
        model = self._fitted
        calibration = model.calibration.at_prevalence(rate, model.classes)
        return self._copy(replace(model, calibration=calibration), rate)

    def recalibrate(
        self, X: Any, y: ArrayLike, method: str = "sigmoid", sample_weight: ArrayLike | None = None
    ) -> Self:
        """Return a copy that is calibrated afresh on new rows, and adopts their event rate.

        Parameters
        ----------
        X, y : rows and their labels
            Rows that the model has not trained on, at the natural rate.
        method : {"sigmoid", "isotonic"}, default="sigmoid"
            An isotonic map fits any increasing shape, but needs hundreds of events and rules out
            exports, coefficients and contributions.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.
        """
        model = self._fitted
        scores = np.asarray(self._by_row(lambda model, block: model.pool.score(block), X))
        held = read_holdout(y, sample_weight, len(scores), model.classes)
        return self._copy(replace(model, calibration=Calibration.fit(method, scores, held)), None)

    def _copy(self, model: Model, prevalence: Any) -> Self:
        copy = clone(self).set_params(prevalence=prevalence)
        copy._model, copy._membership = model, self._membership
        return copy

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those of an `estimator` instance included, and return self."""
        estimator = params.get("estimator", self.estimator)
        nested = [name for name in params if name.startswith("estimator__")]
        if nested and isinstance(estimator, str):
            example = "LogisticRegression" if estimator == "logistic" else "LGBMClassifier"
            raise ValueError(
                f"{nested[0]} cannot be set on estimator={estimator!r}. Pass an instance, as in "
                f"BalancedBaggingCorrected({example}())."
            )
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        if hasattr(self.estimator, "__sklearn_tags__") and not isinstance(self.estimator, type):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags
