"""Compare ways of getting probabilities, by cross-validation."""

from rarebag._evaluation.comparison.comparison import Comparison, Curves, compare

__all__ = ["Comparison", "Curves", "compare"]
