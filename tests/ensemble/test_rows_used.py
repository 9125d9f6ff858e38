import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from truth import BACKENDS, TEXTBOOK, draw, with_events

from rarebag import BalancedBaggingCorrected
from rarebag._fit import pool as _fit
from rarebag._learners import choose_learner, training
from rarebag._learners.linear import whole_table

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


def rows_that_reach_members(monkeypatch, estimator, X, y, settings, **fit_params):
    """Fit, and return the rows that the final members trained on or were checked against."""
    kind, calls = type(choose_learner(estimator)), []
    row_of = {value: row for row, value in enumerate(X[:, 0])}
    fit, score_own_rows, measure = kind.fit, training._score_own_rows, whole_table._measure

    def note(rows):
        calls.extend(row_of[value] for value in rows[:, 0])

    def fit_spy(self, train, valid, job):
        if job.index == 0 and job.resumes is None:  # a member that is fitted again does not count
            calls.clear()
        note(train.X[train.weight != 0])
        return fit(self, train, valid, job)

    def subset_spy(pools, n_subsets, offset, block, subset):
        note(block[subset < n_subsets])
        return score_own_rows(pools, n_subsets, offset, block, subset)

    monkeypatch.setattr(kind, "fit", fit_spy)
    monkeypatch.setattr(training, "_score_own_rows", subset_spy)
    monkeypatch.setattr(whole_table, "_measure", lambda *args: note(args[4]) or measure(*args))
    model = BalancedBaggingCorrected(estimator, **settings, n_jobs=1, random_state=0)
    return model.fit(X, y, **fit_params), np.unique(calls)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("estimator", BACKENDS)
def test_every_row_reaches_a_member(monkeypatch, estimator, mode):
    X, y, _ = with_events(100, 30_000)
    fit_params = {
        "groups": {"groups": np.arange(len(y)) // 1000},
        "X_val": dict(zip(["X_val", "y_val"], with_events(30, 300, seed=1), strict=False)),
    }.get(mode, {})
    model, used = rows_that_reach_members(monkeypatch, estimator, X, y, MODES[mode], **fit_params)
    assert_array_equal(used, np.arange(len(y)))
    assert_array_equal(np.unique(np.concatenate(model.estimators_samples_)), used)
    assert_array_equal(np.sort(np.concatenate(model.subsets_)), np.flatnonzero(y == 0))


@pytest.mark.parametrize("n_estimators", ["auto", 1])
@pytest.mark.parametrize(
    "estimator",
    [
        LGBMClassifier(n_estimators=5),
        LGBMClassifier(n_estimators=5, monotone_constraints=[1, 0, 0]),
        LogisticRegression(),
        GaussianNB(),
    ],
    ids=["lightgbm", "monotone", "logistic", "bayes"],
)
def test_instances_train_on_every_row(monkeypatch, estimator, n_estimators):
    X, y, _ = with_events(100, 30_000)
    _, used = rows_that_reach_members(monkeypatch, estimator, X, y, {"n_estimators": n_estimators})
    assert_array_equal(used, np.arange(len(y)))


@pytest.mark.parametrize("mode", ["default", "one member, hard rows", "no folds"])
def test_rows_outside_the_first_draw_correct_their_member(monkeypatch, make, mode):
    X, y, _ = with_events(100, 60_000)
    make_plan, plans = _fit.make_plan, []

    def same_plan(*args):  # else any change would spread through the pilot's scores
        plans.append(make_plan(*args))
        return plans[0]

    monkeypatch.setattr(_fit, "make_plan", same_plan)
    model = make(**MODES[mode]).fit(X, y)
    undrawn = np.setdiff1d(np.concatenate(model.subsets_), plans[0].sample.rows)
    moved, spot = X.copy(), np.array([[4.0, 0, 0]])
    moved[undrawn[:600], 0] = np.linspace(3.5, 4.5, 600)  # non-events where the risk looked high
    change = make(**MODES[mode]).fit(moved, y).predict_members(spot) - model.predict_members(spot)
    assert change.max() < -0.5


def test_the_second_stage_keeps_to_the_users_cap_on_rounds(monkeypatch):
    monkeypatch.setattr("rarebag._learners.trees.fitting.learner._LEAST_MISS", -np.inf)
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
