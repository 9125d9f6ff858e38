"""Settle, before any member is trained, which columns are features and which rows go together."""

from rarebag._survey.columns import ColumnRoles
from rarebag._survey.survey import Reading, Survey, Table, survey_table
from rarebag._survey.time import Periods

__all__ = ["ColumnRoles", "Periods", "Reading", "Survey", "Table", "survey_table"]
