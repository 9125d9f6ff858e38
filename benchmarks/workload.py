"""What one run of the benchmarks covers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from benchmarks import tables
from benchmarks.methods import METHODS

FLIGHTS = "flights_cancelled"
LARGE_ROWS = 3_000_000


@dataclass(frozen=True)
class Workload:
    """Tables as {name: function that returns (X, y)}, and how much to run on them."""

    binary: dict[str, Callable]
    multiclass: dict[str, Callable] = field(default_factory=dict)
    n_seeds: int = 3
    methods: tuple[str, ...] = tuple(METHODS)
    scale: float = 1.0  # shrinks every synthetic table, to try the code out
    folder: str | None = None  # its `logs` and `text` folders have more tables

    @classmethod
    def from_folder(cls, folder, **options):
        if folder is None:
            return cls({FLIGHTS: tables.flights}, **options)
        binary, multiclass = (
            {name: partial(tables.load, path) for name, path in found.items()}
            for found in tables.find_tables(folder)
        )
        return cls(binary, multiclass, folder=folder, **options)

    @property
    def seeds(self):
        return range(self.n_seeds)

    def rows(self, n_rows):
        return max(round(n_rows * self.scale), min(n_rows, 1000))

    def rate(self, n_rows, rate):
        """Raise the rate of a small table so that it keeps 30 events."""
        return max(rate, 30 / self.rows(n_rows))

    def synthetic(self, n_rows, rate=0.002, seed=0, **options):
        """Return (X, y, true_risk)."""
        rate = self.rate(n_rows, rate)
        return tables.synthetic(self.rows(n_rows), rate=rate, seed=seed, **options)

    def large_split(self, seed):
        """Return X_train, X_test, y_train, y_test, with 3M training rows and 600,000 to test."""
        X, y, _ = self.synthetic(LARGE_ROWS + 600_000, seed=seed)
        cut = len(y) * 5 // 6
        return as_frame(X[:cut]), as_frame(X[cut:]), y[:cut], y[cut:]


def as_frame(X):
    return pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])])
