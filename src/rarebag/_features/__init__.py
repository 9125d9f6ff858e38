"""Transformers that make features for any classifier."""
