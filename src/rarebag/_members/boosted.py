"""Members that are LightGBM models."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rarebag._execution import Table
from rarebag._members import recipe
from rarebag._members.instance_params import read_instance
from rarebag._members.protocol import Backend, Data, Job
from rarebag._plan import Target
from rarebag._pool import ForestPool, model_text
from rarebag._pool.scorer import Scorer
from rarebag._table import Schema


@dataclass
class Trees:
    """A member, in LightGBM's text format."""

    text: str

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer([self.text])


class BoostedBackend(Backend):
    """Boosts each member on its own dataset.

    ``Dataset.subset`` would save a little binning, but it crashes when another thread uses
    LightGBM, and members with their own bins make a smoother pool.
    """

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
        patience = recipe.S["patience"]
        if self.instance is None:
            params, rounds = recipe.member_recipe(
                self.n_events, self.schema.n_features, job.index, bool(valid or job.like)
            )
            params["seed"] = job.seed
        else:
            params, rounds = self.instance.params | self._seed(job), self.instance.rounds
            patience = self.instance.patience or patience
        if job.like is not None:
            rounds = job.like.text.count("\nTree=")
        booster = self._start(params, train, valid, job)
        best_loss, best_round = np.inf, 0
        for done in range(1, rounds + 1):
            if job.fit.abandoned:
                break
            booster.update()
            if valid is not None:
                loss = booster.eval_valid()[0][2]
                if loss < best_loss * (1 - recipe.S["delta"]):
                    best_loss, best_round = loss, done
                elif done - best_round >= patience:
                    break
        return Trees(booster.model_to_string(best_round and best_round + recipe.S["keep"]))

    def pilot(self, train: Data, job: Job) -> Trees:
        params, rounds = recipe.pilot_recipe()
        booster = self._start(params | {"seed": job.seed}, train, None, job)
        for _ in range(rounds):
            booster.update()
        return Trees(booster.model_to_string())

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
        # Every tree could take the whole step, so they share it. The gradient in the divisor
        # keeps a row's log-odds from moving by more than 1.
        step = (
            gradient / (hessian + 5.0 + np.abs(gradient)) / len(gradient) * recipe.S.get("step", 1)
        )
        values = (row[:size] for row, size in zip(program.values - step, n_leaves, strict=True))
        return Trees(model_text.with_lines(member.text, "leaf_value", values))

    def _seed(self, job: Job) -> dict[str, int]:
        """Return the seed of an instance's member: its own, in a plain fit, as a clone has."""
        assert self.instance is not None
        own = self.instance.seed
        if not isinstance(own, Integral):
            return {} if own is None and job.plain else {"seed": job.seed}
        return {"seed": int(own) + (0 if job.plain else job.index)}

    def _start(self, params: dict, train: Data, valid: Data | None, job: Job) -> lightgbm.Booster:
        params = params | recipe.REPRODUCIBLE | {"num_threads": job.n_threads}
        params["metric"] = "binary_logloss" if valid else "None"

        def dataset(data: Data, **more: Any) -> lightgbm.Dataset:
            weight = None if (data.weight == self.unit).all() else data.weight / self.unit
            return lightgbm.Dataset(
                data.X,
                data.y,
                weight=weight,
                params=params,
                categorical_feature=self.categorical,
                **more,
            )

        booster = lightgbm.Booster(params, training := dataset(train))
        if valid is not None:
            booster.add_valid(dataset(valid, reference=training), "valid")
        return booster
