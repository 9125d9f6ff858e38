"""Show that labels, weights and groups belong to the rows of a Dask table, or refuse.

Dask moves a selection of columns in front of a shuffle. Two selections from one shuffled frame are
then shuffled apart, and their rows come out in different orders.
"""

import re
from decimal import Decimal
from typing import Any

import numpy as np
from dask.utils import key_split

from rarebag._data import Schema
from rarebag._runtime.store import is_dask

_SHUFFLE = re.compile("shuffle|hash-?join", re.IGNORECASE)
STORE_IT = (
    "Persist the frame, or write it with to_parquet and read it back, and then take its columns."
)


def shuffles_in(collection: Any) -> set[str]:
    """Return the names of the steps that leave a collection's rows in no fixed order."""
    if hasattr(collection, "expr") and hasattr(collection, "index"):
        from dask.dataframe.dask_expr._merge import HashJoinP2P
        from dask.dataframe.dask_expr._shuffle import ShuffleBase

        steps = collection.expr.lower_completely().walk()
        return {step._name for step in steps if isinstance(step, (ShuffleBase, HashJoinP2P))}
    names = set(map(key_split, collection.__dask_graph__()))
    return {f"{collection.name} {name}" for name in names if _SHUFFLE.search(name)}


def check_pairing(X: Any, vectors: dict[str, Any]) -> bool:
    """Raise unless the vectors can be paired with X's rows. Return whether X is shuffled."""
    shuffles, resorted = shuffles_in(X), _resorted_indexes(X)
    for name, vector in vectors.items():
        lazy = is_dask(vector)
        own = shuffles_in(vector) if lazy else set()
        if own != shuffles or (shuffles and vector.npartitions != X.npartitions):
            raise ValueError(
                f"{name} cannot be matched to the rows of X: a shuffle, sort, merge or "
                f"drop_duplicates leaves them in no fixed order, and {name} is no column of the "
                f"same frame. {STORE_IT}"
            )
        if resorted and not (_resorted_indexes(vector) if lazy else hasattr(vector, "iloc")):
            raise _sorted_apart(name)
        if lazy and not resorted and not hasattr(X, "index") and _resorted_indexes(vector):
            raise _sorted_apart(name)
    return bool(shuffles)


def index_hashes(part: Any) -> np.ndarray | None:
    """Return a number for each label of a pandas object's index."""
    if not hasattr(part, "iloc"):
        return None
    from pandas.util import hash_pandas_object

    return hash_pandas_object(part.index, index=False).to_numpy()


def index_digest(hashes: np.ndarray | None) -> np.ndarray | None:
    """Return sums from which a whole index's order can be told: plain, and weighted by position."""
    if hashes is None:
        return None
    places = np.arange(len(hashes), dtype=np.uint64)
    return np.array([len(hashes), hashes.sum(), (hashes * places).sum()], np.uint64)


def check_indexes(digests: list, name: str, vector: Any, is_resorted: bool) -> None:
    """Raise if a vector has X's index in another order, so that its rows cannot be in X's."""
    own = index_digest(index_hashes(vector))
    if own is None or any(digest is None for digest in digests):
        return
    sizes, plain, placed = np.array(digests).T
    whole = plain.sum(), (placed + plain * (np.cumsum(sizes) - sizes)).sum()
    if whole[1] != own[2] and (whole[0] == own[1] or is_resorted):
        raise _sorted_apart(name)


def check_decimals(X: Any, schema: Schema) -> None:
    """Raise where ``from_pandas`` has turned decimals into text that could be codes."""
    for frame in _sources(X):
        for j in schema.categories:
            column: Any = frame.get(schema.label(j)) if frame.ndim == 2 else None
            is_object = column is not None and column.dtype == object
            if is_object and any(isinstance(value, Decimal) for value in column.dropna().iloc[:1]):
                raise ValueError(
                    f"Column {schema.label(j)!r} holds decimals, which from_pandas turns into "
                    "text. Convert it first, with astype(float)."
                )


def is_resorted(X: Any) -> bool:
    """Tell whether ``from_pandas`` has put a collection's rows in another order."""
    return bool(_resorted_indexes(X))


def _sources(collection: Any) -> list:
    return [step.operand("frame")._data for step in _from_pandas(collection)]


def _resorted_indexes(collection: Any) -> list:
    indexes = (step.operand("frame")._data.index for step in _from_pandas(collection) if step.sort)
    return [index for index in indexes if not index.is_monotonic_increasing]


def _from_pandas(collection: Any) -> list:
    steps = collection.expr.walk() if hasattr(collection, "index") else ()
    return [step for step in steps if type(step).__name__ == "FromPandas"]


def _sorted_apart(name: str) -> ValueError:
    return ValueError(
        f"The rows of X and {name} are in different orders, as when from_pandas sorts one of them "
        f"by its index. Make {name} a column of the same frame, or pass sort=False to from_pandas."
    )
