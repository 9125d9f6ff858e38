"""A pool of LightGBM models."""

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

    def raw_scores(self, block: Block) -> NDArray:
        if self.scorer is not None:
            return self.scorer.scores(block)
        return np.array(self._ask_lightgbm(block, raw_score=True))

    def importances(self) -> NDArray:
        return sum(booster.feature_importance("gain") for booster in self.estimators)

    def contributions(self, block: Block) -> Any:
        if "\nis_linear=1" in self.texts[0]:
            raise ValueError("LightGBM has no contributions for linear_tree=True.")
        mean = sum(self._ask_lightgbm(block, pred_contrib=True)) / len(self.texts)
        return add_to_baseline(mean, -self.offsets.mean())

    def _ask_lightgbm(self, block: Block, **what: bool) -> list:
        """Return each member's output, on the scale of log-odds."""
        outputs = []
        for booster, text in zip(self.estimators, self.texts, strict=True):
            scale = float(model_text.lines(text, "objective")[0].partition("sigmoid:")[2] or 1)
            if "\naverage_output\n" in text:
                scale /= booster.num_trees()
            outputs.append(scale * booster.predict(block, num_threads=1, **what))
        return outputs

    def __getstate__(self) -> dict[str, Any]:
        return {"offsets": self.offsets, "texts": self.texts}
