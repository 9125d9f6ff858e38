"""Any classifier behind any sampler, with its probabilities repaired."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, check_random_state, get_tags

from rarebag._data import Outcomes, Schema, read_outcomes
from rarebag._estimator import RiskClassifier
from rarebag._learners.generic import ClassifierPool, refuse_class_weights, refuse_frozen, seeded
from rarebag._model import CALIBRATORS, LogitLink, Model
from rarebag._prior import Sigmoid
from rarebag._resampling.fitting import Draws
from rarebag._resampling.samplers import is_uniform, steps_of


class ResampledClassifier(MetaEstimatorMixin, RiskClassifier):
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
        a quarter of the rows, held out before resampling. "auto" is "sigmoid", except for a
        uniform random sampler and a classifier with ``predict_proba``: there it is "prior" unless
        cross-validation shows that to be wrong. None leaves the scores as they are.
    prevalence : float or dict, optional
        The event rate in use, where it is not the rate in `y`. A float is the rate of
        `pos_label`, or else of 1 or True; other labels take a dict such as ``{"fraud": 0.001}``.
    pos_label : object, optional
        The event's label; by default the class that is rarer in use.
    random_state : int, RandomState or None, default=None
        Seeds the holdout, and the sampler and the estimator where they have no seed of their own.

    Attributes
    ----------
    event_ : object
        The label whose probability `predict_risk` gives.
    threshold_ : float or None
        The cut-off from `with_threshold`.
    estimator_, sampler_ : object
        The fitted clones. ``estimator_`` gives uncorrected scores.
    correction_ : {"prior", "sigmoid", "isotonic"} or None
        The correction that was used.
    offset_ : float or None
        With "prior", what the sampling added to the log-odds of ``classes_[1]``.
    sample_indices_ : ndarray
        For each row that the estimator saw, its number in `X`, or -1 if the sampler made it.
        It is not saved.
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
    >>> X, y = make_classification(5000, 8, weights=[0.98], random_state=0)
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
        pos_label: Any = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.sampler = sampler
        self.correction = correction
        self.prevalence = prevalence
        self.pos_label = pos_label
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
        outcomes = read_outcomes(X.shape[0], y, sample_weight, groups)
        outcomes.require_every_class()
        if len(classes := outcomes.classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes)} classes: use "
                "BalancedBaggingCorrected, or wrap this model in OneVsRestClassifier."
            )
        event = outcomes.event(self.pos_label, self.prevalence)

        draws = Draws(self.estimator, sampler, X, outcomes, rng)
        if correction in CALIBRATORS:
            draw, curve = draws.with_holdout(correction)
        elif correction == "prior" and self.correction == "auto":
            draw, curve, correction = draws.with_checked_prior()
        else:
            draw = draws.fit()
            curve = Sigmoid(1.0, -draw.offset if correction else 0.0)

        # Nothing is stored before this point, so a failed refit leaves the old model whole.
        pool = ClassifierPool(np.zeros(1), [draw.estimator], [draw.resolution])
        model = Model(schema, classes, event, [pool], LogitLink(curve, outcomes.rates[1]))
        self._model = model.at_prevalence(self.prevalence, self.pos_label)
        self._record = draw.rows, draw.sampler
        self._sampler = clone(draw.sampler)
        self.correction_, self.offset_ = correction, draw.offset if correction == "prior" else None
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
        refuse_frozen(self.estimator)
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
    def estimator_(self) -> Any:
        """The fitted clone, which gives uncorrected scores."""
        return self._fitted.pools[0].estimators[0]

    @property
    def sampler_(self) -> Any:
        """The fitted clone of the sampler. A saved model keeps only its parameters."""
        return self._record[1] if self._fitted and "_record" in vars(self) else self._sampler

    @property
    def sample_indices_(self) -> NDArray:
        """For each row that the estimator saw, its number in `X`, or -1 if the sampler made it."""
        return self._recorded("sample_indices_")[0]

    def predict_proba(self, X: Any) -> NDArray:
        """Return the corrected probability of each class.

        Parameters
        ----------
        X : table
            Rows with the training columns.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The columns follow ``classes_``, so the event need not be the last.
        """
        if self._fitted and self.correction_ is None:
            return self._by_row(lambda model, rows: self.estimator_.predict_proba(rows), X)
        return super().predict_proba(X)

    def _copy(self, model: Model, **params: Any) -> Self:
        other = super()._copy(model, **params)
        if model.link.curve is not self._model.link.curve:  # type: ignore[attr-defined]
            is_sigmoid = isinstance(model.link.curve, Sigmoid)  # type: ignore[attr-defined]
            other.correction_, other.offset_ = "sigmoid" if is_sigmoid else "isotonic", None
        elif params.get("prevalence") is not None and self.correction_ is None:
            raise ValueError("with_prevalence needs corrected scores, but correction is None.")
        return other

    def _by_row(self, function: Callable, X: Any) -> Any:
        return function(self._fitted, self._fitted.schema.align(X, type(self).__name__))

    def _score_labelled(self, X: Any, y: Any, weight: Any) -> tuple[NDArray, Outcomes]:
        scored = self._by_row(Model.scores_and_offsets, X)
        return scored, read_outcomes(len(scored), y, weight, classes=self.classes_)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = inner.sparse
        tags.input_tags.allow_nan = inner.allow_nan and (
            self.sampler is None or is_uniform(self.sampler)
        )
        return tags
