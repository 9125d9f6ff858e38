"""The link of two classes: one pool's score, calibrated, is the log-odds."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from rarebag._data import Outcomes, class_rates
from rarebag._learners import Pool
from rarebag._model.link import require_events
from rarebag._model.maps import CALIBRATORS, Isotonic, fit_sigmoid, probabilities, probability
from rarebag._prior import Sigmoid, prior_offset


class NotExactError(ValueError, AttributeError):
    """Also an AttributeError, so that ``hasattr(model, "coef_")`` is False and does not raise."""


@dataclass(frozen=True, eq=False)
class LogitLink:
    """The log-odds of ``classes[1]`` are ``curve(score) + shift``."""

    curve: Sigmoid | Isotonic
    rate: float  # of classes[1], in the rows that the curve stands for
    shift: float = 0.0  # from that rate to the prevalence

    def __call__(self, scores: NDArray) -> NDArray:
        return self.curve(scores) + self.shift

    def stack(self, by_pool: list, axis: int = -1) -> Any:
        return by_pool[0]

    def by_class(self, by_pool: list) -> Any:
        return by_pool[0]

    def toward(self, event: int) -> NDArray:
        return np.array([1.0 if event else -1.0])

    def contrast(self, log_odds: NDArray, event: int) -> NDArray:
        return np.tile(self.toward(event), (len(log_odds), 1))

    def logits(self, log_odds: NDArray) -> NDArray:
        return np.column_stack([np.zeros(len(log_odds)), log_odds])

    def probabilities(self, log_odds: NDArray) -> NDArray:
        return probabilities(log_odds)

    def risk(self, log_odds: NDArray, event: int) -> NDArray:
        return probability(log_odds if event else -log_odds)

    def refitted(
        self, method: str, scores: NDArray, offsets: NDArray | None, outcomes: Outcomes, pool: Pool
    ) -> Self:
        if method not in CALIBRATORS:
            raise ValueError(f"method must be 'sigmoid' or 'isotonic', got {method!r}.")
        require_events(target := outcomes.target())
        if offsets is None:
            return type(self)(CALIBRATORS[method](scores, target.y, target.weight), target.rate)
        if method != "sigmoid":
            raise ValueError("An isotonic map would bend the offset too. Use method='sigmoid'.")
        return type(self)(fit_sigmoid(scores, target.y, target.weight, offsets), target.rate)

    def at_prevalence(self, prevalence: Any, classes: NDArray, pos_label: Any = None) -> Self:
        if np.isnan(self.rate):
            raise ValueError(
                "This model was saved without its training rate. Recalibrate it or fit it again."
            )
        rates = class_rates(prevalence, classes, np.array([1 - self.rate, self.rate]), pos_label)
        return replace(self, shift=-prior_offset(self.rate, float(rates[1])))

    @property
    def rates_in_use(self) -> NDArray:
        """The classes' rates after the shift."""
        return expit((logit(self.rate) + self.shift) * np.array([-1, 1]))

    def linear_form(self, purpose: str) -> tuple[NDArray, NDArray]:
        if not isinstance(self.curve, Sigmoid):
            raise NotExactError(
                f"{purpose} cannot be exact after recalibrate(method='isotonic'), which bends the "
                "log-odds. Use method='sigmoid'."
            )
        return np.array([[self.curve.slope]]), np.array([self.curve.intercept + self.shift])
