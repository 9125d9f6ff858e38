"""The saved form of a fitted estimator: builtins and arrays, under a checksum."""

import hashlib
from copy import deepcopy
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

FORMAT_VERSION = 3


class SavingMixin:
    """Saves `_model` as builtins and arrays, and leaves out `_record`, of the training rows.

    It replaces scikit-learn's own state, which would warn under any other version of it.

    `_parts` names the classes that `_model` is made of. Each is a dataclass, saved field by field,
    or has `to_state` and `from_state`. After loading, `_model.check()` raises if it is damaged.
    """

    _parts: ClassVar[dict[str, Any]]

    @staticmethod
    def _upgraded(state: dict[str, Any], version: int) -> dict[str, Any]:
        """Return a state that was saved in `version` as the current format has it."""
        return state

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_record"}
        if "_model" in state:
            names = {part: name for name, part in self._parts.items()}
            state["_model"] = _saved(state["_model"], names)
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
            if version not in range(1, FORMAT_VERSION + 1):
                raise ValueError("its format number is wrong")
            has_checksum = version > 1 or "checksum" in state  # format 1 had none
            if has_checksum and (version == 1 or state.pop("checksum") != _checksum(state)):
                raise ValueError("its checksum is wrong")
            state = self._upgraded(state, version)
            if "_model" in state:
                state["_model"] = _restored(state["_model"], self._parts)
                state["_model"].check()
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            raise ValueError(f"This saved model is damaged: {error}. Restore a copy.") from error
        vars(self).update(state)


def _saved(value: Any, names: dict[type, str]) -> Any:
    if isinstance(value, list):
        return [_saved(item, names) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if type(value) not in names:
        return value
    if hasattr(value, "to_state"):
        return {"part": names[type(value)], **value.to_state()}
    parts = {field.name: _saved(getattr(value, field.name), names) for field in fields(value)}
    return {"part": names[type(value)], **parts}


def _restored(value: Any, parts: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):  # it may be a view of a file, which may be overwritten
        return np.array(value)
    if isinstance(value, list):
        return [_restored(item, parts) for item in value]
    if not (isinstance(value, dict) and "part" in value):
        return deepcopy(value)  # other libraries' models hold such views too
    part = parts[value["part"]]
    if hasattr(part, "from_state"):
        return part.from_state(value)
    return part(**{name: _restored(item, parts) for name, item in value.items() if name != "part"})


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
