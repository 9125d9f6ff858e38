"""Fitted members, scored together."""

from rarebag._pool.base import Pool
from rarebag._pool.classifiers import ClassifierPool, log_odds
from rarebag._pool.forest import ForestPool
from rarebag._pool.linear import LinearPool

__all__ = ["ClassifierPool", "ForestPool", "LinearPool", "Pool", "log_odds"]
