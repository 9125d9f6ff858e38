"""The first pass over a Dask table: gather the per-row vectors, and learn the columns."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Outcomes, Schema, read_outcomes
from rarebag._data.learning import look_at_partition, merge_partitions, partly_text
from rarebag._runtime import MemoryStore, is_dask
from rarebag._runtime.dask import alignment
from rarebag._runtime.dask.graphs import Graph
from rarebag._runtime.dask.partitions import Partitions, as_row_partitions, as_vector, join_vector
from rarebag._runtime.dask.store import DaskStore, Part, fingerprint

_NAMES = ("y", "sample_weight", "groups")


class _Survey(NamedTuple):
    columns: tuple
    row_values: float
    value_bytes: int
    fingerprint: str


def open_for_fit(X: Any, vectors: tuple, verbose: int) -> tuple[Schema, DaskStore, Outcomes]:
    """Return the schema, the rows and the outcomes of a Dask collection."""
    if not any(map(is_dask, vectors)):  # their faults can show before the table is read
        read_outcomes(None, *vectors).require_every_class()
    partitions, sizes, surveys, gathered = _first_pass(_survey, X, vectors, is_only_pass=False)
    columns = [survey.columns for survey in surveys.values()]
    if mixed := partly_text(columns):
        again = partitions.map(partial(_if_filled, partial(_survey, as_text=mixed)))
        columns = [found[1].columns for found in again if found]
    schema = merge_partitions(columns)
    parts = [
        Part(key, size, s.fingerprint)
        for size, (key, s) in zip(sizes, surveys.items(), strict=True)
    ]
    values = np.average([survey.row_values for survey in surveys.values()], weights=sizes)
    value_bytes = max(survey.value_bytes for survey in surveys.values())
    store = DaskStore(partitions, parts, schema, float(values), value_bytes, verbose)
    return schema, store, read_outcomes(sum(sizes), *gathered)


def score_labelled(score: Callable, X: Any, vectors: tuple) -> tuple[NDArray, list]:
    """Return the scores of a Dask table's rows, and the vectors that belong to them."""
    _, _, scores, gathered = _first_pass(score, X, vectors, is_only_pass=True)
    return np.concatenate(list(scores.values())), gathered


def map_to_memory(function: Callable, X: Any) -> list:
    """Return ``function(partition)`` for each partition that has rows, in order."""
    return list(_first_pass(function, X, (), is_only_pass=True)[2].values())


def _first_pass(
    function: Callable, X: Any, vectors: tuple, *, is_only_pass: bool
) -> tuple[Partitions, list[int], dict, list]:
    """Return the partitions, the sizes and results of those with rows, and the vectors."""
    table = Graph(as_row_partitions(X))
    gathered = dict(zip(_NAMES, vectors, strict=False))
    given = {name: v for name, v in gathered.items() if v is not None and not np.isscalar(v)}
    lazy = {name: Graph(as_vector(v, name)) for name, v in given.items() if is_dask(v)}
    alignment.check_pairing(table, given, lazy)
    partitions = Partitions(table, list(lazy.values()))
    if table.shuffles and given:
        partitions.sort_by_content()
    results, pieces = partitions.first_pass(partial(_if_filled, function), keep=not is_only_pass)
    lengths = [found[0] if found else 0 for found in results]
    pieces_of = dict(zip(lazy, pieces, strict=True))
    for name, own in pieces_of.items():
        alignment.check_lengths(table, lengths, name, own)
        gathered[name] = join_vector(own)
    filled = {key: found for key, found in zip(partitions.keys, results, strict=True) if found}
    if not filled:
        raise ValueError("X has no rows.")
    sizes, outputs, indexes = map(list, zip(*filled.values(), strict=True))
    for name in given:
        is_plain = alignment.has_same_ranges(indexes, pieces_of.get(name, []))
        if not is_plain and len(gathered[name]) == sum(sizes):
            resorted = alignment.is_resorted(X)
            alignment.check_indexes(indexes, name, gathered[name], is_resorted=resorted)
    return partitions, sizes, dict(zip(filled, outputs, strict=True)), list(gathered.values())


def _if_filled(function: Callable, partition: Any) -> tuple | None:
    if not (n_rows := partition.shape[0]):
        return None
    return n_rows, function(partition), alignment.index_summary(partition)


def _survey(partition: Any, as_text: Sequence[int] = ()) -> _Survey:
    types = partition.dtypes if hasattr(partition, "dtypes") else [partition.dtype]
    value_bytes = 4 if all(dtype == np.float32 for dtype in types) else 8
    row_values = MemoryStore(partition, 1).row_values
    return _Survey(
        look_at_partition(partition, as_text), row_values, value_bytes, fingerprint(partition)
    )
