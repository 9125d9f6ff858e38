"""Show that labels, weights and groups belong to the rows of a Dask table, or refuse.

Dask optimises ``frame[columns]`` and ``frame["y"]`` apart, and may give their rows in different
orders. Before that, they share the tasks that make the frame. So columns of one frame are taken
from one unoptimised graph, in which they cannot come apart. Any other vector is matched by
position, for which the table's rows must have one order however they are computed.
"""

from typing import Any

import numpy as np
from dask.array import Array

from rarebag._runtime.dask.graphs import Graph
from rarebag._runtime.dask.partitions import STORE_IT, Partitions
from rarebag._runtime.store import is_dask


def check_pairing(table: Graph, vectors: dict[str, Any], lazy: dict[str, Graph]) -> None:
    """Raise unless the vectors can be paired with the table. `lazy` has the Dask ones' graphs."""
    by_position = [name for name in vectors if name not in lazy or not table.is_beside(lazy[name])]
    unmatched = [name for name in by_position if name in lazy and lazy[name].shuffles]
    if unmatched or (by_position and not has_one_order(table)):
        raise _unmatched((unmatched or by_position)[0])
    resorted = is_resorted(table.collection)
    for name, vector in vectors.items():
        if resorted and not (is_resorted(vector) if is_dask(vector) else hasattr(vector, "iloc")):
            raise _sorted_apart(name)
        if table.is_array and name in lazy and is_resorted(vector):
            raise _sorted_apart(name)


def check_lengths(table: Graph, lengths: list[int], name: str, pieces: list) -> None:
    """Raise if an array's rows have no fixed order, and a vector's chunks are not its own."""
    if table.is_array and lengths != list(map(len, pieces)) and not has_one_order(table):
        raise _unmatched(name)


def has_one_order(table: Graph) -> bool:
    """Tell whether the rows come in the same order as any other selection from their frame."""
    if table.shuffles or table.is_partitionwise:
        return table.is_partitionwise
    # A join may reorder each partition, and Dask puts more files in one if it reads fewer columns.
    X = table.collection
    if table.is_array:  # one that was a frame is optimised already, and cannot show its order
        return not np.isnan(X.shape[0])
    if Graph(X[X.columns[0]].optimize(fuse=False)).n_sources == table.n_sources:
        return True
    return _keeps_order_alone(X)


def _keeps_order_alone(X: Any) -> bool:
    """Compare the start of the most varied column with the same column, computed by itself."""
    from pandas.util import hash_pandas_object

    def hashes(column: Any) -> np.ndarray:
        return hash_pandas_object(column, index=False).to_numpy()

    parts = Partitions(Graph(X.simplify())).in_order()
    if (head := next(parts, None)) is None:
        return True
    name = max(head, key=lambda name: len(np.unique(hashes(head[name]))))
    alone = next(Partitions(Graph(X[name].optimize())).in_order(), head[name][:0])
    found = hashes(head[name])
    while len(found) < len(alone) and (part := next(parts, None)) is not None:
        found = np.append(found, hashes(part[name]))
    return np.array_equal(found[: len(alone)], hashes(alone))


def index_summary(partition: Any) -> Any:
    """Return a partition's index if that is a mere range, else its digest, or None for an array."""
    if not hasattr(partition, "iloc"):
        return None
    from pandas import RangeIndex

    index = partition.index
    return index if isinstance(index, RangeIndex) else _digest(index)


def has_same_ranges(summaries: list, pieces: list) -> bool:
    """Tell whether a vector's pieces plainly have the partitions' indexes, which saves hashing."""
    return len(summaries) == len(pieces) and all(
        hasattr(index, "equals") and hasattr(piece, "iloc") and index.equals(piece.index)
        for index, piece in zip(summaries, pieces, strict=True)
    )


def _digest(index: Any) -> np.ndarray:
    """Return sums from which a whole index's order can be told: plain, and weighted by position."""
    from pandas.util import hash_pandas_object

    hashes = hash_pandas_object(index, index=False).to_numpy()
    places = np.arange(len(hashes), dtype=np.uint64)
    return np.array([len(hashes), hashes.sum(), hashes @ places], np.uint64)


def check_indexes(summaries: list, name: str, vector: Any, *, is_resorted: bool) -> None:
    """Raise if a vector has X's index in another order, so that its rows cannot be in X's."""
    if not hasattr(vector, "iloc") or any(summary is None for summary in summaries):
        return
    own = _digest(vector.index)
    digests = [each if isinstance(each, np.ndarray) else _digest(each) for each in summaries]
    sizes, plain, placed = np.array(digests).T
    whole = plain.sum(), (placed + plain * (np.cumsum(sizes) - sizes)).sum()
    if whole[1] != own[2] and (whole[0] == own[1] or is_resorted):
        raise _sorted_apart(name)


def is_resorted(X: Any) -> bool:
    """Tell whether ``from_pandas`` has put a collection's rows in another order."""
    return not isinstance(X, Array) and any(map(_sorts_its_frame, X.expr.walk()))


def _sorts_its_frame(step: Any) -> bool:
    try:
        frame, sorts = step.operand("frame"), step.operand("sort")
    except ValueError:  # it has no such operands
        return False
    return bool(sorts) and not step.dependencies() and not frame.index.is_monotonic_increasing


def _unmatched(name: str) -> ValueError:
    return ValueError(
        f"{name} cannot be matched to the rows of X: a shuffle, sort, merge or "
        f"drop_duplicates leaves them in no fixed order, and {name} is no column of the "
        f"same Dask DataFrame. {STORE_IT}"
    )


def _sorted_apart(name: str) -> ValueError:
    return ValueError(
        f"The rows of X and {name} are in different orders, as when from_pandas sorts one of them "
        f"by its index. Make {name} a column of the same frame, or pass sort=False to from_pandas."
    )
