"""Seed and fit estimators that the user brings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter


def seeded(estimator: Any, rng: np.random.RandomState, replace: bool = False) -> Any:
    """Return a clone whose unset seeds, or with `replace` all seeds, are drawn from `rng`."""
    estimator = clone(estimator)
    seeds = {
        name: rng.randint(2**31 - 1)
        for name, value in sorted(estimator.get_params().items())
        if name.rpartition("__")[2] == "random_state" and (replace or value is None)
    }
    return estimator.set_params(**seeds) if seeds else estimator


def fit_with(estimator: Any, X: Any, y: Any, weight: NDArray | None, groups: NDArray | None) -> Any:
    """Fit, handing weights and groups to the final step. Groups go only where they are taken."""
    final, prefix = estimator, ""
    while isinstance(final, Pipeline):
        name, final = final.steps[-1]
        prefix += f"{name}__"
    extras = {}
    if weight is not None:
        extras[f"{prefix}sample_weight"] = weight
    if groups is not None and _takes_groups(final):
        extras[f"{prefix}groups"] = groups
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
