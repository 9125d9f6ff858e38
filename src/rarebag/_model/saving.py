"""The saved form of a fitted estimator, which names none of our private classes."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Schema
from rarebag._learners.generic import ClassifierPool
from rarebag._learners.linear import LinearPool
from rarebag._learners.linear.design import LinearDesign
from rarebag._learners.trees import Forest
from rarebag._learners.trees.trees import Trees
from rarebag._model.calibration import Calibration
from rarebag._model.maps import Isotonic
from rarebag._model.migration import from_format_1
from rarebag._model.model import Model
from rarebag._plan import Membership
from rarebag._prior import Sigmoid

FORMAT_VERSION = 2
# These names, and the classes' fields, are the saved format: see docs/contributing.md.
_PARTS = {
    "model": Model,
    "forest": Forest,
    "trees": Trees,
    "linear": LinearPool,
    "classifiers": ClassifierPool,
    "design": LinearDesign,
    "calibration": Calibration,
    "sigmoid": Sigmoid,
    "isotonic": Isotonic,
    "membership": Membership,
}
_PART_NAMES = {part: name for name, part in _PARTS.items()}


class SavingMixin:
    """Saves private attributes as builtins and arrays, under a format number.

    It replaces scikit-learn's own state, which would warn under any other version of it.
    """

    def __getstate__(self) -> dict[str, Any]:
        state = {k: _saved(v) if k.startswith("_") else v for k, v in vars(self).items()}
        return state | {"format": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > FORMAT_VERSION:
            raise ValueError(
                f"This model was saved in format {state['format']} by a newer rarebag; this one "
                f"reads formats up to {FORMAT_VERSION}. Upgrade rarebag to load it."
            )
        if state["format"] == 1:
            state = from_format_1(state)
        for name, value in state.items():
            if name != "format":
                setattr(self, name, _restored(value) if name.startswith("_") else value)


def _saved(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind == "u" and value.ndim == 1:
        # These have an entry for each training row, and few of its bits are in use.
        bits = range(int(value.max(initial=0)).bit_length())
        planes = [np.packbits((value >> bit).astype(np.uint8) & 1) for bit in bits]
        return {"part": "bits", "size": len(value), "dtype": value.dtype.name, "planes": planes}
    if isinstance(value, Schema):
        return {"part": "schema", **value.to_state()}
    if isinstance(value, list):
        return list(map(_saved, value))
    if type(value) not in _PART_NAMES:
        return value
    parts = {field.name: _saved(getattr(value, field.name)) for field in fields(value)}
    return {"part": _PART_NAMES[type(value)], **parts}


def _restored(value: Any) -> Any:
    if isinstance(value, np.memmap):  # the arrays are small, and the file may be overwritten
        return np.array(value)
    if isinstance(value, list):
        return list(map(_restored, value))
    if not (isinstance(value, dict) and "part" in value):
        return value
    if value["part"] == "schema":
        return Schema.from_state(value)
    if value["part"] == "bits":
        numbers: NDArray = np.zeros(value["size"], value["dtype"])
        for bit, plane in enumerate(value["planes"]):
            numbers |= np.unpackbits(plane, count=len(numbers)).astype(numbers.dtype) << bit
        return numbers
    return _PARTS[value["part"]](**{k: _restored(v) for k, v in value.items() if k != "part"})
