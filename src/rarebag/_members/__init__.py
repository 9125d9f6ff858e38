"""The kinds of learner that can be members, behind one protocol."""

from typing import Any

import lightgbm

from rarebag._instances import refuse_class_weights
from rarebag._members.boosted import BoostedBackend
from rarebag._members.classifier import ClassifierBackend
from rarebag._members.instance_params import check_columns
from rarebag._members.logistic import LogisticBackend
from rarebag._members.protocol import Backend, Data, Job

__all__ = ["Backend", "Data", "Job", "check_columns", "choose_backend"]


def choose_backend(estimator: Any) -> Backend:
    """Return the backend that fits members of this kind."""
    if isinstance(estimator, str) and estimator in ("lightgbm", "logistic"):
        return BoostedBackend() if estimator == "lightgbm" else LogisticBackend()
    if isinstance(estimator, type) or not hasattr(estimator, "predict_proba"):
        raise ValueError(
            'estimator must be "lightgbm", "logistic" or a classifier instance with '
            f"predict_proba, got {estimator!r}."
        )
    from sklearn.linear_model import LogisticRegression

    refuse_class_weights(estimator)
    # Subclasses may fit in their own way, so they get no shortcuts.
    if type(estimator) is lightgbm.LGBMClassifier:
        return BoostedBackend(estimator)
    if type(estimator) is LogisticRegression:
        return LogisticBackend(estimator)
    return ClassifierBackend(estimator)
