"""What both estimators do with a fitted model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from rarebag._data import Outcomes
from rarebag._model import ClassifierSavingMixin, Model


class RiskClassifier(ClassifierSavingMixin, ClassifierMixin, BaseEstimator):
    """Each attribute is derived from the model when asked for, so none can go stale."""

    _model: Model
    _record: Any  # what the fit knows of each training row
    pos_label: Any

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    @property
    def _fitted(self) -> Model:
        try:
            return self._model
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            ) from None

    def _recorded(self, name: str) -> Any:
        if self._fitted and "_record" not in vars(self):
            raise AttributeError(
                f"{name} is not kept in a saved model: it would tell which training rows were "
                "events, and grow with the table. Read it before saving."
            )
        return self._record

    def _by_row(self, function: Callable, X: Any) -> Any:
        """Return ``function(model, block)`` for all the rows of X."""
        raise NotImplementedError

    def _score_labelled(self, X: Any, y: Any, weight: Any) -> tuple[NDArray, Outcomes]:
        """Return `Model.scores_and_offsets` for some rows, and their outcomes."""
        raise NotImplementedError

    @property
    def classes_(self) -> NDArray:
        """The labels, sorted."""
        return self._fitted.classes

    @property
    def event_(self) -> Any:
        """The label whose probability `predict_risk` gives."""
        return self._fitted.classes.tolist()[self._fitted.event]

    @property
    def threshold_(self) -> float | None:
        """The cut-off from `with_threshold`, if any."""
        return self._fitted.threshold

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return self._fitted.schema.n_features

    @property
    def feature_names_in_(self) -> NDArray:
        """The names of the columns seen in `fit`."""
        return self._fitted.schema.feature_names()

    def predict_risk(self, X: Any) -> NDArray:
        """Return the probability of the event, ``event_``.

        Parameters
        ----------
        X : table, dict or list of dicts
            Rows with the training columns.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._by_row(Model.risk, X)

    def predict_proba(self, X: Any) -> NDArray:
        """Return the probability of each class.

        Parameters
        ----------
        X : table, dict or list of dicts
            Rows with the training columns.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow ``classes_``, so the event need not be the last.
        """
        return self._by_row(Model.probabilities, X)

    def decision_function(self, X: Any) -> NDArray:
        """Return the log-odds of ``classes_[1]``, or with more classes a logit for each.

        Parameters
        ----------
        X : table, dict or list of dicts
            Rows with the training columns.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            On the scale of `predict_proba`: corrected, calibrated and with any offset.
        """
        return self._by_row(Model.log_odds, X)

    def predict(self, X: Any) -> NDArray:
        """Return the most probable class, or follow the cut-off from `with_threshold`.

        Parameters
        ----------
        X : table, dict or list of dicts
            Rows with the training columns.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from ``classes_``. Without a cut-off, a rare event is seldom among them.
        """
        return self._by_row(Model.predict, X)

    def with_threshold(self, threshold: Any) -> Self:
        """Return a copy whose `predict` gives the event where its risk is at least `threshold`.

        Parameters
        ----------
        threshold : float, Threshold or None
            A risk from 0 to 1, or the result of `choose_threshold`. None removes the cut-off.
            It lasts through saving, `with_prevalence` and `recalibrate`, until the next `fit`.

        Returns
        -------
        estimator
            A fitted copy. This estimator is unchanged.
        """
        value = getattr(threshold, "threshold", threshold)
        if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
            raise ValueError(f"threshold must be one risk from 0 to 1, got {threshold!r}.")
        return self._copy(replace(self._fitted, threshold=None if value is None else float(value)))

    def with_prevalence(self, rate: float | dict | None) -> Self:
        """Return a copy whose probabilities hold at another event rate.

        Parameters
        ----------
        rate : float, dict or None
            As for `prevalence`, which it replaces. None goes back to the rate of the data.

        Returns
        -------
        estimator
            A fitted copy, with the same ``event_``. This estimator is unchanged.
        """
        model = self._fitted.at_prevalence(rate, self.pos_label)
        is_plain = rate is not None and not isinstance(rate, Mapping) and self.pos_label is None
        if is_plain and model.event == 0 and model.link.rates_in_use[0] > 0.5:
            event, other = model.classes.tolist()
            raise ValueError(
                f"A plain rate is that of {other!r}, but this model's event is {event!r}, and "
                f"stays so. Say which you mean with a dict, such as {{{event!r}: {rate}}}, or fit "
                f"with pos_label={other!r}."
            )
        return self._copy(model, prevalence=rate)

    def recalibrate(
        self, X: Any, y: ArrayLike, method: str = "sigmoid", sample_weight: ArrayLike | None = None
    ) -> Self:
        """Return a copy that is calibrated afresh on new rows, and adopts their event rate.

        Parameters
        ----------
        X : table or list of dicts
            Rows that the model has not trained on, at the natural rate.
        y : array-like of shape (n_rows,)
            Their labels, with 10 events or more.
        method : {"sigmoid", "isotonic"}, default="sigmoid"
            Platt scaling, or an isotonic map. The latter fits any increasing shape, but needs
            hundreds of events and rules out exports, coefficients and contributions.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.

        Returns
        -------
        estimator
            A fitted copy, without any `prevalence`. This estimator is unchanged.
        """
        model = self._fitted.recalibrated(method, *self._score_labelled(X, y, sample_weight))
        return self._copy(model, prevalence=None)

    def _copy(self, model: Model, **params: Any) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(vars(self), _model=model, **params)
        return other
