import math

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from truth import TEXTBOOK, draw, with_events

from rarebag import BalancedBaggingCorrected

MEMBERS = [
    LogisticRegression(C=0.5),
    LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1),
    LGBMClassifier(
        n_estimators=10, subsample=0.7, subsample_freq=1, random_state=3, verbose=-1, n_jobs=1
    ),
    GaussianNB(var_smoothing=1.0),  # smooth enough that no probability is clipped
]


def reference(member, X, y, weight, subsets, X_new):
    """Return the members' corrected log-odds, and their offsets."""
    events = np.setdiff1d(np.arange(len(y)), np.concatenate(subsets))
    scores, offsets = [], []
    for subset in subsets:
        rows = np.union1d(events, subset)
        own = None if weight is None else weight[rows]
        fitted = clone(member).fit(X[rows], y[rows], sample_weight=own)
        train_rate, true_rate = np.average(y[rows], weights=own), np.average(y, weights=weight)
        offsets.append(logit(train_rate) - logit(true_rate))
        scores.append(logit(fitted.predict_proba(X_new)[:, 1]) - offsets[-1])
    return np.transpose(scores), offsets


@pytest.mark.parametrize("event", [1, 0])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("member", MEMBERS, ids=["logistic", "lightgbm", "bagged", "bayes"])
def test_textbook_mode_equals_the_reference(member, weighted, event):
    X, y, _ = with_events(150, 1000)
    y, X_new = y if event else 1 - y, X[:200] * 0.5
    weight = np.random.default_rng(0).uniform(0.2, 3, len(y)) if weighted else None
    model = BalancedBaggingCorrected(member, **TEXTBOOK, random_state=0).fit(X, y, weight)
    scores, offsets = reference(member, X, y, weight, model.subsets_, X_new)
    close = {"rtol": 0, "atol": 1e-9}
    assert_allclose(model.offsets_, offsets, **close)
    assert_allclose(model.predict_members(X_new), scores, **close)
    assert_allclose(model.decision_function(X_new), scores.mean(axis=1), **close)
    assert_allclose(model.predict_proba(X_new)[:, 1], expit(scores.mean(axis=1)), **close)


@pytest.mark.parametrize(("ratio", "n_majority"), [(1.0, 400), (1.0, 401), (0.1, 1200), (0.3, 777)])
def test_the_ratio_fixes_the_members_and_their_rows(make, ratio, n_majority):
    X, y, _ = with_events(40, n_majority)
    model = make(**TEXTBOOK | {"sampling_strategy": ratio}).fit(X, y)
    assert len(model.estimators_) == math.ceil(n_majority * round(ratio * 10) / 400)
    assert np.ptp([len(subset) for subset in model.subsets_]) <= 1
    for subset, rows in zip(model.subsets_, model.estimators_samples_, strict=True):
        assert_array_equal(rows, np.union1d(subset, np.flatnonzero(y)))


def test_a_numeric_ratio_shares_no_majority_rows(make):
    X, y, _ = draw(3000)
    model = make(sampling_strategy=0.1).fit(X, y)
    for subset, rows in zip(model.subsets_, model.estimators_samples_, strict=True):
        assert_array_equal(rows[y[rows] == 0], subset)


def test_one_certain_member_cannot_swamp_the_pool():
    X, y, _ = with_events(50, 500)
    model = BalancedBaggingCorrected(DecisionTreeClassifier(), **TEXTBOOK).fit(X, y)
    assert_allclose(np.abs(model.predict_members(X) + model.offsets_), np.log(200), rtol=0.01)


@pytest.mark.slow
def test_logistic_members_match_the_full_fit_on_the_reference_example():
    X, y = make_classification(
        20000, 8, n_informative=5, weights=[0.98], flip_y=0.01, random_state=0
    )
    X, X_new, y, y_new = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    model = BalancedBaggingCorrected("logistic", random_state=0).fit(X, y)
    assert brier_score_loss(y_new, model.predict_proba(X_new)[:, 1]) <= 0.0125
