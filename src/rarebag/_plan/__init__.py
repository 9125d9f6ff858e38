"""Decide which rows each member trains and validates on, and with what weights."""

from rarebag._plan.layout import FEW_EVENTS, MAX_MEMBERS, Layout, Settings, choose_layout
from rarebag._plan.membership import Membership
from rarebag._plan.plan import Plan, make_plan
from rarebag._plan.samples import Sample, pilot_sample, working_sample

__all__ = [
    "FEW_EVENTS",
    "MAX_MEMBERS",
    "Layout",
    "Membership",
    "Plan",
    "Sample",
    "Settings",
    "choose_layout",
    "make_plan",
    "pilot_sample",
    "working_sample",
]
