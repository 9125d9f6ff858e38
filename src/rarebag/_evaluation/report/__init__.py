"""Say whether probabilities are right."""

from rarebag._evaluation.report.checks import Check
from rarebag._evaluation.report.report import CalibrationReport, calibration_report

__all__ = ["CalibrationReport", "Check", "calibration_report"]
