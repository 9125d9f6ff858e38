"""What a fitted model can tell its user: reasons, drift and a table of coefficients."""

from rarebag._insight.drift import DriftReport, drift_report
from rarebag._insight.reasons import reasons
from rarebag._insight.summary import Summary, summarise

__all__ = ["DriftReport", "Summary", "drift_report", "reasons", "summarise"]
