"""The kinds of member. Each has a `Learner` that fits them, and a `Pool` that holds them."""

from collections.abc import Mapping
from typing import Any

import lightgbm

from rarebag._learners.generic import ClassifierLearner, refuse_class_weights, refuse_frozen
from rarebag._learners.generic.reweighting import refuse_weighting_params
from rarebag._learners.learner import Learner
from rarebag._learners.linear import LinearLearner
from rarebag._learners.pool import Pool
from rarebag._learners.task import Offset, Task, offsets_of
from rarebag._learners.training import Job, SubsetScores, Training
from rarebag._learners.trees import TreeLearner

__all__ = [
    "Job",
    "Learner",
    "Offset",
    "Pool",
    "SubsetScores",
    "Task",
    "Training",
    "choose_learner",
    "offsets_of",
]


def choose_learner(estimator: Any, overlay: Any = None, *, derives: bool = False) -> Learner:
    """Return the learner that fits members of this kind, with `overlay` on its own settings."""
    if overlay is not None and not isinstance(overlay, Mapping):
        raise ValueError(f"estimator_params must be a dict or None, got {overlay!r}.")
    is_named = isinstance(estimator, str) and estimator in ("lightgbm", "logistic")
    has_trees = estimator == "lightgbm" if is_named else type(estimator) is lightgbm.LGBMClassifier
    if derives and not has_trees:
        raise ValueError('derive_features=True needs LightGBM members: use estimator="lightgbm".')
    if is_named:
        refuse_weighting_params(overlay or {})
        return (
            TreeLearner(None, overlay, derives=derives)
            if has_trees
            else LinearLearner(None, overlay)
        )
    if isinstance(estimator, type) or not hasattr(estimator, "predict_proba"):
        raise ValueError(
            'estimator must be "lightgbm", "logistic" or a classifier instance with '
            f"predict_proba, got {estimator!r}."
        )
    if overlay:
        raise ValueError(
            'estimator_params goes with estimator="lightgbm" or "logistic". Set the parameters of '
            f"the {type(estimator).__name__} on it."
        )
    from sklearn.linear_model import LogisticRegression

    refuse_frozen(estimator)
    refuse_class_weights(estimator)
    # Subclasses may fit in their own way, so they get no shortcuts.
    if has_trees:
        return TreeLearner(estimator, None, derives=derives)
    if type(estimator) is LogisticRegression:
        return LinearLearner(estimator)
    return ClassifierLearner(estimator)
