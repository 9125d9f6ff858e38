"""What right probabilities are for: cut-offs from costs, and counts from sums."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from rarebag._prior import check_probabilities, check_rate

# Above this variance a skewed normal curve is within 0.0001 of the count's distribution.
_EXACT_VARIANCE = 400
# Rows this close to 0 or 1 enter through a power series, whose terms shrink tenfold each.
_NEARLY_CERTAIN, _SERIES_TERMS = 0.05, 14


def cost_threshold(false_positive_cost: ArrayLike, false_negative_cost: ArrayLike) -> Any:
    """Return the risk above which flagging a row is cheaper than letting it pass.

    Parameters
    ----------
    false_positive_cost : float or array-like
        What it costs to flag a row that is no event.
    false_negative_cost : float or array-like
        What it costs to miss an event. Arrays give each row its own cut-off.

    Returns
    -------
    float or ndarray
        The cut-off, for probabilities at the true rate.

    Examples
    --------
    >>> cost_threshold(false_positive_cost=5, false_negative_cost=95)
    0.05
    """
    alarm = _check_cost(false_positive_cost, "false_positive_cost")
    total = alarm + _check_cost(false_negative_cost, "false_negative_cost")
    if (total == 0).any():
        raise ValueError("Both costs are 0, so every cut-off is as good. Make one positive.")
    return alarm / total if total.ndim else float(alarm / total)


def _check_cost(value: ArrayLike, name: str) -> NDArray:
    cost = np.asarray(value, dtype=np.float64)
    if not (np.isfinite(cost) & (cost >= 0)).all():
        raise ValueError(f"{name} must be finite and not negative: give a loss of 5 as 5.")
    return cost


class ExpectedCount(NamedTuple):
    """What `expected_count` found.

    Attributes
    ----------
    estimate : float
        The expected number of events.
    low, high : int
        Bounds on the number, both included.
    """

    estimate: float
    low: int
    high: int


def expected_count(p: ArrayLike, level: float = 0.95) -> ExpectedCount:
    """Return how many events to expect among rows with risks `p`.

    The interval covers the noise of independent outcomes whose risks are right. It does not
    cover errors of the model or events that come in clusters; a `CalibrationReport` has a method
    of this name that does.

    Parameters
    ----------
    p : array-like of shape (n_rows,)
        Each row's probability of the event, at the true rate.
    level : float, default=0.95
        The least chance that the count falls within the interval.

    Returns
    -------
    ExpectedCount
        ``estimate`` is the sum of `p`; ``low`` and ``high`` are quantiles of the count.

    Examples
    --------
    >>> expected_count([0.25] * 8)
    ExpectedCount(estimate=2.0, low=0, high=5)
    """
    tail = (1 - check_rate(level, "level")) / 2
    risks = check_probabilities(p)
    if np.squeeze(risks).ndim > 1:
        raise ValueError(f"p must hold one risk a row, but has shape {risks.shape}.")
    risks = risks.ravel()
    variances = risks * (1 - risks)
    mean, variance = float(risks.sum()), float(variances.sum())
    if variance > _EXACT_VARIANCE:
        z = ndtri(tail) * np.array([1, -1])
        skew = (z**2 - 1) * (1 - 2 * (variances @ risks) / variance) / 6
        low, high = np.ceil(mean + z * math.sqrt(variance) + skew - 0.5)
    else:
        # Bernstein's inequality leaves a chance below 1e-15 beyond this, to wrap around.
        reach = math.ceil(12 * math.sqrt(variance)) + 25
        counts = round(mean) + np.arange(-reach, reach + 1)
        cumulative = _wrapped_distribution(risks, len(counts))[counts % len(counts)].cumsum()
        low, high = counts[np.searchsorted(cumulative[:-1], [tail, 1 - tail])]
    return ExpectedCount(mean, max(int(low), 0), min(int(high), len(risks)))


def _wrapped_distribution(risks: NDArray, size: int) -> NDArray:
    """Return the chance of each count modulo `size`, from its characteristic function."""
    z = np.exp(-2j * np.pi * np.arange(size // 2 + 1) / size)
    unlikely, likely = risks < _NEARLY_CERTAIN, risks > 1 - _NEARLY_CERTAIN
    transform = (1 + np.outer(z - 1, risks[~unlikely & ~likely])).prod(axis=1)
    transform *= _product_by_series(risks[unlikely], z - 1)
    # Likely rows count one each, less those that fail to happen.
    transform *= z ** (likely.sum() % size) * _product_by_series(1 - risks[likely], 1 / z - 1)
    return np.fft.irfft(transform, size)


def _product_by_series(risks: NDArray, step: NDArray) -> NDArray:
    """Return the product over rows of ``1 + risk * step``, with no rows-by-steps array."""
    logarithm, power = np.zeros_like(step), risks.copy()
    for k in range(1, _SERIES_TERMS + 1):
        logarithm -= (-step) ** k * power.sum() / k
        power *= risks
    return np.exp(logarithm)
