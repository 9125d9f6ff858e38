"""A pool of arbitrary scikit-learn classifiers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._pool.base import Pool


def log_odds(classifier: Any, X: Any, n_train: int) -> NDArray:
    """Return the second class's log-odds, kept to what `n_train` rows can justify."""
    logs = np.log(np.maximum(classifier.predict_proba(X), 0.5 / n_train, dtype=np.float64))
    return logs[:, 1] - logs[:, 0]


@dataclass(eq=False)
class ClassifierPool(Pool):
    """Classifiers, each with the number of rows that it was fitted on."""

    classifiers: list
    sizes: list[int]

    @property
    def estimators(self) -> list:
        return self.classifiers

    def raw_scores(self, block: Any) -> NDArray:
        members = zip(self.classifiers, self.sizes, strict=True)
        return np.array([log_odds(classifier, block, size) for classifier, size in members])

    def importances(self) -> NDArray:
        return np.mean([classifier.feature_importances_ for classifier in self.classifiers], axis=0)

    def contributions(self, block: Any) -> Any:
        raise ValueError(
            "Contributions need LightGBM or logistic members, not "
            f"{type(self.classifiers[0]).__name__}. Use a model-agnostic explainer instead."
        )
