"""Let categories interact, through a few more trees with LightGBM's own category splits.

Target encoding merges levels of equal risk, which may yet act differently with other columns.
Splits on sets of levels find that, but overfit where there is nothing to find. So they come last,
and are kept only if held-out rows gain.
"""

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.task import Task
from rarebag._learners.trees.fitting.recipe import Recipe
from rarebag._learners.trees.fitting.view import View
from rarebag._learners.trees.trees import Trees
from rarebag._newton import log_loss
from rarebag._runtime import Data

LEAST_GAIN = 0.003  # of the held-out loss, for trees that make every prediction slower
N_SCOUTS = 2  # members that try first; the others follow only if these gain that much
# Levels are sorted by a well-shrunk rate, or a column of noise would outbid one that interacts.
CATEGORY_SPLITS = {"cat_smooth": 40.0}
_LEAST_EVENTS = 2.0  # expected in a level, for a split on it to be more than chance
_MOST_LEVELS = 255  # that LightGBM can tell apart in one byte
# Among more columns a few trees would not find the pair that matters, and binning costs time.
_MOST_CATEGORIES, _MOST_OTHERS = 6, 8
_MOST_SAMPLED_LEVELS = 100  # that a couple of thousand rows show several times each
_OTHER_COLUMNS = 0.75  # their gains count this much, since a first split on a level gains little


def common_levels(task: Task) -> dict[int, NDArray]:
    """Return, by category column, the slots that are common enough to interact."""
    found = {}
    for j, counts in task.unordered_levels.items():
        expected = counts.expected.sum(axis=0)
        # A level that lives in one stretch of time, or in one group, will not come again.
        recurs = counts.over_pairs(counts.expected) > 0
        is_common = (expected >= _LEAST_EVENTS) & recurs
        is_common[np.argsort(-expected, kind="stable")[_MOST_LEVELS:]] = False
        is_common[-1] = False  # LightGBM keeps missing values out of its sets
        # Three levels or fewer are split in every way by their ranks.
        if is_common.sum() > 3 and expected[is_common].sum() > expected[:-1].sum() / 2:
            found[j] = is_common
    # The more levels a column has, the more target encoding hides.
    widest = sorted(found, key=lambda j: -found[j].sum())[:_MOST_CATEGORIES]
    return {j: found[j] for j in sorted(widest)}


def idle_features(trees: Trees, view: View) -> NDArray:
    """Return the features to leave out: all but the categories, and those that gained most."""
    gains = np.bincount(trees.feature, trees.gain, view.native_start)
    return np.argsort(-gains, kind="stable")[_MOST_OTHERS:]


def interaction_recipe(recipe: Recipe, view: View) -> Recipe:
    """Return a member's recipe, changed to look for interactions with the view's categories."""
    params = {
        "num_leaves": 16,
        "learning_rate": 0.25,
        "min_sum_hessian_in_leaf": 0.3,
        "feature_fraction": 1.0,
        "feature_fraction_bynode": 0.7,
        "feature_contri": [_OTHER_COLUMNS] * view.native_start + [1.0] * len(view.native),
    }
    # LightGBM keeps only the levels that it meets in the rows that make the bins.
    are_few = max(is_common.sum() for is_common in view.native.values()) <= _MOST_SAMPLED_LEVELS
    return recipe._replace(
        params=recipe.params | CATEGORY_SPLITS | params,
        schedule=None,
        patience=8,
        samples_bins=recipe.samples_bins and are_few,
    )


def pooled_gain(held_out: Data, change: NDArray) -> float:
    """Return the share of loss that a change of scores saves, once a pool has averaged it.

    Half the change stands for the pool's: it keeps most of the signal, and a quarter of the noise.
    """
    before, after = (
        log_loss(held_out.start + share * change, held_out.y, held_out.weight) for share in (0, 0.5)
    )
    return 1 - after / before
