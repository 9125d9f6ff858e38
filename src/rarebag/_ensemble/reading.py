"""Read the data arguments of `fit` and `recalibrate`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._execution import LocalTable, Table, in_memory, is_dask
from rarebag._members import Backend, Data
from rarebag._plan import Target
from rarebag._prior import weights_at_rate
from rarebag._table import Schema, read_groups, read_labels, read_weights


def open_training_rows(
    backend: Backend, X: Any, y: Any, weight: Any, groups: Any, n_jobs: int | None, verbose: int
) -> tuple[Schema, Table, NDArray, Target]:
    """Return the schema, the table, the classes and the target."""
    verbose = max(verbose, 0)  # -1 is LightGBM's word for silence
    if is_dask(X):
        from rarebag._dask import open_for_fit

        return open_for_fit(backend, X, y, weight, groups, verbose)
    y, weight, groups = map(in_memory, (y, weight, groups))
    if backend.reads_table:
        schema, matrix = Schema.learn(X)
    else:
        schema = Schema.of_columns(X)
        matrix = schema.align(X)
    n_rows = matrix.shape[0]
    labels = read_labels(y, n_rows)
    target = Target(labels.y, read_weights(weight, n_rows), read_groups(groups, n_rows))
    return schema, LocalTable(matrix, n_jobs, verbose), labels.classes, target


def check_validation(X_val: Any, y_val: Any, weight: Any) -> None:
    """Raise for validation arguments that no training table could make right."""
    if is_dask(X_val):
        raise ValueError(
            "X_val must be in memory, since every member reads all of it. Pass "
            "X_val.compute(), or leave it out to use the internal folds."
        )
    if (X_val is None or y_val is None) and any(v is not None for v in (X_val, y_val, weight)):
        raise ValueError("X_val and y_val go together: pass both or neither.")


def read_validation(
    backend: Backend, schema: Schema, classes: NDArray, rate: float, X: Any, y: Any, weight: Any
) -> Data:
    """Return the validation rows, with their classes reweighted to the training rate."""
    try:
        X = schema.read(X)[:] if backend.reads_table else schema.align(X)
        held = read_holdout(y, weight, X.shape[0], classes)
    except ValueError as error:
        raise ValueError(f"In X_val and y_val: {error}") from None
    weight = held.weight_of(np.arange(len(held.y)))
    return Data(X, held.y, weights_at_rate(held.y, weight, rate))


def read_holdout(y: Any, weight: Any, n_rows: int, classes: NDArray) -> Target:
    """Return the labels and weights of rows to calibrate on."""
    labels = read_labels(in_memory(y), n_rows, classes)
    if labels.y.all() or not labels.y.any():
        raise ValueError("y holds one class only, and calibrating needs rows of both.")
    return Target(labels.y, read_weights(in_memory(weight), n_rows))
