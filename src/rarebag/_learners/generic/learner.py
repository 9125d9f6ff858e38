"""Members that are any probabilistic scikit-learn classifier."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.generic.cloning import fit_with, seeded, with_threads
from rarebag._learners.generic.pool import ClassifierPool, resolution_of
from rarebag._learners.learner import Learner
from rarebag._learners.task import Task
from rarebag._learners.training import Job
from rarebag._plan import Abilities
from rarebag._runtime import Data, openmp_threads
from rarebag._survey import Reading


def fit_clone(estimator: Any, train: Data, job: Job, task: Task) -> Any:
    """Fit a clone on labels 0 and 1, seeding it unless the user has."""
    clone = with_threads(seeded(estimator, np.random.RandomState(job.seed)), job.n_threads)
    weight = None
    if task.weighted or job.reweighted:  # penalties count in events, whatever the weights' unit
        weight = train.weight if task.textbook else train.weight / task.unit
    with openmp_threads(job.n_threads):
        return fit_with(clone, train.X, train.y.astype(int), weight, train.groups)


class ClassifierLearner(Learner):
    """Clones a classifier and fits it on the user's own table."""

    reading = Reading(as_floats=False)

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def prepare(self, task: Task, sample: Data | None) -> Abilities:
        task.refuse_constraints(type(self.estimator).__name__)
        return super().prepare(task, sample)

    def fit(self, train: Data, valid: Data | None, job: Job) -> tuple[Any, int]:
        # The clone must take classes_[1] for label 1, as its own parameters may refer to that.
        train = train._replace(y=train.y == (self.task.sign > 0))
        member = fit_clone(self.estimator, train, job, self.task)
        return member, resolution_of(member, train.X)

    def pool(self, members: list, offsets: NDArray) -> ClassifierPool:
        classifiers, sizes = zip(*members, strict=True)
        return ClassifierPool(offsets, list(classifiers), list(sizes), self.task.sign)
