"""Transformers that make features for any classifier."""

from rarebag._features.history import History

__all__ = ["History"]
