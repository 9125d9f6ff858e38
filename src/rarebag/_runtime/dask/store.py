"""The rows of a fit, left in their partitions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from tqdm.auto import tqdm

from rarebag._data import Block, Matrix, Schema
from rarebag._runtime import Data, for_worker, stack_rows
from rarebag._runtime.dask.partitions import Partitions, constant, new_name

_BLOCK_VALUES = 2**23  # more than in memory, since a wide block's result may be large
_SCAN_BYTES = 2**29  # of per-row vectors in one graph
_PLAN_BYTES = 17  # a gathered row's number, label and weight
_FINGERPRINT_ROWS = 256


class Part(NamedTuple):
    """A partition that has rows."""

    key: Any
    n_rows: int
    fingerprint: str


@dataclass(frozen=True)
class Taken:
    """Stands for rows of the table until a worker needs them."""

    rows: NDArray


@dataclass(frozen=True)
class _MappedReader:
    """Reads a partition as another reader does, and then changes its columns."""

    reader: Any
    function: Callable

    def read(self, partition: Any) -> Matrix:
        return self.function(self.reader.read(partition))


@dataclass
class DaskStore:
    """A table whose partitions are made by Dask tasks.

    Nothing is scattered, so Dask can redo whatever a dead worker held.
    """

    partitions: Partitions
    parts: list[Part]
    schema: Schema
    row_values: float
    value_bytes: int
    verbose: int = 0

    def __post_init__(self) -> None:
        self._starts = np.cumsum([0, *(part.n_rows for part in self.parts)])

    def mapped(self, function: Callable) -> "DaskStore":
        return replace(self, schema=_MappedReader(self.schema, function))  # type: ignore[arg-type]

    def threads_each(self, n_rows: float, count: int) -> int:
        return 1  # Dask gives each task one thread

    def take(self, rows: NDArray) -> Taken:
        return Taken(rows)

    def run(self, function: Callable, jobs: Iterable[tuple], count: int, threads: int = 1) -> list:
        results: list = []
        quiet = not self.verbose or count == 1
        with tqdm(total=count, desc="Fitting", unit="member", disable=quiet) as progress:
            for batch in _batches(jobs, self._job_bytes, self.partitions.batch_bytes()):
                results += self._run_batch(function, batch)
                progress.update(len(batch))
        return results

    def scan(self, function: Callable, *vectors: NDArray, rows: NDArray | None = None) -> list:
        edges = self._starts if rows is None else np.searchsorted(rows, self._starts)
        step = max(int(_BLOCK_VALUES / self.row_values), 1)
        name, shared, results = new_name("scan"), new_name("shared"), []

        def n_bytes(i: int) -> int:
            return (edges[i + 1] - edges[i]) * (4 + sum(vector.itemsize for vector in vectors))

        for batch in _batches(np.flatnonzero(np.diff(edges)).tolist(), n_bytes, _SCAN_BYTES):
            tasks = {}
            for i in batch:
                span, part = slice(edges[i], edges[i + 1]), self.parts[i]
                own = None if rows is None else self._within(i, rows[span])
                task = partial(_scan, part.fingerprint, step, own, [v[span] for v in vectors])
                tasks[name, i] = (task, part.key, shared)
            constants = {shared: constant((self.schema, function))}
            for blocks in self.partitions.compute(constants | tasks, list(tasks)):
                results += blocks
        return results

    def _run_batch(self, function: Callable, jobs: list[tuple]) -> list:
        """Run jobs on one pass: each partition is cut into a piece for each job that needs it."""
        steps = ("schema", "shared", "cut", "piece", "stack", "fit")
        schema, shared, cut, piece, stack, fit = map(new_name, steps)
        tasks: dict = {schema: constant(self.schema), shared: constant(for_worker(function))}
        wanted: list[dict[int, list[NDArray]]] = [{} for _ in self.parts]
        for j, job in enumerate(jobs):
            takes = [
                np.split(rows, np.searchsorted(rows, self._starts[1:-1])) for rows in _rows(job)
            ]
            pieces = []
            for i, by_take in enumerate(zip(*takes, strict=True)):
                if any(map(len, by_take)):
                    wanted[i][j] = [self._within(i, rows) for rows in by_take]
                    tasks[piece, i, j] = (itemgetter(j), (cut, i))
                    pieces.append((piece, i, j))
            outline = _with_rows(job, (Taken(np.empty(0)) for _ in takes))
            tasks[stack, j] = (_stack, pieces)  # on its own, so the pieces are freed before the fit
            tasks[fit, j] = (partial(_run, outline), shared, (stack, j))
        for i, part in enumerate(self.parts):
            if wanted[i]:
                tasks[cut, i] = (partial(_cut, part.fingerprint, wanted[i]), part.key, schema)
        return self.partitions.compute(tasks, [(fit, j) for j in range(len(jobs))])

    def _job_bytes(self, job: tuple) -> float:
        return sum(map(len, _rows(job))) * (self.row_values * self.value_bytes + _PLAN_BYTES)

    def _within(self, i: int, rows: NDArray) -> NDArray:
        return (rows - self._starts[i]).astype(np.min_scalar_type(self.parts[i].n_rows))


def fingerprint(partition: Any) -> str:
    """Return a hash of a partition's length and of rows spread through it."""
    n_rows = partition.shape[0]
    values: Any
    spread = slice(None, None, n_rows // _FINGERPRINT_ROWS + 1)
    if hasattr(partition, "iloc"):
        from pandas.util import hash_pandas_object

        rows = partition.iloc[spread]
        # pandas takes its time over each column, so plain numbers go in one piece.
        is_plain = np.array([isinstance(t, np.dtype) and t.kind in "fiub" for t in rows.dtypes])
        values = [rows.loc[:, is_plain].to_numpy(float).tobytes()]
        if not is_plain.all():
            values.append(hash_pandas_object(rows.loc[:, ~is_plain], index=False).to_numpy())
    elif sparse.issparse(partition):
        values = sparse.find(partition.tocsr()[spread])
    elif partition.dtype == object:
        values = repr(partition[spread].tolist())
    else:
        values = partition[spread].tobytes()
    return joblib.hash((n_rows, values))


def _read(partition: Any, expected: str, schema: Schema) -> Matrix:
    if fingerprint(partition) != expected:
        raise ValueError(
            "A partition of X gave other rows, or another order, when it was read again, so its "
            "rows no longer match their labels. Shuffles, joins, unseeded sampling and files that "
            "change can do this. Write the table with to_parquet and read it back, or persist it."
        )
    return schema.read(partition)


def _scan(
    expected: str, step: int, rows: NDArray | None, vectors: list, partition: Any, shared: tuple
) -> list:
    schema, function = shared
    matrix = _read(partition, expected, schema)
    n_rows = matrix.shape[0] if rows is None else len(rows)
    spans = (slice(start, start + step) for start in range(0, n_rows, step))
    return [
        function(matrix[span if rows is None else rows[span]], *(v[span] for v in vectors))
        for span in spans
    ]


def _cut(expected: str, wanted: dict, partition: Any, schema: Schema) -> dict[int, list[Block]]:
    matrix = _read(partition, expected, schema)
    return {j: [matrix[rows] for rows in by_take] for j, by_take in wanted.items()}


def _stack(pieces: list[list[Block]]) -> list[Block]:
    return [stack_rows(parts) for parts in zip(*pieces, strict=True)]


def _run(job: tuple, function: Callable, blocks: list[Block]) -> Any:
    return function(*_with_rows(job, iter(blocks)))


def _rows(job: tuple) -> list[NDArray]:
    """Return the row numbers behind each of a job's handles."""
    tables = (argument.X if isinstance(argument, Data) else argument for argument in job)
    return [table.rows for table in tables if isinstance(table, Taken)]


def _with_rows(job: tuple, blocks: Iterator) -> tuple:
    """Return the job with its handles replaced, in order."""

    def filled(argument: Any) -> Any:
        if isinstance(argument, Data):
            return argument._replace(X=filled(argument.X))
        return next(blocks) if isinstance(argument, Taken) else argument

    return tuple(map(filled, job))


def _batches(items: Iterable, size: Callable, limit: float) -> Iterator[list]:
    """Yield runs of items that are within the limit together, or a single one that is not."""
    batch: list = []
    total = 0.0
    for item in items:
        total += (own := size(item))
        if batch and total > limit:
            yield batch
            batch, total = [], own
        batch.append(item)
    yield batch
