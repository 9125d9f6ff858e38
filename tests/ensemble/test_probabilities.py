"""Predicted risks against simulated truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from truth import COEF, assert_honest, draw, risk_of, skill, slope

from rarebag import BalancedBaggingCorrected

NEW = draw(20_000, seed=99)


def test_the_defaults_are_within_five_percent_with_many_events(make):
    X, y, _ = draw(100_000)
    model = make().fit(X, y)
    assert_honest(risk_of(model, NEW.X), NEW.risk, level=0.05, tilt=0.1, least_skill=0.93)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"n_estimators": 1}, {"hard_negatives": 0}, {"sampling_strategy": 0.25}, {"n_estimators": 12}],
    ids=str,
)
def test_other_settings_are_calibrated(make, settings):
    X, y, _ = draw(25_000)
    assert_honest(risk_of(make(**settings).fit(X, y), NEW.X), NEW.risk)


@pytest.mark.parametrize("n_rows", [25_000, 120_000], ids=["whole subsets", "thin draws"])
def test_each_member_is_at_the_natural_rate(make, n_rows):
    X, y, _ = draw(n_rows)
    model = make(calibration=None).fit(X, y)
    members = model.predict_members(NEW.X)
    assert_allclose(expit(members).mean(axis=0), NEW.risk.mean(), rtol=0.2)
    assert_allclose(members.mean(axis=1), model.decision_function(NEW.X), atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "member",
    [GaussianNB(), LogisticRegression(C=1e-4), HistGradientBoostingClassifier(max_iter=15)],
    ids=lambda member: type(member).__name__,
)
def test_any_classifier_is_calibrated(member):
    X, y, _ = draw(25_000)
    model = BalancedBaggingCorrected(member, random_state=0, n_jobs=1).fit(X, y)
    assert_honest(risk_of(model, NEW.X), NEW.risk)


@pytest.mark.parametrize(
    ("other", "event"), [(1, 0), (-1, 1), (False, True), ("ok", "fraud"), ("no", "yes")]
)
def test_the_event_may_have_any_label(make, other, event):
    X, y, _ = draw(20_000)
    labels = np.where(y, event, other)
    model = make().fit(X, labels)
    assert model.classes_.tolist() == sorted([other, event])
    assert_honest(risk_of(model, NEW.X, event), NEW.risk)
    assert_array_equal(np.sort(np.concatenate(model.subsets_)), np.flatnonzero(y == 0))
    p = model.predict_proba(NEW.X)
    assert_allclose(p.sum(axis=1), 1)
    assert_allclose(expit(model.decision_function(NEW.X)), p[:, 1])
    assert_array_equal(model.predict(NEW.X), model.classes_[p.argmax(axis=1)])
    assert (np.sign(model.offsets_) == (1 if event > other else -1)).all()


@pytest.mark.parametrize("settings", [{}, {"hard_negatives": 0}], ids=str)
@pytest.mark.parametrize("event", [1, 0])
def test_weights_undo_a_biased_sample(make, settings, event):
    X, y, _ = draw(60_000)
    chance = np.where(y, np.where(X[:, 1] > 0, 1, 0.5), np.where(X[:, 0] > 0, 0.2, 0.6))
    kept = np.random.default_rng(1).random(len(y)) < chance
    X, labels = X[kept], np.where(y, event, 1 - event)[kept]
    model = make(**settings).fit(X, labels, 1 / chance[kept])
    assert_honest(risk_of(model, NEW.X, event), NEW.risk)


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
def test_the_unit_of_the_weights_changes_nothing(make, unit):
    X, y, _ = draw(3000)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    scaled, plain = (make().fit(X, y, w).decision_function(X) for w in (weight * unit, weight))
    assert_allclose(scaled, plain, atol=1e-6)


def test_weights_may_count_merged_rows(make):
    """Merged, the classes have about as many rows each, and only the weights are imbalanced."""
    X, y, _ = draw(60_000)
    rows, counts = np.unique(np.column_stack([(X * 1.5).round(), y]), axis=0, return_counts=True)
    model = make().fit(rows[:, :-1] / 1.5, rows[:, -1], counts)
    assert_honest(risk_of(model, NEW.X), NEW.risk, level=0.2, tilt=0.3, least_skill=0.7)


def test_groups_keep_repeated_rows_from_leaking(make):
    coef = np.append(COEF, np.zeros(30))
    (X, y, _), new = draw(2500, 0.06, coef=coef), draw(10_000, 0.06, seed=1, coef=coef)
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(len(y)), 5))
    p = risk_of(make().fit(X[groups], y[groups], groups=groups), new.X)
    assert p.mean() == pytest.approx(y.mean(), rel=0.15)
    assert slope(p, new.risk) == pytest.approx(1, abs=0.25)


def group_layouts(y, rng):
    n = len(y)
    return {
        "two": rng.integers(2, size=n),
        "three": rng.integers(3, size=n),
        "one huge": np.where(rng.random(n) < 0.9, 0, rng.integers(30, size=n)),
        "uneven": rng.geometric(0.5, n),
        "pure": 2 * rng.integers(20, size=n) + y,
        "few and pure": 2 * rng.integers(2, size=n) + y,
        "pure and uneven": 2 * rng.geometric(0.5, n) + y,
        "most events in one": np.where(y & (rng.random(n) < 0.7), 99, rng.integers(20, size=n)),
    }


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"hard_negatives": 0}], ids=str)
@pytest.mark.parametrize("name", group_layouts(np.zeros(1, int), np.random.default_rng(0)))
def test_awkward_groups_leave_the_risks_right(make, name, settings):
    X, y, _ = draw(15_000)
    groups = group_layouts(y, np.random.default_rng(0))[name]
    p = risk_of(make(**settings).fit(X, y, groups=groups), NEW.X)
    slack = 2 if name == "one huge" else 1  # some 45 events lie outside that group
    assert_honest(p, NEW.risk, level=0.17 * slack, tilt=0.25 * slack, least_skill=0.7)


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize("event", [1, 0])
def test_a_validation_set_keeps_the_training_rate(make, balanced, event):
    (X, y, _), (X_val, y_val, _) = draw(20_000), draw(20_000, seed=1)
    if balanced:
        kept = np.argsort(-y_val, kind="stable")[: 2 * y_val.sum()]
        X_val, y_val = X_val[kept], y_val[kept]
    model = make().fit(X, y == event, X_val=X_val, y_val=y_val == event)
    assert_honest(risk_of(model, NEW.X, event), NEW.risk, level=0.15, tilt=0.2)
    assert all(y[rows].sum() == y.sum() for rows in model.estimators_samples_)


def test_validation_weights_count(make):
    (X, y, _), (X_val, y_val, _) = draw(15_000), draw(40_000, seed=1)
    chance = np.where(y_val & (X_val[:, 0] > 0.7), 0.15, 1)
    kept = np.random.default_rng(0).random(len(chance)) < chance
    held = {"X_val": X_val[kept], "y_val": y_val[kept]}
    weighted = risk_of(make().fit(X, y, **held, sample_weight_val=1 / chance[kept]), NEW.X)
    assert_honest(weighted, NEW.risk, level=0.15, tilt=0.2)
    assert slope(risk_of(make().fit(X, y, **held), NEW.X), NEW.risk) > 1.25


@pytest.mark.parametrize("order", ["label", "feature"])
def test_sorted_rows_are_as_good_as_shuffled_ones(make, order):
    X, y, _ = draw(30_000)
    rows = np.argsort(y if order == "label" else X[:, 0], kind="stable")
    p = risk_of(make().fit(X[rows], y[rows]), NEW.X)
    assert_honest(p, NEW.risk)
    assert skill(p, NEW.risk) > skill(risk_of(make().fit(X, y), NEW.X), NEW.risk) - 0.03


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.5, 0.3])
def test_balanced_data_works(make, rate):
    (X, y, _), new = draw(5000, rate), draw(5000, rate, seed=1)
    assert_honest(risk_of(make().fit(X, y), new.X), new.risk)
