"""One classifier behind one sampler."""

from rarebag._resampling.classifier import ResampledClassifier

__all__ = ["ResampledClassifier"]
