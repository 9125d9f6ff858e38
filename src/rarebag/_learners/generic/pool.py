"""A pool of arbitrary scikit-learn classifiers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rarebag._data import take_rows
from rarebag._learners.pool import Pool


def resolution_of(classifier: Any, X: Any) -> int:
    """Return the n for which a classifier fitted on X can be trusted down to 1/(2n).

    A vote of trees or neighbours jumps to 0 or 1, which its rows cannot justify. Smooth scores
    are kept to the last digit, since clipping them would tie the riskiest rows.
    """
    n_rows = X.shape[0]
    if hasattr(classifier, "predict_proba"):
        some_rows = take_rows(X, np.arange(0, n_rows, 1 + n_rows // 1000))
        doubt = np.min(classifier.predict_proba(some_rows), axis=1)
        near_certain = doubt[doubt < 0.5 / n_rows]
        is_vote = 10 * len(np.unique(doubt)) < len(doubt)  # it may yet be unanimous on new rows
        if is_vote or (len(near_certain) and not near_certain.any()):
            return n_rows
    return 10**15


def log_odds(classifier: Any, X: Any, resolution: int) -> NDArray:
    """Return the second class's log-odds, or the scores of a classifier that has none."""
    if not hasattr(classifier, "predict_proba"):
        return classifier.decision_function(X)
    logs = np.log(np.maximum(classifier.predict_proba(X), 0.5 / resolution, dtype=np.float64))
    return logs[:, 1] - logs[:, 0]


@dataclass(eq=False)
class ClassifierPool(Pool):
    """Classifiers, each with its `resolution_of`."""

    classifiers: list
    sizes: list[int]
    sign: int = 1  # from the classifiers' log-odds to the pool's; -1 only during a fit

    reads_table = False

    @property
    def estimators(self) -> list:
        return self.classifiers

    def raw_scores(self, block: Any) -> NDArray:
        members = zip(self.classifiers, self.sizes, strict=True)
        return self.sign * np.array(
            [log_odds(classifier, block, size) for classifier, size in members]
        )

    def score(self, block: Any) -> NDArray:
        each = (self.select(slice(k, k + 1)) for k in range(len(self.offsets)))
        return np.divide(sum(member.member_scores(block)[0] for member in each), len(self.offsets))

    def select(self, members: slice | NDArray) -> Self:
        kept = np.arange(len(self.offsets))[members].tolist()
        classifiers, sizes = ([own[k] for k in kept] for own in (self.classifiers, self.sizes))
        return type(self)(self.offsets[kept], classifiers, sizes, self.sign)

    def negated(self) -> Self:
        return replace(self, offsets=-self.offsets, sign=-self.sign)

    def importances(self) -> NDArray:
        return np.mean([classifier.feature_importances_ for classifier in self.classifiers], axis=0)
