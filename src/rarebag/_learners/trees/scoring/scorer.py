"""Score blocks of rows with a forest's program, on whichever engine pays."""

from collections.abc import Iterator
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Block, dense
from rarebag._learners.trees.export import model_text
from rarebag._learners.trees.export.booster import load
from rarebag._learners.trees.scoring import interpreted
from rarebag._learners.trees.scoring.program import CELLS, Terms, can_translate, translate
from rarebag._learners.trees.trees import Member, Trees
from rarebag._runtime import openmp_threads
from rarebag._runtime.engines import Kernels

# NumPy's rough seconds. It works until it has been given about what loading the kernels takes.
_PER_CALL, _PER_REQUEST, _PER_TEST, _PER_TREE = 2e-3, 2e-2, 3e-10, 2e-9
# A step is one row's way through a feature or a tree, a microsecond or two in plain Python.
_STEPS_OF_A_CALL = 2_000  # NumPy takes as long to start
_MOST_STEPS = 30_000  # up to which a call is a request, and waits for nothing
_CHUNK_BYTES = 2**23
_MOST_ROWS = 2**14  # in a chunk, whose columns then stay in the processor's cache
_INDEXED_ROWS, _MOST_INDEXED = 1000, 2000
_NO_LEAVES = np.empty((0, 0), np.uint8)
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
kernels = Kernels("rarebag._learners.trees.scoring.compiled", patience=1.0)


def scorer_for(members: list[Member], n_features: int) -> "Scorer | LightGBMScorer":
    """Return what scores these members."""
    if all(can_translate(member.trees) for member in members):
        return Scorer(members)
    return LightGBMScorer(members, n_features)


class Scorer:
    """The trees of one or more members, ready to run."""

    def __init__(self, members: list[Member]) -> None:
        self.program = program = translate(members)
        n_trees = len(program.values)
        self._row_cost = _PER_TEST * len(program.tests) + _PER_TREE * n_trees
        # A row takes a float for each feature, a byte for each tree and a bit for each split.
        row_bytes = 8 * len(program.features) + n_trees + int(program.n_splits.sum()) // 4
        self._chunk = min(1024 * max(1, _CHUNK_BYTES // 1024 // row_bytes), _MOST_ROWS)

    def total(self, block: Block) -> NDArray:
        """Return the sum of all members' leaves."""
        return self._sums(block, self._all_trees)[0]

    def by_member(self, block: Block) -> NDArray:
        """Return each member's sum of leaves, with shape (members, rows)."""
        return self._sums(block, self._members)

    def leaf_totals(self, block: Block, amounts: NDArray) -> NDArray:
        """Return the sum of the rows' amounts in each leaf."""
        totals = np.zeros(self.program.values.shape)
        no_terms = Terms.of(self.program, self.program.tree_start[:1])
        for rows in self._chunks(block):
            chunk, part = block[rows], np.zeros_like(totals)
            leaves = np.empty((len(totals), chunk.shape[0]), np.uint8)
            self._run(chunk, no_terms, leaves)
            (kernels.ready or interpreted).tally(leaves, amounts[rows], part)
            totals += part
        return totals[np.arange(self.program.values.shape[1]) <= self.program.n_splits[:, None]]

    def _sums(self, block: Block, terms: Terms) -> NDArray:
        if block.shape[0] <= self._chunk:
            return self._run(block, terms, _NO_LEAVES)
        return np.hstack([self._run(block[r], terms, _NO_LEAVES) for r in self._chunks(block)])

    def _chunks(self, block: Block) -> Iterator[slice]:
        return (slice(i, i + self._chunk) for i in range(0, block.shape[0], self._chunk))

    def _run(self, block: Any, terms: Terms, leaves: NDArray) -> NDArray:
        n_rows, columns = block.shape[0], self.program.features
        engine = kernels.ready or self._choose_engine(n_rows, needs_leaves=bool(leaves.size))
        if engine and engine is not interpreted and n_rows >= _INDEXED_ROWS:
            self._index_edges(engine)
        if type(block) is not np.ndarray:
            block, columns = dense(block[:, columns]), np.arange(len(columns))
        X = np.asarray(block, block.dtype if block.dtype in _FLOATS else np.float64)
        sums = np.zeros((len(terms.starts) - 1, n_rows), np.int64)
        if engine:
            engine.run(X, columns, self.program, terms, sums, leaves)
        else:
            self._walker(X, columns, terms, sums)
        return sums * self.program.unit

    def _choose_engine(self, n_rows: int, *, needs_leaves: bool) -> ModuleType | None:
        """Return the kernels if they now pay, or else NumPy, or None for plain Python."""
        n_steps = n_rows * (len(self.program.values) + len(self.program.features))
        is_request = n_steps <= _MOST_STEPS and not needs_leaves
        work = _PER_REQUEST if n_rows == 1 else _PER_CALL + n_rows * self._row_cost
        if compiled := kernels.get(work, can_wait=not is_request):
            return compiled
        may_be_loading = kernels.patience < 0
        walks = is_request and (n_steps <= _STEPS_OF_A_CALL or may_be_loading)
        return None if walks else interpreted

    @cached_property
    def _all_trees(self) -> Terms:
        return Terms.of(self.program, self.program.tree_start[[0, -1]])

    @cached_property
    def _members(self) -> Terms:
        return Terms.of(self.program, self.program.tree_start)

    def _index_edges(self, engine: Any) -> None:
        program, size = self.program, len(self.program.features)
        if not len(program.spans) and size <= _MOST_INDEXED:
            grids, spans = np.zeros((size, 2)), np.zeros(size, np.int64)
            firsts = np.zeros((size, CELLS), np.uint32)
            engine.index_edges(program.edges, program.edge_start, grids, firsts, spans)
            self.program = program._replace(grids=grids, firsts=firsts, spans=spans)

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
