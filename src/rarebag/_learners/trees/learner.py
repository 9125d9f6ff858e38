"""Fit LightGBM members."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rarebag._data import Schema, Target
from rarebag._learners.learner import Job, Learner
from rarebag._learners.trees import model_text
from rarebag._learners.trees.boosting import boost
from rarebag._learners.trees.forest import Forest
from rarebag._learners.trees.instance import check_columns, read_instance
from rarebag._learners.trees.recipe import INSTANCE_STEP_BOUND, PILOT, Recipe, member_recipe
from rarebag._learners.trees.scorer import Scorer
from rarebag._learners.trees.trees import Trees
from rarebag._runtime import Data, RowStore

_STEP_PENALTY = 5.0
# LightGBM's storage for mostly-zero columns crashes if another thread changes its thread count.
# It is used only on wide tables, which it makes several times faster.
_MOST_DENSE_COLUMNS = 100


@dataclass
class Member:
    """One boosted model."""

    trees: Trees
    parameters: str

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer([self.trees])


class TreeLearner(Learner):
    """Boosts each member on its own dataset. Bins that differ make a smoother pool."""

    can_share = True

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator
        self.instance = None if estimator is None else read_instance(estimator)
        self.can_stop = self.instance is None or self.instance.can_stop
        self.can_thin = self.instance is None or self.instance.can_move_leaves

    def prepare(
        self, schema: Schema, store: RowStore, target: Target, rng: np.random.Generator
    ) -> None:
        super().prepare(schema, store, target, rng)
        self.n_events = target.n_events
        if self.instance:
            check_columns(self.estimator, schema)
            self.unit = 1.0
        named = self.instance.categorical if self.instance else []
        listed = {(schema.headers or []).index(j) if isinstance(j, str) else j for j in named}
        self.categorical = sorted(listed | set(schema.categories))
        dense = schema.n_features <= _MOST_DENSE_COLUMNS
        self.storage = {"is_enable_sparse": False} if dense else {}

    def fit(self, train: Data, valid: Data | None, job: Job) -> Member:
        if self.instance is None:
            recipe = member_recipe(self.n_events, self.schema.n_features, valid is not None)
            params = self.storage | recipe.params | {"seed": job.seed}
        else:
            recipe = Recipe(self.instance.params, self.instance.rounds)
            recipe = recipe._replace(patience=self.instance.patience or recipe.patience)
            params, seed = recipe.params, self.instance.seed
            if job.reweighted or valid is not None:
                bound = INSTANCE_STEP_BOUND if self.instance.needs_step_bound else {}
                seed = int(seed) + job.index if isinstance(seed, Integral) else job.seed
                params = self.storage | params | bound | {"seed": seed}
            elif seed is not None:  # the member is then what a clone of the instance would be
                params = params | {"seed": int(seed) if isinstance(seed, Integral) else job.seed}
        if job.like is not None:
            recipe = recipe._replace(rounds=len(job.like.trees))
        return self._boost(recipe._replace(params=params), train, valid, job)

    def pilot(self, train: Data, job: Job) -> Member:
        params = self.storage | PILOT.params | {"seed": job.seed}
        return self._boost(PILOT._replace(params=params), train, None, job)

    def pool(self, members: list, offsets: NDArray) -> Forest:
        trees, parameters = [m.trees for m in members], [m.parameters for m in members]
        return Forest(offsets, trees, parameters, self.schema.n_features)

    def gradient(self, member: Member, rows: Data) -> NDArray:
        return member.scorer.sum_by_leaf(
            rows.X, lambda scores, at: rows.weight[at] * (expit(scores) - rows.y[at]) / self.unit
        )

    def step(self, member: Member, gradient: NDArray) -> Member:
        trees = member.trees
        gradient = gradient[np.arange(gradient.shape[1]) <= trees.n_splits[:, None]]
        hessian = np.where(np.repeat(trees.n_splits > 0, trees.n_splits + 1), trees.weight, np.inf)
        # Each tree could explain the whole gradient, so they share one step between them. The
        # gradient in the divisor keeps any row's log-odds from moving by more than 1.
        step = gradient / (hessian + _STEP_PENALTY + np.abs(gradient)) / len(trees)
        return Member(replace(trees, value=trees.value - step), member.parameters)

    def _boost(self, recipe: Recipe, train: Data, valid: Data | None, job: Job) -> Member:
        train = train._replace(weight=train.weight / self.unit)
        return Member(*model_text.parse(boost(recipe, train, valid, self.categorical, job)))
