"""Check probabilities, and compare ways of getting them."""

from rarebag._evaluation.comparison import Comparison, compare
from rarebag._evaluation.report import CalibrationReport, Check, calibration_report

__all__ = ["CalibrationReport", "Check", "Comparison", "calibration_report", "compare"]
