"""Any classifier behind any sampler, with its probabilities repaired."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted

from rarebag._data import Schema, hold_out, read_outcomes, take_rows
from rarebag._learners.generic import (
    fit_with,
    log_odds,
    refuse_class_weights,
    resolution_of,
    seeded,
)
from rarebag._model import CALIBRATORS, Calibration, SavingMixin, probabilities
from rarebag._prior import Sigmoid, prior_offset, weights_at_rate
from rarebag._resampling.samplers import is_uniform, resample, steps_of


class ResampledClassifier(SavingMixin, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fit a classifier on resampled rows, and predict at the natural rate.

    Rows are resampled inside `fit` only, so cross-validation cannot leak.

    Parameters
    ----------
    estimator : classifier
        Any binary scikit-learn classifier or pipeline.
    sampler : sampler, optional
        Any imbalanced-learn sampler, or a pipeline of them. By default one random undersample
        to equal classes.
    correction : {"auto", "prior", "sigmoid", "isotonic"} or None, default="auto"
        "prior" subtracts the closed-form offset. "sigmoid" and "isotonic" fit a monotone map on
        a quarter of the rows, held out before resampling. "auto" is "prior" for a uniform random
        sampler and a classifier with ``predict_proba``, and "sigmoid" otherwise. None leaves the
        scores as they are.
    prevalence : float or dict, optional
        The event rate in use, where it is not the rate in `y`. A float is the rate of 1 or True;
        other labels take a dict such as ``{"fraud": 0.001}``.
    random_state : int, RandomState or None, default=None
        Seeds the holdout, and the sampler and the estimator where they have no seed of their own.

    Attributes
    ----------
    estimator_, sampler_ : object
        The fitted clones. ``estimator_`` gives uncorrected scores.
    correction_ : {"prior", "sigmoid", "isotonic"} or None
        The correction that was used.
    offset_ : float or None
        With "prior", what the sampling added to the log-odds of ``classes_[1]``.
    sample_indices_ : ndarray
        For each row that the estimator saw, its number in `X`, or -1 if the sampler made it.
    classes_ : ndarray of shape (2,)
        The labels, in the order of the columns of `predict_proba`.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray
        Their names, where `X` had any.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_classification(5000, weights=[0.98], random_state=0)
    >>> ResampledClassifier(LogisticRegression()).fit(X, y).correction_
    'prior'
    """

    def __init__(
        self,
        estimator: Any,
        sampler: Any = None,
        *,
        correction: str | None = "auto",
        prevalence: float | dict | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.sampler = sampler
        self.correction = correction
        self.prevalence = prevalence
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Resample, fit the estimator, and find its correction.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
            Anything that the sampler and the estimator take. Random samplers take any table.
        y : array-like of shape (n_rows,)
            Two classes, before any resampling.
        sample_weight : array-like of shape (n_rows,), optional
            Weights for the estimator and the correction. A row of weight zero is left out, and a
            row that the sampler makes gets the mean weight of its class.
        groups : array-like of shape (n_rows,), optional
            Groups go whole into training or into the holdout.

        Returns
        -------
        self
        """
        rng = check_random_state(self.random_state)
        sampler = self._make_sampler(rng)
        correction = self._choose_correction(sampler)
        schema = Schema.of_columns(X)
        X = schema.align(X)
        n_rows = X.shape[0]
        outcomes = read_outcomes(n_rows, y, sample_weight, groups)
        classes, target = outcomes.classes, outcomes.target()
        is_second, weight, groups, rate = target.y, target.weight, target.groups, target.rate
        mass = np.ones(n_rows) if weight is None else weight
        calibration = Calibration(Sigmoid(), rate).at_prevalence(self.prevalence, classes)

        train = np.flatnonzero(mass)
        if correction in CALIBRATORS:
            train, held = hold_out(target, 4, np.random.default_rng(rng.randint(2**31 - 1)))
        X_train = X if len(train) == n_rows else take_rows(X, train)
        sample = resample(sampler, X_train, classes[outcomes.codes[train]])
        made_up, sampled_second = sample.rows < 0, sample.y == classes[1]
        if sampled_second.all() or not sampled_second.any():
            raise ValueError(f"{type(sampler).__name__} left one class only. Use a milder sampler.")
        rows = np.where(made_up, -1, train[sample.rows])
        class_mean = [mass[train][is_second[train] == side].mean() for side in (False, True)]
        sampled_mass = np.where(made_up, np.take(class_mean, sampled_second), mass[rows])
        estimator = fit_with(
            seeded(self.estimator, rng),
            sample.X,
            sample.y,
            None if weight is None else sampled_mass,
            None if made_up.any() else _at(groups, rows),
        )

        offset, resolution = None, resolution_of(estimator, sample.X)
        if correction in CALIBRATORS:
            scores = log_odds(estimator, take_rows(X, held), resolution)
            # The curve must stand for the rate of all rows, which is not quite the holdout's.
            held_weight = weights_at_rate(is_second[held], mass[held], rate)
            curve = CALIBRATORS[correction](scores, is_second[held], held_weight)
        else:
            if correction == "prior":
                offset = prior_offset(np.average(sampled_second, weights=sampled_mass), rate)
            curve = Sigmoid(1.0, -(offset or 0.0))

        # Nothing is stored before this point, so a failed refit leaves the old model whole.
        self.estimator_, self.sampler_, self.sample_indices_ = estimator, sampler, rows
        self.classes_, self.correction_, self.offset_ = classes, correction, offset
        self._schema, self._resolution = schema, resolution
        self._calibration = replace(calibration, curve=curve)
        return self

    def _make_sampler(self, rng: np.random.RandomState) -> Any:
        from imblearn.under_sampling import RandomUnderSampler

        if self.sampler is None:
            return RandomUnderSampler(random_state=self.random_state)
        steps_of(self.sampler)
        return seeded(self.sampler, rng)

    def _choose_correction(self, sampler: Any) -> str | None:
        correction, has_proba = self.correction, hasattr(self.estimator, "predict_proba")
        if isinstance(self.estimator, type) or not (
            has_proba or hasattr(self.estimator, "decision_function")
        ):
            raise ValueError(
                "estimator must be a classifier with predict_proba or decision_function, such as "
                f"LogisticRegression(), got {self.estimator!r}."
            )
        if correction not in ("auto", "prior", *CALIBRATORS, None):
            raise ValueError(
                "correction must be 'auto', 'prior', 'sigmoid', 'isotonic' or None, "
                f"got {correction!r}."
            )
        if correction == "auto":
            correction = "prior" if has_proba and is_uniform(sampler) else "sigmoid"
        if not has_proba and correction not in CALIBRATORS:
            raise ValueError(
                f"{type(self.estimator).__name__} gives no probabilities. Use correction='sigmoid'."
            )
        if correction is None and self.prevalence is not None:
            raise ValueError("prevalence has no effect with correction=None. Drop one of the two.")
        if correction == "prior":
            refuse_class_weights(self.estimator, "Or use correction='sigmoid'.")
        return correction

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return self._schema.n_features

    @property
    def feature_names_in_(self) -> NDArray:
        """The names of the columns seen in `fit`."""
        return self._schema.feature_names()

    def decision_function(self, X: Any) -> NDArray:
        """Return the corrected log-odds of ``classes_[1]``."""
        check_is_fitted(self)
        scores = log_odds(
            self.estimator_, self._schema.align(X, type(self).__name__), self._resolution
        )
        return self._calibration(scores)

    def predict_proba(self, X: Any) -> NDArray:
        """Return the corrected probability of each class, in the order of ``classes_``."""
        check_is_fitted(self)
        if self.correction_ is None:
            return self.estimator_.predict_proba(self._schema.align(X, type(self).__name__))
        return probabilities(self.decision_function(X))

    def predict(self, X: Any) -> NDArray:
        """Return the more probable class. For other cut-offs use ``FixedThresholdClassifier``."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(np.intp)]

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = inner.sparse
        tags.input_tags.allow_nan = inner.allow_nan and (
            self.sampler is None or is_uniform(self.sampler)
        )
        return tags


def _at(values: NDArray | None, rows: NDArray) -> NDArray | None:
    return None if values is None else values[rows]
