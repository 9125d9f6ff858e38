"""Resolve the user's settings, and every "auto" among them, from the counts of rows."""

import math
from dataclasses import dataclass

from rarebag._plan.target import Target

MAX_MEMBERS = 2_000
MEMBER_BYTES = 2**28  # "auto" keeps a subset below this size, at four bytes a value
MIN_EVENTS_FOR_FOLDS = 10
MAX_FOLDS = 10
T = dict(K=4, F=5, hard=3.0, hard_max=0.2, thin=3.0, thin_min=2000)


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters that shape the plan."""

    n_estimators: int | str
    sampling_strategy: float | str
    hard_negatives: int | str
    calibration: str | None
    early_stopping: bool | str


@dataclass(frozen=True)
class Layout:
    """How many of each part the plan has."""

    n_members: int
    n_hard: int
    n_folds: int  # zero where no rows are held out
    n_thin: int  # the easy rows, of all subsets together, in the working sample
    stops_early: bool
    calibrates: bool


def choose_layout(
    settings: Settings,
    target: Target,
    row_values: float,
    *,
    can_share: bool,
    can_stop: bool,
    has_validation: bool,
    max_folds: int,
) -> Layout:
    """Return the layout, or raise where the settings cannot be met on these rows."""
    n_members = _count_members(settings, target, row_values)
    n_hard = _count_hard_rows(settings, target, n_members, can_share)
    if settings.early_stopping is True and not can_stop:
        raise ValueError(
            "early_stopping=True needs LightGBM members that boost (not dart or rf). "
            'Leave it at "auto".'
        )
    stops, calibrates = can_stop and bool(settings.early_stopping), bool(settings.calibration)
    n_folds = 0
    if (stops or calibrates) and not has_validation:
        n_folds = min(max(n_members, T["F"]), MAX_FOLDS, max_folds)
        if n_folds < 2 or target.n_events < MIN_EVENTS_FOR_FOLDS:
            _refuse_explicit_holdout(settings, target)
            n_folds, stops, calibrates = 0, False, False
    n_thin = int(n_members * max(T["thin"] * target.n_events, T["thin_min"]))
    if not n_hard:  # without a pilot the draw is uniform, and needs more rows for the same error
        n_thin = max(50 * target.n_events, 50_000)
    return Layout(n_members, n_hard, n_folds, n_thin, stops, calibrates)


def _count_members(settings: Settings, target: Target, row_values: float) -> int:
    asked, ratio = settings.n_estimators, settings.sampling_strategy
    n_events, n_majority = target.n_events, target.n_majority
    if isinstance(ratio, str) and isinstance(asked, str):
        count = min(T["K"], max(2, n_majority // n_events))
        count = max(count, math.ceil(4 * row_values * n_majority / MEMBER_BYTES))
        return min(count, n_majority, MAX_MEMBERS)
    if isinstance(ratio, str):
        count, cause = int(asked), f"n_estimators={asked} asks for"
    else:
        count = max(1, math.ceil(round(ratio * n_majority / n_events, 9)))
        cause = (
            f"sampling_strategy={ratio}, with {n_events:,} minority and {n_majority:,} majority "
            "rows, needs"
        )
        if asked not in ("auto", count):
            raise ValueError(
                f"{cause} {count} members to use every row, but n_estimators={asked}. "
                'Leave one of the two at "auto".'
            )
    if count > MAX_MEMBERS:
        raise ValueError(
            f"{cause} {count:,} members, and the limit is {MAX_MEMBERS:,}. Ask for fewer, larger "
            'subsets: "auto" is faster and more accurate.'
        )
    if count > n_majority:
        raise ValueError(
            f"{cause} {count:,} members, but there are only {n_majority:,} majority rows to share "
            "out. Ask for fewer."
        )
    return count


def _count_hard_rows(settings: Settings, target: Target, n_members: int, can_share: bool) -> int:
    asked = settings.hard_negatives
    if isinstance(asked, str):
        if not can_share or n_members == 1 or settings.sampling_strategy != "auto":
            return 0
        return int(min(T["hard"] * target.n_events, T["hard_max"] * target.n_majority))
    if asked and not can_share:
        raise ValueError(
            f'hard_negatives={asked} needs LightGBM or logistic members. Leave it at "auto".'
        )
    if asked > target.n_majority:
        raise ValueError(
            f"hard_negatives={asked}, but there are only {target.n_majority:,} majority rows."
        )
    return asked


def _refuse_explicit_holdout(settings: Settings, target: Target) -> None:
    if settings.early_stopping is True or settings.calibration == "sigmoid":
        name = "early_stopping=True" if settings.early_stopping is True else "calibration='sigmoid'"
        cause = (
            f"at least {MIN_EVENTS_FOR_FOLDS} events, and there are {target.n_events}"
            if target.n_events < MIN_EVENTS_FOR_FOLDS
            else "each class in at least 2 groups"
        )
        raise ValueError(f'{name} holds rows out, which needs {cause}. Use "auto", or pass X_val.')
