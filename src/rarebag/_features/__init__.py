"""Transformers that make features for any classifier."""

from rarebag._features.history import History
from rarebag._features.words import WordRisk

__all__ = ["History", "WordRisk"]
