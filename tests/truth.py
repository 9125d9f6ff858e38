"""Simulated tables whose true risks are known, and checks of predictions against them."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

BACKENDS = ["lightgbm", "logistic"]
TEXTBOOK = {"sampling_strategy": 1.0, "calibration": None, "early_stopping": False}
COEF = np.array([1.2, -0.8, 0.5, 0.0])


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    risk: np.ndarray


def draw(n_rows, rate=0.03, seed=0, coef=COEF):
    """Rows of a logistic model with normal features, whose population has the given rate."""
    rng = np.random.default_rng(seed)
    nodes, mass = np.polynomial.hermite_e.hermegauss(60)
    spread = np.linalg.norm(coef) * nodes
    intercept = brentq(lambda b: np.average(expit(spread + b), weights=mass) - rate, -30, 30)
    X = rng.normal(size=(n_rows, len(coef)))
    risk = expit(X @ coef + intercept)
    return Rows(X, (rng.random(n_rows) < risk).astype(int), risk)


def with_events(n_events, n_majority, seed=0):
    """Exactly so many rows of each class, the events shifted along the first feature."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat([1, 0], [n_events, n_majority]))
    X = rng.normal(size=(len(y), 3))
    X[:, 0] += 2 * y
    return Rows(X, y, expit(2 * X[:, 0] - 2 + np.log(n_events / n_majority)))


def risk_of(model, X, event=1):
    return model.predict_proba(X)[:, list(model.classes_).index(event)]


def slope(p, risk):
    """The calibration slope that endless outcomes drawn from `risk` would show."""
    scores, labels = np.tile(logit(p), 2)[:, None], np.repeat([1, 0], len(p))
    line = LogisticRegression(C=1e9, solver="newton-cholesky", tol=1e-8)
    return line.fit(scores, labels, np.concatenate([risk, 1 - risk])).coef_[0, 0]


def expected_loss(p, risk):
    return -np.mean(risk * np.log(p) + (1 - risk) * np.log1p(-p))


def skill(p, risk):
    """The share of the truth's gain in log loss over a constant that `p` achieves."""
    constant = expected_loss(risk.mean(), risk)
    return (constant - expected_loss(p, risk)) / (constant - expected_loss(risk, risk))


def assert_honest(p, risk, level=0.12, tilt=0.15, least_skill=0.8):
    found = {"level": p.mean() / risk.mean(), "slope": slope(p, risk), "skill": skill(p, risk)}
    assert abs(found["level"] - 1) < level, found
    assert abs(found["slope"] - 1) < tilt, found
    assert found["skill"] > least_skill, found
