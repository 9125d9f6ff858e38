"""Resolve the settings, and every "auto" among them, into one plan that the stages follow."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rarebag._data import Target, most_folds
from rarebag._plan.folds import MIN_EVENTS_FOR_FOLDS, N_FOLDS
from rarebag._plan.settings import Settings

MAX_MEMBERS = 2_000
MEMBER_BYTES = 2**27  # "auto" keeps each part of a member's rows below this, at four bytes a value
FEW_EVENTS = 3_000  # up to here variance dominates, and members are cheap
_MANY_EVENTS = 8_000  # from here members agree so well that two are nearly as good as four
WEAK_SIGNAL, _STRONG_SIGNAL = 0.6, 4.0  # an event is under 2, or over 50, times as risky
_LEAST_SAMPLE = 4_000  # easy rows for a member; fewer save no time


@dataclass(frozen=True)
class Abilities:
    """What a learner can do on one table. Only `make_plan` reads it."""

    ranks_rows: bool = False  # it has a pilot and takes weights, so hard rows can be shared
    stops_early: bool = False
    starts_on_sample: bool = False  # of each member's easy rows
    resumes: bool = False  # on other rows; else `finish` takes in those outside the samples
    tunes_on_holdout: bool = False
    is_calibrated: bool = False  # after `finish`
    n_views: int = 1  # kinds of member that see different columns, and take turns


@dataclass(frozen=True)
class Plan:
    """How many of each part one pool's fit has, and which stages run."""

    n_members: int
    n_hard: int  # majority rows that all members share; their own are then weighted up
    n_folds: int  # zero where no fold is held out
    n_sampled: int  # the easy rows, of all subsets together, in the working sample
    n_spare: int = 0  # members that are fitted only to score the folds that no other holds out
    n_views: int = 1  # members that hold out the same fold, so that they can be compared on it
    signal: float = 1.0  # the pilot's log of how much riskier an event is than an average row
    starts_on_sample: bool = False
    checks_subsets: bool = False  # members score their whole subsets, and may go on training
    validates: bool = False  # members get their held-out rows, to stop or to tune on
    weighs_views: bool = False
    platt_scales: bool = False  # with no rows held out, only the level is set

    @property
    def n_fitted(self) -> int:
        """The members and the spare ones."""
        return self.n_members + self.n_spare

    @property
    def refits(self) -> bool:
        """Whether a lone member trains again, since no other has seen the fold that it held out."""
        return self.n_members == 1 and self.n_folds > 0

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


def make_plan(
    settings: Settings,
    abilities: Abilities,
    target: Target,
    *,
    n_folds: int,
    row_values: float,
    has_validation: bool,
    is_only_pool: bool,
    signal: float = 1.0,
) -> Plan:
    """Return the plan, or raise where the settings cannot be met on these rows."""
    if settings.early_stopping is True and not abilities.stops_early:
        raise ValueError(
            "early_stopping=True needs LightGBM members that boost (not dart or rf). "
            'Leave it at "auto".'
        )
    most_rows = max(1, int(MEMBER_BYTES / (4 * row_values)))
    # Where the pilot already tells nearly all rows apart, few are left to learn from.
    is_large = target.n_majority > 10 * _LEAST_SAMPLE
    is_easy = signal > _STRONG_SIGNAL and is_large and abilities.stops_early
    may_sample = abilities.starts_on_sample and settings.hard_negatives != 0
    usual = _usual_members(target, abilities.n_views, is_easy=is_easy)
    n_members = _count_members(settings, target, usual, math.inf if may_sample else most_rows)
    n_hard = _count_hard_rows(settings, target, n_members, abilities, most_rows)
    can_take_turns = n_members % abilities.n_views == 0 and n_members > abilities.n_views
    n_views = abilities.n_views if can_take_turns else 1

    stops = abilities.stops_early and bool(settings.early_stopping)
    if not (settings.oob_score or ((stops or settings.calibration) and not has_validation)):
        n_folds = 0
    elif target.n_events < MIN_EVENTS_FOR_FOLDS or most_folds(target) < 2:
        _refuse_needed_holdout(settings, target)
        n_folds = 0
    has_holdout = n_folds > 0 or has_validation
    is_right = abilities.is_calibrated and settings.calibration == "auto" and not has_validation

    if n_hard:
        n_own = max(1.5 * target.n_events, 0.01 * target.n_majority, _LEAST_SAMPLE) / (1 + is_easy)
        n_sampled = min(n_members, N_FOLDS) * int(min(n_own, most_rows))
    else:  # without a pilot the draw is uniform, and needs more rows for the same error
        n_sampled = max(min(50 * target.n_events, most_rows), 50_000)
    turns = n_members // n_views
    starts_on_sample = n_hard > 0 and abilities.starts_on_sample
    return Plan(
        n_members=n_members,
        n_hard=n_hard,
        n_folds=n_folds,
        n_sampled=n_sampled,
        n_spare=n_views * min(max(n_folds - turns, 0), max(turns, 2)) * settings.oob_score,
        n_views=n_views,
        signal=signal,
        starts_on_sample=starts_on_sample,
        checks_subsets=starts_on_sample and abilities.resumes,
        validates=has_holdout and (stops or abilities.tunes_on_holdout),
        # Several pools are calibrated together, by their softmax.
        weighs_views=is_only_pool and has_holdout and n_views > 1,
        platt_scales=is_only_pool and bool(settings.calibration) and not is_right,
    )


def _usual_members(target: Target, n_views: int, *, is_easy: bool) -> int:
    if target.n_events > _MANY_EVENTS:
        count = 2
    else:
        count = 4 if is_easy or target.n_events > FEW_EVENTS else 6
    count = min(count, max(2, target.n_majority // target.n_events))
    # Each view needs two turns, and about a third more members pay for their variety.
    return count if n_views == 1 else n_views * max(2, math.ceil(count * 1.3 / n_views))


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
    settings: Settings, target: Target, n_members: int, abilities: Abilities, most_rows: int
) -> int:
    asked = settings.hard_negatives
    if isinstance(asked, str):
        if not abilities.ranks_rows or n_members == 1 or settings.sampling_strategy != "auto":
            return 0
        # With three views the subsets are smaller, and more of the rows that matter are shared.
        per_event = 5 if abilities.n_views > 2 else 2.5 if target.n_events <= FEW_EVENTS else 1.5
        count = max(per_event * target.n_events, 0.006 * target.n_majority)
        return int(min(count, most_rows, target.n_majority // 5))
    if asked and not abilities.ranks_rows:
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
