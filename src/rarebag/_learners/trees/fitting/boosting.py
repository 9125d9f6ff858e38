"""Run LightGBM's boosting loop for one model."""

from typing import Any

import lightgbm
import numpy as np
from scipy.special import entr

from rarebag._learners.training import Job
from rarebag._learners.trees.fitting.recipe import ROUNDS_PER_PHASE, Recipe
from rarebag._runtime import Data, openmp_threads

_LEAST_GAIN = 2.5e-4  # of a constant's loss; on separable data it would fall for ever
_BIN_ROWS = 2000


def boost(recipe: Recipe, train: Data, valid: Data | None, categorical: list, job: Job) -> str:
    """Return the model's text.

    The trees grown while waiting for a gain are kept: averaging removes noise, so the pool is
    best some rounds later than any one member.
    """
    # Summing by row is several times faster on such tables, but rounds differently in threads.
    by_row = _is_mostly_zero(train.X)
    threads = 1 if by_row else job.n_threads
    params = recipe.params | {"deterministic": True, "verbosity": -1}
    params |= {"force_row_wise": by_row, "force_col_wise": not by_row}
    if not by_row:  # LightGBM's sparse storage crashes if another thread raises the thread count
        params = {"is_enable_sparse": False} | params
    params |= {"num_threads": threads, "metric": list(recipe.metrics) if valid else "None"}
    samples_bins = recipe.samples_bins and not by_row
    if samples_bins:  # it would drop a column that has too few rows for a leaf among those few
        params["feature_pre_filter"] = False
    with openmp_threads(threads):
        bins = _bins(train, params, categorical) if samples_bins else None
        rows = _dataset(train, params, categorical_feature=categorical, reference=bins)
        booster = lightgbm.Booster(params, rows)
        if valid is not None:
            booster.add_valid(_dataset(valid, params, reference=rows), "valid")
        stopping = _EarlyStopping(recipe, rate=np.average(train.y, weights=train.weight))
        has_split = False  # LightGBM refuses new parameters where no column is usable
        for done in range(recipe.rounds):
            if job.stop.requested:
                break
            if recipe.schedule is not None and done % ROUNDS_PER_PHASE == 0 and has_split:
                booster.reset_parameter(recipe.schedule(done))
            has_split = not booster.update()
            if recipe.drops_trees and done and not has_split:
                # LightGBM has left the dropped trees negated, so this round must be undone.
                return boost(recipe._replace(rounds=done), train, valid, categorical, job)
            if valid is not None and stopping.is_due(done, booster.eval_valid()):
                break
        return booster.model_to_string()


class _EarlyStopping:
    """Follows each metric's best round. A long run waits longer for its next gain."""

    def __init__(self, recipe: Recipe, rate: float) -> None:
        self.recipe = recipe
        usual = _LEAST_GAIN * (entr(rate) + entr(1 - rate))
        self.least_gain = usual if recipe.least_gain is None else recipe.least_gain
        self.best: dict[str, tuple[float, int]] = {}

    def is_due(self, done: int, results: list) -> bool:
        if not results:
            names = ", ".join(self.recipe.metrics)
            raise ValueError(f"LightGBM knows no metric {names!r} to stop the members by.")
        for result in results:
            _, metric, value, higher_is_better = result[:4]
            loss = -value if higher_is_better else value
            best_loss, best_round = self.best.get(metric, (np.inf, 0))
            if loss < best_loss - self.least_gain:
                self.best[metric] = loss, done
            elif done - best_round >= max(self.recipe.patience, best_round / 4):
                return True
        return False


def _is_mostly_zero(X: Any) -> bool:
    if not isinstance(X, np.ndarray):
        return True
    some = X[:: len(X) // 100 + 1]
    return bool(np.count_nonzero(some) < some.size / 4)


def _bins(train: Data, params: dict, categorical: list) -> lightgbm.Dataset | None:
    """Return bins from a few rows, half of them events, so that no flag on events is missed."""
    if len(train.y) < 2 * _BIN_ROWS:
        return None
    sides = (np.flatnonzero(train.y == side) for side in (False, True))
    rows = np.sort(np.concatenate([own[:: -(-2 * len(own) // _BIN_ROWS)] for own in sides]))
    few = Data(train.X[rows], train.y[rows], train.weight[rows])
    return _dataset(few, params, categorical_feature=categorical)


def _dataset(rows: Data, params: dict, **options: Any) -> lightgbm.Dataset:
    weight = None if (rows.weight == 1).all() else rows.weight
    start = rows.start
    if start is not None and params["objective"] == "binary":
        start = start / params.get("sigmoid", 1.0)  # LightGBM multiplies it by this, like the trees
    return lightgbm.Dataset(
        rows.X, rows.y, weight=weight, init_score=start, params=params, **options
    )
