"""The estimator's parameters, and the columns that they name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarebag._data import Schema
from rarebag._data.column import NUMBER


@dataclass(frozen=True)
class Settings:
    """What the user asks of a fit, as far as it can be checked without the table."""

    n_estimators: int | str
    sampling_strategy: float | str
    hard_negatives: int | str
    calibration: str | None
    early_stopping: bool | str
    oob_score: bool
    prevalence: Any
    pos_label: Any
    time: Any
    offset: Any
    monotonic_cst: Any

    @property
    def is_textbook(self) -> bool:
        """Whether members are to be fitted on the events and a subset, and nothing more."""
        is_bare = not (self.calibration or self.early_stopping)
        return is_bare and self.sampling_strategy != "auto" and self.hard_negatives in ("auto", 0)

    def time_in(self, schema: Schema) -> int | str | None:
        """Return the time's position, "auto" or None."""
        if isinstance(self.time, str) and self.time == "auto":
            return None if self.is_textbook else "auto"
        return None if self.time is None else _numeric(schema, self.time, "time")

    def offset_in(self, schema: Schema) -> int | None:
        """Return the offset's position."""
        if self.offset is None:
            return None
        j = _numeric(schema, self.offset, "offset")
        if schema.kinds[j] != NUMBER:
            raise ValueError(f"The offset column {schema.label(j)!r} holds {schema.kinds[j]}.")
        return j

    def signs_in(self, schema: Schema) -> dict[int, int]:
        """Return, by constrained column, the way in which the event's risk must go."""
        given = self.monotonic_cst
        if given is None:
            return {}
        if not isinstance(given, Mapping):
            if np.shape(given) != (schema.n_features,):
                raise ValueError(
                    'monotonic_cst must be a dict such as {"age": 1}, or hold -1, 0 or 1 for each '
                    f"of the {schema.n_features} columns, got {given!r}."
                )
            given = dict(enumerate(given))
        signs: dict[int, int] = {}
        for column, sign in given.items():
            j = schema.position(column, "monotonic_cst")
            if np.ndim(sign) or sign not in (-1, 0, 1) or signs.get(j, sign) != sign:
                raise ValueError(
                    f"monotonic_cst needs one of -1, 0 or 1 for {column!r}, got {sign!r}."
                )
            if sign:
                signs[_numeric(schema, column, "monotonic_cst")] = int(sign)
        if self.offset_in(schema) in signs:
            raise ValueError("monotonic_cst names the offset, whose coefficient is already 1.")
        return signs


def _numeric(schema: Schema, column: Any, parameter: str) -> int:
    if (j := schema.position(column, parameter)) in schema.categories:
        raise ValueError(
            f"{parameter} needs a column of numbers or dates, but {schema.label(j)!r} holds "
            "categories, which have no order. Convert it."
        )
    return j
