"""Choose the columns of a wide table that one member bins, which is most of a wide fit's time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._plan import evenly_thinned
from rarebag._runtime import Data

MOST_COLUMNS = 200
_EVIDENCE = 2.3  # standard errors
_UNPROVEN = 120  # columns that a member takes without evidence, as they may act with others
_DENSE_ROWS = 2500  # of each class


def screen(train: Data, seed: int) -> NDArray:
    """Return the columns that tell something by themselves, and some of the others."""
    if not sparse.issparse(train.X):
        train = evenly_thinned(train, events=_DENSE_ROWS, others=_DENSE_ROWS)
    X, is_event = train.X, train.y
    weight = train.weight / train.weight[is_event].mean()
    rate = np.average(is_event, weights=weight)
    filled = (X != 0).astype(np.float32)
    seen, expected = np.array([weight * is_event, weight * rate], np.float32) @ filled
    rows = np.ravel(filled.sum(axis=0))
    # Anscombe's transform gives counts a standard error of one half.
    evidence = 2 * np.abs(np.sqrt(seen + 0.375) - np.sqrt(expected + 0.375))
    residual = (weight * (is_event - rate)).astype(np.float32)
    for values in _aspects(X):
        squares = values.power(2) if sparse.issparse(values) else values**2
        by_value = np.abs(residual @ values) / np.sqrt(residual**2 @ squares + 1e-30)
        evidence = np.maximum(evidence, by_value * (expected > 5))
    telling = (evidence > _EVIDENCE) & (rows >= 3)
    # Common columns are likelier to be drawn, and each member draws its own.
    draws = np.random.default_rng(seed).exponential(size=len(rows)) / (rows + 1e-9) ** 2
    others = np.argsort(np.where(telling, np.inf, draws))[:_UNPROVEN]
    return np.union1d(np.flatnonzero(telling), others)


def _aspects(X: Any) -> list:
    """Return the forms of the values in which events may differ: level, spread and missing ones."""
    if sparse.issparse(X):
        values = np.nan_to_num(X.data).clip(-1e15, 1e15)
        return [sparse.csr_matrix((values, X.indices, X.indptr), X.shape)]
    X, aspects = X.clip(-1e15, 1e15).astype(np.float32), []
    if (missing := np.isnan(X)).any():
        X[missing] = 0
        aspects.append(missing - missing.mean(axis=0, dtype=np.float32))
    X -= X.mean(axis=0)
    spread = np.abs(X)
    return [X, spread - spread.mean(axis=0), *aspects]
