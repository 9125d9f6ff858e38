"""Score blocks of rows with a forest's program, on whichever engine pays."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Block, dense
from rarebag._learners.trees.export import model_text
from rarebag._learners.trees.export.booster import load
from rarebag._learners.trees.scoring import interpreted
from rarebag._learners.trees.scoring.program import CELLS, Program, can_translate, translate
from rarebag._learners.trees.trees import Member, Trees
from rarebag._runtime import openmp_threads
from rarebag._runtime.engines import Kernels

# NumPy's rough seconds. It works until it has been given about what loading the kernels takes.
_PER_CALL, _PER_VALUE, _PER_TREE = 4e-3, 4e-8, 8e-9
_MOST_WALKS = 30_000  # rows times trees, up to which a request never waits for the compiler
_CHUNK_BYTES = 2**22
_INDEXED_ROWS, _MOST_INDEXED = 1000, 2000
_TREE_START = Program._fields.index("tree_start")
_NO_LEAVES = np.empty((0, 0), np.uint8)
kernels = Kernels("rarebag._learners.trees.scoring.compiled", patience=0.4)


def scorer_for(members: list[Member], n_features: int) -> "Scorer | LightGBMScorer":
    """Return what scores these members."""
    if all(can_translate(member.trees) for member in members):
        return Scorer(members)
    return LightGBMScorer(members, n_features)


class Scorer:
    """The trees of one or more members, ready to run."""

    def __init__(self, members: list[Member]) -> None:
        self.program = program = translate(members)
        self._all_trees = program.tree_start[[0, -1]]
        self._row_cost = _PER_VALUE * len(program.features) + _PER_TREE * len(program.values)
        self._chunk = 1024 * max(
            1, _CHUNK_BYTES // 1024 // (8 * len(program.features) + len(program.values))
        )

    def total(self, block: Block) -> NDArray:
        """Return the sum of all members' leaves."""
        return self._sums(block, self._all_trees)[0]

    def by_member(self, block: Block) -> NDArray:
        """Return each member's sum of leaves, with shape (members, rows)."""
        return self._sums(block, self.program.tree_start)

    def leaf_totals(self, block: Block, amounts: NDArray) -> NDArray:
        """Return the sum of the rows' amounts in each leaf."""
        totals = np.zeros_like(self.program.values)
        for rows in self._chunks(block):
            chunk, part = block[rows], np.zeros_like(totals)
            leaves = np.empty((len(totals), chunk.shape[0]), np.uint8)
            self._run(chunk, self._all_trees[:1], leaves)
            (kernels.ready or interpreted).tally(leaves, amounts[rows], part)
            totals += part
        return totals[np.arange(totals.shape[1]) <= self.program.n_splits[:, None]]

    def _sums(self, block: Block, tree_start: NDArray) -> NDArray:
        if block.shape[0] <= self._chunk:
            return self._run(block, tree_start, _NO_LEAVES)
        return np.hstack([self._run(block[r], tree_start, _NO_LEAVES) for r in self._chunks(block)])

    def _chunks(self, block: Block) -> Iterator[slice]:
        return (slice(i, i + self._chunk) for i in range(0, block.shape[0], self._chunk))

    def _run(self, block: Any, tree_start: NDArray, leaves: NDArray) -> NDArray:
        (n_rows, n_columns), features = block.shape, self.program.features
        if not (engine := kernels.ready):
            is_request = n_rows * len(self.program.values) <= _MOST_WALKS and not leaves.size
            work = n_rows * self._row_cost + _PER_CALL * (5 if n_rows == 1 else 1)
            engine = kernels.get(work, can_wait=not is_request)
        if engine and engine is not interpreted and n_rows >= _INDEXED_ROWS:
            self._index_edges(engine)
        if type(block) is not np.ndarray or (2 * len(features) < n_columns and n_rows > 1):
            block, features = dense(block[:, features]), np.arange(len(features))
        X, sums = np.asarray(block, np.float64), np.zeros((len(tree_start) - 1, n_rows))
        if engine or not is_request:
            program = self.program
            arrays = (features, *program[1:_TREE_START], tree_start, *program[_TREE_START + 1 :])
            (engine or interpreted).run(X, leaves, sums, *arrays)
        else:
            self._walker(X, sums, features, tree_start)
        return sums

    def _index_edges(self, engine: Any) -> None:
        program, size = self.program, len(self.program.features)
        if not len(program.spans) and size <= _MOST_INDEXED:
            index = (
                np.zeros((size, 2)),
                np.zeros((size, CELLS), np.uint32),
                np.zeros(size, np.int64),
            )
            engine.index_edges(program.edges, program.edge_start, *index)
            self.program = program._replace(grids=index[0], firsts=index[1], spans=index[2])

    @cached_property
    def _walker(self) -> interpreted.Walker:
        return interpreted.Walker(self.program)


class LightGBMScorer:
    """Scores the trees that a program cannot express."""

    def __init__(self, members: list[Member], n_features: int) -> None:
        self._trees = [member.with_category_sets() for member in members]
        names = [f"Column_{j}" for j in range(n_features)]
        self._boosters = [load(model_text.write([trees], names)) for trees in self._trees]

    def total(self, block: Block) -> NDArray:
        """Return the sum of all members' leaves."""
        return sum(self._each(block, raw_score=True), np.zeros(block.shape[0]))

    def by_member(self, block: Block) -> NDArray:
        """Return each member's sum of leaves, with shape (members, rows)."""
        return np.array(list(self._each(block, raw_score=True)))

    def leaf_totals(self, block: Block, amounts: NDArray) -> NDArray:
        """Return the sum of the rows' amounts in each leaf."""
        trees = Trees.join(self._trees)
        found = (leaves.reshape(len(amounts), -1) for leaves in self._each(block, pred_leaf=True))
        leaves = np.hstack(list(found)) + trees.leaf_start[:-1]
        return np.bincount(leaves.ravel(), np.repeat(amounts, len(trees)), len(trees.value))

    def _each(self, block: Block, **options: Any) -> Iterator[NDArray]:
        for booster in self._boosters:
            with openmp_threads(1):
                found: Any = booster.predict(block, num_threads=1, **options)
            yield found
