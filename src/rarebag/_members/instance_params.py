"""Translate an ``LGBMClassifier`` into the parameters of LightGBM's own interface."""

from typing import Any, NamedTuple

# LightGBM knows each of these under several names.
_ROUNDS = (
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
    *("num_rounds", "nrounds", "num_boost_round", "max_iter", "n_estimators"),
)
_PATIENCE = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
_SEED = ("seed", "random_seed", "random_state")
_CATEGORICAL = (
    *("categorical_feature", "cat_feature", "categorical_column", "cat_column"),
    "categorical_features",
)
_MONOTONE = ("monotone_constraints", "mc", "monotone_constraint", "monotonic_cst")
_SET_BY_US = (
    *("num_threads", "num_thread", "nthread", "nthreads", "n_jobs", "verbose", "verbosity"),
    *("metric", "metrics", "metric_types", "force_row_wise", "class_weight", "importance_type"),
)


class Instance(NamedTuple):
    """What an ``LGBMClassifier`` asks for."""

    params: dict[str, Any]
    rounds: int
    patience: int | None
    seed: Any
    categorical: list
    can_stop: bool
    can_move_leaves: bool


def read_instance(estimator: Any) -> Instance:
    """Return the settings with which the estimator's own `fit` would train."""
    params = {name: value for name, value in estimator.get_params().items() if value is not None}

    def take(names: tuple[str, ...]) -> Any:
        return next(iter([params.pop(name) for name in names if name in params]), None)

    take(_SET_BY_US)
    objective = take(("objective", "objective_type", "app", "application", "loss")) or "binary"
    if objective not in ("binary", "cross_entropy", "xentropy"):
        raise ValueError(
            f"The members' objective must be 'binary', since the correction works on log-odds, "
            f"got {objective!r}."
        )
    rounds, patience, seed = take(_ROUNDS), take(_PATIENCE), take(_SEED)
    if not rounds or rounds < 1:
        raise ValueError(f"The LGBMClassifier's n_estimators must be at least 1, got {rounds}.")
    categorical = take(_CATEGORICAL)
    if isinstance(categorical, str):
        raise ValueError("Give the LGBMClassifier's categorical_feature as a list of columns.")
    boosts = params.get("boosting", params["boosting_type"]) in ("gbdt", "gbrt", "goss")
    constrained = any(name in params for name in _MONOTONE)
    return Instance(
        params | {"objective": objective},
        rounds,
        patience if patience and patience > 0 else None,
        seed,
        [] if categorical is None else list(categorical),
        can_stop=boosts,
        can_move_leaves=(
            boosts
            and objective == "binary"
            and not (constrained or params.get("linear_tree") or params.get("linear_trees"))
            and not params.get("zero_as_missing")
            and params.get("sigmoid", 1) == 1
            and params["num_leaves"] <= 256
        ),
    )
