"""The ensemble as a scikit-learn estimator."""

from rarebag._ensemble.estimator import BalancedBaggingCorrected

__all__ = ["BalancedBaggingCorrected"]
