"""Resolve the user's settings, and every "auto" among them, from the counts of rows."""

import math
from dataclasses import dataclass
from typing import Protocol

from rarebag._data import Target, most_folds

MAX_MEMBERS = 2_000
MEMBER_BYTES = 2**27  # "auto" keeps each part of a member's rows below this, at four bytes a value
MIN_EVENTS_FOR_FOLDS = 5
N_FOLDS = 10
FEW_EVENTS = 3_000  # up to here variance dominates, and members are cheap
_MIN_THIN_ROWS = 4_000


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
    calibrates: bool  # with no rows held out, only the level is set


class Abilities(Protocol):
    """What the members' kind of learner can do."""

    can_share: bool
    can_stop: bool
    can_thin: bool


def choose_layout(
    settings: Settings, target: Target, learner: Abilities, row_values: float, has_validation: bool
) -> Layout:
    """Return the layout, or raise where the settings cannot be met on these rows."""
    most_rows = max(1, int(MEMBER_BYTES / (4 * row_values)))
    will_thin = learner.can_thin and settings.hard_negatives != 0
    n_members = _count_members(settings, target, math.inf if will_thin else most_rows)
    n_hard = _count_hard_rows(settings, target, n_members, learner.can_share, most_rows)
    if settings.early_stopping is True and not learner.can_stop:
        raise ValueError(
            "early_stopping=True needs LightGBM members that boost (not dart or rf). "
            'Leave it at "auto".'
        )
    stops, calibrates = (
        learner.can_stop and bool(settings.early_stopping),
        bool(settings.calibration),
    )
    n_folds = 0
    if (stops or calibrates) and not has_validation:
        n_folds = min(N_FOLDS, most_folds(target))
        if n_folds < 2 or target.n_events < MIN_EVENTS_FOR_FOLDS:
            _refuse_explicit_holdout(settings, target)
            n_folds, stops = 0, False
    if n_hard:
        n_thin = min(n_members, N_FOLDS) * max(_row_budget(target, most_rows), _MIN_THIN_ROWS)
    else:  # without a pilot the draw is uniform, and needs more rows for the same error
        n_thin = max(min(50 * target.n_events, most_rows), 50_000)
    return Layout(n_members, n_hard, n_folds, n_thin, stops, calibrates)


def _row_budget(target: Target, most_rows: int) -> int:
    """Return how many hard rows there are, and how many easy ones a member boosts on."""
    return int(min(max(1.5 * target.n_events, 0.01 * target.n_majority), most_rows))


def _count_members(settings: Settings, target: Target, most_rows: float) -> int:
    asked, ratio = settings.n_estimators, settings.sampling_strategy
    n_events, n_majority = target.n_events, target.n_majority
    if isinstance(ratio, str) and isinstance(asked, str):
        count = min(6 if n_events <= FEW_EVENTS else 4, max(2, n_majority // n_events))
        count = max(count, math.ceil(n_majority / most_rows))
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


def _count_hard_rows(
    settings: Settings, target: Target, n_members: int, can_share: bool, most_rows: int
) -> int:
    asked = settings.hard_negatives
    if isinstance(asked, str):
        if not can_share or n_members == 1 or settings.sampling_strategy != "auto":
            return 0
        return min(_row_budget(target, most_rows), target.n_majority // 5)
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
