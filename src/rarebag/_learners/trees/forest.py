"""A pool of LightGBM members."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from rarebag._data import Block, Schema
from rarebag._learners.pool import Pool, add_to_baseline
from rarebag._learners.trees import model_text
from rarebag._learners.trees.export import to_booster
from rarebag._learners.trees.program import can_translate
from rarebag._learners.trees.scorer import Scorer
from rarebag._learners.trees.trees import Trees
from rarebag._prior import Sigmoid


@dataclass(eq=False)
class Forest(Pool):
    """Each member's trees, and the parameters that LightGBM recorded for it."""

    members: list[Trees]
    parameters: list[str]
    n_features: int

    @cached_property
    def estimators(self) -> list:  # type: ignore[override]
        names = [f"Column_{j}" for j in range(self.n_features)]
        return [
            lightgbm.Booster(model_str=model_text.write(trees, names, parameters))
            for trees, parameters in zip(self.members, self.parameters, strict=True)
        ]

    @cached_property
    def _scorer(self) -> Scorer | None:
        return Scorer(self.members) if all(map(can_translate, self.members)) else None

    @cached_property
    def _mean(self) -> Trees:
        """The trees whose sum is the members' mean."""
        trees = Trees.join(self.members)
        if trees.linear:
            raise ValueError("Members with linear_tree=True have no contributions and no export.")
        return replace(trees, value=trees.value / len(self.members))

    @cached_property
    def _explainer(self) -> Callable:
        from rarebag._learners.trees.shapley import Explainer

        return Explainer(self._mean)

    def raw_scores(self, block: Block) -> NDArray:
        if self._scorer is not None:
            return self._scorer.scores(block)
        return np.array([b.predict(block, raw_score=True, num_threads=1) for b in self.estimators])

    def importances(self) -> NDArray:
        trees = Trees.join(self.members)
        return np.bincount(trees.feature, trees.gain, self.n_features).astype(np.float64)

    def contributions(self, block: Block) -> Any:
        return add_to_baseline(self._explainer(block), -self.offsets.mean())

    def encode(self, schema: Schema, block: Block) -> Block:
        return block.astype(np.float64)

    def to_lightgbm(self, schema: Schema, line: Sigmoid) -> lightgbm.Booster:
        value = line.slope * self._mean.value
        value[: self._mean.leaf_start[1]] += line(-self.offsets.mean())
        return to_booster(replace(self._mean, value=value), schema)
