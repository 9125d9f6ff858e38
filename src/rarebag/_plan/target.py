"""The labels, weights and groups of a fit, seen as events and majority rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(eq=False)
class Target:
    """`y` is True for the second class. Rows of weight zero are neither events nor majority."""

    y: NDArray
    weight: NDArray | None = None
    groups: NDArray | None = None

    def __post_init__(self) -> None:
        first, second = ~self.y, self.y
        if self.weight is not None:
            first, second = first & (self.weight > 0), second & (self.weight > 0)
        counts = int(np.count_nonzero(first)), int(np.count_nonzero(second))
        if not all(counts):
            raise ValueError(
                "Only one class has rows of positive weight, but both classes are needed."
            )
        self.event_label = counts[1] <= counts[0]
        self.majority, self.events = (first, second) if self.event_label else (second, first)
        self.n_events, self.n_majority = sorted(counts)

    @cached_property
    def rate(self) -> float:
        """The weighted share of the second class."""
        second = self.mass(self.y)
        return second / (second + self.mass(~self.y))

    def mass(self, mask: NDArray) -> float:
        """Return the total weight of the rows in a mask."""
        return float(np.count_nonzero(mask) if self.weight is None else self.weight[mask].sum())

    def weight_of(self, rows: NDArray) -> NDArray:
        """Return a new array with the weights of these rows."""
        return np.ones(len(rows)) if self.weight is None else self.weight[rows]
