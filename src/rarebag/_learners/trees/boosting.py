"""Run LightGBM's boosting loop for one model."""

import lightgbm
import numpy as np

from rarebag._learners.learner import Job
from rarebag._learners.trees.recipe import Recipe
from rarebag._runtime import Data, stack_rows

# Each feature's histogram is then summed by one thread, so the thread count changes nothing.
_REPRODUCIBLE = {"deterministic": True, "force_col_wise": True, "verbosity": -1}
_LEAST_GAIN = 3e-4  # of the first loss; on separable data it would fall for ever
_RESIZE_EVERY = 10


def boost(recipe: Recipe, train: Data, valid: Data | None, categorical: list, job: Job) -> str:
    """Return the model's text.

    The trees grown while waiting for a gain are kept: averaging removes noise, so the pool is
    best some rounds later than any one member.
    """
    params = recipe.params | _REPRODUCIBLE
    params |= {"num_threads": job.n_threads, "metric": "binary_logloss" if valid else "None"}
    booster = _start(params, train, valid, categorical)
    best_loss, best_round, least_gain = np.inf, 0, 0.0
    has_split = False  # LightGBM refuses new parameters where no column is usable
    for done in range(recipe.rounds):
        if job.stop.requested:
            break
        if recipe.leaves_at is not None and done % _RESIZE_EVERY == 0 and has_split:
            booster.reset_parameter({"num_leaves": recipe.leaves_at(done)})
        has_split = not booster.update()
        if valid is not None:
            loss = booster.eval_valid()[0][2]
            least_gain = least_gain or _LEAST_GAIN * loss
            if loss < best_loss - least_gain:
                best_loss, best_round = loss, done
            elif done - best_round >= max(recipe.patience, best_round / 4):
                break
    return booster.model_to_string()


def _start(params: dict, train: Data, valid: Data | None, categorical: list) -> lightgbm.Booster:
    X, y, weight = train if valid is None else map(stack_rows, zip(train, valid, strict=True))
    weight = None if (weight == 1).all() else weight
    rows = lightgbm.Dataset(X, y, weight=weight, params=params, categorical_feature=categorical)
    if valid is None:
        return lightgbm.Booster(params, rows)
    # A validation set made with `reference` stores mostly-zero columns as sparse whatever the
    # parameters say. Subsets keep their parent's storage.
    parts = list(range(len(train.y))), list(range(len(train.y), len(y)))
    training, validation = (rows.construct().subset(part) for part in parts)
    return lightgbm.Booster(params, training).add_valid(validation, "valid")
