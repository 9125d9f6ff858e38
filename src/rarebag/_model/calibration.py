"""The way from a model's scores to the log-odds that users get."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from rarebag._data import Target, class_rates
from rarebag._model.maps import CALIBRATORS, Isotonic, fit_sigmoid
from rarebag._prior import Sigmoid, prior_offset

FEWEST_TO_RECALIBRATE = 10  # rows of each class; they fix the level to about a third


class NotExactError(ValueError, AttributeError):
    """Also an AttributeError, so that ``hasattr(model, "coef_")`` is False and does not raise."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """The log-odds of ``classes[1]`` are ``curve(score) + shift``."""

    curve: Sigmoid | Isotonic
    rate: float  # of classes[1], in the rows that the curve stands for
    shift: float = 0.0  # from that rate to the prevalence

    @classmethod
    def fit(cls, method: str, scores: NDArray, target: Target, known: Any = None) -> Self:
        """Calibrate on new rows, which may have `known` log-odds beside their scores."""
        if method not in CALIBRATORS:
            raise ValueError(f"method must be 'sigmoid' or 'isotonic', got {method!r}.")
        require_events(target)
        if known is None:
            return cls(CALIBRATORS[method](scores, target.y, target.weight), target.rate)
        if method != "sigmoid":
            raise ValueError("An isotonic map would bend the offset too. Use method='sigmoid'.")
        return cls(fit_sigmoid(scores, target.y, target.weight, known), target.rate)

    def __call__(self, scores: NDArray) -> NDArray:
        return self.curve(scores) + self.shift

    def at_prevalence(self, prevalence: Any, classes: NDArray, pos_label: Any = None) -> Self:
        """Return the calibration for the user's event rate; None stands for that of the rows."""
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
        """Return the 1 x 1 matrix and the intercept that take the score to the final log-odds."""
        if not isinstance(self.curve, Sigmoid):
            raise NotExactError(
                f"{purpose} cannot be exact after recalibrate(method='isotonic'), which bends the "
                "log-odds. Use method='sigmoid'."
            )
        return np.array([[self.curve.slope]]), np.array([self.curve.intercept + self.shift])


def require_events(target: Target) -> None:
    """Raise if the rows are too few to recalibrate on."""
    if target.n_events < FEWEST_TO_RECALIBRATE:
        raise ValueError(
            f"Recalibrating needs at least {FEWEST_TO_RECALIBRATE} events, and there are "
            f"{target.n_events}: by chance alone they would move every risk far. Gather more "
            "rows, or state a known rate through with_prevalence."
        )
