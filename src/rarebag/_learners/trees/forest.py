"""A pool of LightGBM members."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarebag._data import Block, Schema, dense
from rarebag._learners.pool import Pool, add_to_baseline
from rarebag._learners.time_effect import TimeEffect
from rarebag._learners.trees.derived.columns import Derived, extended
from rarebag._learners.trees.export import model_text
from rarebag._learners.trees.export.booster import load, to_booster
from rarebag._learners.trees.scoring.explainer import Explainer
from rarebag._learners.trees.scoring.scorer import LightGBMScorer, Scorer, scorer_for
from rarebag._learners.trees.trees import (
    CATEGORICAL,
    ZERO,
    ZERO_IS_MISSING,
    Member,
    Trees,
    starts_of,
)
from rarebag._prior import Sigmoid

POPULATION = 10**8  # the rows that leaves share out, since their counts are whole numbers
_DERIVED_ROWS = 2048  # whose derived columns stay in the processor's cache


@dataclass(eq=False)
class Forest(Pool):
    """Boosted members, and trees that adjust them all for time, and for values that are new."""

    members: list[Member]
    n_features: int
    counts_splits: bool = False  # what the user sees as importance, in place of the gain
    adjustments: list[Trees] = field(default_factory=list)
    weights: NDArray | None = None  # by member, where they differ

    @cached_property
    def estimators(self) -> list:  # type: ignore[override]
        names = [f"Column_{j}" for j in range(self.width)]
        return [
            load(model_text.write([member.with_category_sets()], names, member.parameters))
            for member in self.in_one_table()
        ]

    @property
    def width(self) -> int:
        """The table's columns and the derived ones."""
        return self.n_features + sum(map(len, self._derived))

    @property
    def zero_is_missing(self) -> NDArray:
        """The table's columns in which some split sends zero where it sends NaN."""
        trees = Trees.join([member.trees for member in self.members])
        features = trees.feature[trees.kind & (ZERO_IS_MISSING | CATEGORICAL) == ZERO_IS_MISSING]
        return np.unique(features[features < self.n_features])

    @property
    def rounds(self) -> list[int]:
        return [len(member.trees) for member in self.members]

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if len(self.members) != len(self.offsets) or self.n_features != schema.n_features:
            raise ValueError("its members do not match its columns")
        for member in [*self.members, *map(Member, self.adjustments)]:
            member.trees.check(self.n_features + len(member.derived or ()))
            if any(len(table) != len(schema.categories[j]) + 2 for j, table in member.codes):
                raise ValueError("its target encodings do not match its categories")

    def select(self, members: Any) -> Self:
        kept = np.arange(len(self.members))[members]
        weights = None if self.weights is None else self.weights[kept]
        own = [self.members[k] for k in kept.tolist()]
        return replace(self, offsets=self.offsets[kept], members=own, weights=weights)

    def weighted(self, weights: NDArray) -> Self:
        return replace(self, weights=weights)

    def negated(self) -> Self:
        members = [replace(member, trees=member.trees.scaled(-1)) for member in self.members]
        adjustments = [trees.scaled(-1) for trees in self.adjustments]
        return replace(self, offsets=-self.offsets, members=members, adjustments=adjustments)

    def with_time_effect(self, effect: TimeEffect) -> Self:
        count = np.ceil(effect.shares * POPULATION).astype(np.int64).clip(1)
        tree = Trees.steps(effect.column, effect.ends, effect.values, count)
        tree.gain[0] = effect.gain
        return replace(self, adjustments=[*self.adjustments, tree])

    def extend(self, block: Block) -> Block:
        """Return a block with every member's derived columns after its own."""
        return extended(block, [derived(block) for derived in self._derived])

    def raw_scores(self, block: Block) -> NDArray:
        parts, count = self.scorer.by_member(self.extend(block)), len(self.members)
        return parts[:count] / self.shares[:, None] + parts[count:].sum(axis=0)

    def score(self, block: Block) -> NDArray:
        if self._derived and block.shape[0] > _DERIVED_ROWS:
            starts = range(0, block.shape[0], _DERIVED_ROWS)
            return np.concatenate([self.score(block[i : i + _DERIVED_ROWS]) for i in starts])
        if self._derived and self.n_features < self.width / 2:  # it is mostly dense anyway
            block = dense(block)
        return self.scorer.total(self.extend(block)) - self._mean_offset

    def importances(self) -> NDArray:
        trees = Trees.join([member.trees for member in self.in_one_table()])
        amounts = np.repeat(self.shares, [len(member.trees.feature) for member in self.members])
        amounts *= 1 if self.counts_splits else trees.gain
        totals = np.bincount(trees.feature, amounts, self.width) * 1.0
        for tree in self.adjustments:  # only the time effect has a gain
            np.add.at(totals, tree.feature, tree.gain > 0 if self.counts_splits else tree.gain)
        return self._credited(totals[None])[0]

    def contributions(self, block: Block) -> Any:
        parts = self._explainer(self.extend(block))
        if self._derived:
            parts = extended(self._credited(parts[:, :-1]), [dense(parts[:, -1:])])
        return add_to_baseline(parts, -self._mean_offset)

    def encode(self, schema: Schema, pools: list, block: Block) -> Block:
        block = extended(block, [derived(block) for pool in pools for derived in pool._derived])
        if not any(len(pool.zero_is_missing) for pool in pools):
            return block.astype(np.float64)
        # ONNX graphs follow a split's default for NaN alone.
        X, own = dense(block).astype(np.float64), np.concatenate([p.zero_is_missing for p in pools])
        X[:, own] = np.where(np.abs(X[:, own]) <= ZERO, np.nan, X[:, own])
        return X

    def to_lightgbm(self, schema: Schema, pools: list, platts: list[Sigmoid]) -> lightgbm.Booster:
        names = list(schema.headers or (f"Column_{j}" for j in range(self.n_features)))
        classes = []
        for pool, platt in zip(pools, platts, strict=True):
            trees = pool._plain_trees().scaled(platt.slope)
            trees.value[: trees.leaf_start[1]] += platt(-pool._mean_offset)
            classes.append(self._with_derived_from(len(names), trees))
            names += [name for derived in pool._derived for name in derived.names(names)]
        return to_booster(classes, names, schema)

    def in_one_table(self) -> list[Member]:
        """Return the members with their features numbered as the columns of `extend`."""
        starts = self.n_features + starts_of([len(member.derived or ()) for member in self.members])
        return [
            replace(member, trees=self._with_derived_from(start, member.trees))
            for member, start in zip(self.members, starts.tolist(), strict=False)
        ]

    @cached_property
    def scorer(self) -> Scorer | LightGBMScorer:
        """Sums the members' shares of the pool's score, from the columns of `extend`."""
        return scorer_for(self._terms(), self.width)

    @cached_property
    def shares(self) -> NDArray:  # type: ignore[override]
        weights = np.ones(len(self.members)) if self.weights is None else self.weights
        return weights / weights.sum()

    @cached_property
    def _derived(self) -> list[Derived]:
        return [member.derived for member in self.members if member.derived is not None]

    @cached_property
    def _mean_offset(self) -> float:
        return float(self.shares @ self.offsets)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._plain_trees())

    def _with_derived_from(self, start: int, trees: Trees) -> Trees:
        moved = (start - self.n_features) * (trees.feature >= self.n_features)
        return replace(trees, feature=(trees.feature + moved).astype(np.int32))

    def _credited(self, amounts: Any) -> Any:
        """Hand what derived columns have, in each row, to the columns that they come from."""
        if not self._derived:
            return amounts
        credit = sparse.vstack([derived.credit(self.n_features) for derived in self._derived])
        return amounts[:, : self.n_features] + amounts[:, self.n_features :] @ credit.tocsr()

    def _terms(self) -> list[Member]:
        """Return the models whose sum is the pool's raw score."""
        pairs = zip(self.in_one_table(), self.shares.tolist(), strict=True)
        scaled = [replace(member, trees=member.trees.scaled(share)) for member, share in pairs]
        return [*scaled, *map(Member, self.adjustments)]

    def _plain_trees(self) -> Trees:
        if self.members[0].trees.linear:
            raise ValueError("Members with linear_tree=True have no contributions and no export.")
        return Trees.join([member.with_category_sets() for member in self._terms()])
