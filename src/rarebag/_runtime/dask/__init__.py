"""Fit and predict on Dask collections. Only this package imports Dask, and only on demand."""

from rarebag._runtime.dask.opening import open_for_fit
from rarebag._runtime.dask.predicting import map_partitions

__all__ = ["map_partitions", "open_for_fit"]
