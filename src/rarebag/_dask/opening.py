"""The first pass of a fit: gather the per-row vectors, and learn the columns."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebag._dask.partitions import Partitions, gather_vector, open_table
from rarebag._dask.table import DaskTable, Part, fingerprint
from rarebag._execution import LocalTable
from rarebag._members import Backend
from rarebag._plan import Target
from rarebag._table import Schema, read_groups, read_labels, read_weights


class _Survey(NamedTuple):
    schema: Schema
    n_rows: int
    row_values: float
    value_bytes: int
    fingerprint: str


def open_for_fit(
    backend: Backend, X: Any, y: Any, sample_weight: Any, groups: Any, verbose: int
) -> tuple[Schema, DaskTable, NDArray, Target]:
    """Return the schema, the table, the classes and the target of a Dask collection."""
    if not backend.reads_table:
        raise ValueError(
            'A Dask table needs estimator="lightgbm" or "logistic", an LGBMClassifier or a '
            "LogisticRegression, since other classifiers would read each partition's categories "
            "in their own way. Use one of those, or pass X.compute()."
        )
    partitions = Partitions(open_table(X))
    # The vectors are cheap to read, so their faults show before the table is touched.
    labels = read_labels(gather_vector(y, "y"))
    n_rows = len(labels.y)
    target = Target(
        labels.y,
        read_weights(gather_vector(sample_weight, "sample_weight"), n_rows),
        read_groups(gather_vector(groups, "groups"), n_rows),
    )
    surveys = zip(partitions.keys, partitions.map(_survey), strict=True)
    filled = {key: survey for key, survey in surveys if survey is not None}
    sizes = [survey.n_rows for survey in filled.values()]
    if sum(sizes) != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {sum(sizes)} rows and y has {n_rows}."
        )
    schema = Schema.merge([survey.schema for survey in filled.values()])
    parts = [Part(key, survey.n_rows, survey.fingerprint) for key, survey in filled.items()]
    values = np.dot(sizes, [survey.row_values for survey in filled.values()]) / n_rows
    value_bytes = max(survey.value_bytes for survey in filled.values())
    table = DaskTable(partitions, parts, schema, float(values), value_bytes, verbose)
    return schema, table, labels.classes, target


def _survey(partition: Any) -> _Survey | None:
    if not (n_rows := partition.shape[0]):
        return None
    schema, matrix = Schema.learn(partition, keep_rare=True)
    row_values = LocalTable(matrix, 1).row_values
    return _Survey(schema, n_rows, row_values, matrix.dtype.itemsize, fingerprint(partition))
