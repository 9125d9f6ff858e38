"""Settle, before any member is trained, which columns are features and which rows go together."""

from rarebag._survey.columns import ColumnRoles, assign_roles, choose_expansion
from rarebag._survey.counts import find_summed_rows
from rarebag._survey.repeats import find_repeats
from rarebag._survey.time import Periods, choose_time

__all__ = [
    "ColumnRoles",
    "Periods",
    "assign_roles",
    "choose_expansion",
    "choose_time",
    "find_repeats",
    "find_summed_rows",
]
