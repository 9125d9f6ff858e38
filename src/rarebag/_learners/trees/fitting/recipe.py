"""The library's own LightGBM settings. docs/method.md gives the reasons."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rarebag._learners.task import Task
from rarebag._learners.trees.fitting.parameter_table import Trait
from rarebag._learners.trees.fitting.parameters import having
from rarebag._plan import FEW_EVENTS

ROUNDS_PER_PHASE = 3
_MOST_LEAVES = 127
_EVENTS_FOR_FINE_BINS = 400
_TYPICAL_ROUND = 18  # by which trees have about doubled; it stands for a schedule that cannot run
# The ensemble acts on these, and does not hand them to LightGBM as they are.
_READ_BY_US = (
    "num_iterations",
    "early_stopping_round",
    "early_stopping_min_delta",
    "first_metric_only",
    "metric",
    "importance_type",
    "categorical_feature",
)


class Recipe(NamedTuple):
    """How to boost one model."""

    params: dict[str, Any]
    rounds: int  # at most
    patience: int = 10
    schedule: Callable[[int], dict[str, Any]] | None = None  # parameters that change, by round
    metrics: Sequence[str] = ("binary_logloss",)  # it stops once any of them no longer gains
    least_gain: float | None = None  # in a metric, that counts; by default it follows the rate
    samples_bins: bool = False

    @property
    def drops_trees(self) -> bool:
        """Whether each round leaves out some earlier trees, as dart does."""
        return self.params.get("boosting") == "dart"

    @property
    def needs_intercept_apart(self) -> bool:
        """Whether dart must not drop the intercept, which bounded steps could not make up for."""
        return self.drops_trees and self.params.get("max_delta_step", 0) > 0

    def after(self, done: int, *, is_capped: bool) -> "Recipe":
        """Return the recipe for more rounds on other rows; only a user's cap leaves none."""
        schedule, rounds = self.schedule, max(self.rounds - done, 0 if is_capped else done // 3)
        rest = self._replace(rounds=rounds, patience=self.patience // 2)
        if schedule is None:
            return rest
        return rest._replace(
            params=self.params | schedule(done), schedule=lambda more: schedule(done + more)
        )

    def overlaid(self, params: dict[str, Any]) -> "Recipe":
        """Return the recipe with the user's parameters in place of its own."""
        own, schedule = self.params, self.schedule
        if schedule is not None and having(Trait.NO_RESET, params):
            own, schedule = own | schedule(_TYPICAL_ROUND), None

        def what_is_left(done: int) -> dict[str, Any]:
            assert schedule is not None
            return {name: value for name, value in schedule(done).items() if name not in params}

        metrics = params.get("metric", self.metrics)
        # A few rows would miss rare categories, and LightGBM never splits on those that it missed.
        needs_all_rows = having(Trait.OWN_BINS | Trait.OWN_CATEGORIES, params)
        return Recipe(
            params=own | {name: value for name, value in params.items() if name not in _READ_BY_US},
            rounds=params.get("num_iterations", self.rounds),
            patience=max(params.get("early_stopping_round", 0), 0) or self.patience,
            schedule=schedule and what_is_left,
            metrics=metrics[:1] if params.get("first_metric_only") else metrics,
            least_gain=params.get("early_stopping_min_delta", self.least_gain),
            samples_bins=self.samples_bins and not needs_all_rows,
        )


class _Style(NamedTuple):
    first_leaves: float
    rounds_to_double: float
    first_rate: float
    last_rate: float
    step_bound: float  # at a rare rate Hessians are tiny, and a free Newton step overshoots
    penalty: float
    columns_per_tree: float
    columns_per_split: float


# Stumps suit smooth risks, and larger trees find pockets. With few events members take turns.
_STUMPS_FIRST = _Style(
    first_leaves=2,
    rounds_to_double=12,
    first_rate=0.3,
    last_rate=0.2,
    step_bound=2.0,
    penalty=0.3,
    columns_per_tree=0.7,
    columns_per_split=1.0,
)
_TREES_FIRST = _Style(
    first_leaves=6,
    rounds_to_double=25,
    first_rate=0.2,
    last_rate=0.2,
    step_bound=2.0,
    penalty=1.0,
    columns_per_tree=0.8,
    columns_per_split=0.6,
)


def _many_events_style(n_events: int) -> _Style:
    return _Style(
        first_leaves=min(max(n_events / 1000, 8), 31),
        rounds_to_double=18,
        first_rate=0.25,
        last_rate=0.25,
        step_bound=1.0,
        penalty=2.0,
        columns_per_tree=0.6,
        columns_per_split=1.0,
    )


def member_recipe(task: Task, index: int, stops: bool, *, slow: bool, random_cuts: bool) -> Recipe:
    """Return a member's settings. Without early stopping, the rounds follow the events."""
    n_events = task.n_events
    if n_events > FEW_EVENTS:
        style = _many_events_style(n_events)
    else:
        style = _TREES_FIRST if index % 2 or not stops else _STUMPS_FIRST
        if slow and stops:
            style = style._replace(first_rate=0.17, last_rate=0.13)
    params = {
        "objective": "binary",
        "max_delta_step": style.step_bound,
        "lambda_l2": style.penalty,
        # LightGBM guesses a leaf's rows from its Hessian, in which an event weighs next to nothing.
        "min_data_in_leaf": 0,
        "feature_fraction": style.columns_per_tree,
        "feature_fraction_bynode": style.columns_per_split,
        "max_bin": _bins(n_events, index),
    }

    def schedule(done: int) -> dict[str, Any]:
        phase = done // ROUNDS_PER_PHASE + index
        leaves = style.first_leaves * 2 ** min(done / style.rounds_to_double, 8)
        return {
            # Simple or noisy tables stop while trees are small; the others go on to large ones.
            "num_leaves": int(min(leaves, _MOST_LEAVES)),
            "learning_rate": max(style.first_rate * 2 ** (-done / 30), style.last_rate),
            # Tiny leaves are mostly noise, but are the only way to a small group at high risk.
            "min_sum_hessian_in_leaf": 0.3 if phase % 3 else 0.002,
            "extra_trees": random_cuts and phase % 2 == 1,
        }

    # A fold of two or three events can go on gaining by chance.
    rounds = min(2000, 50 + n_events) if stops else int(min(max(2 * math.sqrt(n_events), 10), 60))
    return Recipe(
        params | schedule(0),
        rounds=rounds,
        patience=12 if slow else 10,
        schedule=schedule,
        samples_bins=True,
    )


def _bins(n_events: int, index: int) -> int:
    """Members' bins differ, which smooths the pool. A few events cannot fill many bins."""
    if n_events > FEW_EVENTS:
        return 63
    return (63, 127, 31)[index % 3] // (2 if n_events < _EVENTS_FOR_FINE_BINS else 1)


def instance_recipe(task: Task, params: dict[str, Any]) -> Recipe:
    """Return the settings of an ``LGBMClassifier``."""
    is_free = task.textbook or params.get("boosting") == "rf"
    # LightGBM's own defaults bound nothing, and at a rare rate its first trees then blow up.
    bound = {} if is_free else {"max_delta_step": 2.0}
    return Recipe({"objective": "binary", **bound}, rounds=100).overlaid(params)


def with_leaf_size_as_hessian(params: dict[str, Any], task: Task) -> dict[str, Any]:
    """Turn a least number of rows in a leaf into the Hessian of so many average rows."""
    hessian = params["min_data_in_leaf"] * task.rate * (1 - task.rate)
    least = max(params.get("min_sum_hessian_in_leaf", 1e-3), hessian)
    return params | {"min_data_in_leaf": 0, "min_sum_hessian_in_leaf": least}


PILOT = Recipe(
    {
        "objective": "binary",
        "learning_rate": 0.3,
        "num_leaves": 15,
        "lambda_l2": 1.0,
        "min_data_in_leaf": 5,
        "feature_fraction": 0.5,
        "max_bin": 31,
    },
    rounds=15,
    samples_bins=True,
)
