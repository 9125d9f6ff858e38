"""The kinds of member. Each has a `Learner` that fits them, and a `Pool` that holds them."""

from typing import Any

import lightgbm

from rarebag._learners.generic import ClassifierLearner, refuse_class_weights
from rarebag._learners.learner import Job, Learner
from rarebag._learners.linear import LinearLearner
from rarebag._learners.pool import Pool
from rarebag._learners.trees import TreeLearner

__all__ = ["Job", "Learner", "Pool", "choose_learner"]


def choose_learner(estimator: Any) -> Learner:
    """Return the learner that fits members of this kind."""
    if isinstance(estimator, str) and estimator in ("lightgbm", "logistic"):
        return TreeLearner() if estimator == "lightgbm" else LinearLearner()
    if isinstance(estimator, type) or not hasattr(estimator, "predict_proba"):
        raise ValueError(
            'estimator must be "lightgbm", "logistic" or a classifier instance with '
            f"predict_proba, got {estimator!r}."
        )
    from sklearn.linear_model import LogisticRegression

    refuse_class_weights(estimator)
    # Subclasses may fit in their own way, so they get no shortcuts.
    if type(estimator) is lightgbm.LGBMClassifier:
        return TreeLearner(estimator)
    if type(estimator) is LogisticRegression:
        return LinearLearner(estimator)
    return ClassifierLearner(estimator)
