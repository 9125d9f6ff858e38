"""Seed and fit estimators that the user brings."""

from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from rarebag._data import Target, deal_folds, most_folds

_THREAD_COUNTS = ("n_jobs", "nthread", "num_threads", "thread_count")


def seeded(estimator: Any, rng: np.random.RandomState, replace: bool = False) -> Any:
    """Return a clone whose unset seeds, or with `replace` all seeds, are drawn from `rng`."""
    estimator = _cloned(estimator)
    seeds = {
        name: rng.randint(2**31 - 1)
        for name, value in sorted(estimator.get_params().items())
        if name.rpartition("__")[2] == "random_state" and (replace or value is None)
    }
    return estimator.set_params(**seeds) if seeds else estimator


def _cloned(estimator: Any) -> Any:
    # CatBoost copies its list of categorical columns, which `clone` takes for a changed parameter.
    try:
        return clone(estimator)
    except RuntimeError:
        return deepcopy(estimator)


def with_threads(estimator: Any, count: int) -> Any:
    """Set the thread count of an estimator and its parts, where they would start threads."""
    counts = {
        name: count
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] in _THREAD_COUNTS
        # scikit-learn takes None for one thread, and the boosters for all.
        and (value is not None or not _owner(estimator, name).startswith("sklearn"))
    }
    if type(estimator).__module__.startswith("catboost"):  # it lists only what was set
        counts["thread_count"] = count
    return estimator.set_params(**counts) if counts else estimator


def _owner(estimator: Any, parameter: str) -> str:
    path = parameter.rpartition("__")[0]
    return type(estimator.get_params()[path] if path else estimator).__module__


def refuse_frozen(estimator: Any) -> None:
    """Raise for a classifier that would ignore the rows that it is given."""
    final = final_step(estimator)[0]
    if isinstance(final, FrozenEstimator):
        raise ValueError(
            "A FrozenEstimator is never fitted, so no resampling reaches it and there is nothing "
            "to correct. Pass the classifier itself, or repair its scores with correct_prior."
        )


def final_step(estimator: Any) -> tuple[Any, str]:
    """Return the classifier at the end of any pipelines, and the prefix of its parameters."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return estimator, prefix


def fit_with(estimator: Any, X: Any, y: Any, weight: NDArray | None, groups: NDArray | None) -> Any:
    """Fit, handing weights and groups to the final step. Groups go only where they are taken."""
    final, prefix = final_step(estimator)
    extras = {}
    if weight is not None:
        extras[f"{prefix}sample_weight"] = weight
    if groups is not None and _takes_groups(final):
        extras[f"{prefix}groups"] = groups
    elif groups is not None and _splits_at_random(final):
        asked, final.cv = final.cv, _grouped_splits(final.cv, y, groups)
        try:
            return fit_with(estimator, X, y, weight, None)
        finally:
            final.cv = asked  # the splits list training rows, and must not be saved
    try:
        # Naming a step works only with routing off; None leaves the setting alone.
        with config_context(enable_metadata_routing=False if prefix and extras else None):
            return estimator.fit(X, y, **extras)
    except TypeError as error:
        if "unexpected keyword argument 'sample_weight'" not in str(error):
            raise
        raise ValueError(
            f"{type(final).__name__} takes no sample_weight. Use a classifier that does, or fit "
            "without weights."
        ) from error


def _takes_groups(estimator: Any) -> bool:
    splitter = getattr(estimator, "cv", None)  # a search hands its groups to its splitter
    return has_fit_parameter(estimator, "groups") or "Group" in type(splitter).__name__


def _splits_at_random(estimator: Any) -> bool:
    cv = getattr(estimator, "cv", False)
    return cv is None or (isinstance(cv, Integral) and not isinstance(cv, bool))


def _grouped_splits(n_folds: int | None, y: NDArray, groups: NDArray) -> list[tuple]:
    """Return folds for a search that keep the groups whole."""
    target = Target(np.asarray(y) == np.asarray(y)[0], None, groups)
    if (n_folds := min(n_folds or 5, most_folds(target))) < 2:
        raise ValueError("groups leave the search no folds: each class needs at least 2 groups.")
    fold = deal_folds(target, n_folds, np.random.default_rng(0))
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]
