"""Members that are LightGBM models."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rarebag._execution import Table
from rarebag._members.boosting import boost
from rarebag._members.instance_params import read_instance
from rarebag._members.protocol import Backend, Data, Job
from rarebag._members.recipe import INSTANCE_STEP_BOUND, PILOT, Recipe, member_recipe
from rarebag._plan import Target
from rarebag._pool import ForestPool, model_text
from rarebag._pool.scorer import Scorer
from rarebag._table import Schema

_STEP_PENALTY = 5.0
# LightGBM's storage for mostly-zero columns crashes if another thread changes its thread count.
# It is used only on wide tables, which it makes several times faster.
_MOST_DENSE_COLUMNS = 100


@dataclass
class Trees:
    """A member, in LightGBM's text format."""

    text: str

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer([self.text])


class BoostedBackend(Backend):
    """Boosts each member on its own dataset. Bins that differ make a smoother pool."""

    can_share = True

    def __init__(self, estimator: Any = None) -> None:
        self.instance = None if estimator is None else read_instance(estimator)
        self.can_stop = self.instance is None or self.instance.can_stop
        self.can_thin = self.instance is None or self.instance.can_move_leaves

    def prepare(
        self, schema: Schema, table: Table, target: Target, rng: np.random.Generator
    ) -> None:
        super().prepare(schema, table, target, rng)
        self.n_events = target.n_events
        named = self.instance.categorical if self.instance else []
        listed = {(schema.headers or []).index(j) if isinstance(j, str) else j for j in named}
        self.categorical = sorted(listed | set(schema.categories))
        if self.instance:
            self.unit = 1.0

    def fit(self, train: Data, valid: Data | None, job: Job) -> Trees:
        if self.instance is None:
            recipe = member_recipe(self.n_events, self.schema.n_features, valid is not None)
            seed = {"seed": job.seed}
        else:
            recipe = Recipe(self.instance.params, self.instance.rounds)
            recipe = recipe._replace(patience=self.instance.patience or recipe.patience)
            seed = self._seed(job)
            if self.instance.needs_step_bound and not job.plain:
                recipe = recipe._replace(params=recipe.params | INSTANCE_STEP_BOUND)
        if job.like is not None:
            recipe = recipe._replace(rounds=model_text.count_trees(job.like.text))
        return self._boost(recipe, seed, train, valid, job)

    def pilot(self, train: Data, job: Job) -> Trees:
        return self._boost(PILOT, {"seed": job.seed}, train, None, job)

    def pool(self, members: list, offsets: NDArray) -> ForestPool:
        return ForestPool(offsets, [member.text for member in members])

    def gradient(self, member: Trees, rows: Data) -> NDArray:
        return member.scorer.sum_by_leaf(
            rows.X, lambda scores, at: rows.weight[at] * (expit(scores) - rows.y[at]) / self.unit
        )

    def step(self, member: Trees, gradient: NDArray) -> Trees:
        program = member.scorer.program
        n_leaves = program.n_splits + 1
        hessian = np.zeros_like(gradient)
        lines = model_text.lines(member.text, "leaf_weight")
        for row, line, size in zip(hessian, lines, n_leaves, strict=True):
            row[:size] = np.fromstring(line, sep=" ") if size > 1 else np.inf
        # Each tree could explain the whole gradient, so they share one step between them. The
        # gradient in the divisor keeps any row's log-odds from moving by more than 1.
        step = gradient / (hessian + _STEP_PENALTY + np.abs(gradient)) / len(gradient)
        values = (row[:size] for row, size in zip(program.values - step, n_leaves, strict=True))
        return Trees(model_text.with_lines(member.text, "leaf_value", values))

    def _seed(self, job: Job) -> dict[str, int]:
        """Return the seed of an instance's member: its own, in a plain fit, as a clone has."""
        assert self.instance is not None
        own = self.instance.seed
        if not isinstance(own, Integral):
            return {} if own is None and job.plain else {"seed": job.seed}
        return {"seed": int(own) + (0 if job.plain else job.index)}

    def _boost(
        self, recipe: Recipe, seed: dict[str, int], train: Data, valid: Data | None, job: Job
    ) -> Trees:
        params = recipe.params | seed
        if self.schema.n_features <= _MOST_DENSE_COLUMNS and not (self.instance and job.plain):
            params.setdefault("is_enable_sparse", False)
        recipe = recipe._replace(params=params)
        train = train._replace(weight=train.weight / self.unit)
        return Trees(boost(recipe, train, valid, self.categorical, job))
