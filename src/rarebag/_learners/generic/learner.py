"""Members that are any probabilistic scikit-learn classifier."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.generic.cloning import fit_with, seeded
from rarebag._learners.generic.pool import ClassifierPool
from rarebag._learners.learner import Job, Learner
from rarebag._runtime import Data


def fit_clone(estimator: Any, train: Data, seed: int, weighted: bool) -> Any:
    """Fit a clone on labels 0 and 1, seeding it unless the user has."""
    clone = seeded(estimator, np.random.RandomState(seed))
    return fit_with(clone, train.X, train.y.astype(int), train.weight if weighted else None, None)


class ClassifierLearner(Learner):
    """Clones a classifier and fits it on the user's own table."""

    reads_table = False

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, train: Data, valid: Data | None, job: Job) -> tuple[Any, int]:
        return fit_clone(self.estimator, train, job.seed, self.weighted), len(train.y)

    def pool(self, members: list, offsets: NDArray) -> ClassifierPool:
        classifiers, sizes = zip(*members, strict=True)
        return ClassifierPool(offsets, list(classifiers), list(sizes))
