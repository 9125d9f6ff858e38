"""Read the data arguments of `fit` and `recalibrate`."""

from typing import Any

from rarebag._data import Outcomes, Schema, learn_schema, read_outcomes
from rarebag._plan import Settings
from rarebag._runtime import MemoryStore, fetch_column, in_memory, is_dask
from rarebag._runtime.threads import count_threads
from rarebag._survey import Table
from rarebag._survey.warnings import warn


def open_table(
    X: Any, vectors: tuple, settings: Settings, *, as_floats: bool, n_jobs: int | None, verbose: int
) -> Table:
    """Read the training rows. `vectors` are their labels, weights and groups."""
    verbose = max(verbose, 0)  # -1 is LightGBM's word for silence
    if is_dask(X):
        if not as_floats:
            raise ValueError(
                'A Dask table needs estimator="lightgbm" or "logistic", an LGBMClassifier or a '
                "LogisticRegression, since other classifiers would read each partition's "
                "categories in their own way. Use one of those, or pass X.compute()."
            )
        from rarebag._runtime.dask import open_for_fit

        return Table(*open_for_fit(X, vectors, verbose))
    times = None
    if as_floats:
        schema, matrix = learn_schema(X, threads=count_threads(n_jobs))
    else:
        schema = Schema.of_columns(X)
        matrix = schema.align(X)
        if isinstance(time := settings.time_in(schema), int):
            with_time, floats = learn_schema(X, only=time)
            settings.time_in(with_time)  # it refuses categories
            times = fetch_column(MemoryStore(floats, n_jobs), time)
    _warn_of_reordered_labels(X, vectors[0])
    outcomes = read_outcomes(matrix.shape[0], *map(in_memory, vectors))
    return Table(schema, MemoryStore(matrix, n_jobs, verbose), outcomes, times)


def _warn_of_reordered_labels(X: Any, y: Any) -> None:
    if not (hasattr(X, "iloc") and hasattr(y, "iloc")) or len(X) != len(y):
        return
    if not X.index.equals(y.index) and X.index.isin(y.index).all() and y.index.isin(X.index).all():
        warn(
            "y has the index of X in another order, but rows are matched by position. If X was "
            "sorted or shuffled without y, pass y.loc[X.index]. Otherwise pass y.to_numpy()."
        )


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
    schema: Schema, *, X: Any, y: Any, weight: Any, classes: Any, as_floats: bool
) -> tuple[Any, Outcomes] | None:
    """Return the user's validation rows and their outcomes, if there are any."""
    if X is None:
        return None
    try:
        X = schema.read(X)[:] if as_floats else schema.align(X)
        outcomes = read_outcomes(X.shape[0], in_memory(y), in_memory(weight), None, classes)
        outcomes.require_every_class()
    except ValueError as error:
        raise ValueError(f"In X_val and y_val: {error}") from None
    return X, outcomes
