"""The stages of a fit, in order."""

from rarebag._fit.stages import Record, fit_model

__all__ = ["Record", "fit_model"]
