"""The stages of a fit, in order."""

from rarebag._fit.request import Request
from rarebag._fit.stages import Record, fit_model

__all__ = ["Record", "Request", "fit_model"]
