"""The way from the pools' scores to what users get. It hides the number of classes."""

from typing import Any, Protocol, Self

from numpy.typing import NDArray

from rarebag._data import Outcomes, Target
from rarebag._learners import Pool

FEWEST_TO_RECALIBRATE = 10  # rows of each class; they fix the level to about a third


class Link(Protocol):
    """Two classes have one pool and a vector of log-odds; more have a pool and a column each."""

    @property
    def shift(self) -> Any:
        """What the user's prevalence adds to the log-odds."""

    @property
    def rates_in_use(self) -> NDArray:
        """The classes' rates after that shift."""

    def __call__(self, scores: NDArray) -> NDArray:
        """Return the log-odds."""

    def stack(self, by_pool: list, axis: int = -1) -> Any:
        """Join the pools' arrays, along a new axis if there are several."""

    def by_class(self, by_pool: list) -> Any:
        """Return the one pool's item, or else the list."""

    def toward(self, event: int) -> NDArray:
        """Return how far each pool's log-odds move when the event's rise by one."""

    def contrast(self, log_odds: NDArray, event: int) -> NDArray:
        """Return, by row and pool, how far the event's log-odds move with that pool's."""

    def logits(self, log_odds: NDArray) -> NDArray:
        """Return a new array with a logit for every class."""

    def probabilities(self, log_odds: NDArray) -> NDArray:
        """Return every class's probability."""

    def risk(self, log_odds: NDArray, event: int) -> NDArray:
        """Return one class's probability."""

    def refitted(
        self, method: str, scores: NDArray, offsets: NDArray | None, outcomes: Outcomes, pool: Pool
    ) -> Self:
        """Return the link that is fitted afresh to new rows, which pools of this kind scored."""

    def at_prevalence(self, prevalence: Any, classes: NDArray, pos_label: Any = None) -> Self:
        """Return the link for the user's rates; None stands for those of the rows."""

    def linear_form(self, purpose: str) -> tuple[NDArray, NDArray]:
        """Return the matrix and the intercepts that take the scores to the log-odds."""


def require_events(target: Target) -> None:
    """Raise if the rows are too few to recalibrate on."""
    if target.n_events < FEWEST_TO_RECALIBRATE:
        raise ValueError(
            f"Recalibrating needs at least {FEWEST_TO_RECALIBRATE} events, and there are "
            f"{target.n_events}: by chance alone they would move every risk far. Gather more "
            "rows, or state a known rate through with_prevalence."
        )
