"""Check LightGBM parameters that the user brings, under any of their aliases."""

import difflib
import json
import math
from collections.abc import Mapping
from functools import cache
from numbers import Integral, Real
from typing import Any

import lightgbm

from rarebag._data import Schema

# The ensemble decides these, and none changes what a member learns.
_SET_BY_US = ("num_threads", "verbosity", "force_row_wise", "class_weight")
_LOG_ODDS_OBJECTIVES = ("binary", "cross_entropy", "xentropy", "multiclass", "softmax")
_CATEGORY_SETTINGS = {
    *("categorical_feature", "cat_smooth", "cat_l2", "max_cat_threshold", "max_cat_to_onehot"),
    "min_data_per_group",
}
_BY_POSITION = {
    *("categorical_feature", "monotone_constraints", "interaction_constraints", "feature_contri"),
    *("max_bin_by_feature", "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"),
    *("forcedsplits_filename", "forcedbins_filename"),
}


@cache
def _main_names() -> dict[str, str]:
    # LightGBM publishes its list of parameters through this private class alone.
    aliases = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    return {alias: name for name, own in aliases.items() for alias in own}


def of_instance(estimator: Any) -> dict[str, Any]:
    """Return the parameters with which an ``LGBMClassifier`` would train, by their main names."""
    given = {name: value for name, value in estimator.get_params().items() if value is not None}
    # What the user spelled out overrides the constructor's own name for the same thing.
    order = sorted(
        given,
        key=lambda name: (name in estimator._get_param_names(), name not in _main_names().values()),
    )
    return _checked({_main_names().get(name, name): given[name] for name in reversed(order)})


def of_overlay(overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `estimator_params`, by their main names."""
    params: dict[str, Any] = {}
    for name, value in overlay.items():
        if (main := _main_names().get(name)) is None:
            near = difflib.get_close_matches(str(name), _main_names(), 1)
            hint = f" Did you mean {near[0]!r}?" if near else ""
            raise ValueError(f"estimator_params has {name!r}, which LightGBM does not know.{hint}")
        if main in params:
            raise ValueError(f"estimator_params sets {main} twice, the second time as {name!r}.")
        if main in (
            "num_threads",
            "force_row_wise",
            "force_col_wise",
            "deterministic",
            "num_class",
        ):
            raise ValueError(f"estimator_params cannot set {name}, which the ensemble decides.")
        params[main] = value.item() if hasattr(value, "item") and not value.ndim else value
    return _checked(params)


def _checked(params: dict[str, Any]) -> dict[str, Any]:
    params = {name: value for name, value in params.items() if name not in _SET_BY_US}
    objective = params.pop("objective", "binary")
    if objective not in _LOG_ODDS_OBJECTIVES:
        raise ValueError(
            f"The members' objective must be 'binary', since the correction works on log-odds, "
            f"got {objective!r}."
        )
    if objective in ("cross_entropy", "xentropy"):
        params["objective"] = objective
    _require(not callable(params.get("metric")), "metric", "be given by name")
    if str(params.get("metric")).lower() in ("none", "na", "null", "custom", ""):
        params.pop("metric", None)
    rounds, rate = params.get("num_iterations", 1), params.get("learning_rate", 0.1)
    _require(isinstance(rounds, Integral) and int(rounds) > 0, "n_estimators", "be 1 or more")
    for name in ("early_stopping_round", "num_leaves"):
        _require(isinstance(params.get(name, 0), Integral), name, "be an integer")
    _require(isinstance(rate, Real) and math.isfinite(rate), "learning_rate", "be a finite number")
    _require(
        params.pop("num_machines", 1) == 1,
        "num_machines",
        "be 1. To use a cluster, pass a Dask collection",
    )
    _require(
        params.get("importance_type", "gain") in ("gain", "split"),
        "importance_type",
        "be 'gain' or 'split'",
    )
    return params


def can_stop(params: dict[str, Any]) -> bool:
    """Tell whether the trees so far are a model, which with dart and rf they are not."""
    return str(params.get("boosting", "gbdt")).lower() in ("gbdt", "gbrt", "goss")


def depends_on_threads(params: dict[str, Any]) -> bool:
    """Tell whether the model would change with LightGBM's thread count."""
    samplers = {str(params.get(name)).lower() for name in ("boosting", "data_sample_strategy")}
    return "goss" in samplers or str(params.get("use_quantized_grad")).lower() in ("true", "+", "1")


def sets_categories(params: dict[str, Any]) -> bool:
    """Tell whether the user asks for LightGBM's own way of splitting categories."""
    misreads_codes = params.get("linear_tree") or params.get("zero_as_missing")
    return not _CATEGORY_SETTINGS.isdisjoint(params) or bool(misreads_codes)


def counts_on_positions(params: dict[str, Any]) -> bool:
    """Tell whether the members must see the table's columns in their places."""
    return not _BY_POSITION.isdisjoint(params) or bool(params.get("linear_tree"))


def categorical_columns(params: dict[str, Any], schema: Schema) -> list[int]:
    """Return the columns that the parameters declare to be categorical."""
    name = "categorical_feature"
    listed = params.get(name, [])
    listed = [] if isinstance(listed, str) and listed == "auto" else _as_list(listed, name)
    return [schema.position(column, f"LightGBM's {name}") for column in listed]


def check_columns(params: dict[str, Any], schema: Schema) -> None:
    """Raise for parameters that do not suit the table, on which LightGBM would abort Python."""
    positions = range(schema.n_features)
    categorical = {*schema.categories, *categorical_columns(params, schema)}
    name = "monotone_constraints"
    signs = _as_list(params.get(name, []), name)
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
        if isinstance(value, str):
            return json.loads(f"[{value}]")
        return value.tolist() if hasattr(value, "tolist") and value.ndim else list(value)
    except (TypeError, ValueError):
        raise ValueError(f"LightGBM's {name} must be a list, got {value!r}.") from None


def _require(holds: bool, name: str, demand: str) -> None:
    if not holds:
        raise ValueError(f"LightGBM's {name} must {demand}.")
