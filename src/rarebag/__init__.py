"""Fast, calibrated prediction of rare events."""

from rarebag._decisions import ExpectedCount, cost_threshold, expected_count
from rarebag._ensemble import BalancedBaggingCorrected
from rarebag._evaluation import CalibrationReport, Check, Comparison, calibration_report, compare
from rarebag._prior import correct_prior, prior_offset
from rarebag._resampling import ResampledClassifier

__version__ = "0.1.0"

__all__ = [
    "BalancedBaggingCorrected",
    "CalibrationReport",
    "Check",
    "Comparison",
    "ExpectedCount",
    "ResampledClassifier",
    "calibration_report",
    "compare",
    "correct_prior",
    "cost_threshold",
    "expected_count",
    "prior_offset",
]
