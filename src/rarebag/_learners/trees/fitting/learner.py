"""Fit LightGBM members."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rarebag._learners.learner import Learner
from rarebag._learners.task import Task
from rarebag._learners.training import Job, Training
from rarebag._learners.trees.derived.choosing import (
    KINDS_FOR_LARGE_TABLES,
    KINDS_FOR_SMALL_TABLES,
    Kind,
    derive,
)
from rarebag._learners.trees.export import model_text
from rarebag._learners.trees.fitting import interactions, parameters
from rarebag._learners.trees.fitting.boosting import boost
from rarebag._learners.trees.fitting.recipe import (
    PILOT,
    Recipe,
    instance_recipe,
    member_recipe,
    with_leaf_size_as_hessian,
)
from rarebag._learners.trees.fitting.typical import with_typical_rows
from rarebag._learners.trees.fitting.view import View
from rarebag._learners.trees.forest import Forest
from rarebag._learners.trees.scoring.scorer import scorer_for
from rarebag._learners.trees.trees import Member, Trees
from rarebag._plan import WEAK_SIGNAL, Abilities
from rarebag._prior import Sigmoid, shift_to_rate
from rarebag._runtime import Data
from rarebag._survey import Reading

_SMALL_TABLE = 100_000


class Grown(NamedTuple):
    """A member's trees, whose features are those of its own view."""

    view: View
    trees: Trees
    parameters: str


class TreeLearner(Learner):
    """Boosts each member on its own dataset. Bins that differ make a smoother pool."""

    def __init__(self, instance: Any, overlay: Mapping[str, Any] | None, *, derives: bool) -> None:
        self.is_instance = instance is not None
        if instance is None:
            self.params = parameters.of_overlay(overlay or {})
        else:
            self.params = parameters.of_instance(instance)
        self.derives = derives
        self.reading = Reading(added_columns=not parameters.counts_on_positions(self.params))
        if derives and parameters.counts_on_positions(self.params):
            raise ValueError(
                "derive_features adds columns, so it cannot go with LightGBM parameters that list "
                "the columns, or with linear_tree. For monotonic constraints, use monotonic_cst."
            )

    def prepare(self, task: Task, sample: Data | None) -> Abilities:
        super().prepare(task, sample)
        parameters.check_task(self.params, task)
        self.is_small = task.n_rows < _SMALL_TABLE
        kinds = KINDS_FOR_SMALL_TABLES if self.is_small else KINDS_FOR_LARGE_TABLES
        self.kinds: Sequence[Kind] = kinds if self.derives else [Kind()]
        self.n_views = len(self.kinds)
        self.as_given = self.is_instance and task.textbook
        self.in_place = self.as_given or parameters.counts_on_positions(self.params)
        self.encodes = not (self.as_given or parameters.sets_categories(self.params))
        listed = parameters.categorical_columns(self.params, task.schema)
        self.categorical = [] if self.encodes else sorted({*listed, *task.unordered_levels})
        can_stop = parameters.can_stop(self.params)
        return Abilities(
            ranks_rows=True,
            stops_early=can_stop,
            starts_on_sample=can_stop,
            resumes=True,
            n_views=self.n_views,
        )

    def pilot(self, train: Data, job: Job, offsets: NDArray) -> Forest:
        view = View.learn(train, self.task, job, encodes=True, in_place=False)
        rows = self._rows(view(train.X, train.fold), train, self.task.unit)
        grown = Grown(view, *_grow(PILOT.overlaid({"seed": job.seed}), rows, None, [], job))
        return self.pool([grown], offsets)

    def fit(self, train: Data, valid: Data | None, job: Job) -> Grown:
        view = View.learn(train, self.task, job, encodes=self.encodes, in_place=self.in_place)
        if self.derives:
            kind = self.kinds[job.index % self.n_views]
            view.derived = derive(train, self.task, kind, partial(self._first_fit, job))
        recipe = self._recipe(view, job, stops=valid is not None)
        rows, held, job = self._set_up(view, train, valid, job)
        return Grown(view, *_grow(recipe, rows, held, self._categorical_in(view), job))

    def fit_members(self, training: Training) -> list:
        """Boost on target-encoded categories; then on their levels, if held-out rows gain."""
        members = training.run(self.fit)
        n_members = training.plan.n_members
        can_extend = (
            self.encodes and not self.in_place and training.plan.validates and n_members > 1
        )
        if not (can_extend and (native := interactions.common_levels(self.task))):
            return members
        extend, numbers = partial(self._with_interactions, native), range(len(members))
        trials = training.run(extend, resumes=members, only=numbers[: interactions.N_SCOUTS])
        if np.mean([gain for _, gain in trials]) <= interactions.LEAST_GAIN:
            return members
        trials += training.run(extend, resumes=members, only=numbers[interactions.N_SCOUTS :])
        if np.mean([gain for _, gain in trials[:n_members]]) <= interactions.LEAST_GAIN:
            return members
        return [member for member, _ in trials]

    def resume(self, train: Data, valid: Data | None, job: Job) -> Grown:
        recipe = self._recipe(job.resumes.view, job, stops=valid is not None)
        return self._boost_on(job.resumes, recipe, train, valid, job)[0]

    def _with_interactions(
        self, native: dict[int, NDArray], train: Data, valid: Data, job: Job
    ) -> tuple[Grown, float]:
        before: Grown = job.resumes
        view = replace(before.view, native=native)
        recipe = interactions.interaction_recipe(self._recipe(before.view, job, stops=True), view)
        recipe = recipe.overlaid(self._own_params(view, job))
        idle = interactions.idle_features(before.trees, view)
        return self._boost_on(before._replace(view=view), recipe, train, valid, job, idle=idle)

    def _boost_on(
        self,
        before: Grown,
        recipe: Recipe,
        train: Data,
        valid: Data | None,
        job: Job,
        *,
        idle: Any = (),
    ) -> tuple[Grown, float]:
        """Return the member with more trees, and the share of held-out loss that they save."""
        view = before.view
        recipe = recipe.after(len(before.trees), is_capped="num_iterations" in self.params)
        if not recipe.rounds:
            return before, 0.0
        rows, held, job = self._set_up(view, train, valid, job)
        score = scorer_for([Member(before.trees)], view.width).total
        rows, held = rows.plus(score(rows.X)), held and held.plus(score(held.X))
        if len(idle):  # LightGBM skips a constant column
            rows.X[:, idle] = 0
        more, _ = model_text.parse(boost(recipe, rows, held, self._categorical_in(view), job))
        grown = before._replace(trees=Trees.join([before.trees, more]))
        if held is None:
            return grown, 0.0
        change = scorer_for([Member(more)], view.width).total(held.X)
        return grown, interactions.pooled_gain(held, change)

    def _set_up(
        self, view: View, train: Data, valid: Data | None, job: Job
    ) -> tuple[Data, Data | None, Job]:
        if parameters.depends_on_threads(self.params):
            job = replace(job, n_threads=1)
        unit = 1.0 if self.as_given else self.task.unit
        rows = self._rows(view(train.X, train.fold), train, unit)
        return rows, None if valid is None else self._rows(view(valid.X), valid, 1.0), job

    def _categorical_in(self, view: View) -> list[int]:
        declared = np.flatnonzero(np.isin(view.columns, self.categorical)).tolist()
        return [*declared, *range(view.native_start, view.width)]

    def pool(self, members: list, offsets: NDArray) -> Forest:
        by_splits = self.params.get("importance_type") == "split"
        width = self.task.schema.n_features
        members = [own.view.member(own.trees, own.parameters, width) for own in members]
        return Forest(offsets, members, width, by_splits)

    def finish(self, pool: Any, platt: Sigmoid, training: Training, sample: Any) -> Forest:
        return pool if self.as_given else with_typical_rows(pool, platt, sample, self.task)

    def _first_fit(self, job: Job, rows: Data) -> tuple[NDArray, NDArray, NDArray]:
        """Return a quick model's residuals and curvature on these rows, and its columns' gains."""
        rows = rows._replace(weight=rows.weight * self.task.unit)
        view = View.learn(rows, self.task, job, encodes=True, in_place=False)
        own = self._rows(view(rows.X, rows.fold), rows, self.task.unit)
        recipe = PILOT.overlaid({"seed": job.seed, "num_leaves": 6, "num_iterations": 10})
        trees, _ = _grow(recipe, own, None, [], job)
        scores = scorer_for([Member(trees)], len(view.columns)).total(own.X)
        p = expit(own.plus(scores).start)
        gains = np.bincount(view.columns[trees.feature], trees.gain, rows.X.shape[1])
        return own.weight * (own.y - p), own.weight * p * (1 - p), gains

    def _own_params(self, view: View, job: Job) -> dict[str, Any]:
        """Return the user's parameters, as they apply to one member."""
        task, params = self.task, dict(self.params)
        seed = params.pop("seed", None)
        if isinstance(seed, Integral):
            params["seed"] = int(seed) + (0 if self.as_given else job.index)
        elif seed is not None or not self.as_given:
            params["seed"] = job.seed
        if job.reweighted and "min_data_in_leaf" in params:
            params = with_leaf_size_as_hessian(params, task)
        if given := params.get("monotone_constraints"):  # they speak of classes_[1]
            params["monotone_constraints"] = [task.sign * way for way in given]
        if task.monotone:
            signs = [task.monotone.get(j, 0) for j in view.columns]
            params["monotone_constraints"] = signs + [0] * (view.width - len(signs))
        if job.earlier is not None:
            params["num_iterations"] = len(job.earlier.trees)
        return params

    def _recipe(self, view: View, job: Job, *, stops: bool) -> Recipe:
        task, params = self.task, self._own_params(view, job)
        if view.native:
            params |= interactions.CATEGORY_SPLITS
        if self.is_instance:
            return instance_recipe(task, params)
        random_cuts = self.kinds[job.index % self.n_views].random_cuts
        stops |= job.earlier is not None
        # Each view meets each style.
        variant = job.index + self.derives * (job.index // self.n_views)
        slow = job.signal < WEAK_SIGNAL or (self.derives and self.is_small)
        recipe = member_recipe(task, variant, stops, slow=slow, random_cuts=random_cuts)
        return recipe.overlaid(params)

    def _rows(self, X: Any, data: Data, unit: float) -> Data:
        offset = self.task.offset
        return Data(X, data.y, data.weight / unit, start=offset and offset(data.X))


def _grow(
    recipe: Recipe, train: Data, valid: Data | None, categorical: list, job: Job
) -> tuple[Trees, str]:
    base = 0.0
    if recipe.needs_intercept_apart:
        train = train.plus(np.zeros(len(train.y)))
    if train.start is not None:  # LightGBM then no longer starts from the event rate
        base = shift_to_rate(train.start, train.weight, np.average(train.y, weights=train.weight))
        train, valid = train.plus(base), valid and valid.plus(base)
    trees, recorded = model_text.parse(boost(recipe, train, valid, categorical, job))
    trees.value[: trees.leaf_start[1]] += base
    return trees, recorded
