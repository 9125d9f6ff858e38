"""Each row's largest pushes towards the event, in the user's own terms."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from rarebag._display import Table
from rarebag._model import Model
from rarebag._model.explaining import toward_event
from rarebag._runtime import is_dask


def reasons(model: Model, X: Any, top: int, n_jobs: int | None) -> Table:
    """Return up to `top` entries for each row."""
    if not isinstance(top, Integral) or isinstance(top, bool) or top < 1:
        raise ValueError(f"top must be a whole number of at least 1, got {top!r}.")
    if is_dask(X):
        raise TypeError("explain needs rows in memory. Pass those that you flag, with .compute().")
    found = model.by_block(partial(_largest, min(top, model.schema.n_features)), X, n_jobs)
    rows, ranks = np.nonzero(found[:, 1] > 0)
    columns, pushes = found[rows, 0, ranks].astype(np.intp), found[rows, 1, ranks]
    values = model.schema.original_values(X, rows, columns)
    names = map(model.schema.label, columns.tolist())
    return Table(
        {"row": row, "column": name, "value": value, "contribution": push}
        for row, name, value, push in zip(
            rows.tolist(), names, values, pushes.tolist(), strict=True
        )
    )


def _largest(top: int, model: Model, block: Any) -> NDArray:
    """Return the columns and the sizes of each row's largest parts, with shape (rows, 2, top)."""
    parts, found = toward_event(model, block), np.zeros((block.shape[0], 2, top))
    if issparse(parts):
        parts = parts.tocsr()
        rows = np.repeat(np.arange(len(found)), np.diff(parts.indptr))
        order = np.lexsort((-parts.data, rows))
        rank = np.arange(len(rows)) - parts.indptr[rows]
        kept, rows, rank = order[rank < top], rows[rank < top], rank[rank < top]
        found[rows, 0, rank], found[rows, 1, rank] = parts.indices[kept], parts.data[kept]
    else:
        found[:, 0] = columns = np.argsort(-parts, axis=1, kind="stable")[:, :top]
        found[:, 1] = np.take_along_axis(parts, columns, axis=1)
    return found
