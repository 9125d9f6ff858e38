"""The library's own LightGBM settings. docs/method.md gives the reasons."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from rarebag._plan import FEW_EVENTS

_MOST_LEAVES = 127
_ROUNDS_TO_DOUBLE = 25


class Recipe(NamedTuple):
    """How to boost one model."""

    params: dict[str, Any]
    rounds: int  # at most
    patience: int = 10
    leaves_at: Callable[[int], int] | None = None  # the tree size, by round


def member_recipe(n_events: int, n_features: int, stops: bool) -> Recipe:
    """Return a member's settings. Without early stopping, the rounds follow the events."""
    few, wide = n_events <= FEW_EVENTS, n_features > 1000
    params = {
        "objective": "binary",
        "learning_rate": 0.25,
        # At a rare rate Hessians are tiny, and a free Newton step overshoots.
        "max_delta_step": 1.0,
        "lambda_l2": 1.0,
        "min_data_in_leaf": 10 if wide else 3,  # columns that could fill no leaf are dropped
        "min_sum_hessian_in_leaf": 0.05,
        "feature_fraction": 0.8 if few else 0.6,
        "feature_fraction_bynode": 0.6 if few else 1.0,
        "max_bin": 127 if n_features <= 20 else 63,
        "bin_construct_sample_cnt": 200_000 if wide else 20_000,
    }
    first_leaves = min(max(n_events / 1000, 6), 31)

    def leaves_at(done: int) -> int:
        # Simple or noisy tables stop while trees are small; the others go on to large ones.
        return int(min(first_leaves * 2 ** (done / _ROUNDS_TO_DOUBLE), _MOST_LEAVES))

    # A fold of two or three events can go on gaining by chance.
    rounds = min(2000, 50 + n_events) if stops else int(min(max(2 * math.sqrt(n_events), 10), 60))
    return Recipe(params | {"num_leaves": leaves_at(0)}, rounds, leaves_at=leaves_at)


# LightGBM's own defaults bound nothing, and at a rare rate its first trees then blow up.
INSTANCE_STEP_BOUND = {"max_delta_step": 2.0}

PILOT = Recipe(
    {
        "objective": "binary",
        "learning_rate": 0.3,
        "num_leaves": 15,
        "lambda_l2": 1.0,
        "min_data_in_leaf": 5,
        "feature_fraction": 0.5,
        "max_bin": 31,
        "bin_construct_sample_cnt": 5000,
    },
    rounds=15,
)
