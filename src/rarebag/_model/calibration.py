"""The way from a model's scores to the log-odds that users get."""

from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray

from rarebag._data import Target, positive_rate
from rarebag._model.maps import CALIBRATORS, Isotonic
from rarebag._prior import Sigmoid, prior_offset


class NotExactError(ValueError, AttributeError):
    """Also an AttributeError, so that ``hasattr(model, "coef_")`` is False and does not raise."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """The log-odds of ``classes[1]`` are ``curve(score) + shift``."""

    curve: Sigmoid | Isotonic
    rate: float  # of classes[1], in the rows that the curve stands for
    shift: float = 0.0  # from that rate to the prevalence

    @classmethod
    def fit(cls, method: str, scores: NDArray, target: Target) -> Self:
        """Calibrate on rows that the model has not trained on."""
        if method not in CALIBRATORS:
            raise ValueError(f"method must be 'sigmoid' or 'isotonic', got {method!r}.")
        return cls(CALIBRATORS[method](scores, target.y, target.weight), target.rate)

    def __call__(self, scores: NDArray) -> NDArray:
        return self.curve(scores) + self.shift

    def at_prevalence(self, prevalence: Any, classes: NDArray) -> Self:
        """Return the calibration for the user's event rate; None stands for that of the rows."""
        rate = self.rate if prevalence is None else positive_rate(prevalence, classes)
        return replace(self, shift=-prior_offset(self.rate, rate))

    def line(self, purpose: str) -> Sigmoid:
        """Return the straight line from the score to the final log-odds."""
        if not isinstance(self.curve, Sigmoid):
            raise NotExactError(
                f"{purpose} cannot be exact after recalibrate(method='isotonic'), which bends the "
                "log-odds. Use method='sigmoid'."
            )
        return Sigmoid(self.curve.slope, self.curve.intercept + self.shift)
