"""The estimator that users call."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, get_tags

from rarebag._data import Outcomes, learn_schema, read_outcomes
from rarebag._ensemble.inspection import Inspection
from rarebag._ensemble.parameters import read_request, read_seed
from rarebag._ensemble.reading import check_validation, open_training_rows, read_validation
from rarebag._fit import fit_model
from rarebag._model import Model
from rarebag._runtime import MemoryStore, in_memory, is_dask, one_blas_thread


class BalancedBaggingCorrected(Inspection):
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
        The event rate in use, where it is not the rate in `y`. A float is the rate of
        `pos_label`, or else of 1 or True; other labels take a dict such as ``{"fraud": 0.001}``.
    pos_label : object, optional
        The event's label; by default the class that is rarest in use.
    time : str, int, "auto" or None, default="auto"
        The column that says when a row happened. Neighbours in time then share a fold, and the
        column is a feature only if the risk has a steady trend along it. "auto" looks for such a
        column, and else for bursts of events in the order of the rows. None does neither.
    offset : str or int, optional
        A column of the event's known log-odds, such as log exposure. It enters with a coefficient
        of 1, and is no feature.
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
        Why rows shared a fold.
    column_kinds_ : dict
        How each column was read.
    n_iter_ : ndarray of shape (n_members,)
        Each LightGBM member's rounds.
    oob_risk_ : ndarray of shape (n_rows,)
        With `oob_score`, each training row's held-out risk. It is not saved.
    oob_score_ : float
        The average precision of those risks.
    threshold_ : float or None
        The cut-off from `with_threshold`.
    estimators_ : list
        The members: Boosters, logistic regressions or clones of `estimator`.
    subsets_ : list of ndarray
        Each member's own row numbers; disjoint, and together every majority row. Not saved.
    estimators_samples_ : list of ndarray
        The row numbers that each member trained on. Not saved.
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
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The training rows, not resampled.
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
        request, rng = read_request(self), read_seed(self.random_state)
        check_validation(X_val, y_val, sample_weight_val)
        reads_table, time_only = request.learner.reads_table, None
        schema, store, outcomes = open_training_rows(
            reads_table, X, (y, sample_weight, groups), self.n_jobs, self.verbose
        )
        if not reads_table and isinstance(time := request.time_in(schema), int):
            seen, matrix = learn_schema(X, only=time)
            time_only = seen, MemoryStore(matrix, self.n_jobs)
        validation = partial(
            read_validation, reads_table, outcomes.classes, X_val, y_val, sample_weight_val
        )
        with one_blas_thread():
            # One assignment, so that a fit that fails leaves the old model whole.
            self._model, self._record = fit_model(
                request, schema, store, outcomes, validation, rng, time_only
            )
        return self

    def recalibrate(
        self, X: Any, y: ArrayLike, method: str = "sigmoid", sample_weight: ArrayLike | None = None
    ) -> Self:
        other = super().recalibrate(X, y, method, sample_weight)
        if "_record" in vars(other):
            other._record = replace(other._record, held_out=None)
        return other

    recalibrate.__doc__ = Inspection.recalibrate.__doc__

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
        """Set parameters, those in `estimator_params` or of an instance included; return self."""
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
