"""Fit and predict on Dask collections. Only this package imports Dask, and only on demand."""

from rarebag._runtime.dask.opening import map_to_memory, open_for_fit, score_labelled
from rarebag._runtime.dask.predicting import map_partitions

__all__ = ["map_partitions", "map_to_memory", "open_for_fit", "score_labelled"]
