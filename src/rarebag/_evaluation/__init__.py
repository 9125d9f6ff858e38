"""Check probabilities, and compare ways of getting them."""

from rarebag._evaluation.comparison import Comparison, Curves, compare
from rarebag._evaluation.report import CalibrationReport, Check, calibration_report
from rarebag._evaluation.threshold import Threshold, choose_threshold

__all__ = [
    "CalibrationReport",
    "Check",
    "Comparison",
    "Curves",
    "Threshold",
    "calibration_report",
    "choose_threshold",
    "compare",
]
