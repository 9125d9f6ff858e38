"""Move calibrated log-odds to the event rate in use."""

from typing import Any

from numpy.typing import NDArray

from rarebag._prior import prior_offset
from rarebag._table import positive_rate


def prevalence_shift(prevalence: Any, classes: NDArray, rate: float) -> float:
    """Return what takes the log-odds of ``classes[1]`` from `rate` to the user's `prevalence`."""
    return 0.0 if prevalence is None else -prior_offset(rate, positive_rate(prevalence, classes))
