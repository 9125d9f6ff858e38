"""Score blocks of rows with a forest's program, on whichever engine pays."""

from collections.abc import Callable, Iterator
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Block
from rarebag._learners.trees import interpreted
from rarebag._learners.trees.program import translate
from rarebag._learners.trees.trees import Trees

# Compiling takes seconds, and loading compiled code a good part of one. NumPy does the work
# until it has been given about as much as that, in these rough nanoseconds.
_PATIENCE, _PER_CALL, _PER_VALUE, _PER_TREE = 4e8, 4e6, 40, 8
_CHUNK_BYTES = 2**22
_NO_LEAVES = np.empty((0, 0), np.uint8)
_work_done = 0.0
_compiled: ModuleType | None = None


def _engine(work: float) -> ModuleType:
    global _work_done, _compiled
    if _compiled is None:
        _work_done += work + _PER_CALL
        if _work_done < _PATIENCE:
            return interpreted
        from rarebag._learners.trees import compiled

        _compiled = compiled
    return _compiled


class Scorer:
    """The trees of one or more members, ready to run."""

    def __init__(self, members: list[Trees]) -> None:
        self.program = program = translate(members)
        n_used, n_trees = len(program.features), len(program.values)
        self._on_used_columns = program._replace(features=np.arange(n_used))
        self._n_members = len(members)
        self._row_cost = _PER_VALUE * n_used + _PER_TREE * n_trees
        self._chunk = max(256, _CHUNK_BYTES // (8 * n_used + n_trees))

    def scores(self, block: Block) -> NDArray:
        """Return each member's sum of leaves, with shape (members, rows)."""
        if block.shape[0] <= self._chunk:
            return self._run(block, _NO_LEAVES)
        return np.hstack([self._run(block[rows], _NO_LEAVES) for rows in self._chunks(block)])

    def sum_by_leaf(self, block: Block, amount: Callable[[NDArray, slice], NDArray]) -> NDArray:
        """Sum ``amount(scores, rows)`` over the rows in each leaf of a single member's trees."""
        totals = np.zeros_like(self.program.values)
        for rows in self._chunks(block):
            chunk = block[rows]
            leaves = np.empty((len(totals), chunk.shape[0]), np.uint8)
            amounts, part = amount(self._run(chunk, leaves)[0], rows), np.zeros_like(totals)
            _engine(_PER_TREE * leaves.size).tally(leaves, amounts, part)
            totals += part
        return totals

    def _chunks(self, block: Block) -> Iterator[slice]:
        return (slice(i, i + self._chunk) for i in range(0, block.shape[0], self._chunk))

    def _run(self, block: Block, leaves: NDArray) -> NDArray:
        n_rows, n_columns = block.shape
        program = self.program
        if 2 * len(program.features) < n_columns or not isinstance(block, np.ndarray):
            block, program = block[:, program.features], self._on_used_columns
        X = block if isinstance(block, np.ndarray) else block.toarray(order="F")
        sums = np.zeros((self._n_members, n_rows))
        engine = _engine(n_rows * self._row_cost)
        engine.run(np.asarray(X, np.float64), leaves, sums, *program)
        return sums
