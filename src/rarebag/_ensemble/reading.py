"""Read the data arguments of `fit` and `recalibrate`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Outcomes, Schema, Target, learn_schema, read_outcomes
from rarebag._learners import Learner
from rarebag._prior import weights_at_rate
from rarebag._runtime import Data, MemoryStore, RowStore, in_memory, is_dask


def open_training_rows(
    learner: Learner, X: Any, y: Any, weight: Any, groups: Any, n_jobs: int | None, verbose: int
) -> tuple[Schema, RowStore, Outcomes]:
    """Return the schema, the rows and their outcomes."""
    verbose = max(verbose, 0)  # -1 is LightGBM's word for silence
    if is_dask(X):
        if not learner.reads_table:
            raise ValueError(
                'A Dask table needs estimator="lightgbm" or "logistic", an LGBMClassifier or a '
                "LogisticRegression, since other classifiers would read each partition's "
                "categories in their own way. Use one of those, or pass X.compute()."
            )
        from rarebag._runtime.dask import open_for_fit

        return open_for_fit(X, y, weight, groups, verbose)
    if learner.reads_table:
        schema, matrix = learn_schema(X)
    else:
        schema = Schema.of_columns(X)
        matrix = schema.align(X)
    outcomes = read_outcomes(matrix.shape[0], *map(in_memory, (y, weight, groups)))
    return schema, MemoryStore(matrix, n_jobs, verbose), outcomes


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
    learner: Learner, schema: Schema, classes: NDArray, rate: float, X: Any, y: Any, weight: Any
) -> Data:
    """Return the validation rows, with their classes reweighted to the training rate."""
    try:
        X = schema.read(X)[:] if learner.reads_table else schema.align(X)
        held = read_holdout(y, weight, X.shape[0], classes)
    except ValueError as error:
        raise ValueError(f"In X_val and y_val: {error}") from None
    weight = held.weight_of(np.arange(len(held.y)))
    return Data(X, held.y, weights_at_rate(held.y, weight, rate))


def read_holdout(y: Any, weight: Any, n_rows: int, classes: NDArray) -> Target:
    """Return the labels and weights of rows to calibrate on."""
    return read_outcomes(n_rows, in_memory(y), in_memory(weight), None, classes).target()
