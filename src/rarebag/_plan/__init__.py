"""Decide which rows each member trains and validates on, and with what weights."""

from rarebag._plan.folds import Folds, consecutive_folds, random_folds
from rarebag._plan.layout import (
    FEW_EVENTS,
    MAX_MEMBERS,
    WEAK_SIGNAL,
    Layout,
    Settings,
    choose_layout,
)
from rarebag._plan.membership import Membership
from rarebag._plan.plan import Plan, make_plan
from rarebag._plan.samples import Sample, evenly_thinned, first_sample, working_sample

__all__ = [
    "FEW_EVENTS",
    "MAX_MEMBERS",
    "WEAK_SIGNAL",
    "Folds",
    "Layout",
    "Membership",
    "Plan",
    "Sample",
    "Settings",
    "choose_layout",
    "consecutive_folds",
    "evenly_thinned",
    "first_sample",
    "make_plan",
    "random_folds",
    "working_sample",
]
