"""Fast, calibrated prediction of rare events."""

from rarebag._decisions import ExpectedCount, cost_threshold, expected_count
from rarebag._display import Table
from rarebag._ensemble import BalancedBaggingCorrected
from rarebag._evaluation import (
    CalibrationReport,
    Check,
    Comparison,
    Curves,
    Threshold,
    calibration_report,
    choose_threshold,
    compare,
)
from rarebag._features import History, WordRisk
from rarebag._insight import DriftReport, Summary
from rarebag._prior import correct_prior, prior_offset
from rarebag._resampling import ResampledClassifier

__version__ = "0.3.0"

__all__ = [
    "BalancedBaggingCorrected",
    "CalibrationReport",
    "Check",
    "Comparison",
    "Curves",
    "DriftReport",
    "ExpectedCount",
    "History",
    "ResampledClassifier",
    "Summary",
    "Table",
    "Threshold",
    "WordRisk",
    "calibration_report",
    "choose_threshold",
    "compare",
    "correct_prior",
    "cost_threshold",
    "expected_count",
    "prior_offset",
]

# Saved files name a class by its module, and skops asks its users to trust that name.
BalancedBaggingCorrected.__module__ = ResampledClassifier.__module__ = __name__
History.__module__ = WordRisk.__module__ = __name__
