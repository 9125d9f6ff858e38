"""Measurements of rarebag and its rivals. Run them with ``python -m benchmarks``."""
