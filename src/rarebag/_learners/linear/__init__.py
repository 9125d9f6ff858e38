"""Members that are logistic regressions."""

from rarebag._learners.linear.learner import LinearLearner
from rarebag._learners.linear.pool import LinearPool

__all__ = ["LinearLearner", "LinearPool"]
