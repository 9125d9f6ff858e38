"""The saved form of a fitted estimator: builtins and arrays, under a checksum."""

import hashlib
from copy import deepcopy
from dataclasses import fields
from typing import Any

import numpy as np

from rarebag._data import Schema
from rarebag._learners.generic import ClassifierPool
from rarebag._learners.linear import LinearPool
from rarebag._learners.linear.design import LinearDesign
from rarebag._learners.trees import Forest
from rarebag._learners.trees.derived.columns import Derived
from rarebag._learners.trees.trees import Member, Trees
from rarebag._model.calibration import Calibration
from rarebag._model.classes import ClassPools, Softmax
from rarebag._model.maps import Isotonic
from rarebag._model.migration import from_format_1
from rarebag._model.model import Model
from rarebag._model.profile import Profile
from rarebag._prior import Sigmoid
from rarebag._survey import Findings

FORMAT_VERSION = 2
# These names, and the classes' fields, are the saved format: see docs/contributing.md.
_PARTS = {
    "model": Model,
    "findings": Findings,
    "profile": Profile,
    "forest": Forest,
    "member": Member,
    "trees": Trees,
    "derived": Derived,
    "linear": LinearPool,
    "design": LinearDesign,
    "classifiers": ClassifierPool,
    "class pools": ClassPools,
    "calibration": Calibration,
    "sigmoid": Sigmoid,
    "isotonic": Isotonic,
    "softmax": Softmax,
}
_PART_NAMES = {part: name for name, part in _PARTS.items()}


class SavingMixin:
    """Saves the model as builtins and arrays, and leaves out the record of the training rows.

    It replaces scikit-learn's own state, which would warn under any other version of it.
    """

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_record"}
        if "_model" in state:
            state["_model"] = _saved(state["_model"])
        return state | {"format": FORMAT_VERSION, "checksum": _checksum(state)}

    def __deepcopy__(self, memo: dict) -> Any:
        other = object.__new__(type(self))
        other.__setstate__(deepcopy(self.__getstate__(), memo))
        vars(other).update({"_record": self._record} if hasattr(self, "_record") else {})
        return other

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("format", None)
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise ValueError(
                f"This model was saved in format {version} by a newer rarebag; this one reads "
                f"formats up to {FORMAT_VERSION}. Upgrade rarebag to load it."
            )
        try:
            if version == 1 and "checksum" not in state:
                state = from_format_1(state)
            elif version != FORMAT_VERSION or state.pop("checksum") != _checksum(state):
                raise ValueError("its checksum is wrong")
            if "_model" in state:
                state["_model"] = _restored(state["_model"])
                state["_model"].check()
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            raise ValueError(f"This saved model is damaged: {error}. Restore a copy.") from error
        vars(self).update(state)


def _saved(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_saved, value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Schema):
        return {"part": "schema", **value.to_state()}
    if type(value) not in _PART_NAMES:
        return value
    parts = {field.name: _saved(getattr(value, field.name)) for field in fields(value)}
    return {"part": _PART_NAMES[type(value)], **parts}


def _restored(value: Any) -> Any:
    if isinstance(value, np.ndarray):  # it may be a view of a file, which may be overwritten
        return np.array(value)
    if isinstance(value, list):
        return list(map(_restored, value))
    if not (isinstance(value, dict) and "part" in value):
        return deepcopy(value)  # other libraries' models hold such views too
    if value["part"] == "schema":
        return Schema.from_state(value)
    return _PARTS[value["part"]](**{k: _restored(v) for k, v in value.items() if k != "part"})


def _checksum(state: dict[str, Any]) -> str:
    """Hash the attributes' names and the model, bar other libraries' objects, which vary."""
    digest = hashlib.sha256()

    def add(value: Any) -> None:
        if isinstance(value, dict):
            add([[name, value[name]] for name in sorted(value)])
        elif isinstance(value, list):
            digest.update(b"[%d" % len(value))
            for item in value:
                add(item)
        elif isinstance(value, np.ndarray):
            plain = value.astype(value.dtype.newbyteorder("<"), copy=False)
            digest.update(f"{plain.dtype.str}{plain.shape}".encode() + plain.tobytes())
        elif value is None or isinstance(value, (str, int, float)):
            digest.update(ascii(value).encode())

    add([sorted(state), state.get("_model")])
    return digest.hexdigest()
