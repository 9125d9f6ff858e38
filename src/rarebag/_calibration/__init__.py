"""Turn the pool's log-odds into calibrated ones."""

from rarebag._calibration.carry import carry_sigmoid
from rarebag._calibration.maps import (
    Isotonic,
    Sigmoid,
    fit_isotonic,
    fit_logistic_line,
    fit_sigmoid,
    probabilities,
)

__all__ = [
    "Isotonic",
    "Sigmoid",
    "carry_sigmoid",
    "fit_isotonic",
    "fit_logistic_line",
    "fit_sigmoid",
    "probabilities",
]
