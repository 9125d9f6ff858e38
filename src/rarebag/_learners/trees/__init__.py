"""Members that are LightGBM models."""

from rarebag._learners.trees.forest import Forest
from rarebag._learners.trees.learner import TreeLearner

__all__ = ["Forest", "TreeLearner"]
