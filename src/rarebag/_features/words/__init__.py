"""Features from free text: `estimator` is the interface, and `scorer` the statistics."""

from rarebag._features.words.estimator import WordRisk

__all__ = ["WordRisk"]
