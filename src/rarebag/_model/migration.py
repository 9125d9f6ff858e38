"""Bring states of older formats up to the current one."""

from typing import Any

from rarebag._learners.trees import model_text


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of either estimator in format 2."""
    state = dict(state)
    if "_repair" in state:
        state["_schema"] = _schema(state["_schema"])
        state["_calibration"] = _calibration(state.pop("_repair"), 0.5, state.pop("_shift"))
    if "_model" in state:
        model = state["_model"] = dict(state["_model"])
        model["schema"] = _schema(model["schema"])
        state["_membership"] = model.pop("membership")
        pool = model["pool"] = dict(model["pool"])
        model["calibration"] = _calibration(*map(model.pop, ("calibration", "rate", "shift")))
        if pool["part"] == "forest":
            parsed = zip(*map(model_text.parse, pool.pop("texts")), strict=True)
            pool["members"], pool["parameters"] = map(list, parsed)
            pool["n_features"] = len(model["schema"]["kinds"])
        if pool["part"] == "linear":
            pool["fills_gaps"] = isinstance(state["estimator"], str)
    return state


def _schema(saved: dict[str, Any]) -> dict[str, Any]:
    return saved | {"gaps_apart": [], "lenient": False}


def _calibration(curve: dict, rate: float, shift: float) -> dict[str, Any]:
    return {"part": "calibration", "curve": curve, "rate": rate, "shift": shift}
