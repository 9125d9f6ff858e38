"""The arithmetic of moving probabilities from one event rate to another."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from scipy.special import expit, logit


@dataclass(frozen=True)
class Sigmoid:
    """A straight line in log-odds."""

    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, scores: Any) -> Any:
        return self.slope * scores + self.intercept


def check_rate(value: Any, name: str) -> float:
    """Return `value` as a float, or say why it is no fraction strictly between 0 and 1."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, Real):
        raise ValueError(f"{name} must be one number between 0 and 1, got {value!r}.")
    rate = float(value)
    if not 0 < rate < 1:
        hint = f" For {rate:g}%, pass {rate / 100:g}." if 1 <= rate < 100 else ""
        raise ValueError(f"{name} must lie strictly between 0 and 1, got {rate:g}.{hint}")
    return rate


def check_probabilities(p: ArrayLike, name: str = "p") -> NDArray[np.float64]:
    """Return `p` as floats, or say why it does not hold the probabilities of one class."""
    try:
        values = np.asarray(p, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold probabilities, with none missing: {error}") from None
    low, high = values.min(initial=1), values.max(initial=0)
    if np.isnan(low):
        raise ValueError(
            f"{name} has {np.isnan(values).sum():,} missing values. Drop those rows or score them."
        )
    if low < 0 or high > 1:
        raise ValueError(
            f"{name} must lie between 0 and 1, but runs from {values.min():g} to {values.max():g}. "
            "Divide percentages by 100, and pass log-odds through scipy.special.expit."
        )
    if values.ndim == 2 and values.shape[1] == 2 and np.allclose(values.sum(axis=1), 1):
        raise ValueError(
            f"{name} holds both columns of predict_proba. Pass the event's, from predict_risk."
        )
    return values


def prior_offset(train_rate: float, true_rate: float) -> float:
    """Return how much too high the log-odds are after training at another event rate.

    Parameters
    ----------
    train_rate : float
        The share of events among the rows that the model was fitted on.
    true_rate : float
        The share of events where the model is used.

    Returns
    -------
    float
        ``logit(train_rate) - logit(true_rate)``, the offset of King and Zeng (2001). Subtract it
        from the model's log-odds or from its intercept.

    Examples
    --------
    >>> round(prior_offset(0.5, 0.04), 4)
    3.1781
    """
    train, true = check_rate(train_rate, "train_rate"), check_rate(true_rate, "true_rate")
    return math.log(train / (1 - train)) - math.log(true / (1 - true))


def correct_prior(p: ArrayLike, train_rate: float, true_rate: float) -> Any:
    """Move probabilities, or a cut-off, from the training rate to the true rate.

    This is right where rows were dropped or repeated at random within each class. It keeps the
    order of the rows, and leaves 0 and 1 as they are. Swapping the rates undoes it.

    Parameters
    ----------
    p : float, array-like or Series
        Probabilities of the event, on the scale of the training data.
    train_rate : float
        The share of events among the rows that the model was fitted on.
    true_rate : float
        The share of events where the model is used.

    Returns
    -------
    float, ndarray or Series
        The probabilities at the true rate. A Series keeps its name and index.

    Examples
    --------
    >>> correct_prior([0.2, 0.5, 0.9], train_rate=0.5, true_rate=0.04).round(4)
    array([0.0103, 0.04  , 0.2727])
    """
    odds_factor = math.exp(prior_offset(train_rate, true_rate))
    values = check_probabilities(p)
    # Each step is monotone even after rounding, so no two rows can change places.
    with np.errstate(divide="ignore", over="ignore"):
        corrected = 1 / (1 + odds_factor * ((1 - values) / np.abs(values)))  # abs: -0.0
    if values.ndim == 0:
        return float(corrected)
    series: Any = p
    return series * 0.0 + corrected if hasattr(p, "to_frame") else corrected


def weights_at_rate(y: NDArray[np.bool_], weight: NDArray, rate: float) -> NDArray:
    """Rescale each class's weights so that True has the share `rate`, keeping their total."""
    own_rate = np.average(y, weights=weight)
    if not 0 < own_rate < 1:
        return weight
    return weight * np.where(y, rate / own_rate, (1 - rate) / (1 - own_rate))


def shift_to_rate(log_odds: NDArray, weight: NDArray | None, rate: float) -> float:
    """Return what to add to the log-odds for their mean probability to be `rate`."""
    if rate > 0.5:  # small probabilities are the precise ones
        return -shift_to_rate(-log_odds, weight, 1 - rate)

    def excess(shift: float) -> float:  # in logs it is nearly straight, and a few trials do
        return np.log(np.average(expit(log_odds + shift), weights=weight) / rate + 1e-300)

    return brentq(excess, logit(rate) - log_odds.max() - 1, logit(rate) - log_odds.min() + 1)
