"""Classifiers that users bring: check, seed, fit and pool them."""

from rarebag._learners.generic.cloning import fit_with, refuse_frozen, seeded
from rarebag._learners.generic.learner import ClassifierLearner, fit_clone
from rarebag._learners.generic.pool import ClassifierPool, log_odds, resolution_of
from rarebag._learners.generic.reweighting import refuse_class_weights

__all__ = [
    "ClassifierLearner",
    "ClassifierPool",
    "fit_clone",
    "fit_with",
    "log_odds",
    "refuse_class_weights",
    "refuse_frozen",
    "resolution_of",
    "seeded",
]
