"""Columns that are computed from the table's: pairs, parts of dates and projections."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._data import Block, dense

DIFFERENCE, RATIO, PRODUCT, WEEKDAY, TIME_OF_DAY, DAY_OF_MONTH, DAY_OF_YEAR = range(7)
_NAMES = ("minus", "over", "times", "weekday", "time_of_day", "day_of_month", "day_of_year")
_DAY = 86400.0
_LONG_COLUMN = 500  # from here a call for each formula costs less than gathering their inputs


@dataclass(eq=False)
class Derived:
    """Formulas on one or two columns, followed by projections of several scaled ones."""

    formulas: NDArray  # (count, 3): the operation and its two columns, which may be the same
    columns: NDArray  # that are projected
    centre: NDArray
    scale: NDArray
    loadings: NDArray  # (columns, projections)

    def __len__(self) -> int:
        return len(self.formulas) + self.loadings.shape[1]

    def __call__(self, block: Block) -> NDArray:
        """Return the derived columns, rounded so that the size of a batch cannot show in them."""
        used, formulas, projected = self._on_used_columns
        X = columns_as_rows(block, used)
        values = np.empty((len(self), block.shape[0]), np.float32)
        with np.errstate(all="ignore"):
            apply_formulas(formulas, X, values)
            if self.loadings.size:
                scaled = squashed(X[projected].T, self.centre, self.scale)
                values[len(formulas) :] = (scaled @ self.loadings).T
        values[np.isinf(values)] = np.nan
        return values.T

    @cached_property
    def _on_used_columns(self) -> tuple[NDArray, NDArray, NDArray]:
        """The columns that are read, and the formulas and projected ones by place among them."""
        used, formulas = np.union1d(self.formulas[:, 1:], self.columns), self.formulas.copy()
        formulas[:, 1:] = used.searchsorted(formulas[:, 1:])
        return used, formulas, used.searchsorted(self.columns)

    def only(self, kept: NDArray) -> Self:
        """Return the derived columns at these sorted positions."""
        count = len(self.formulas)
        loadings = self.loadings[:, kept[kept >= count] - count]
        inputs = slice(None if loadings.size else 0)
        scaling = {name: getattr(self, name)[inputs] for name in ("columns", "centre", "scale")}
        return replace(
            self, formulas=self.formulas[kept[kept < count]], loadings=loadings[inputs], **scaling
        )

    def credit(self, n_features: int) -> sparse.csr_matrix:
        """Return each derived column's shares among the table's columns."""
        shares, count = np.zeros((len(self), n_features)), len(self.formulas)
        for columns in self.formulas.T[1:]:
            shares[np.arange(count), columns] += 0.5
        shares[count:, self.columns] = (self.loadings**2 / (self.loadings**2).sum(axis=0)).T
        return sparse.csr_matrix(shares)

    def names(self, headers: list[str]) -> list[str]:
        """Return a name for each derived column."""
        names = [
            f"{headers[a]}_{_NAMES[operation]}" + f"_{headers[b]}" * (operation < WEEKDAY)
            for operation, a, b in self.formulas.tolist()
        ]
        return names + ["projection"] * self.loadings.shape[1]


def columns_as_rows(block: Block, columns: NDArray) -> NDArray:
    """Return some columns in float64, each as one contiguous row."""
    return np.ascontiguousarray(dense(block[:, columns]).T, np.float64)


def apply_formulas(formulas: NDArray, X: NDArray, out: NDArray) -> None:
    """Write each formula's values to a row of `out`. X is from `columns_as_rows`."""
    if X.shape[1] > _LONG_COLUMN:
        for i, (operation, a, b) in enumerate(formulas.tolist()):
            out[i] = _OPERATIONS[operation](X[a], X[b])
        return
    for operation in set(formulas[:, 0].tolist()):
        own = np.flatnonzero(formulas[:, 0] == operation)
        out[own] = _OPERATIONS[operation](X[formulas[own, 1]], X[formulas[own, 2]])


def squashed(X: NDArray, centre: NDArray, scale: NDArray) -> NDArray:
    """Put columns on one scale, with their tails pulled in and missing values at the centre."""
    X = np.clip((X - centre) / scale, -1e9, 1e9)
    X[np.isnan(X)] = 0
    return X / np.sqrt(1 + X * X / 9)


def _days_since(unit: str, seconds: NDArray) -> NDArray:
    days = np.nan_to_num(seconds // _DAY, posinf=0, neginf=0).astype("datetime64[D]")
    return (days - days.astype(f"datetime64[{unit}]")).astype(np.float64) + 0 * seconds


_OPERATIONS = (
    np.subtract,
    np.divide,
    np.multiply,
    lambda seconds, _: (seconds // _DAY + 3) % 7,
    lambda seconds, _: seconds % _DAY,
    lambda seconds, _: _days_since("M", seconds),
    lambda seconds, _: _days_since("Y", seconds),
)


def extended(block: Block, more: list[NDArray]) -> Block:
    """Return a block with more columns on its right."""
    if not more:
        return block
    if sparse.issparse(block):
        return sparse.hstack([block, *more], "csr")
    return np.concatenate([block.T, *(columns.T for columns in more)]).T
