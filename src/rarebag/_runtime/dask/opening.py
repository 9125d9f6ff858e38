"""The first pass of a fit: gather the per-row vectors, and learn the columns."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rarebag._data import Outcomes, Schema, read_outcomes
from rarebag._data.learning import look_at_partition, merge_partitions, partly_text
from rarebag._runtime import MemoryStore
from rarebag._runtime.dask.partitions import Partitions, as_row_partitions, gather_vector
from rarebag._runtime.dask.store import DaskStore, Part, fingerprint


class _Survey(NamedTuple):
    columns: tuple
    n_rows: int
    row_values: float
    value_bytes: int
    fingerprint: str


def open_for_fit(
    X: Any, y: Any, sample_weight: Any, groups: Any, verbose: int
) -> tuple[Schema, DaskStore, Outcomes]:
    """Return the schema, the rows and the outcomes of a Dask collection."""
    partitions = Partitions(as_row_partitions(X))
    # The vectors are cheap to read, so their faults show before the table is touched.
    vectors = map(gather_vector, (y, sample_weight, groups), ("y", "sample_weight", "groups"))
    outcomes = read_outcomes(None, *vectors)
    n_rows = len(outcomes.target().y)
    surveys = zip(partitions.keys, partitions.map(_survey), strict=True)
    filled = {key: survey for key, survey in surveys if survey is not None}
    sizes = [survey.n_rows for survey in filled.values()]
    if sum(sizes) != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {sum(sizes)} rows and y has {n_rows}."
        )
    columns = [survey.columns for survey in filled.values()]
    if mixed := partly_text(columns):
        columns = [s.columns for s in partitions.map(partial(_survey, as_text=mixed)) if s]
    schema = merge_partitions(columns)
    parts = [Part(key, survey.n_rows, survey.fingerprint) for key, survey in filled.items()]
    values = np.dot(sizes, [survey.row_values for survey in filled.values()]) / n_rows
    value_bytes = max(survey.value_bytes for survey in filled.values())
    store = DaskStore(partitions, parts, schema, float(values), value_bytes, verbose)
    return schema, store, outcomes


def _survey(partition: Any, as_text: Sequence[int] = ()) -> _Survey | None:
    if not (n_rows := partition.shape[0]):
        return None
    row_values = MemoryStore(partition, 1).row_values
    types = partition.dtypes if hasattr(partition, "dtypes") else [partition.dtype]
    value_bytes = 4 if all(dtype == np.float32 for dtype in types) else 8
    columns = look_at_partition(partition, as_text)
    return _Survey(columns, n_rows, row_values, value_bytes, fingerprint(partition))
