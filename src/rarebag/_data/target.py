"""The labels, weights and groups of a fit, seen as events and majority rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._data.labels import class_rates, find_event, read_labels
from rarebag._data.vectors import read_groups, read_weights


@dataclass(eq=False)
class Target:
    """One class against the rest. The side with fewer rows is the events, whichever `y` marks.

    Rows of weight zero are neither events nor majority.
    """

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
                "y holds one class only, or only one has rows of positive weight. Both are needed."
            )
        self.sign = 1 if counts[1] <= counts[0] else -1  # from the events' log-odds to those of y
        self.majority, self.events = (first, second) if self.sign > 0 else (second, first)
        self.n_events, self.n_majority = sorted(counts)

    @cached_property
    def rate(self) -> float:
        """The weighted share of the rows that `y` marks."""
        second = self.total_weight(self.y)
        return second / (second + self.total_weight(~self.y))

    def recoded(self) -> "Target":
        """Return the target whose `y` marks the events. The ensemble's fit sees no other."""
        return self if self.sign > 0 else Target(~self.y, self.weight, self.groups)

    def total_weight(self, mask: NDArray) -> float:
        """Return the total weight of the rows in a mask."""
        return float(np.count_nonzero(mask) if self.weight is None else self.weight[mask].sum())

    def weight_of(self, rows: NDArray) -> NDArray:
        """Return a new array with the weights of these rows."""
        return np.ones(len(rows)) if self.weight is None else self.weight[rows]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What comes with each row of a table: its class, and perhaps a weight and a group."""

    classes: NDArray  # sorted
    codes: NDArray  # positions in those
    weight: NDArray | None
    groups: NDArray | None

    @property
    def labels(self) -> NDArray:
        """Each row's label."""
        return self.classes[self.codes]

    @cached_property
    def rates(self) -> NDArray:
        """Each class's weighted share."""
        totals = np.bincount(self.codes, self.weight, len(self.classes))
        return totals / totals.sum()

    def take(self, rows: NDArray) -> "Outcomes":
        """Return the outcomes of some rows."""
        vectors = (self.codes, self.weight, self.groups)
        return Outcomes(self.classes, *(None if v is None else v[rows] for v in vectors))  # type: ignore[arg-type]

    def require_every_class(self) -> None:
        """Raise unless there are two classes or more, each with rows that count."""
        labels = self.classes.tolist()
        if len(labels) == 1:
            raise ValueError(
                f"y has only one class, {labels[0]!r}. A fit needs events and non-events."
            )
        if not (rates := self.rates).all():
            holds = "y holds one class only: it has" if len(labels) == 2 else "y has"
            raise ValueError(
                f"{holds} no row of positive weight with the label {labels[rates.argmin()]!r}."
            )

    def event(self, pos_label: Any, prevalence: Any) -> int:
        """Return the class whose risk users get: `pos_label`, or else the rarest in use."""
        rates = class_rates(prevalence, self.classes, self.rates, pos_label)
        return find_event(pos_label, self.classes, rates)

    def target(self, code: int = 1) -> Target:
        """Return the problem of telling one class from the rest."""
        return Target(self.codes == code, self.weight, self.groups)


def read_outcomes(
    n_rows: int | None, y: Any, weight: Any = None, groups: Any = None, classes: Any = None
) -> Outcomes:
    """Read labels, weights and groups. Given `classes`, the labels must be among those."""
    classes, codes = read_labels(y, n_rows, classes)
    return Outcomes(
        classes, codes, read_weights(weight, len(codes)), read_groups(groups, len(codes))
    )
