"""Members that are LightGBM models."""

from rarebag._learners.trees.fitting.learner import TreeLearner
from rarebag._learners.trees.forest import Forest

__all__ = ["Forest", "TreeLearner"]
