"""Check the ensemble's parameters before any data is read."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from rarebag._learners import Learner, choose_learner
from rarebag._plan import Settings


def read_parameters(estimator: Any) -> tuple[Learner, Settings]:
    """Return what the parameters ask for, or raise for the first bad one."""

    def check(name: str, is_valid: Any, expected: str) -> Any:
        value = getattr(estimator, name)
        value = value.item() if isinstance(value, np.generic) else value
        if not is_valid(value):
            raise ValueError(f"{name} must be {expected}, got {value!r}.")
        return value

    check("n_jobs", lambda v: v is None or (_is_integer(v) and v != 0), "None or a nonzero integer")
    check("verbose", lambda v: isinstance(v, Integral), "an integer")

    def is_flag(value: Any) -> bool:
        return isinstance(value, bool)

    settings = Settings(
        n_estimators=check(
            "n_estimators",
            lambda v: _is_auto(v) or (_is_integer(v) and v > 0),
            '"auto" or a positive integer',
        ),
        sampling_strategy=check(
            "sampling_strategy",
            lambda v: _is_auto(v) or (_is_number(v) and 0 < v < 1e100),
            '"auto" or a positive number (minority rows per majority row; 1.0 is balanced)',
        ),
        hard_negatives=check(
            "hard_negatives",
            lambda v: _is_auto(v) or (_is_integer(v) and v >= 0),
            '"auto" or a count of rows (0 for none)',
        ),
        calibration=check(
            "calibration",
            lambda v: v is None or (isinstance(v, str) and v in ("auto", "sigmoid")),
            '"auto", "sigmoid" or None (for an isotonic map, use recalibrate)',
        ),
        early_stopping=check(
            "early_stopping", lambda v: _is_auto(v) or is_flag(v), '"auto", True or False'
        ),
        oob_score=check("oob_score", is_flag, "True or False"),
        prevalence=estimator.prevalence,
        pos_label=estimator.pos_label,
        time=estimator.time,
        offset=estimator.offset,
        monotonic_cst=estimator.monotonic_cst,
    )
    derives = check("derive_features", is_flag, "True or False")
    return choose_learner(
        estimator.estimator, estimator.estimator_params, derives=derives
    ), settings


def read_seed(random_state: Any) -> np.random.Generator:
    """Return the source of all of a fit's randomness."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    try:
        return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    except ValueError:
        raise ValueError(
            "random_state must be None, an integer from 0 to 2**32 - 1 or a NumPy generator, "
            f"got {random_state!r}."
        ) from None


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_integer(value: Any) -> bool:
    return _is_number(value) and isinstance(value, Integral)
