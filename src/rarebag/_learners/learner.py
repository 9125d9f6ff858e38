"""What a fit needs from a kind of learner."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

from rarebag._learners.pool import Pool
from rarebag._learners.task import Task
from rarebag._learners.training import Job, Training
from rarebag._prior import Sigmoid
from rarebag._runtime import Data


class Learner(ABC):
    """Fits members of one kind, and pools them. It travels to workers, so it keeps no rows."""

    reads_table = True  # False hands members the user's own table, not floats
    can_share = False  # implements `pilot`, and takes weights
    can_stop = False
    can_thin = False  # members may start on the working sample
    validates = False  # members want their held-out rows, even if they do not stop on them
    calibrated = False  # `finish` leaves the pool right as it is
    flags_all_gaps = False
    takes_added_columns = True  # the time's hour and weekday, and numbers as categories
    can_resume = False  # implements `resume`, and does not itself finish on all rows
    n_views = 1  # kinds of member that see different columns, and take turns
    sample_rows = 4_000  # the fewest majority rows that `prepare` needs to see

    def prepare(self, task: Task, sample: Data | None) -> None:
        """Learn what all members have in common."""
        self.task = task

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

    def finish(self, pool: Any, line: Sigmoid, training: Training, sample: Any) -> Pool:
        """Return the pool after any last touch that uses the held-out rows too."""
        return pool
