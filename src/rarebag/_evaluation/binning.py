"""Group rows by risk, and put an interval on each group's event rate."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, expit

from rarebag._display import Table
from rarebag._metrics import calibration_slope, finite_log_odds
from rarebag._prior import shift_to_rate

_N_CELLS = 2**14  # over at most 70 in log-odds, so the odds in a cell differ by under 0.5%
_EVENTS_PER_BIN = 20  # which tell a rate to a factor of 2


@dataclass(frozen=True)
class Tally:
    """Sums over sets of rows, one entry a set. Two-column fields are (non-events, events)."""

    count: NDArray
    weight: NDArray
    squared_weight: NDArray
    expected: NDArray
    lowest: NDArray
    highest: NDArray

    @classmethod
    def of_rows(cls, y: NDArray, p: NDArray, weight: NDArray, sets: NDArray, n: int) -> Self:
        """Add up rows into `n` sets."""
        slot = 2 * sets + y

        def by_class(values: NDArray | None) -> NDArray:
            return np.bincount(slot, values, 2 * n).reshape(n, 2)

        count, lowest, highest = by_class(None), np.ones(n), np.zeros(n)
        np.minimum.at(lowest, sets, p)
        np.maximum.at(highest, sets, p)
        expected = np.bincount(sets, weight * p, n)
        return cls(count, by_class(weight), by_class(weight**2), expected, lowest, highest)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """Return the sets of all parts, which may overlap."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.expected)

    def __getitem__(self, sets: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[sets] for field in fields(self)))

    def occupied(self) -> Self:
        """Leave out the sets with no rows."""
        return self[self.count.any(axis=1)]

    def merge(self, starts: Any = (0,)) -> Self:
        """Join the runs of sets that begin at `starts`; by default, all into one."""
        sums = (self.count, self.weight, self.squared_weight, self.expected)
        count, weight, squared_weight, expected = (np.add.reduceat(s, starts) for s in sums)
        lowest = np.minimum.reduceat(self.lowest, starts)
        highest = np.maximum.reduceat(self.highest, starts)
        return type(self)(count, weight, squared_weight, expected, lowest, highest)

    @property
    def predicted(self) -> NDArray:
        """The mean risk of each set."""
        return self.expected / self.weight.sum(axis=1)

    @property
    def observed(self) -> NDArray:
        """The event rate of each set."""
        return self.weight[:, 1] / self.weight.sum(axis=1)

    def interval(
        self, level: float, whole: "Tally", design_effect: Any = 1.0
    ) -> tuple[NDArray, NDArray]:
        """Return bounds on the event rates, of sets taken from `whole`."""
        total, squares = whole.weight.sum(axis=0), whole.squared_weight.sum(axis=0)
        typical = np.where(total > 0, squares, squares.sum()) / np.where(
            total > 0, total, total.sum()
        )
        return share_interval(self.weight, self.squared_weight, typical, level, design_effect)

    def rates(self, low: NDArray, high: NDArray) -> list[dict[str, Any]]:
        """Return each set's counts and rates, with these bounds on the observed one."""
        columns = {
            "rows": self.count.sum(axis=1),
            "events": self.count[:, 1],
            "mean_predicted": self.predicted,
            "observed_rate": self.observed,
            "observed_low": low,
            "observed_high": high,
        }
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]


def share_interval(
    weights: NDArray, squares: NDArray, typical: NDArray, level: float, design_effect: Any
) -> tuple[NDArray, NDArray]:
    """Return Clopper-Pearson bounds on the second side's share; the last axis holds the sides.

    Weighted rows count as the number of equal rows that would be as noisy, side by side, so the
    bounds stay exact for a holdout whose non-events were thinned and weighted back up. A `typical`
    row has its side's mean weight, by weight. Clusters count as so many times heavier rows.
    """

    def upper(side: int) -> NDArray:
        # The exact bound asks what one more row on this side would have shown.
        own = weights[..., side] + typical[side] * design_effect
        own_unit = design_effect * (squares[..., side] + typical[side] ** 2 * design_effect) / own
        other = weights[..., 1 - side]
        with np.errstate(invalid="ignore", divide="ignore"):
            other_unit = design_effect * squares[..., 1 - side] / other
            share = betaincinv(own / own_unit, other / other_unit, (1 + level) / 2)
            bound = share * own_unit / (share * own_unit + (1 - share) * other_unit)
        return np.where(np.isfinite(bound) & (other > 0), bound, 1.0)

    return 1 - upper(0), upper(1)


@dataclass(frozen=True)
class Reliability:
    """Scores against outcomes, reduced to a few bins."""

    cells: Tally  # on a fine grid
    bins: Tally
    n_top: int  # how many of the last bins hold the riskier half of the expected events
    slope: float
    excess_log_odds: float  # subtracting it would make the mean risk the observed rate

    @classmethod
    def of(cls, y: NDArray[np.bool_], p: NDArray, weight: NDArray) -> Self:
        """Bin the rows so that each bin expects as many events: narrow bins at high risk."""
        cells = _cells(y, p, weight)
        log_odds, total = finite_log_odds(cells.predicted), cells.weight.sum(axis=1)
        rate = cells.merge().observed[0]
        excess = -shift_to_rate(log_odds, total, rate) if 0 < rate < 1 else 0.0
        # At the observed level, so that scores fall in the same bins before and after correction.
        expected = total * expit(log_odds - excess)
        position = (expected.cumsum() - expected / 2) / expected.sum()
        cuts = _cuts(int(cells.count[:, 1].sum()))
        bin_number = np.searchsorted(cuts, position)
        starts = np.flatnonzero(np.diff(bin_number, prepend=-1))
        outcomes = np.tile([False, True], len(cells))
        seen = cells.weight.ravel() > 0
        slope = calibration_slope(
            outcomes[seen], cells.predicted.repeat(2)[seen], cells.weight.ravel()[seen]
        )
        n_top = max(int((position[starts] > 0.5).sum()), 1)
        return cls(cells, cells.merge(starts), n_top, slope, excess)

    def table(self, bounds: tuple[NDArray, NDArray] | None = None) -> Table:
        """Return one row a bin, by default with the 95% interval for independent rows."""
        bins = self.bins
        low, high = bounds or bins.interval(0.95, whole=bins)
        rates = bins.rates(low, high)
        spans = zip(bins.lowest.tolist(), bins.highest.tolist(), rates, strict=True)
        return Table({"risk_from": low, "risk_to": high} | row for low, high, row in spans)


def _cells(y: NDArray, p: NDArray, weight: NDArray) -> Tally:
    """Tally rows on a fine grid of log-odds, which spares a sort and a fit on every row."""
    log_odds = finite_log_odds(p)
    log_odds -= log_odds.min()
    log_odds *= (_N_CELLS - 1) / (log_odds.max() or 1)
    return Tally.of_rows(y, p, weight, log_odds.astype(np.intp), _N_CELLS).occupied()


def _cuts(n_events: int) -> NDArray:
    """Return where bins end, as shares of the expected events."""
    n_bins = 2 * int(np.clip(n_events // (2 * _EVENTS_PER_BIN), 2, 5))
    # The lowest bin spans most rows and several powers of ten: split it while events remain.
    low = np.array([1 / 16, 1 / 4]) / n_bins
    return np.append(low[low * n_events >= 3], np.arange(1, n_bins) / n_bins)
