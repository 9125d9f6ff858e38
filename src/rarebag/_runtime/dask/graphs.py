"""What the shape of a collection's task graph tells about the order of its rows."""

from collections import Counter
from functools import cached_property
from typing import Any

from dask.array import Array
from dask.core import get_dependencies


class Graph:
    """The tasks that make a collection's partitions. A frame's are left unoptimised.

    A *step* is the tasks that do one thing to each partition. Their keys are (name, number).
    """

    def __init__(self, collection: Any) -> None:
        self.collection = collection
        self.is_array = isinstance(collection, Array)
        parts = collection.to_delayed(optimize_graph=False)
        parts = parts.ravel() if self.is_array else parts
        self.tasks = dict(parts[0].__dask_graph__())  # they all share it
        self.keys = [part.key for part in parts]

    @cached_property
    def inputs(self) -> dict[Any, set]:
        """The tasks on which each task depends."""
        return {key: get_dependencies(self.tasks, key) for key in self.tasks}

    @cached_property
    def shuffles(self) -> set[str]:
        """The steps in which several tasks draw their rows from the same several partitions.

        However a shuffle works, one task stands between the two: a split or a barrier.
        """
        found: Counter = Counter()
        for key, inputs in self.inputs.items():
            if not (isinstance(key, tuple) and len(key) == 2):  # such as the blocks of a matrix
                continue
            origins = frozenset().union(*(self._origins[each] for each in inputs))
            found[key[0], origins] += 1
        return {step for (step, origins), n in found.items() if n > 1 and _repeats_a_step(origins)}

    @cached_property
    def shared(self) -> set:
        """The tasks that feed several tasks of one step, as the small side of a join does."""
        uses = Counter(
            (each, key[0])
            for key, inputs in self.inputs.items()
            if isinstance(key, tuple)
            for each in inputs
        )
        return {each for (each, _), count in uses.items() if count > 1}

    @property
    def is_partitionwise(self) -> bool:
        """Whether no two partitions have an input in common."""
        return not (self.shared or self.shuffles)

    @property
    def n_sources(self) -> int:
        """How many tasks have no input."""
        return sum(not inputs for inputs in self.inputs.values())

    def is_beside(self, other: "Graph") -> bool:
        """Tell whether the two have their partitions from the same joins and shuffles."""
        if len(self.keys) != len(other.keys):
            return False
        if self.is_array or other.is_array:  # these are optimised, so their lengths must show it
            return self.is_array and not (self.shuffles or other.shuffles)
        return (
            self.shuffles == other.shuffles
            and not self.tasks.keys().isdisjoint(other.tasks)
            and self._users_of_shared() == other._users_of_shared()
        )

    def _users_of_shared(self) -> set:
        # After a shuffle there is no need to ask, and its inner tasks have random names.
        if self.shuffles:
            return set()
        return {key for key, inputs in self.inputs.items() if not self.shared.isdisjoint(inputs)}

    @cached_property
    def _origins(self) -> dict[Any, frozenset]:
        return {key: frozenset(inputs or [key]) for key, inputs in self.inputs.items()}


def _repeats_a_step(keys: frozenset) -> bool:
    steps = [key[0] for key in keys if isinstance(key, tuple)]
    return len(set(steps)) < len(steps)
