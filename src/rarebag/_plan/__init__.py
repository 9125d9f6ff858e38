"""Decide which rows each member trains and validates on, and with what weights."""

from rarebag._plan.assignment import Assignment, assign_rows
from rarebag._plan.folds import Folds, consecutive_folds, random_folds
from rarebag._plan.holdout import FoldHoldout, Holdout, ValidationHoldout
from rarebag._plan.membership import Membership
from rarebag._plan.plan import FEW_EVENTS, WEAK_SIGNAL, Abilities, Plan, make_plan
from rarebag._plan.samples import Sample, evenly_thinned, first_sample, working_sample
from rarebag._plan.settings import Settings

__all__ = [
    "FEW_EVENTS",
    "WEAK_SIGNAL",
    "Abilities",
    "Assignment",
    "FoldHoldout",
    "Folds",
    "Holdout",
    "Membership",
    "Plan",
    "Sample",
    "Settings",
    "ValidationHoldout",
    "assign_rows",
    "consecutive_folds",
    "evenly_thinned",
    "first_sample",
    "make_plan",
    "random_folds",
    "working_sample",
]
