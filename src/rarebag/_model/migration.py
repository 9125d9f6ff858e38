"""Bring states of older formats up to the current one."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._learners.trees.export import model_text
from rarebag._learners.trees.trees import Member
from rarebag._plan import Membership

_NEW_PARAMETERS = {
    "time": "auto",
    "offset": None,
    "monotonic_cst": None,
    "estimator_params": None,
    "derive_features": False,
    "oob_score": False,
}


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of either estimator in format 2, with its record of the training rows."""
    state = state | {"pos_label": None}
    if "sampler" in state:
        return _resampled(state) if "_repair" in state else state
    state |= _NEW_PARAMETERS
    if "_model" not in state:
        return state
    old = state["_model"]
    pool, rows = dict(old["pool"]), old["membership"]
    if pool["part"] == "forest":
        pool["members"] = [Member(*model_text.parse(text)) for text in pool.pop("texts")]
        pool["n_features"] = len(old["schema"]["kinds"])
    if pool["part"] == "linear":
        pool["fills_gaps"] = isinstance(state["estimator"], str)
    event = int(np.log(old["rate"] / (1 - old["rate"])) + old["shift"] <= 0)
    state["_model"] = _model(old["schema"], old["classes"], event, pool) | {
        "calibration": _calibration(old["calibration"], old["rate"], old["shift"]),
        "subset_offsets": [rows["subset_offsets"]],
    }
    subset, shared_bits, shared_folds = (
        _unpacked(rows[name]) for name in ("subset", "shared_bits", "shared_folds")
    )
    held = np.arange(len(rows["subset_offsets"]))[:, None] % max(rows["n_folds"], 1)
    holds_out = (held == np.arange(10)) & bool(rows["n_folds"])
    membership = Membership(subset, shared_bits, shared_folds, holds_out)
    state["_record"] = SimpleNamespace(memberships=[membership], held_out=None)
    return state


def from_format_2(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of either estimator in format 3.

    What format 2 did beyond a column's training range is already in its trees.
    """
    if "_model" not in state:
        return state
    model = dict(state["_model"])
    found = model.pop("findings", {"time": None, "together": [], "unused": []})
    offset = model.pop("offset_column", None)
    pool, model["link"] = model.pop("pool"), model.pop("calibration")
    model["pools"] = pool.get("pools", [pool])
    if "pools" in pool:
        model["link"] = model["link"] | {"of_logs": pool["pools"][0]["part"] == "classifiers"}
    if model.get("profile") is not None:
        model["profile"] = model["profile"] | {"rising_columns": found.get("clocks", [])}
    model["together"] = found["together"]
    model["roles"] = {
        "part": "roles",
        "time": found["time"],
        "same_as_time": [j for j in found["unused"] if j != offset],
        "offset": offset,
    }
    return state | {"_model": model}


def _resampled(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept no event rate, so the event is the class that its correction made rarer."""
    curve, shift = state.pop("_repair"), state.pop("_shift")
    middle = (
        curve["intercept"] if curve["part"] == "sigmoid" else np.mean(curve["log_odds"][[0, -1]])
    )
    pool = {
        "part": "classifiers",
        "offsets": np.zeros(1),
        "classifiers": [state.pop("estimator_")],
        "sizes": [state.pop("_resolution")],
    }
    model = _model(state.pop("_schema"), state.pop("classes_"), int(middle + shift <= 0), pool)
    state["_model"] = model | {"calibration": _calibration(curve, np.nan, shift)}
    state["_sampler"] = state["sampler"]
    state["_record"] = np.array(state.pop("sample_indices_")), state.pop("sampler_")
    return state


def _model(schema: dict, classes: NDArray, event: int, pool: dict) -> dict[str, Any]:
    schema = schema | {"gaps_apart": [], "lenient": False}
    return {"part": "model", "schema": schema, "classes": classes, "event": event, "pool": pool}


def _calibration(curve: dict, rate: float, shift: float) -> dict[str, Any]:
    return {"part": "calibration", "curve": curve, "rate": rate, "shift": shift}


def _unpacked(bits: dict[str, Any]) -> NDArray:
    """Return a vector of unsigned integers from its planes of bits, the lowest first."""
    if any(len(plane) != -(-bits["size"] // 8) for plane in bits["planes"]):
        raise ValueError("its record of the training rows is cut short")
    numbers: NDArray = np.zeros(bits["size"], bits["dtype"])
    for bit, plane in enumerate(bits["planes"]):
        numbers |= np.unpackbits(plane, count=len(numbers)).astype(numbers.dtype) << bit
    return numbers
