"""The ensemble's fitted attributes, explanations and exports."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from rarebag._learners.pool import add_to_baseline
from rarebag._model import Model
from rarebag._plan import Membership
from rarebag._runtime import is_dask


class InspectionMixin:
    """Views of the fitted model. Each is derived from it when asked for, so none can go stale."""

    _model: Model
    _membership: Membership
    n_jobs: int | None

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

    @property
    def _fitted_rows(self) -> Membership:
        check_is_fitted(self)
        return self._membership

    def _by_row(self, function: Callable, X: Any) -> Any:
        if is_dask(X):
            from rarebag._runtime.dask import map_partitions

            return map_partitions(self._fitted, function, X)
        return self._fitted.by_block(function, X, self.n_jobs)

    @property
    def classes_(self) -> NDArray:
        """The two labels, sorted."""
        return self._fitted.classes

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return self._fitted.schema.n_features

    @property
    def feature_names_in_(self) -> NDArray:
        """The names of the columns seen in `fit`."""
        return self._fitted.schema.feature_names()

    @property
    def estimators_(self) -> list:
        """The members, which model ``classes_[1]`` as label 1."""
        return self._fitted.pool.estimators

    @property
    def subsets_(self) -> list[NDArray]:
        """Each member's own row numbers; disjoint, and together every majority row."""
        return self._fitted_rows.subsets()

    @property
    def estimators_samples_(self) -> list[NDArray]:
        """The row numbers that each member trained on."""
        return self._fitted_rows.training_rows()

    @property
    def offsets_(self) -> NDArray:
        """By how much the events and each subset overstate the log-odds of ``classes_[1]``."""
        return self._fitted_rows.subset_offsets

    @property
    def feature_importances_(self) -> NDArray:
        """Each feature's share of the trees' gain, or of the standardised coefficients."""
        importances = self._fitted.pool.importances()
        return importances / (importances.sum() or 1)

    @property
    def coef_(self) -> NDArray:
        """The coefficients of `coef_names_` in the user's units, with shape (1, n_terms)."""
        return self._coefficients()[1][None] * self._fitted.calibration.line("coef_").slope

    @property
    def intercept_(self) -> NDArray:
        """The intercept, with shape (1,)."""
        intercept = np.array([self._coefficients()[2]])
        return self._fitted.calibration.line("intercept_")(intercept)

    @property
    def coef_names_(self) -> NDArray:
        """What `coef_` weighs: numeric columns, flags for missing values, then categories."""
        return np.array(self._coefficients()[0], dtype=object)

    def _coefficients(self) -> tuple[list[str], NDArray, float]:
        return self._fitted.pool.coefficients(self._fitted.schema)

    def predict_contributions(self, X: Any) -> Any:
        """Return each feature's part of the log-odds.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The rows to explain.

        Returns
        -------
        ndarray of shape (n_rows, n_features + 1)
            The last column is the baseline, and each row sums to `decision_function`. It is
            sparse if `X` is.
        """
        model = self._fitted
        line = model.calibration.line("Contributions")

        def calibrated(model: Model, block: Any) -> Any:
            parts = line.slope * model.pool.contributions(block)
            return add_to_baseline(parts, line.intercept)

        return self._by_row(calibrated, X)

    def to_lightgbm(self) -> Any:
        """Return one plain ``lightgbm.Booster`` that predicts the probability of ``classes_[1]``.

        The correction, the calibration and any `prevalence` are folded into its leaves. It takes
        the output of `encode`, and pandas tables of numeric and category columns in their
        training order.
        """
        model = self._fitted
        return model.pool.to_lightgbm(model.schema, model.calibration.line("An export"))

    def to_logistic(self) -> Any:
        """Return one plain ``LogisticRegression`` with the same classes and probabilities.

        It takes the output of `encode`, which is the table itself where that held only numbers
        and none were missing. Its attribute ``terms_`` says how each input column is made.
        """
        model = self._fitted
        line = model.calibration.line("An export")
        return model.pool.to_logistic(model.schema, line, model.classes)

    def encode(self, X: Any) -> Any:
        """Return the float64 matrix that the model from `to_lightgbm` or `to_logistic` takes.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            Any table that `predict_proba` accepts.

        Returns
        -------
        ndarray or sparse matrix of shape (n_rows, n_inputs)
            Dates become seconds. Categories become codes for LightGBM, and columns of a sparse
            matrix for a logistic model, which also has missing numbers filled and flagged.
        """
        return self._by_row(lambda model, block: model.pool.encode(model.schema, block), X)
