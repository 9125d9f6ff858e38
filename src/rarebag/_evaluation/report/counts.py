"""Predict a count of events from risks whose level was measured on held-out rows."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc, chdtri

from rarebag._data.vectors import read_groups
from rarebag._decisions import ExpectedCount, expected_count
from rarebag._evaluation.holdout import Holdout
from rarebag._evaluation.report.evidence import at_observed_level, residual_variance
from rarebag._prior import check_probabilities

_PROBABILITIES = (np.arange(200) + 0.5) / 200  # an even grid to average over a distribution
_LEAST_VARIANCE = 1e-9  # at which a negative binomial is a Poisson, and still computes


@dataclass(frozen=True)
class Level:
    """Observed over expected events, and how well that is known. Variances are relative."""

    factor: float
    independent_variance: float  # that of the factor, were the rows independent
    grouped_variance: float = 0.0  # that of the factor, as the groups show it
    n_groups: float = 0.0  # the groups of equal size that would tell as much

    @classmethod
    def of(cls, rows: Holdout) -> Self:
        """Measure the level. It is NaN without events or without risk."""
        y, weight = rows.y, rows.weight
        events, expected = weight @ y, weight @ rows.p
        if not (events and expected > 1e-300):
            return cls(factor=np.nan, independent_variance=np.nan)
        factor, fitted = float(events / expected), at_observed_level(y, rows.p, weight)
        independent = residual_variance(y, fitted, weight) / events**2
        if rows.groups is None:
            return cls(factor, independent)
        shares = np.bincount(rows.groups, weight * rows.p) / expected
        n_groups = max(1 / float(shares @ shares), 2)
        residuals = np.bincount(rows.groups, weight * y) / events - shares
        # A large group draws the level towards itself, which shrinks its residual by its share.
        grouped = float(residuals**2 @ (1 / np.maximum(1 - shares, 1e-3)))
        return cls(factor, independent, grouped, n_groups)

    @property
    def error(self) -> float:
        """The factor's relative standard error."""
        return float(np.sqrt(np.maximum(self.independent_variance, self.grouped_variance)))

    @property
    def group_spread(self) -> float:
        """The relative standard deviation of one group's own factor."""
        return float(np.sqrt(self._between_groups(self.grouped_variance)))

    def _between_groups(self, grouped_variance: Any) -> Any:
        return np.fmax(grouped_variance - self.independent_variance, 0) * self.n_groups

    def count(self, p: ArrayLike, level: float, groups: ArrayLike | None) -> ExpectedCount:
        """Return the count among new rows, each of whose groups has a factor of its own."""
        if np.isnan(self.factor):
            raise ValueError("This report has no events or no risk, so it measures no level.")
        risks = np.minimum(check_probabilities(p) * self.factor, 1)
        plain = expected_count(risks, level)
        if not plain.estimate:
            return plain
        codes = read_groups(groups, risks.size)
        shares = np.ones(1) if codes is None else np.bincount(codes, risks.ravel()) / plain.estimate

        # The groups' variance is an estimate, so average over what it may be, as Student's t does.
        grouped = np.zeros(1)
        if self.n_groups:
            degrees = self.n_groups - 1
            grouped = self.grouped_variance * degrees / chdtri(degrees, _PROBABILITIES)
        of_level = np.maximum(grouped, self.independent_variance)
        of_new_groups = self._between_groups(grouped) * (shares @ shares)

        def quantile(chance: float, mean: NDArray | float, level_variance: NDArray) -> int:
            variance = (1 + level_variance) * (1 + of_new_groups) - 1
            return _mixture_quantile(chance, mean, variance, most=risks.size)

        tail = (1 - level) / 2
        low = quantile(tail, plain.estimate, of_level)
        # As an exact upper bound does, this asks what one more event would have shown.
        high = quantile(1 - tail, plain.estimate * (1 + of_level), of_level / (1 + of_level))
        return ExpectedCount(plain.estimate, min(low, plain.low), max(high, plain.high))


def _mixture_quantile(chance: float, mean: NDArray | float, variance: NDArray, most: int) -> int:
    """Return a quantile of an even mixture of negative binomials, given their rates' variances."""
    size = 1 / np.maximum(variance, _LEAST_VARIANCE)

    def cumulative(count: int) -> float:
        return betainc(size, count + 1, size / (size + mean)).mean()

    return bisect_left(range(most), chance, key=cumulative)
