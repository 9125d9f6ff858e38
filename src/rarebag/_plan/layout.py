"""Resolve the user's settings, and every "auto" among them, from the counts of rows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Target, most_folds
from rarebag._plan.folds import MIN_EVENTS_FOR_FOLDS, N_FOLDS

MAX_MEMBERS = 2_000
MEMBER_BYTES = 2**27  # "auto" keeps each part of a member's rows below this, at four bytes a value
FEW_EVENTS = 3_000  # up to here variance dominates, and members are cheap
_MANY_EVENTS = 8_000  # from here members agree so well that two are nearly as good as four
WEAK_SIGNAL, _STRONG_SIGNAL = 0.6, 4.0
_MIN_THIN_ROWS = 4_000


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters that shape the plan."""

    n_estimators: int | str
    sampling_strategy: float | str
    hard_negatives: int | str
    calibration: str | None
    early_stopping: bool | str
    oob_score: bool = False
    n_folds: int = N_FOLDS

    @property
    def is_textbook(self) -> bool:
        """Whether members are to be fitted on the events and a subset, and nothing more."""
        is_bare = not (self.calibration or self.early_stopping)
        return is_bare and self.sampling_strategy != "auto" and self.hard_negatives in ("auto", 0)


@dataclass(frozen=True)
class Layout:
    """How many of each part the plan has."""

    n_members: int
    n_hard: int
    n_folds: int  # zero where no rows are held out
    n_thin: int  # the easy rows, of all subsets together, in the working sample
    stops_early: bool
    calibrates: bool  # with no rows held out, only the level is set
    reweights: bool  # a member's own rows are weighted up to stand for all subsets
    thins: bool  # members may start on the working sample
    n_spare: int = 0  # members that are fitted only to score the folds that no other holds out
    n_views: int = 1  # members that hold out the same fold, so that they can be compared on it
    signal: float = 1.0  # the pilot's log of how much riskier an event is than an average row

    @property
    def n_fitted(self) -> int:
        """The members and the spare ones."""
        return self.n_members + self.n_spare

    @cached_property
    def holds_out(self) -> NDArray:
        """Whether each member leaves out each fold. Spare members share the other folds out."""
        folds, turns = np.arange(max(self.n_folds, 1)), np.arange(self.n_fitted) // self.n_views
        if not self.n_folds:
            return np.zeros((self.n_fitted, 1), bool)
        taken = math.ceil(self.n_members / self.n_views)
        if self.n_spare:
            folds[taken:] = taken + (folds[taken:] - taken) % (turns[-1] + 1 - taken)
        return folds == turns[:, None] % self.n_folds


class Abilities(Protocol):
    """What the members' kind of learner can do."""

    can_share: bool
    can_stop: bool
    can_thin: bool
    n_views: int


def choose_layout(
    settings: Settings,
    target: Target,
    learner: Abilities,
    row_values: float,
    has_validation: bool,
    signal: float = 1.0,
) -> Layout:
    """Return the layout, or raise where the settings cannot be met on these rows."""
    most_rows = max(1, int(MEMBER_BYTES / (4 * row_values)))
    will_thin = learner.can_thin and settings.hard_negatives != 0
    # Where the pilot already tells nearly all rows apart, few are left to learn from.
    is_easy = (
        signal > _STRONG_SIGNAL and target.n_majority > 10 * _MIN_THIN_ROWS and learner.can_stop
    )
    usual = (
        2 if target.n_events > _MANY_EVENTS else 4 if is_easy or target.n_events > FEW_EVENTS else 6
    )
    usual = min(usual, max(2, target.n_majority // target.n_events))
    if learner.n_views > 1:
        usual = learner.n_views * max(2, math.ceil(usual * 1.3 / learner.n_views))
    n_members = _count_members(settings, target, usual, math.inf if will_thin else most_rows)
    n_hard = _count_hard_rows(settings, target, n_members, learner, most_rows)
    n_views = (
        learner.n_views if n_members % learner.n_views == 0 and n_members > learner.n_views else 1
    )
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
    if settings.oob_score or ((stops or calibrates) and not has_validation):
        most = most_folds(target)
        n_folds = settings.n_folds
        if most < 2 or target.n_events < MIN_EVENTS_FOR_FOLDS:
            _refuse_needed_holdout(settings, target)
            n_folds, stops = 0, False
    if n_hard:
        n_own = max(1.5 * target.n_events, 0.01 * target.n_majority, _MIN_THIN_ROWS) / (1 + is_easy)
        n_thin = min(n_members, N_FOLDS) * int(min(n_own, most_rows))
    else:  # without a pilot the draw is uniform, and needs more rows for the same error
        n_thin = max(min(50 * target.n_events, most_rows), 50_000)
    reweights, thins = bool(n_hard), bool(n_hard and learner.can_thin)
    turns = n_members // n_views
    n_spare = n_views * min(max(n_folds - turns, 0), max(turns, 2)) * settings.oob_score
    return Layout(
        n_members,
        n_hard,
        n_folds,
        n_thin,
        stops,
        calibrates,
        reweights,
        thins,
        n_spare,
        n_views,
        signal,
    )


def _count_members(settings: Settings, target: Target, usual: int, most_rows: float) -> int:
    asked, ratio = settings.n_estimators, settings.sampling_strategy
    n_events, n_majority = target.n_events, target.n_majority
    if isinstance(ratio, str) and isinstance(asked, str):
        count = max(usual, math.ceil(n_majority / most_rows))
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
    settings: Settings, target: Target, n_members: int, learner: Abilities, most_rows: int
) -> int:
    asked = settings.hard_negatives
    if isinstance(asked, str):
        if not learner.can_share or n_members == 1 or settings.sampling_strategy != "auto":
            return 0
        # With three views the subsets are smaller, and more of the rows that matter are shared.
        per_event = 5 if learner.n_views > 2 else 2.5 if target.n_events <= FEW_EVENTS else 1.5
        count = max(per_event * target.n_events, 0.006 * target.n_majority)
        return int(min(count, most_rows, target.n_majority // 5))
    if asked and not learner.can_share:
        raise ValueError(
            f'hard_negatives={asked} needs LightGBM or logistic members. Leave it at "auto".'
        )
    if asked > target.n_majority:
        raise ValueError(
            f"hard_negatives={asked}, but there are only {target.n_majority:,} majority rows."
        )
    return asked


def _refuse_needed_holdout(settings: Settings, target: Target) -> None:
    if target.n_events >= MIN_EVENTS_FOR_FOLDS:
        raise ValueError(
            "groups leave no rows to hold out, which needs each class in at least 2 groups. Use "
            "finer groups, or pass X_val."
        )
    asked = {
        "oob_score=True": settings.oob_score,
        "early_stopping=True": settings.early_stopping is True,
        "calibration='sigmoid'": settings.calibration == "sigmoid",
    }
    for name in filter(asked.get, asked):
        raise ValueError(
            f"{name} holds rows out, which needs at least {MIN_EVENTS_FOR_FOLDS} events, and "
            f"there are {target.n_events}. Leave it at its default."
        )
