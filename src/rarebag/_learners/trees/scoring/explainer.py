"""Each feature's Shapley value in a sum of trees."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._data import Block, dense
from rarebag._learners.trees.export import model_text
from rarebag._learners.trees.export.booster import load
from rarebag._learners.trees.trees import Trees
from rarebag._runtime import openmp_threads
from rarebag._runtime.engines import Kernels

_SECONDS_PER_SPLIT, _SECONDS_PER_CALL = 2e-7, 0.02  # in LightGBM
_LONGEST_WITHOUT_KERNEL = 0.5
kernels = Kernels("rarebag._learners.trees.scoring.shapley", patience=0.5)


class Explainer:
    """Explains a few rows with LightGBM, and many with a kernel that is several times faster."""

    def __init__(self, trees: Trees) -> None:
        self.features, feature = np.unique(trees.feature, return_inverse=True)
        self.trees = replace(trees, feature=feature.astype(np.int32))
        self._prepared: Any = None

    def __call__(self, block: Block) -> Block:
        """Return each feature's part, and the baseline in a last column."""
        n_rows, width = block.shape
        used, work = block[:, self.features], n_rows * len(self.trees.value) * _SECONDS_PER_SPLIT
        if compiled := kernels.get(work + _SECONDS_PER_CALL, work > _LONGEST_WITHOUT_KERNEL):
            self._prepared = self._prepared or compiled.Shapley(self.trees, len(self.features))
            parts = self._prepared(used)
        else:
            parts = self._by_lightgbm(dense(used))
        columns = np.append(self.features, width)
        if sparse.issparse(block):
            kept = sparse.csr_matrix(parts)
            return sparse.csr_matrix(
                (kept.data, columns[kept.indices], kept.indptr), (n_rows, width + 1)
            )
        whole = np.zeros((n_rows, width + 1))
        whole[:, columns] = parts
        return whole

    def _by_lightgbm(self, X: NDArray) -> NDArray:
        X = np.column_stack([X, np.zeros(len(X))])  # a Booster needs at least one feature
        with openmp_threads(1):
            return np.delete(self._booster.predict(X, pred_contrib=True, num_threads=1), -2, axis=1)

    @cached_property
    def _booster(self) -> Any:
        return load(
            model_text.write([self.trees], [f"f{j}" for j in range(len(self.features) + 1)])
        )
