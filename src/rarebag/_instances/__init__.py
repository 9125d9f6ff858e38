"""Check, seed and fit the estimators that users bring."""

from rarebag._instances.fitting import fit_with, seeded
from rarebag._instances.reweighting import refuse_class_weights

__all__ = ["fit_with", "refuse_class_weights", "seeded"]
