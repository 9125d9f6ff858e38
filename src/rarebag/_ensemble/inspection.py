"""The ensemble's explanations, checks and exports."""

import warnings
from collections.abc import Callable
from typing import Any

from rarebag._display import Table
from rarebag._ensemble.attributes import FittedAttributes
from rarebag._insight import DriftReport, Summary, drift_report, reasons, summarise
from rarebag._model.explaining import coefficients, contributions
from rarebag._prior import Sigmoid
from rarebag._runtime import is_dask


class Inspection(FittedAttributes):
    """What a fitted ensemble can tell, beside its predictions."""

    n_jobs: int | None

    def _by_row(self, function: Callable, X: Any) -> Any:
        if is_dask(X):
            from rarebag._runtime.dask import map_partitions

            return map_partitions(self._fitted, function, X)
        return self._fitted.by_block(function, X, self.n_jobs)

    def predict_members(self, X: Any) -> Any:
        """Return each member's log-odds at the training rate, before calibration and any offset.

        Parameters
        ----------
        X : table, dict or list of dicts
            Rows with the training columns.

        Returns
        -------
        ndarray of shape (n_rows, n_members) or (n_rows, n_members, n_classes)
        """
        return self._by_row(lambda model, block: model.pool.member_scores(block).T, X)

    def predict_contributions(self, X: Any) -> Any:
        """Return each feature's part of the log-odds.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows to explain.

        Returns
        -------
        ndarray of shape (n_rows, n_features + 1) or (n_rows, n_classes, n_features + 1)
            The baseline comes last, and the parts sum to `decision_function`. If `X` is sparse so
            is the result, with the classes side by side.
        """
        self._fitted.calibration.linear_form("Contributions")
        return self._by_row(contributions, X)

    def explain(self, X: Any, top: int = 3) -> Table:
        """Return each row's largest pushes towards the event, against a typical row.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows to explain, in memory.
        top : int, default=3
            The most reasons for a row. It gets fewer if fewer columns raise its risk.

        Returns
        -------
        list of dict
            ``row`` (its position), ``column``, ``value`` as it was given, and ``contribution`` to
            the event's log-odds; by row, and then the largest first.
        """
        return reasons(self._fitted, X, top, self.n_jobs)

    def drift_report(self, X: Any) -> DriftReport:
        """Compare new rows with the training population. It needs no labels.

        Parameters
        ----------
        X : table or list of dicts
            Recent rows.

        Returns
        -------
        DriftReport
        """
        return drift_report(self._fitted, X, self.n_jobs)

    def summary(self, level: float = 0.95) -> Summary:
        """Describe a logistic model: the event's coefficients, their errors and odds ratios.

        Parameters
        ----------
        level : float, default=0.95
            The intervals' coverage.

        Returns
        -------
        Summary
        """
        return summarise(self._fitted, level)

    def to_lightgbm(self) -> Any:
        """Return one plain ``lightgbm.Booster`` that predicts the probability of ``classes_[1]``.

        With more classes it predicts each one's. The correction, the calibration and any
        `prevalence` are folded into its leaves. It takes the output of `encode`, and, without
        `derive_features`, pandas tables of numeric and category columns in their training order.
        """
        model = self._fitted
        matrix, intercepts = model.calibration.linear_form("An export")
        lines = map(Sigmoid, matrix.diagonal(), intercepts)
        booster = model.pools[0].to_lightgbm(model.features, model.pools, list(lines))
        if (offset := model.offset) is not None:
            how = f"expit(raw {'+-'[offset.sign < 0]} offset)"
            if not model.is_binary:
                how = f"softmax(raw), after adding the offset to column {model.event} of raw"
            warnings.warn(
                f"A Booster cannot hold the offset {offset.label!r}. Add it yourself: with raw = "
                f"booster.predict(X, raw_score=True), the probability is {how}.",
                UserWarning,
                stacklevel=2,
            )
        return booster

    def to_logistic(self) -> Any:
        """Return one plain ``LogisticRegression`` with the same classes and probabilities.

        It takes the output of `encode`, which is the table itself where that held only numbers,
        none missing or clipped. Its attribute ``terms_`` says how each input column is made.
        """
        model = self._fitted
        return model.pools[0].to_logistic(
            model.features, model.pools, model.classes, lambda: coefficients(model, "An export")[1:]
        )

    def encode(self, X: Any) -> Any:
        """Return the float64 matrix that the model from `to_lightgbm` or `to_logistic` takes.

        Parameters
        ----------
        X : table, dict or list of dicts
            Any rows that `predict_proba` accepts.

        Returns
        -------
        ndarray or sparse matrix of shape (n_rows, n_inputs)
            Dates become seconds. Categories become codes for LightGBM, and columns of a sparse
            matrix for a logistic model, which also has missing numbers filled and flagged.
        """
        return self._by_row(
            lambda model, block: model.pools[0].encode(model.features, model.pools, block), X
        )
