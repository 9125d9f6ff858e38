"""Translate an ``LGBMClassifier`` into the parameters of LightGBM's own interface."""

import json
import math
from numbers import Integral, Real
from typing import Any, NamedTuple

from rarebag._data import Schema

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
_STEP_BOUND = ("max_delta_step", "max_tree_output", "max_leaf_output")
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
    needs_step_bound: bool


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
    rounds, patience, seed = take(_ROUNDS), take(_PATIENCE) or 0, take(_SEED)
    categorical = take(_CATEGORICAL)
    rate, leaves = params.get("learning_rate", 0.1), params.get("num_leaves", 31)
    _require(isinstance(rounds, Integral) and int(rounds) > 0, "n_estimators", "be 1 or more")
    _require(isinstance(patience, Integral), "early_stopping_round", "be an integer")
    _require(isinstance(leaves, Integral), "num_leaves", "be an integer")
    _require(isinstance(rate, Real) and math.isfinite(rate), "learning_rate", "be a finite number")
    _require(
        (take(("num_machines", "num_machine")) or 1) == 1,
        "num_machines",
        "be 1. To use a cluster, pass a Dask collection",
    )
    boosting = params.get("boosting", params.get("boost", params.get("boosting_type", "gbdt")))
    boosts = str(boosting).lower() in ("gbdt", "gbrt", "goss")
    constrained = any(name in params for name in _MONOTONE)
    return Instance(
        params | {"objective": objective},
        rounds,
        patience if patience > 0 else None,
        seed,
        [] if categorical is None else _as_list(categorical, "categorical_feature"),
        can_stop=boosts,
        can_move_leaves=(
            boosts
            and objective == "binary"
            and not (constrained or params.get("linear_tree") or params.get("linear_trees"))
            and not params.get("zero_as_missing")
            and params.get("sigmoid", 1) == 1
            and leaves <= 256
        ),
        needs_step_bound=boosts and params.keys().isdisjoint(_STEP_BOUND),
    )


def check_columns(estimator: Any, schema: Schema) -> None:
    """Raise for parameters that do not suit the table, on which LightGBM would abort Python."""
    params = {name: value for name, value in estimator.get_params().items() if value is not None}
    positions, categorical = range(schema.n_features), set(schema.categories)
    position_of = {name: j for j, name in enumerate(schema.headers or [])}
    for name in params.keys() & _CATEGORICAL:
        listed: list = [
            position_of.get(c) if isinstance(c, str) else c for c in _as_list(params[name], name)
        ]
        _require(all(j in positions for j in listed), name, "list names or positions of columns")
        categorical.update(listed)
    for name in params.keys() & _MONOTONE:
        signs = _as_list(params[name], name)
        _require(
            not signs or (len(signs) == len(positions) and all(s in (-1, 0, 1) for s in signs)),
            name,
            f"hold -1, 0 or 1 for each of the {len(positions)} columns",
        )
        _require(
            not (signs and any(signs[j] for j in categorical)),
            name,
            f"be 0 for the categorical columns, at positions {sorted(categorical)}",
        )
    name = "interaction_constraints"
    for together in _as_list(params.get(name, []), name):
        _require(
            all(j in positions for j in _as_list(together, name)),
            name,
            f"hold lists of column positions, from 0 to {len(positions) - 1}",
        )


def _as_list(value: Any, name: str) -> list:
    """Read a list, also from the comma-separated text that LightGBM accepts."""
    try:
        return json.loads(f"[{value}]") if isinstance(value, str) else list(value)
    except (TypeError, ValueError):
        raise ValueError(f"The LGBMClassifier's {name} must be a list, got {value!r}.") from None


def _require(holds: bool, name: str, demand: str) -> None:
    if not holds:
        raise ValueError(f"The LGBMClassifier's {name} must {demand}.")
