"""Where work on a table's rows runs: in this process's threads, or on Dask."""

from rarebag._runtime.memory import MemoryStore
from rarebag._runtime.store import (
    Data,
    RowStore,
    fetch,
    fetch_column,
    in_memory,
    is_dask,
    stack_rows,
    with_columns,
)
from rarebag._runtime.threads import for_worker, one_blas_thread, openmp_threads

__all__ = [
    "Data",
    "MemoryStore",
    "RowStore",
    "fetch",
    "fetch_column",
    "for_worker",
    "in_memory",
    "is_dask",
    "one_blas_thread",
    "openmp_threads",
    "stack_rows",
    "with_columns",
]
