"""The methods that `compare` runs."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from rarebag._data import learn_schema
from rarebag._ensemble import BalancedBaggingCorrected
from rarebag._evaluation.comparison.rivals import FullDataLightGBM
from rarebag._features import History
from rarebag._learners.generic.cloning import final_step
from rarebag._resampling import ResampledClassifier
from rarebag._resampling.samplers import is_uniform, steps_of

FULL_DATA, UNCORRECTED = "full data", "one draw"


def build_methods(
    backend: str, *, samplers: Any, estimators: Any, n_jobs: int | None, time: Any
) -> dict:
    """Return the unfitted estimators by name, the standard ones first."""
    if not isinstance(backend, str) or backend not in ("lightgbm", "logistic"):
        raise ValueError(
            f"estimator must be 'lightgbm' or 'logistic', got {backend!r}. "
            "Add a classifier of your own with estimators=[...]."
        )

    def learner(sampler: Any = None) -> Any:
        if backend == "logistic":
            return BalancedBaggingCorrected(backend, 1, calibration=None, time=None, n_jobs=n_jobs)
        # A holdout with copies of training rows in it would never stop the trees.
        can_stop = sampler is None or _only_drops_rows(sampler)
        return FullDataLightGBM(patience=50 if can_stop else None, n_jobs=n_jobs)

    ensemble = partial(
        BalancedBaggingCorrected, backend, n_jobs=n_jobs, time="auto" if time is None else time
    )
    methods = {
        FULL_DATA: learner(),
        UNCORRECTED: ResampledClassifier(learner(), correction=None),
        "one draw, corrected": ResampledClassifier(learner(), correction="prior"),
        "ensemble": ensemble(),
    }
    if backend == "lightgbm":
        methods["ensemble, derived features"] = ensemble(derive_features=True)
    for name, sampler in _named(samplers, methods):
        model = ResampledClassifier(learner(sampler), sampler)
        takes_text = is_uniform(sampler) or type(sampler).__name__ in ("SMOTEN", "SMOTENC")
        methods[name] = model if takes_text else make_pipeline(_AsNumbers(), model)
    for name, estimator in _named(estimators, methods):
        if not hasattr(estimator, "predict_proba"):
            raise ValueError(
                f"The estimator {name!r} has no predict_proba. Wrap a classifier that lacks it in "
                "ResampledClassifier or CalibratedClassifierCV, and pass samplers as samplers=."
            )
        if _is_fitted(estimator) and not is_frozen(estimator):
            raise ValueError(
                f"The estimator {name!r} is fitted already, and compare would fit it again on each "
                "fold. To score it as it is, on rows that it has not seen, pass "
                "sklearn.frozen.FrozenEstimator(model). To refit it, pass clone(model)."
            )
        methods[name] = estimator
    return methods


def is_frozen(estimator: Any) -> bool:
    """Tell whether no part of an estimator would change in a fit."""
    if isinstance(estimator, Pipeline):
        return all(is_frozen(step) for _, step in estimator.steps)
    return isinstance(estimator, FrozenEstimator)


def leading_history(estimator: Any) -> History | None:
    """Return the `History` that a pipeline starts with, if there is one."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[0]
    return estimator if isinstance(estimator, History) else None


def _is_fitted(estimator: Any) -> bool:
    # Any library's classifier has classes once it is fitted; not all support check_is_fitted.
    classes = getattr(final_step(estimator)[0], "classes_", None)
    return classes is not None and len(classes) > 0


def majority_share(model: Any, is_majority: NDArray[np.bool_]) -> float:
    """Return the share of the majority rows that reached the learner, or NaN if it does not say."""
    while isinstance(model, Pipeline) and not any(hasattr(s, "fit_resample") for s in model):
        model = model[-1]
    if isinstance(model, FullDataLightGBM):
        return 1.0
    if isinstance(model, BalancedBaggingCorrected):
        rows = np.concatenate(model.estimators_samples_)
    elif isinstance(model, ResampledClassifier) and model.sample_indices_.max() >= 0:
        rows = model.sample_indices_[model.sample_indices_ >= 0]
    else:
        return np.nan
    used = np.zeros(len(is_majority), dtype=bool)
    used[rows] = True
    return used[is_majority].mean() if used[is_majority].any() else np.nan


def _named(given: Any, taken: Mapping) -> Iterator[tuple[str, Any]]:
    """Yield the items of a dict, a list or a lone estimator, under names that are not `taken`."""
    if isinstance(given, Mapping):
        for name, item in given.items():
            if str(name) in taken:
                raise ValueError(f"The method name {name!r} is taken. Choose another.")
            yield str(name), item
    elif given is not None:
        for item in given if isinstance(given, list | tuple) else [given]:
            name, number = type(item).__name__, 1
            while name in taken:
                number += 1
                name = f"{type(item).__name__} {number}"
            yield name, item


def _only_drops_rows(sampler: Any) -> bool:
    from imblearn.under_sampling.base import BaseCleaningSampler, BaseUnderSampler

    return all(isinstance(s, BaseCleaningSampler | BaseUnderSampler) for s in steps_of(sampler))


class _AsNumbers(TransformerMixin, BaseEstimator):
    """Encode text and fill missing values for samplers that measure distances."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.schema_, matrix = learn_schema(X)
        one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=32, sparse_output=False)
        self.encoder_ = make_column_transformer(
            (one_hot, list(self.schema_.categories)),
            remainder=SimpleImputer(keep_empty_features=True),
        ).fit(matrix[:])
        return self

    def transform(self, X: Any) -> Any:
        return self.encoder_.transform(self.schema_.read(X)[:])
