"""Run LightGBM's boosting loop for one model."""

from typing import Any, NamedTuple

import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from rarebag._learners.training import Job
from rarebag._learners.trees.fitting.recipe import ROUNDS_PER_PHASE, Recipe
from rarebag._runtime import openmp_threads

_LEAST_GAIN = 2.5e-4  # of a constant's loss; on separable data it would fall for ever
_BIN_ROWS = 2000


class Rows(NamedTuple):
    """Rows as LightGBM takes them. `start` is each row's score before the first tree."""

    X: Any
    y: NDArray
    weight: NDArray
    start: Any

    def plus(self, scores: NDArray | float) -> "Rows":
        """Return the rows with these scores added to their start."""
        return self._replace(start=scores if self.start is None else self.start + scores)


def boost(recipe: Recipe, train: Rows, valid: Rows | None, categorical: list, job: Job) -> str:
    """Return the model's text.

    The trees grown while waiting for a gain are kept: averaging removes noise, so the pool is
    best some rounds later than any one member.
    """
    metric = recipe.metric or "binary_logloss"
    # Summing by row is several times faster on such tables, but rounds differently in threads.
    by_row = _is_mostly_zero(train.X)
    threads = 1 if by_row else job.n_threads
    params = recipe.params | {"deterministic": True, "verbosity": -1}
    params |= {"force_row_wise": by_row, "force_col_wise": not by_row}
    params |= {"num_threads": threads, "metric": metric if valid else "None"}
    with openmp_threads(threads):
        bins = _bins(train, params, categorical) if recipe.samples_bins and not by_row else None
        rows = _dataset(train, params, categorical_feature=categorical, reference=bins)
        booster = lightgbm.Booster(params, rows)
        if valid is not None:
            booster.add_valid(_dataset(valid, params, reference=rows), "valid")
        rate = np.average(train.y, weights=train.weight)
        least_gain = _LEAST_GAIN * (entr(rate) + entr(1 - rate))
        best_loss, best_round = np.inf, 0
        has_split = False  # LightGBM refuses new parameters where no column is usable
        for done in range(recipe.rounds):
            if job.stop.requested:
                break
            if recipe.schedule is not None and done % ROUNDS_PER_PHASE == 0 and has_split:
                booster.reset_parameter(recipe.schedule(done))
            has_split = not booster.update()
            if valid is not None:
                if not (results := booster.eval_valid()):
                    raise ValueError(f"LightGBM knows no metric {metric!r} to stop the members by.")
                _, _, value, higher_is_better = results[0][:4]
                loss = -value if higher_is_better else value
                if loss < best_loss - least_gain:
                    best_loss, best_round = loss, done
                elif done - best_round >= max(recipe.patience, best_round / 4):
                    break
        return booster.model_to_string()


def _is_mostly_zero(X: Any) -> bool:
    if not isinstance(X, np.ndarray):
        return True
    some = X[:: len(X) // 100 + 1]
    return bool(np.count_nonzero(some) < some.size / 4)


def _bins(train: Rows, params: dict, categorical: list) -> lightgbm.Dataset | None:
    """Return bins from a few rows, half of them events, so that no flag on events is missed."""
    if len(train.y) < 2 * _BIN_ROWS:
        return None
    sides = (np.flatnonzero(train.y == side) for side in (False, True))
    rows = np.sort(np.concatenate([own[:: -(-2 * len(own) // _BIN_ROWS)] for own in sides]))
    few = Rows(train.X[rows], train.y[rows], train.weight[rows], None)
    return _dataset(few, params, categorical_feature=categorical)


def _dataset(rows: Rows, params: dict, **options: Any) -> lightgbm.Dataset:
    weight = None if (rows.weight == 1).all() else rows.weight
    return lightgbm.Dataset(
        rows.X, rows.y, weight=weight, init_score=rows.start, params=params, **options
    )
