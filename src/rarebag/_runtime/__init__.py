"""Where work on a table's rows runs: in this process's threads, or on Dask."""

from rarebag._runtime.store import Data, MemoryStore, RowStore, in_memory, is_dask, stack_rows
from rarebag._runtime.threads import count_threads, for_worker, one_blas_thread

__all__ = [
    "Data",
    "MemoryStore",
    "RowStore",
    "count_threads",
    "for_worker",
    "in_memory",
    "is_dask",
    "one_blas_thread",
    "stack_rows",
]
