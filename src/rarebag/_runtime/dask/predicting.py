"""Lazy predictions, partition by partition."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
from dask.array import Array
from dask.array.utils import meta_from_array
from scipy import sparse

from rarebag._runtime.dask.alignment import has_one_order
from rarebag._runtime.dask.graphs import Graph
from rarebag._runtime.dask.partitions import STORE_IT, as_row_partitions, new_name


def map_partitions(model: Any, function: Callable, X: Any) -> Array:
    """Return the Dask array of ``function(model, block)``, with a chunk for each partition of X."""
    X = as_row_partitions(X)
    table = Graph(X)
    if table.shuffles or not (table.is_array or has_one_order(table)):
        raise ValueError(
            "After a shuffle, sort, merge or drop_duplicates, X's rows have no fixed order, so "
            f"their predictions could not be matched to them. {STORE_IT}"
        )
    empty = function(model, _example(model, X))[:0]
    shared = new_name("model")
    if isinstance(X, Array):
        parts, sizes = X.to_delayed().ravel(), X.chunks[0]
    else:
        # Optimising in full may join partitions, and the result could not be assigned to X.
        parts = X.simplify().to_delayed(optimize_graph=False)
        sizes = (np.nan,) * len(parts)
    name, columns = new_name("predict"), (0,) * (empty.ndim - 1)
    tasks = {(name, i, *columns): (_predict, part.key, shared) for i, part in enumerate(parts)}
    graph = {
        **parts[0].__dask_graph__(),
        shared: (partial(pickle.loads, cloudpickle.dumps((model, function, empty))),),
        **tasks,
    }
    return Array(graph, name, (sizes, *((width,) for width in empty.shape[1:])), meta=empty)


def _example(model: Any, X: Any) -> Any:
    """Check the columns, and return a row that shows the shape and type of the output."""
    is_array = isinstance(X, Array)
    if not model.reads_table:  # it may refuse a row that is made up
        heads = (part.compute() for part in (X.blocks if is_array else X.partitions))
        return model.read(next(head for head in heads if head.shape[0])[:1])
    row = np.zeros((1, model.features.n_features))
    if is_array:
        model.schema.align(np.zeros((1, X.shape[1])))
        return sparse.csr_matrix(row) if sparse.issparse(meta_from_array(X)) else row
    from dask.dataframe.utils import make_meta, meta_nonempty

    model.schema.align(meta_nonempty(make_meta(X)))
    return row


def _predict(partition: Any, shared: tuple) -> Any:
    model, function, empty = shared
    if not partition.shape[0]:
        return empty
    return model.by_block(function, partition, 1)
