import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from truth import BACKENDS, TEXTBOOK

from rarebag import BalancedBaggingCorrected, calibration_report, choose_threshold, compare

NAMES = np.array(["abuse", "error", "fraud", "ok"])
SLOPES = np.array([[1.3, 0, 0, 0], [0, 1.1, -0.6, 0], [0.7, -1.2, 0, 0], [0, 0, 0, 0]])


def rows(n, seed=0, intercepts=(-4.0, -3.2, -5.2, 0)):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    truth = softmax(X.to_numpy() @ SLOPES.T + intercepts, axis=1)
    return X, NAMES[(truth.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)], truth


def loss(p, truth):
    return -np.mean(np.sum(truth * np.log(p), axis=1))


(X, y, _), (X_new, y_new, truth) = rows(20_000), rows(30_000, seed=1)
RATES = (y[:, None] == NAMES).mean(axis=0)


@cache
def fitted(backend, **settings):
    return BalancedBaggingCorrected(backend, random_state=0, **settings).fit(X, y)


def test_rows_sum_to_one_and_each_class_has_its_rate(backend):
    model = fitted(backend)
    p = model.predict_proba(X_new)
    assert_allclose(p.sum(axis=1), 1)
    assert_allclose(p.mean(axis=0), RATES, rtol=0.08)
    constant = loss(np.tile(RATES, (len(p), 1)), truth)
    assert (constant - loss(p, truth)) / (constant - loss(truth, truth)) > 0.9
    assert_array_equal(model.predict(X_new), NAMES[p.argmax(axis=1)])
    assert_allclose(softmax(model.decision_function(X_new), axis=1), p)
    assert model.event_ == "fraud"
    assert_array_equal(model.predict_risk(X_new), p[:, 2])


def test_it_is_as_good_as_one_model_a_class(backend):
    wrapped = OneVsRestClassifier(BalancedBaggingCorrected(backend, random_state=0)).fit(X, y)
    ours, theirs = (loss(m.predict_proba(X_new), truth) for m in (fitted(backend), wrapped))
    assert ours < 1.003 * theirs


def test_each_class_has_its_own_disjoint_subsets(backend):
    for name, subsets in zip(NAMES, fitted(backend).subsets_, strict=True):
        larger_side = (y == name) == (name == "ok")
        assert_array_equal(np.sort(np.concatenate(subsets)), np.flatnonzero(larger_side))


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 3, 10])
def test_a_tiny_class_gets_its_rate(make, count):
    labels = y[:6000].astype(object)
    labels[np.argsort(X["d"][:6000].to_numpy())[-20 * count :: 20]] = "tiny"
    means = [
        make(random_state=seed).fit(X[:6000], labels).predict_proba(X_new)[:, -1].mean()
        for seed in range(3)
    ]
    assert np.mean(means) == pytest.approx(count / 6000, rel=0.25 if count == 10 else 0.6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "settings", "validates"),
    [
        (GaussianNB(), {}, False),
        ("lightgbm", TEXTBOOK | {"sampling_strategy": 0.1}, False),
        ("logistic", {"calibration": None}, False),
        ("lightgbm", {"calibration": None}, False),
        ("lightgbm", {"derive_features": True}, False),
        ("lightgbm", {"n_estimators": 1}, False),
        ("lightgbm", {}, True),
        ("logistic", {}, True),
    ],
)
def test_other_modes_are_near_the_rates(estimator, settings, validates):
    extra = {"X_val": X_new[:8000], "y_val": y_new[:8000]} if validates else {}
    model = BalancedBaggingCorrected(estimator, random_state=0, **settings).fit(X, y, **extra)
    assert_allclose(model.predict_proba(X_new).mean(axis=0), RATES, rtol=0.2)


def test_weights_set_the_rates(make):
    weight = np.where(y == "abuse", 3.0, 1.0)
    p = make().fit(X, y, weight, groups=np.arange(len(y)) // 7).predict_proba(X_new)
    expected = truth * [3, 1, 1, 1]
    assert_allclose(p.mean(0), (expected / expected.sum(1, keepdims=True)).mean(0), rtol=0.15)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_contributions_sum_to_each_logit(make, form):
    table = form(X[:4000].to_numpy())
    model = make().fit(table, y[:4000])
    parts = model.predict_contributions(table[:50])
    parts = parts.toarray().reshape(50, 4, 5) if sparse.issparse(parts) else parts
    assert_allclose(parts.sum(axis=2), model.decision_function(table[:50]), atol=1e-8)
    assert model.predict_members(table[:50]).shape == (50, 6, 4)


def test_reasons_speak_of_the_event(backend):
    row = {"a": 0.0, "b": -3.0, "c": 0.0, "d": 0.0}
    assert fitted(backend).explain(row, top=1)[0]["column"] == "b"
    assert fitted(backend, pos_label="abuse").explain(row | {"a": 2.5})[0]["column"] == "a"


def test_the_exports_give_every_class():
    model = fitted("lightgbm").with_prevalence({"fraud": 0.002})
    assert_allclose(model.to_lightgbm().predict(X_new), model.predict_proba(X_new), atol=1e-10)
    model = fitted("logistic")
    assert_allclose(model.to_logistic().predict_proba(X_new), model.predict_proba(X_new))


@pytest.mark.slow
def test_the_coefficients_are_those_of_a_multinomial_model():
    """The link is fitted on held-out folds, so one seed's are as noisy as the table's own."""
    models = (BalancedBaggingCorrected("logistic", random_state=seed) for seed in range(5))
    coef = np.mean([model.fit(X, y).coef_ for model in models], axis=0)
    reference = LogisticRegression(C=1e4).fit(X, y).coef_
    assert_allclose(coef - coef[-1], reference - reference[-1], atol=0.12)


def test_prevalence_follows_bayes_rule(backend):
    model = fitted(backend)
    factors = np.where(NAMES == "fraud", 0.1 / RATES[2], 0.9 / (1 - RATES[2]))
    expected = model.predict_proba(X_new) * factors
    expected /= expected.sum(axis=1, keepdims=True)
    assert_allclose(model.with_prevalence({"fraud": 0.1}).predict_proba(X_new), expected)
    named = fitted(backend, pos_label="fraud", prevalence=0.1)
    assert_allclose(named.predict_proba(X_new), expected)


def test_recalibrating_adopts_the_new_rates(backend):
    later, labels, _ = rows(20_000, seed=2, intercepts=(-3.0, -4.2, -4.2, 0))
    p = fitted(backend).recalibrate(later, labels).predict_proba(later)
    assert_allclose(p.mean(axis=0), (labels[:, None] == NAMES).mean(axis=0), rtol=0.03)


def test_the_held_out_risk_feeds_the_report_and_the_cut_off(backend):
    model = fitted(backend, oob_score=True, pos_label="abuse")
    assert calibration_report(y, model.oob_risk_, pos_label="abuse").ok
    found = choose_threshold(y, model.oob_risk_, recall=0.7, pos_label="abuse")
    flagged = model.with_threshold(found).predict(X_new) == "abuse"
    assert flagged[y_new == "abuse"].mean() == pytest.approx(0.7, abs=0.08)
    assert calibration_report(y_new, model.predict_proba(X_new)).pos_label == "fraud"


@pytest.mark.parametrize("backend", BACKENDS)
def test_it_saves_watches_drift_and_ignores_n_jobs(backend):
    model = pickle.loads(pickle.dumps(fitted(backend)))
    assert_array_equal(model.predict_proba(X_new), fitted(backend, n_jobs=1).predict_proba(X_new))
    assert model.drift_report(X_new).ok
    assert not model.drift_report(X_new.assign(a=X_new["a"] + 1)).ok


def test_compare_tells_one_class_from_the_rest():
    result = compare(X[:3000], y[:3000], pos_label="error", cv=2, n_draws=1, verbose=False)
    assert result.event_rate == pytest.approx((y[:3000] == "error").mean())
    assert min(row["auroc"] for row in result.table) > 0.65


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [3, 6])
def test_nearly_separable_classes_do_as_well_as_with_one_model_a_class(backend, n_classes):
    ratios = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        centres = 3.7 * np.linalg.qr(rng.normal(size=(8, 8)))[0][:n_classes]
        rates = np.append(np.full(n_classes - 1, 0.02), 1 - 0.02 * (n_classes - 1))
        labels = rng.choice(n_classes, 16_000, p=rates)
        table = centres[labels] + rng.normal(size=(16_000, 8))
        true = softmax(table[6000:] @ centres.T + np.log(rates), axis=1)
        model = BalancedBaggingCorrected(backend, random_state=seed)
        ours, theirs = (
            loss(own.fit(table[:6000], labels[:6000]).predict_proba(table[6000:]), true)
            for own in (model, OneVsRestClassifier(model))
        )
        ratios.append(ours / theirs)
    assert np.mean(ratios) < 1.02, ratios
