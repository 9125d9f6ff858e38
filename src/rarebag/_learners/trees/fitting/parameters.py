"""Read the LightGBM parameters that the user brings, and refuse those that cannot work."""

import difflib
import inspect
import json
import math
import warnings
from collections.abc import Mapping
from numbers import Real
from os import PathLike
from typing import Any, get_args

import lightgbm
import numpy as np

from rarebag._data import Schema
from rarebag._learners.task import Task
from rarebag._learners.trees.fitting.parameter_table import (
    CHOICES,
    MAIN_NAMES,
    PARAMETERS,
    TRAITS_OF_CHOICES,
    Trait,
)

_FLAGS = {"true": True, "+": True, "false": False, "-": False}
_LARGEST_INTEGER = 2**31 - 1  # LightGBM wraps larger ones around
_DESCRIPTIONS = {
    bool: "True or False",
    int: "a 32-bit integer",
    float: "a finite number",
    str: "text without spaces",
    list[str]: "given by name",
    list[int]: "a list of integers",
    list[float]: "a list of finite numbers",
    list[object]: "a list of columns",
    list[list[int]]: "lists of column positions",
}
_NO_METRIC = ("none", "na", "null", "custom", "")
_BINARY_METRICS = {
    "multi_logloss": "binary_logloss",
    "multi_error": "binary_error",
    "auc_mu": "auc",
}


def of_instance(estimator: lightgbm.LGBMClassifier) -> dict[str, Any]:
    """Return the parameters with which an ``LGBMClassifier`` would train, by their main names."""
    given = {name: value for name, value in estimator.get_params().items() if value is not None}
    in_signature = inspect.signature(lightgbm.LGBMModel).parameters
    spellings = {}
    # Later names win: what the user spelled out over the constructor's, and then the main name.
    for name in sorted(given, key=lambda name: (name not in in_signature, name in PARAMETERS)):
        if name in MAIN_NAMES:
            spellings[MAIN_NAMES[name]] = name
        else:  # LightGBM too only warns
            warnings.warn(f"The LGBMClassifier's {_unknown(name)} It is ignored.", stacklevel=2)
    return _read({name: given[name] for name in spellings.values()})


def of_overlay(overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `estimator_params`, by their main names."""
    seen = set()
    for name in overlay:
        if (main := MAIN_NAMES.get(name)) is None:
            raise ValueError(f"In estimator_params, {_unknown(name)}")
        if main in seen:
            raise ValueError(f"estimator_params sets {main} twice, the second time as {name!r}.")
        if Trait.DECIDED in PARAMETERS[main].traits:
            raise ValueError(f"estimator_params cannot set {name}, which the ensemble decides.")
        seen.add(main)
    return _read({name: value for name, value in overlay.items() if value is not None})


def having(trait: Trait, params: dict[str, Any]) -> list[str]:
    """Return the names of the parameters in use that have this trait, or any of several."""
    return [name for name, value in params.items() if trait & _traits(name, value)]


def can_stop(params: dict[str, Any]) -> bool:
    """Tell whether the trees so far are a model, which with dart and rf they are not."""
    return not having(Trait.NO_STOPPING, params)


def depends_on_threads(params: dict[str, Any]) -> bool:
    """Tell whether the model would change with LightGBM's thread count."""
    return bool(having(Trait.ONE_THREAD, params))


def sets_categories(params: dict[str, Any]) -> bool:
    """Tell whether the parameters need LightGBM's own way of splitting categories."""
    return bool(having(Trait.OWN_CATEGORIES, params))


def counts_on_positions(params: dict[str, Any]) -> bool:
    """Tell whether the members must see the table's columns in their places."""
    return bool(having(Trait.BY_POSITION, params))


def categorical_columns(params: dict[str, Any], schema: Schema) -> list[int]:
    """Return the columns that the parameters declare to be categorical."""
    listed = params.get("categorical_feature", [])
    return [schema.position(column, "LightGBM's categorical_feature") for column in listed]


def check_task(params: dict[str, Any], task: Task) -> None:
    """Raise for parameters that would break a constraint, or make LightGBM abort Python."""
    n_columns = task.schema.n_features
    for name in having(Trait.PER_COLUMN, params):
        demand = f"hold a value for each of the {n_columns} columns"
        _require(len(params[name]) == n_columns, name, demand)
    for together in params.get("interaction_constraints", []):
        _require(
            bool(together) and all(0 <= j < n_columns for j in together),
            "interaction_constraints",
            f"hold lists of column positions, from 0 to {n_columns - 1}",
        )
    if task.offset is not None:
        _refuse_any(Trait.BREAKS_OFFSET, params, "an offset")

    if task.monotone and "monotone_constraints" in params:
        raise ValueError("Pass monotonic_cst or LightGBM's monotone_constraints, not both.")
    source = "monotonic_cst" if task.monotone else "monotone_constraints"
    signs = task.monotone or dict(enumerate(params.get("monotone_constraints", [])))
    constrained = {j for j, sign in signs.items() if sign}
    if constrained:
        _refuse_any(Trait.BREAKS_MONOTONIC, params, source)
    if unordered := constrained & {
        *task.schema.categories,
        *categorical_columns(params, task.schema),
    }:
        raise ValueError(
            f"{source} must be 0 for column {task.schema.label(min(unordered))!r}, which holds "
            "categories or is a categorical_feature."
        )


def _read(given: dict[str, Any]) -> dict[str, Any]:
    """Return the parameters that matter, each in one spelling, so that checks cannot miss one."""
    params = {}
    for name, raw in given.items():
        parameter = PARAMETERS[MAIN_NAMES[name]]
        if parameter.traits & (Trait.UNUSED | Trait.DECIDED):
            continue
        value = _read_value(name, raw)
        if parameter.refusal and value != parameter.neutral:
            raise ValueError(f"LightGBM's {name}={raw!r} cannot be used: {parameter.refusal}.")
        if not parameter.refusal and not (isinstance(value, list) and not value):
            params[MAIN_NAMES[name]] = value
    _check_ranges(params)
    _check_pairs(params)
    return params


def _read_value(name: str, raw: Any) -> Any:
    main = MAIN_NAMES[name]
    if main in CHOICES:
        choice = CHOICES[main].get(raw.lower()) if isinstance(raw, str) else None
        reason = ", since the correction works on log-odds" if main == "objective" else ""
        words = " or ".join(map(repr, dict.fromkeys(CHOICES[main].values())))
        _require(choice is not None, name, f"be {words}{reason}, got {raw!r}")
        return choice
    if main == "categorical_feature" and isinstance(raw, str) and raw == "auto":
        return []
    kind = PARAMETERS[main].kind
    try:
        value = _as_kind(raw, kind)
    except (TypeError, ValueError, KeyError, OverflowError):
        raise ValueError(f"LightGBM's {name} must be {_DESCRIPTIONS[kind]}, got {raw!r}.") from None
    if main == "metric":
        metrics = [metric.lower() for metric in value if metric.lower() not in _NO_METRIC]
        return [_BINARY_METRICS.get(metric, metric) for metric in metrics]
    return value


def _as_kind(value: Any, kind: Any) -> Any:
    """Convert a value, also from the text that LightGBM accepts for it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if item_kinds := get_args(kind):
        if isinstance(value, str):
            value = value.split(",") if kind == list[str] else json.loads(f"[{value}]")
        if isinstance(value, Mapping):
            raise TypeError
        return [_as_kind(item, item_kinds[0]) for item in value]
    if kind is object:
        return value
    if kind is bool:
        return _FLAGS[str(value).lower()]
    if kind is str:
        # LightGBM joins parameters with spaces, and would read the rest as another one.
        if not isinstance(value, str | PathLike) or len(str(value).split()) > 1:
            raise ValueError
        return str(value).strip()
    if not isinstance(value, str | Real) or not math.isfinite(number := float(value)):
        raise ValueError
    if kind is int and not (number.is_integer() and abs(number) <= _LARGEST_INTEGER):
        raise ValueError
    return kind(number)


def _check_ranges(params: dict[str, Any]) -> None:
    """Check the ranges that LightGBM does not. For the others, its error names the parameter."""
    _require(params.get("num_iterations", 1) > 0, "n_estimators", "be 1 or more")
    bins = params.get("num_grad_quant_bins", 4)
    _require(2 <= bins <= 127, "num_grad_quant_bins", "be 2 to 127, which a signed byte holds")
    signs = params.get("monotone_constraints", [])
    _require(set(signs) <= {-1, 0, 1}, "monotone_constraints", "hold -1, 0 or 1")
    for name in ("feature_contri", "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"):
        _require(min(params.get(name, [0])) >= 0, name, "hold no negative number")


def _check_pairs(params: dict[str, Any]) -> None:
    """Refuse parameters that work alone, but not together."""
    is_linear = params.get("linear_tree", False)
    if params.get("boosting") == "dart":  # its intercept is kept as an offset
        _require(not is_linear, "linear_tree", "be False with dart")
    if params.get("use_quantized_grad"):  # LightGBM learns nothing, or fails its own checks
        _require(not is_linear, "linear_tree", "be False with use_quantized_grad")
        bags = params.get("bagging_freq", 0) > 0 and params.get("bagging_fraction", 1) < 1
        _require(not bags, "bagging_fraction", "be 1 with use_quantized_grad")


def _traits(name: str, value: Any) -> Trait:
    if name in CHOICES:
        return TRAITS_OF_CHOICES.get((name, value), Trait.NONE)
    parameter = PARAMETERS[name]
    return Trait.NONE if value is False or value == parameter.neutral else parameter.traits


def _refuse_any(trait: Trait, params: dict[str, Any], promise: str) -> None:
    if names := having(trait, params):
        setting = f"{names[0]}={params[names[0]]!r}"
        raise ValueError(f"LightGBM's {setting} cannot keep {promise}. Drop one of the two.")


def _unknown(name: str) -> str:
    near = difflib.get_close_matches(str(name), MAIN_NAMES, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return f"{name!r} is no LightGBM parameter that rarebag knows.{hint}"


def _require(holds: bool, name: str, demand: str) -> None:
    if not holds:
        raise ValueError(f"LightGBM's {name} must {demand}.")
