"""Run LightGBM's boosting loop for one model."""

import lightgbm
import numpy as np

from rarebag._members.protocol import Data, Job
from rarebag._members.recipe import Recipe

# Each feature's histogram is then summed by one thread, so the thread count changes nothing.
_REPRODUCIBLE = {"deterministic": True, "force_col_wise": True, "verbosity": -1}
_VALUES_PER_THREAD = 500_000  # with less work, threads only wait for each other
_LEAST_GAIN = 3e-4  # of the first loss; on separable data it would fall for ever
_RESIZE_EVERY = 10


def boost(recipe: Recipe, train: Data, valid: Data | None, categorical: list, job: Job) -> str:
    """Return the model's text.

    The trees grown while waiting for a gain are kept: averaging removes noise, so the pool is
    best some rounds later than any one member.
    """
    n_threads = min(job.n_threads, 1 + train.X.size // _VALUES_PER_THREAD)
    params = recipe.params | _REPRODUCIBLE
    params |= {"num_threads": n_threads, "metric": "binary_logloss" if valid else "None"}

    def dataset(data: Data, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        weight = None if (data.weight == 1).all() else data.weight
        return lightgbm.Dataset(
            data.X, data.y, reference, weight, params=params, categorical_feature=categorical
        )

    booster = lightgbm.Booster(params, training := dataset(train))
    if valid is not None:
        booster.add_valid(dataset(valid, training), "valid")
    best_loss, best_round, least_gain = np.inf, 0, 0.0
    has_split = False  # LightGBM refuses new parameters where no column is usable
    for done in range(recipe.rounds):
        if job.fit.abandoned:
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
