"""The estimator that users call."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, get_tags

from rarebag._data import Outcomes, read_outcomes
from rarebag._display import Table
from rarebag._ensemble.parameters import read_parameters, read_seed
from rarebag._ensemble.reading import check_validation, open_table, read_validation
from rarebag._estimator import RiskClassifier
from rarebag._fit import fit_model
from rarebag._insight import DriftReport, Summary, drift_report, reasons, summarise
from rarebag._model import Model, exporting
from rarebag._model.explaining import coefficients, contributions, describe_column, terms_by_pool
from rarebag._runtime import in_memory, is_dask, one_blas_thread


class BalancedBaggingCorrected(RiskClassifier):
    """An ensemble for rare events that returns calibrated probabilities.

    The larger class is split into disjoint subsets, and each member learns from the events and
    one subset. The members' log-odds are brought to the natural rate, averaged and calibrated.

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
        Whether to fit Platt scaling on held-out rows. "auto" does from 5 events up, unless a
        logistic model is calibrated as it is; with fewer events it sets only the mean risk. None
        leaves the prior correction alone.
    early_stopping : bool or "auto", default="auto"
        Whether LightGBM members stop when held-out rows no longer gain; "auto" does from 5
        events up.
    prevalence : float or dict, optional
        The event rate in use, where it is not the rate in `y`. A float is the rate of
        `pos_label`, or else of 1 or True; other labels take a dict such as ``{"fraud": 0.001}``.
    pos_label : object, optional
        The event's label; by default the class that is rarest in use.
    time : str, int, "auto" or None, default="auto"
        The column that says when a row happened. Folds are then consecutive periods. Members see
        its hour and weekday but not its value, and one additive term follows the level of risk
        over time. "auto" takes a column of dates, never one of plain numbers. None says that rows
        are independent, and makes dates ordinary features.
    offset : str or int, optional
        A column of log-odds, such as log exposure, that is added to the event's with a coefficient
        of 1. It is no feature.
    monotonic_cst : dict or array-like, optional
        By column name or position, 1 where the event's risk may only rise with it, and -1 where
        it may only fall.
    estimator_params : dict, optional
        Settings laid over those of "lightgbm", under any of LightGBM's names, or ``C`` for
        "logistic". A search reaches one as ``estimator_params__num_leaves``.
    derive_features : bool, default=False
        Whether LightGBM members also see pairs of columns, projections and parts of dates. It is
        slower and on some tables more accurate. The exported Booster then needs `encode`.
    oob_score : bool, default=False
        Whether to give each training row a risk from members that never saw it.
    n_jobs : int or None, default=-1
        The cores to use. It never changes the model.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the subsets, the folds and the members.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    event_ : object
        The label whose probability `predict_risk` gives.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. Of two, log-odds, coefficients and exports refer to ``classes_[1]``.
    time_ : str, int or None
        The column that was taken for the time.
    kept_together_ : list of str
        Why rows shared a fold: any of "groups", "time", "repeated rows" and "counts".
    column_kinds_ : dict
        How each column was read, and whether it is a feature, in words.
    n_iter_ : ndarray of shape (n_members,)
        Each LightGBM member's rounds.
    oob_risk_ : ndarray of shape (n_rows,)
        With `oob_score`, each training row's out-of-fold risk, without the term for the time. It
        is not saved.
    oob_score_ : float
        The average precision of those risks.
    threshold_ : float or None
        The cut-off from `with_threshold`.
    estimators_ : list
        The members: Boosters, logistic regressions or clones of `estimator`. They read encoded
        columns, and their label 1 is ``classes_[1]``.
    subsets_ : list of ndarray
        Each member's own row numbers; disjoint, and together every majority row. Not saved.
    estimators_samples_ : list of ndarray
        The row numbers that each member trained on. On a large table, these hold only a sample of
        its subset; the other rows set the level of risk. Not saved.
    offsets_ : ndarray of shape (n_members,)
        The prior correction for all events with each subset. Where members share hard negatives,
        sample weights do its work instead.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the trees' gain, or of the standardised coefficients.
    coef_, intercept_ : ndarray
        With logistic members, the model that predicts, in the units of `X`.
    coef_names_ : ndarray of str
        The terms of ``coef_``.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray
        Their names, where `X` had any.

    Notes
    -----
    With more than two classes, ``estimators_``, ``n_iter_``, ``subsets_``,
    ``estimators_samples_`` and ``offsets_`` have an entry for each class.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(5000, weights=[0.98], random_state=0)
    >>> BalancedBaggingCorrected(random_state=0).fit(X, y).predict_risk(X).shape
    (5000,)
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
        pos_label: Any = None,
        time: str | int | None = "auto",
        offset: str | int | None = None,
        monotonic_cst: Any = None,
        estimator_params: dict | None = None,
        derive_features: bool = False,
        oob_score: bool = False,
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
        self.pos_label = pos_label
        self.time = time
        self.offset = offset
        self.monotonic_cst = monotonic_cst
        self.estimator_params = estimator_params
        self.derive_features = derive_features
        self.oob_score = oob_score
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
        X : table of shape (n_rows, n_features)
            The training rows, not resampled: an array, a sparse matrix, or a pandas, polars, Arrow
            or Dask table. It may hold text, dates and missing values.
        y : array-like of shape (n_rows,)
            Two classes or more, with any labels.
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
        learner, settings = read_parameters(self)
        rng, as_floats = read_seed(self.random_state), learner.reading.as_floats
        check_validation(X_val, y_val, sample_weight_val)
        table = open_table(
            X,
            (y, sample_weight, groups),
            settings,
            as_floats=as_floats,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        validation = partial(
            read_validation,
            X=X_val,
            y=y_val,
            weight=sample_weight_val,
            classes=table.outcomes.classes,
            as_floats=as_floats,
        )
        with one_blas_thread():
            # One assignment, so that a fit that fails leaves the old model whole.
            self._model, self._record = fit_model(learner, settings, table, validation, rng)
        return self

    def recalibrate(
        self, X: Any, y: ArrayLike, method: str = "sigmoid", sample_weight: ArrayLike | None = None
    ) -> Self:
        other = super().recalibrate(X, y, method, sample_weight)
        if "_record" in vars(other):
            other._record = replace(other._record, held_out=None)
        return other

    recalibrate.__doc__ = RiskClassifier.recalibrate.__doc__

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
        return self._by_row(Model.member_scores, X)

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
        self._fitted.link.linear_form("Contributions")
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
        Table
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

        With more classes it predicts each one's. The correction, the calibration, the term for the
        time and any `prevalence` are folded into it.

        Returns
        -------
        lightgbm.Booster
            It takes the output of `encode`. If the fit added no columns, it also takes pandas
            tables of numeric and category columns in their training order.
        """
        return exporting.to_lightgbm(self._fitted)

    def to_logistic(self) -> Any:
        """Return one plain ``LogisticRegression`` with the same classes and probabilities.

        Returns
        -------
        sklearn.linear_model.LogisticRegression
            It takes the output of `encode`, which is the table itself where that held only numbers,
            none missing or clipped. Its attribute ``terms_`` says how each input column is made.
        """
        return exporting.to_logistic(self._fitted)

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
        return self._by_row(exporting.encode, X)

    @property
    def estimators_(self) -> list:
        """The members, which model ``classes_[1]`` as label 1."""
        return self._by_class(self._fitted.pools, lambda pool: pool.estimators)

    @property
    def subsets_(self) -> list[NDArray]:
        """Each member's own row numbers; disjoint, and together every majority row."""
        return self._by_class(self._recorded("subsets_").memberships, lambda own: own.subsets())

    @property
    def estimators_samples_(self) -> list[NDArray]:
        """The rows that each member trained on: on a large table, only a sample of its subset."""
        memberships = self._recorded("estimators_samples_").memberships
        return self._by_class(memberships, lambda own: own.training_rows())

    @property
    def offsets_(self) -> NDArray:
        """By how much the events and each subset overstate the log-odds of ``classes_[1]``."""
        return self._by_class(self._fitted.subset_offsets, np.array)

    @property
    def n_iter_(self) -> NDArray:
        """The boosting rounds of each LightGBM member."""
        return self._by_class(self._fitted.pools, lambda pool: np.array(pool.rounds))

    @property
    def time_(self) -> str | int | None:
        """The name or else the position of the column that was taken for the time, if any."""
        j = self._fitted.roles.time
        return None if j is None else self._fitted.schema.label(j)

    @property
    def kept_together_(self) -> list[str]:
        """Why rows shared a fold: "groups", "repeated rows", "time" or "counts"."""
        return list(self._fitted.together)

    @property
    def column_kinds_(self) -> dict[str | int, str]:
        """How each column was read, and whether it is a feature."""
        model = self._fitted
        if not model.reads_table:
            raise AttributeError("These members read the columns in their own way.")
        return {
            model.schema.label(j): describe_column(model, j) for j in range(self.n_features_in_)
        }

    @property
    def oob_score_(self) -> float:
        """The average precision of `oob_risk_`."""
        if (score := self._fitted.held_out_score) is None:
            raise AttributeError("oob_score_ and oob_risk_ need a fit with oob_score=True.")
        return score

    @property
    def oob_risk_(self) -> NDArray:
        """Each training row's risk from members that never saw it, its group or its time."""
        _ = self.oob_score_
        if (held_out := self._recorded("oob_risk_").held_out) is None:
            raise AttributeError("oob_risk_ is not on the scale of a recalibrated model.")
        link = self._fitted.link
        return link.risk(held_out + link.shift, self._fitted.event)

    @property
    def feature_importances_(self) -> NDArray:
        """Each feature's share of the trees' gain, or of the standardised coefficients."""
        return self._fitted.importances()

    @property
    def coef_(self) -> NDArray:
        """The coefficients of `coef_names_` in the user's units, with a row for each logit."""
        coef = coefficients(self._fitted, "coef_")[1]
        # scikit-learn's selectors take any coef_ to have an entry for each column, and turn to
        # feature_importances_ only where there is none. No tag tells them otherwise.
        asker = sys._getframe(1).f_globals.get("__name__", "")
        if asker.startswith("sklearn.feature_selection") and coef.shape[1] != self.n_features_in_:
            raise AttributeError("coef_ has more terms than columns: use feature_importances_.")
        return coef

    @property
    def intercept_(self) -> NDArray:
        """The intercept of each logit."""
        return coefficients(self._fitted, "intercept_")[2]

    @property
    def coef_names_(self) -> NDArray:
        """What `coef_` weighs: numeric columns, flags for missing values, then categories."""
        return np.array(terms_by_pool(self._fitted)[0][0], dtype=object)

    def _by_class(self, by_pool: list, describe: Callable) -> Any:
        return self._fitted.link.by_class(list(map(describe, by_pool)))

    def _by_row(self, function: Callable, X: Any) -> Any:
        if is_dask(X):
            from rarebag._runtime.dask import map_partitions

            return map_partitions(self._fitted, function, X)
        return self._fitted.by_block(function, X, self.n_jobs)

    def _score_labelled(self, X: Any, y: Any, weight: Any) -> tuple[NDArray, Outcomes]:
        model = self._fitted
        if is_dask(X):
            from rarebag._runtime.dask import score_labelled

            score = partial(model.by_block, Model.scores_and_offsets, n_jobs=1)
            scored, vectors = score_labelled(score, X, (y, weight))
        else:
            scored, vectors = (
                self._by_row(Model.scores_and_offsets, X),
                [*map(in_memory, (y, weight))],
            )
        return scored, read_outcomes(len(scored), *vectors, classes=model.classes)  # type: ignore[misc]

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those in `estimator_params` or of an instance included.

        Parameters
        ----------
        **params : dict
            Parameters by name, such as ``estimator_params__num_leaves=8``.

        Returns
        -------
        self
        """
        estimator = params.get("estimator", self.estimator)
        nested = [name for name in params if name.startswith("estimator__")]
        if nested and isinstance(estimator, str):
            raise ValueError(
                f"{nested[0]} cannot be set on estimator={estimator!r}. Pass an instance, or use "
                f"estimator_params__{nested[0].partition('__')[2]}."
            )
        single = [name for name in params if name.startswith("estimator_params__")]
        if single:
            overlay: Mapping = params.get("estimator_params", self.estimator_params) or {}
            changes = {name.partition("__")[2]: params.pop(name) for name in single}
            params["estimator_params"] = {**overlay, **changes}
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        if hasattr(self.estimator, "__sklearn_tags__") and not isinstance(self.estimator, type):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags
