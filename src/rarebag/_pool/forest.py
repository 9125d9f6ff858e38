"""A pool of LightGBM models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from rarebag._pool import model_text
from rarebag._pool.base import Pool, add_to_baseline
from rarebag._pool.scorer import Scorer
from rarebag._table import Block


@dataclass(eq=False)
class ForestPool(Pool):
    """LightGBM members, kept in LightGBM's text format."""

    texts: list[str]

    @cached_property
    def estimators(self) -> list:  # type: ignore[override]
        return [lightgbm.Booster(model_str=text) for text in self.texts]

    @cached_property
    def scorer(self) -> Scorer | None:
        """The compiled forest, unless only LightGBM can score these models."""
        return Scorer(self.texts) if model_text.is_compilable("".join(self.texts)) else None

    @cached_property
    def explainer(self) -> Callable:
        """The function from a block to the contributions to the members' mean."""
        if model_text.has_linear_leaves(self.texts[0]):
            raise ValueError("There are no contributions for members with linear_tree=True.")
        from rarebag._pool.shapley import Explainer

        scales = [model_text.log_odds_scale(text) / len(self.texts) for text in self.texts]
        return Explainer(self.texts, scales)

    def raw_scores(self, block: Block) -> NDArray:
        if self.scorer is not None:
            return self.scorer.scores(block)
        scores = [b.predict(block, raw_score=True, num_threads=1) for b in self.estimators]
        return np.array([[model_text.log_odds_scale(text)] for text in self.texts]) * scores

    def importances(self) -> NDArray:
        return np.sum([booster.feature_importance("gain") for booster in self.estimators], axis=0)

    def contributions(self, block: Block) -> Any:
        return add_to_baseline(self.explainer(block), -self.offsets.mean())

    def __getstate__(self) -> dict[str, Any]:
        return {"offsets": self.offsets, "texts": self.texts}
