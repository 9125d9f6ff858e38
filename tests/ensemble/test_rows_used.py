import lightgbm
import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from truth import TEXTBOOK, draw, with_events

from rarebag import BalancedBaggingCorrected
from rarebag._fit import pool as _fit
from rarebag._learners import choose_learner

MODES = {
    "default": {},
    "textbook": TEXTBOOK | {"sampling_strategy": 0.02},
    "one member": {"n_estimators": 1},
    "one member, hard rows": {"n_estimators": 1, "hard_negatives": 200},
    "two members": {"n_estimators": 2},
    "more members than folds": {"n_estimators": 12},
    "no hard rows": {"hard_negatives": 0},
    "no folds": {"calibration": None, "early_stopping": False},
    "groups": {},
    "X_val": {},
}


def fit_params_for(mode, y):
    X_val, y_val, _ = with_events(30, 300, seed=1)
    by_mode = {
        "groups": {"groups": np.arange(len(y)) // 1000},
        "X_val": {"X_val": X_val, "y_val": y_val},
    }
    return by_mode.get(mode, {})


@pytest.mark.parametrize("mode", MODES)
def test_the_subsets_split_the_majority(make, mode):
    X, y, _ = with_events(100, 30_000)
    model = make(**MODES[mode]).fit(X, y, **fit_params_for(mode, y))
    assert_array_equal(np.sort(np.concatenate(model.subsets_)), np.flatnonzero(y == 0))


@pytest.mark.parametrize("estimator", ["lightgbm", LGBMClassifier(n_estimators=5)], ids=str)
@pytest.mark.parametrize("mode", ["default", "textbook", "no hard rows", "groups", "X_val"])
def test_estimators_samples_are_the_rows_that_reached_the_trees(monkeypatch, estimator, mode):
    X, y, _ = with_events(100, 60_000)
    row_of, reached = {value: row for row, value in enumerate(X[:, 0])}, []

    class Booster(lightgbm.Booster):
        def __init__(self, params=None, train_set=None, **others):
            if train_set is not None:
                reached.append([row_of[value] for value in train_set.data[:, 0]])
            super().__init__(params, train_set, **others)

    monkeypatch.setattr(lightgbm, "Booster", Booster)
    model = BalancedBaggingCorrected(estimator, **MODES[mode], n_jobs=1, random_state=0)
    samples = model.fit(X, y, **fit_params_for(mode, y)).estimators_samples_
    is_sampled = mode not in ("textbook", "no hard rows")
    by_member = reached[is_sampled:]  # the first Booster is then the pilot
    for k, recorded in enumerate(samples):
        assert_array_equal(recorded, np.unique(np.concatenate(by_member[k :: len(samples)])))
    assert (len(np.unique(np.concatenate(samples))) < len(y) / 2) == is_sampled


@pytest.mark.parametrize("n_estimators", ["auto", 1])
@pytest.mark.parametrize("kind", [LogisticRegression, GaussianNB])
def test_other_instances_train_on_every_row(monkeypatch, kind, n_estimators):
    X, y, _ = with_events(100, 30_000)
    fit, reached = kind.fit, []

    def spy(self, X, y, sample_weight=None):
        reached.append(X[:, 0])
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(kind, "fit", spy)
    model = BalancedBaggingCorrected(kind(), n_estimators, n_jobs=1, random_state=0).fit(X, y)
    for seen, recorded in zip(reached[::-1], model.estimators_samples_[::-1], strict=False):
        assert_array_equal(seen, X[recorded, 0])
    assert_array_equal(np.unique(np.concatenate(model.estimators_samples_)), np.arange(len(y)))


@pytest.mark.slow
def test_the_mean_risk_does_not_follow_the_luck_of_the_sample():
    X, y, _ = draw(400_000, rate=0.004)
    models = [BalancedBaggingCorrected(random_state=seed).fit(X, y) for seed in range(3)]
    assert len(np.unique(np.concatenate(models[0].estimators_samples_))) < len(y) / 10
    assert_allclose([model.predict_risk(X).sum() for model in models], y.sum(), rtol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["default", "one member, hard rows", "no folds"])
def test_rows_outside_the_first_draw_correct_their_member(monkeypatch, make, mode):
    X, y, _ = with_events(400, 60_000)  # with fewer events, the spot below has no bin of its own
    assign_rows, plans = _fit.assign_rows, []

    def same_plan(*args):  # else any change would spread through the pilot's scores
        plans.append(assign_rows(*args))
        return plans[0]

    monkeypatch.setattr(_fit, "assign_rows", same_plan)
    spot, changes = np.array([[4.0, 0, 0]]), []
    for seed in range(3):
        plans.clear()
        model = make(random_state=seed, **MODES[mode]).fit(X, y)
        undrawn = np.setdiff1d(np.concatenate(model.subsets_), plans[0].sample.rows)
        moved = X.copy()
        moved[undrawn[:3000], 0] = np.linspace(3.5, 4.5, 3000)  # non-events where risk looked high
        before = model.predict_members(spot)
        changes.append(model.fit(moved, y).predict_members(spot) - before)
    assert np.mean(changes, axis=0).max() < -0.5


def test_the_second_stage_keeps_to_the_users_cap_on_rounds(monkeypatch):
    monkeypatch.setattr("rarebag._fit.pool._LEAST_MISS", -np.inf)
    X, y, _ = with_events(100, 60_000)
    model = BalancedBaggingCorrected(estimator_params={"n_estimators": 9}, random_state=0)
    assert_array_equal(model.fit(X, y).n_iter_, 9)


def test_hard_rows_are_the_riskiest_and_reach_most_members(make):
    X, y, risk = draw(8000)
    model = make(n_estimators=5, hard_negatives=300).fit(X, y)
    hard = (np.bincount(np.concatenate(model.estimators_samples_)) > 1) & (y == 0)
    assert hard.sum() == 300
    assert risk[hard].mean() > 4 * risk[y == 0].mean()


def test_no_member_validates_on_a_group_that_it_trained_on(monkeypatch):
    X, y, _ = draw(6000)
    X[:, 3] = groups = np.random.default_rng(0).integers(40, size=len(y))
    kind, overlaps = type(choose_learner("lightgbm")), []
    fit = kind.fit

    def spy(self, train, valid, job):
        if valid is not None:
            overlaps.append(len(np.intersect1d(train.X[:, 3], valid.X[:, 3])))
        return fit(self, train, valid, job)

    monkeypatch.setattr(kind, "fit", spy)
    BalancedBaggingCorrected(n_estimators=3, n_jobs=1).fit(X, y, groups=groups)
    assert overlaps == [0, 0, 0]


@pytest.mark.parametrize("mode", ["default", "textbook", "one member", "groups"])
@pytest.mark.parametrize("n_rows", [2000, 25_000])
def test_a_row_of_weight_zero_is_as_if_absent(make, mode, n_rows):
    X, y, _ = draw(n_rows, rate=100 / n_rows)
    rng = np.random.default_rng(1)
    weight = rng.uniform(0.5, 2, n_rows) * (kept := rng.random(n_rows) < 0.8)
    X[~kept], y[~kept] = 1e6, rng.integers(2, size=(~kept).sum())
    groups = rng.integers(50, size=n_rows) if mode == "groups" else None
    model = make(**MODES[mode]).fit(X, y, weight, groups)
    without = make(**MODES[mode]).fit(
        X[kept], y[kept], weight[kept], None if groups is None else groups[kept]
    )
    assert_allclose(model.decision_function(X[kept]), without.decision_function(X[kept]), atol=1e-6)
    assert kept[np.concatenate(model.estimators_samples_)].all()


def test_validation_rows_of_weight_zero_are_as_if_absent(make):
    (X, y, _), (X_val, y_val, _) = draw(3000), draw(2000, seed=1)
    kept = np.arange(2000) < 1200
    X_val[~kept], y_val[~kept] = -50, 1
    model = make().fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=kept * 1.0)
    without = make().fit(X, y, X_val=X_val[kept], y_val=y_val[kept])
    assert_allclose(model.decision_function(X), without.decision_function(X), atol=1e-6)
