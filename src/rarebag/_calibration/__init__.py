"""Turn the pool's log-odds into calibrated ones."""

from rarebag._calibration.carry import carry_sigmoid
from rarebag._calibration.maps import (
    CALIBRATORS,
    Isotonic,
    Sigmoid,
    fit_isotonic,
    fit_logistic_line,
    fit_sigmoid,
    probabilities,
)
from rarebag._calibration.prevalence import prevalence_shift

__all__ = [
    "CALIBRATORS",
    "Isotonic",
    "Sigmoid",
    "carry_sigmoid",
    "fit_isotonic",
    "fit_logistic_line",
    "fit_sigmoid",
    "prevalence_shift",
    "probabilities",
]
