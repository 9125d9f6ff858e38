"""What a fit needs from a kind of learner."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

from rarebag._learners.pool import Pool
from rarebag._learners.task import Task
from rarebag._learners.training import Job, Training
from rarebag._plan import Abilities
from rarebag._prior import Sigmoid
from rarebag._runtime import Data
from rarebag._survey import Reading


class Learner(ABC):
    """Fits members of one kind, and pools them. It travels to workers, so it keeps no rows."""

    reading = Reading()

    def prepare(self, task: Task, sample: Data | None) -> Abilities:
        """Learn what all members have in common, and say what they can do on this table."""
        self.task = task
        return Abilities()

    def pilot(self, train: Data, job: Job, offsets: NDArray) -> Pool:
        """Return the pool of one cheap member, whose ranking decides which rows are hard."""
        raise NotImplementedError

    @abstractmethod
    def fit(self, train: Data, valid: Data | None, job: Job) -> Any:
        """Return a fitted member."""

    def fit_members(self, training: Training) -> list:
        """Return the members, none of which has learned from its held-out fold."""
        return training.run(self.fit)

    def resume(self, train: Data, valid: Data | None, job: Job) -> Any:
        """Return the member `job.resumes`, after more training on these rows."""
        raise NotImplementedError

    @abstractmethod
    def pool(self, members: list, offsets: NDArray) -> Pool:
        """Return the pool of these members."""

    def finish(self, pool: Any, platt: Sigmoid, training: Training, sample: Any) -> Pool:
        """Return the pool after any last touch that uses the held-out rows too."""
        return pool
